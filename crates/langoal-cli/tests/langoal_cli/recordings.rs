//! `langoal record`, and `train --recordings`.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::path::Path;

use langoal::{Agent, Device, Recording, Settings, crafter};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::made_up::write;
use crate::program::{fails, succeeds};
use crate::trained::{DREAMER, Files, LANGOAL, copy_of, files, lines, on, train};

fn recorded(run: &Files) -> TempDir {
    let out = tempdir().unwrap();
    succeeds(on(copy_of(run).path(), "record", "--episodes 3 --out").arg(out.path()));
    out
}

fn load(run: &Files, dir: &Path) -> Vec<Recording> {
    let agent = Agent::load(copy_of(run).path(), &Device::Cpu).unwrap();
    files(dir).keys().map(|name| Recording::load(dir.join(name), agent.spec()).unwrap()).collect()
}

#[test]
fn an_episode_is_the_same_after_saving_and_loading() {
    let dir = recorded(&LANGOAL);
    let episodes = load(&LANGOAL, dir.path());
    assert_eq!(episodes.len(), 3);
    let again = tempdir().unwrap();
    for (index, episode) in episodes.iter().enumerate() {
        assert_eq!(episode.steps().len(), episode.actions().len() + 1);
        assert!(episode.steps()[0].outcome.is_none() && episode.steps().last().unwrap().is_last());
        episode.save(again.path().join(format!("{index}.npz"))).unwrap();
    }
    for (first, second) in episodes.iter().zip(load(&LANGOAL, again.path())) {
        assert_eq!(first.actions(), second.actions());
        for (first, second) in first.steps().iter().zip(second.steps()) {
            let told =
                |step: &langoal::TimeStep| step.outcome.clone().map(|own| (own.reward, own.deeds, own.terminated));
            assert!(first.observation == second.observation && told(first) == told(second));
        }
    }
}

#[test]
fn recorded_steps_are_learned_from_and_reported() {
    let recordings = recorded(&DREAMER);
    let steps: usize = load(&DREAMER, recordings.path()).iter().map(|episode| episode.actions().len()).sum();
    let dir = tempdir().unwrap();
    succeeds(train(dir.path(), "--agent dreamer").arg("--recordings").arg(recordings.path()));
    let run = files(dir.path());
    let first_loss = |run: &Files| {
        lines(run, "metrics.jsonl").iter().find_map(|line| line["model/loss_observation"].as_f64()).unwrap()
    };
    assert!(first_loss(&run) < first_loss(&DREAMER));
    let label = format!("{steps} recorded steps");
    assert!(lines(&run, "final.json")[0]["setting"].as_str().unwrap().contains(&label));
    let report: Value = serde_json::from_str(&succeeds(&mut on(dir.path(), "report", "--json"))).unwrap();
    assert!(report["groups"][0].to_string().contains("recorded"), "{report}");
}

#[test]
fn a_damaged_or_mismatched_file_is_named() {
    let symbolic = recorded(&DREAMER);
    let refusal = |options: &str, recordings: &Path| {
        fails(train(tempdir().unwrap().path(), options).arg("--recordings").arg(recordings), 2)
    };
    let (name, bytes) = files(symbolic.path()).pop_first().unwrap();
    let name = name.to_str().unwrap();
    let message = refusal("--agent dreamer", recorded(&LANGOAL).path());
    assert!(message.contains(".npz") && message.contains("`map`"), "{message}");

    let damaged = tempdir().unwrap();
    assert!(refusal("--agent dreamer", damaged.path()).contains("no .npz file"));
    write(damaged.path().join(name), &bytes[..bytes.len() / 2]);
    assert!(refusal("--agent dreamer", damaged.path()).contains(name));
    assert!(refusal("--agent ppo", symbolic.path()).contains("world model"));
}

#[test]
fn record_overwrites_nothing() {
    let out = tempdir().unwrap();
    write(out.path().join("notes.txt"), "mine");
    assert!(fails(on(copy_of(&DREAMER).path(), "record", "--out").arg(out.path()), 2).contains("new or empty"));
    assert_eq!(files(out.path()).len(), 1);
}

/// The npy files of an episode, by the names of their arrays.
type Arrays = BTreeMap<String, Vec<u8>>;

fn npy(dtype: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), values].concat()
}

fn npz(arrays: &Arrays) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Two steps in the dark, with every deed done in the first and death in the second.
fn two_steps(achievement: &str) -> Arrays {
    let counts =
        crafter_env::Achievement::ALL.map(|name| (format!("{achievement}_{name}"), npy("|u1", "3,", &[0, 1, 1])));
    let others = [
        ("image", npy("|u1", "3, 64, 64, 3", &vec![0; 3 * 64 * 64 * 3])),
        ("action", npy("|u1", "3,", &[0, 5, 16])),
        ("reward", npy("|u1", "3,", &[0, 1, 0])),
        ("done", npy("|b1", "3,", &[0, 0, 1])),
        ("discount", npy("|u1", "3,", &[0, 1, 0])),
    ];
    others.map(|(name, bytes)| (name.into(), bytes)).into_iter().chain(counts).collect()
}

fn read(mut arrays: Arrays, changes: &[(&str, Vec<u8>)]) -> Result<Recording, String> {
    arrays.extend(changes.iter().map(|(name, bytes)| (name.to_string(), bytes.clone())));
    let dir = tempdir().unwrap();
    write(dir.path().join("episode.npz"), npz(&arrays));
    let spec = crafter::task(&Settings::new().config().unwrap()).unwrap().spec().unwrap();
    Recording::load(dir.path().join("episode.npz"), &spec).map_err(|error| error.to_string())
}

#[test]
fn other_recorders_layouts_give_the_same_episode() {
    let plain = read(two_steps("achievement"), &[]).unwrap();
    let [first, last] = [1, 2].map(|step| plain.steps()[step].outcome.clone().unwrap());
    assert!(first.deeds.len() == 22 && last.terminated);
    assert!(read(two_steps("achivement"), &[]).unwrap() == plain);
    for change in [
        ("done", npy("|O", "3,", b"not even a pickle")),
        ("action", npy("|i1", "3,", &[0, 5, 16])),
        ("action", npy(">u2", "3,", &[0, 0, 0, 5, 0, 16])),
        ("action", npy("<u8", "3,", [0u64, 5, 16].map(u64::to_le_bytes).as_flattened())),
    ] {
        assert!(read(two_steps("achievement"), &[change]).unwrap() == plain);
    }
    let alive = [("done", npy("|O", "3,", b"")), ("discount", npy("|u1", "3,", &[0, 1, 1]))];
    assert!(read(two_steps("achievement"), &alive).unwrap().steps()[2].outcome.as_ref().unwrap().truncated);
}

#[test]
fn a_file_is_refused_before_it_fills_the_memory() {
    for (name, bytes, cause) in [
        ("reward", npy("|u1", "30000000,", &[]), "limit of 1024 MiB"),
        ("reward", b"\x93NUMPY\x02\x00\xff\xff\xff\xff".into(), "its header"),
        ("reward", npy("|O", "3,", &[]), "pickled"),
        ("reward", npy("|u1", "3,", &[0; 1000]), "no whole array"),
        ("image", npy("|u1", "3, 64, 64, 3", &[0; 1000]), "`image` is damaged"),
        ("image", npy("|u1", "3, 64, 64, 3", &vec![0; 40_000]), "longer than its shape"),
    ] {
        let message = read(two_steps("achievement"), &[(name, bytes)]).err().unwrap();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn episodes_in_subfolders_are_all_read() {
    let flat = recorded(&DREAMER);
    let nested = tempdir().unwrap();
    for ((name, bytes), folder) in files(flat.path()).into_iter().zip(["a", "b/c", "d"]) {
        std::fs::create_dir_all(nested.path().join(folder)).unwrap();
        write(nested.path().join(folder).join(name), bytes);
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(nested.path(), nested.path().join("a/circle")).unwrap();
    let [flat, nested] = [flat, nested].map(|recordings| {
        succeeds(train(tempdir().unwrap().path(), "--agent dreamer").arg("--recordings").arg(recordings.path()))
    });
    assert_eq!(flat, nested);
}

#[test]
#[cfg(unix)]
fn a_signal_leaves_whole_episodes_and_no_hidden_file_blocks_the_folder() {
    let run = copy_of(&DREAMER);
    let out = tempdir().unwrap();
    let leftover = out.path().join(".langoal-partial-abc");
    write(&leftover, "");
    let mut record = on(run.path(), "record", "--episodes 1000000 --out");
    let has_begun = || out.path().read_dir().unwrap().count() > 1;
    let output = crate::trained::Running::when(record.arg(out.path()), has_begun).stop(nix::sys::signal::SIGTERM);
    assert_eq!(output.status.code(), Some(1));
    std::fs::remove_file(leftover).unwrap();
    let written = load(&DREAMER, out.path()).len();
    assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("wrote {written} episodes")));
}
