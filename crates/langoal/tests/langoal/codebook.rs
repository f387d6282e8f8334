//! Crafter's frames, read by a codebook.

use std::collections::BTreeMap;

use crafter_env::{Config, Game, Renderer, Textures};

use grid_world::{Codebook, Tiling};
use langoal::crafter::ScriptedPlayer;
use rssm::{Field, Space};

/// The share of cases in which a code's commonest meaning is the true one.
#[derive(Default)]
struct Purity(BTreeMap<(usize, u8), BTreeMap<usize, u32>>);

impl Purity {
    fn add(&mut self, slot: usize, code: u8, truth: usize) {
        *self.0.entry((slot, code)).or_default().entry(truth).or_default() += 1;
    }

    fn share(&self) -> f64 {
        let right: u32 = self.0.values().filter_map(|meanings| meanings.values().max()).sum();
        f64::from(right) / f64::from(self.0.values().flat_map(BTreeMap::values).sum::<u32>())
    }
}

/// Set `CRAFTER_ASSETS` to a folder of textures to measure those, and pass `--nocapture` for the figures.
#[test]
fn codes_learned_without_labels_tell_what_the_game_holds() -> Result<(), Box<dyn std::error::Error>> {
    let textures = std::env::var_os("CRAFTER_ASSETS").map_or(Ok(Textures::built_in()), Textures::load)?;
    let renderer = Renderer::new(&Config::default(), &textures)?;
    let space = Space::new().with("image", Field::Image { width: 64, height: 64, channels: 3 });
    let mut book = Codebook::new(Tiling::new(7, 9, 7, 16), &space, 48)?;
    let mut image = vec![0; 64 * 64 * 3];
    let [mut day, mut near_at_night, mut night, mut gauges] = <[Purity; 4]>::default();
    let mut headings = 0;
    let mut awake = 0;
    for seed in 0..30 {
        let mut game = Game::new(Config::default(), seed)?;
        let player = ScriptedPlayer::new();
        let mut before = None;
        while !game.is_over() && game.steps() < 400 {
            renderer.draw(&game, &mut image)?;
            let codes = book.learn(&image, book.read(&image), before.as_deref());
            for (at, cell) in game.cells_in_view().enumerate().filter(|_| !game.is_sleeping()) {
                if game.daylight() >= 0.5 { &mut day } else { &mut night }.add(0, codes[at], cell.index());
                if game.daylight() < 0.5 && [22, 30, 32, 40].contains(&at) {
                    near_at_night.add(0, codes[at], cell.index());
                }
            }
            (0..16).for_each(|item| gauges.add(item, codes[65 + item], game.inventory()[item].into()));
            awake += u32::from(!game.is_sleeping());
            headings += u32::from(!game.is_sleeping() && usize::from(codes[63]) == game.facing().index());
            before = Some(codes);
            game.step(player.act(&game))?;
        }
    }
    let shares = [&day, &near_at_night, &night, &gauges].map(Purity::share);
    let headings = f64::from(headings) / f64::from(awake);
    println!("day, adjacent at night, night, gauges: {shares:.4?}; heading {headings:.4}");
    assert!(shares.iter().zip([0.999, 0.98, 0.7, 1.0]).all(|(share, least)| *share >= least) && headings > 0.98);

    let game = Game::new(Config::default(), 0)?;
    renderer.draw(&game, &mut image)?;
    let codes = book.read(&image).codes;
    assert_eq!(book.read(&book.draw(&codes)).codes[..64], codes[..64]);
    Ok(())
}

/// A gauge's codes are numbered by first sight, so a network must not read them as ordered.
#[test]
fn gauges_are_classes() -> rssm::Result<()> {
    let space = Space::new().with("image", Field::Image { width: 64, height: 64, channels: 3 });
    let fields = Codebook::new(Tiling::new(7, 9, 7, 16), &space, 48)?.space();
    assert_eq!(fields.fields()[3], ("gauges".into(), Field::Categorical { slots: 16, classes: 10 }));
    Ok(())
}
