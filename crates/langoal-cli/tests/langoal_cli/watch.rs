//! `langoal watch`.

use std::fs;
use std::path::Path;

use langoal::{Checkpoint, Observation, Run, Settings, crafter};
use tempfile::tempdir;

use crate::program::{fails, succeeds};
use crate::trained::{DREAMER, LANGOAL, copy_of, files, on, trained};

/// A GIF as a viewer shows it.
#[derive(PartialEq)]
struct Film {
    width: usize,
    /// Red, green and blue, rows first.
    frames: Vec<Vec<u8>>,
}

impl Film {
    fn of(dir: &Path, options: &str) -> Self {
        let out = tempdir().unwrap();
        let path = out.path().join("episode.gif");
        succeeds(on(dir, "watch", options).arg("--out").arg(&path));
        let mut options = gif::DecodeOptions::new();
        options.set_color_output(gif::ColorOutput::RGBA);
        let decoder = options.read_info(fs::File::open(path).unwrap()).unwrap();
        let width = usize::from(decoder.width());
        let mut screen = vec![0; 3 * width * usize::from(decoder.height())];
        let show = |frame: Result<gif::Frame, _>| {
            let frame = frame.unwrap();
            let pixels = screen.chunks_mut(3).zip(frame.buffer.chunks(4));
            pixels.filter(|(_, new)| new[3] > 0).for_each(|(old, new)| old.copy_from_slice(&new[..3]));
            screen.clone()
        };
        Self { width, frames: decoder.into_iter().map(show).collect() }
    }

    /// The row and column of each place in a frame that shows `image`, to within the rounding of its colours.
    fn places(&self, frame: usize, image: &Observation) -> Vec<(usize, usize)> {
        let rows: Vec<_> = self.frames[frame].chunks(3 * self.width).collect();
        let image = image.bytes("image").unwrap();
        let shows = |&(top, left): &(usize, usize)| {
            let shown = rows[top..top + 64].iter().flat_map(|row| &row[3 * left..][..3 * 64]);
            shown.zip(image).all(|(a, b)| a.abs_diff(*b) <= 8)
        };
        (0..rows.len() - 63).flat_map(|top| (0..self.width - 63).map(move |left| (top, left))).filter(shows).collect()
    }
}

#[test]
fn each_frame_shows_the_game_the_prediction_the_manager_s_goal_and_the_guide_s() {
    let dir = copy_of(&LANGOAL);
    let film = Film::of(dir.path(), "--seed 3 --steps 24 --scale 1");
    assert!(files(dir.path()) == *LANGOAL);

    let config = Run::config(dir.path(), &Settings::new()).unwrap();
    let mut checkpoint = Checkpoint::open(dir.path(), &crafter::task(&config).unwrap(), &config).unwrap();
    let moments = checkpoint.watch(3, 25, &[]).unwrap();
    assert_eq!(film.frames.len(), moments.len());
    for (step, moment) in moments.iter().enumerate().step_by(6) {
        let top = film.places(step, &moment.observation)[0].0;
        let mut left = 0;
        for image in [Some(&moment.observation), moment.predicted.as_ref(), moment.manager_goal.as_ref()] {
            let place = film.places(step, image.unwrap()).into_iter().find(|place| place.0 == top && place.1 >= left);
            left = place.unwrap_or_else(|| panic!("a picture is missing at step {step}")).1 + 64;
        }
    }
    // The goal is the frame's first line, and the only bright yellow.
    let lettering = |step: usize| -> Vec<bool> {
        film.frames[step][..3 * film.width * 24].chunks(3).map(|pixel| pixel[0] > 240 && pixel[2] < 128).collect()
    };
    assert!(lettering(0).contains(&true));
    for step in 1..moments.len() {
        assert_eq!(lettering(step) == lettering(0), moments[step].goals == moments[0].goals, "step {step}");
    }
}

#[test]
fn the_seed_chooses_the_episode_and_the_scale_its_size() {
    let dir = copy_of(&DREAMER);
    let film = |options: &str| Film::of(dir.path(), &format!("--steps 3 {options}"));
    let plain = film("");
    assert!(film("--threads 2") == plain && film("--seed 1") != plain);
    assert_eq!((plain.frames.len(), film("--scale 6").width), (4, 2 * plain.width));
}

#[test]
fn it_stops_at_the_end_of_the_episode() {
    let film = Film::of(trained("--agent random --obs pixels --steps 1").path(), "--steps 10000 --scale 1");
    assert!((20..1000).contains(&film.frames.len()));
}

#[test]
fn an_agent_shows_as_many_pictures_as_it_has() {
    let width = |options: &str| {
        let run = trained(&format!("{options} --steps 1 --set eval.episodes=1"));
        Film::of(run.path(), "--steps 2 --scale 5").width
    };
    let widths = ["--agent llmv-age", "--agent dreamer --obs pixels --set train.tile_codes=0", "--agent langoal"];
    assert_eq!(widths.map(|options| width(options) / (5 * 64)), [1, 2, 3]);
}

#[test]
fn a_wrong_option_is_refused_and_no_file_is_touched() {
    let dir = copy_of(&DREAMER);
    for (options, cause) in [
        ("--out stats.jsonl", ".gif"),
        ("--out a.gif --scale 0", "--scale"),
        ("--out a.gif --steps 10001", "--steps"),
        ("--out a.gif --set model.deter=8", "model.deter"),
    ] {
        let error = fails(on(dir.path(), "watch", options).current_dir(dir.path()), 2);
        assert!(error.contains(cause), "{options}: {error}");
    }
    assert!(files(dir.path()) == *DREAMER);
}
