//! Episode records and scores.

use crafter_env::{Achievement, EpisodeStats, Error, StatsWriter, Summary};
use proptest::prelude::*;

use crate::players::{default_game, random_actions};

fn episode(length: u32, wakings: u32) -> EpisodeStats {
    let mut counts = [0; Achievement::COUNT];
    counts[Achievement::WakeUp.index()] = wakings;
    EpisodeStats::new(length, 0.1 + 0.2, counts)
}

/// The figures are those of the 29,784 random episodes published with Crafter.
#[test]
fn random_play_gives_the_published_statistics() {
    const EPISODES: usize = 2000;
    let mut game = default_game(0);
    let mut policy = random_actions(0);
    let play = |_| {
        game.reset();
        while !game.step(policy.next().unwrap()).unwrap().done() {}
        game.stats()
    };
    let summary = Summary::of(&(0..EPISODES).map(play).collect::<Vec<_>>()).unwrap();
    for (achievement, published) in [
        (Achievement::WakeUp, 93.6),
        (Achievement::CollectSapling, 50.2),
        (Achievement::PlacePlant, 44.6),
        (Achievement::CollectWood, 24.4),
        (Achievement::CollectDrink, 9.3),
        (Achievement::PlaceTable, 4.4),
    ] {
        let standard_error = f64::sqrt(published * (100.0 - published) / EPISODES as f64);
        assert!((summary.success[achievement.index()] - published).abs() < 3.5 * standard_error, "{summary:?}");
    }
    assert!((summary.score - 1.55).abs() < 0.1, "{summary:?}");
    assert!((summary.reward - 1.38).abs() < 0.1 && (summary.length - 167.9).abs() < 4.0, "{summary:?}");
}

#[test]
fn the_protocols_count_the_right_episodes() {
    let episodes = [episode(10, 3), episode(20, 0), episode(30, 0), episode(1, 1)];
    let rate = |summary: Summary| (summary.episodes, summary.success[Achievement::WakeUp.index()]);
    assert_eq!(rate(Summary::pooled(&episodes, 29).unwrap()), (1, 100.0));
    assert_eq!(rate(Summary::pooled(&episodes, 30).unwrap()), (2, 50.0));
    assert_eq!(rate(Summary::pooled(&episodes, 59).unwrap()), (2, 50.0));
    assert_eq!(rate(Summary::of(&episodes).unwrap()), (4, 50.0));
    assert!((Summary::of(&episodes[..1]).unwrap().score - (101f64.powf(1.0 / 22.0) - 1.0)).abs() < 1e-12);
    assert!(matches!(Summary::pooled(&episodes, 9), Err(Error::NoEpisodes)));
}

#[test]
fn a_line_is_laid_out_as_the_reference_writes_it() {
    let line = episode(152, 2).to_string();
    assert!(
        line.starts_with(r#"{"length": 152, "reward": 0.3, "achievement_collect_coal": 0, "achievement_collect_d"#)
    );
    assert!(line.ends_with(r#", "achievement_place_table": 0, "achievement_wake_up": 2}"#));
}

#[test]
fn the_writer_appends_and_the_reader_names_a_bad_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run/stats.jsonl");
    let append = |length| StatsWriter::open(&path).unwrap().write(&episode(length, 1)).unwrap();
    append(1);
    // As an editor might leave it: an extra key and no final newline.
    let extra = episode(2, 1).to_string().replace('}', r#", "note": [1]}"#);
    std::fs::write(&path, format!("{}{extra}", std::fs::read_to_string(&path).unwrap())).unwrap();
    append(3);
    let text = std::fs::read_to_string(&path).unwrap();
    let read: Vec<EpisodeStats> = text.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(read, [1, 2, 3].map(|length| episode(length, 1)));

    let error = r#"{"length": 1, "reward": 0}"#.parse::<EpisodeStats>().unwrap_err();
    assert!(error.to_string().contains("achievement_collect_coal"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn a_record_survives_its_line(length: u32, reward in -1.0..23.0, counts: [u32; 22]) {
        let record = EpisodeStats::new(length, reward, counts);
        prop_assert_eq!(record.to_string().parse::<EpisodeStats>().unwrap(), record);
    }
}
