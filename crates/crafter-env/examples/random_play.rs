//! Plays uniformly random actions on one thread, and prints the speed and the score as a line of JSON.
//!
//! `cargo run --release --example random_play -- [pixels|symbolic] [EPISODES] [SEED] [TEXTURES]`

use std::hint::black_box;
use std::time::Instant;

use crafter_env::{Achievement, Action, Config, Game, Renderer, Summary, Textures};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let pixels = match args.next().as_deref() {
        None | Some("pixels") => true,
        Some("symbolic") => false,
        Some(_) => return Err("the observation is `pixels` or `symbolic`".into()),
    };
    let count: usize = args.next().map_or(Ok(1000), |text| text.parse())?;
    let seed: u64 = args.next().map_or(Ok(0), |text| text.parse())?;
    let textures = args.next().map(Textures::load).transpose()?.unwrap_or_default();

    let config = Config::default();
    let renderer = Renderer::new(&config, &textures)?;
    let mut observation = vec![0; if pixels { renderer.frame_len() } else { config.symbolic_len() }];
    let mut observe = |game: &Game| {
        let out = black_box(&mut observation[..]);
        if pixels { renderer.draw(game, out) } else { game.write_symbolic(out) }
    };

    let start = Instant::now();
    let mut policy = Pcg64Mcg::seed_from_u64(seed);
    let mut game = Game::new(config, seed)?;
    let mut episodes = Vec::new();
    for _ in 0..count {
        game.reset();
        observe(&game)?;
        while !game.is_over() {
            game.step(Action::ALL[policy.random_range(0..Action::COUNT)])?;
            observe(&game)?;
        }
        episodes.push(game.stats());
    }
    let seconds = start.elapsed().as_secs_f64();

    let summary = Summary::of(&episodes)?;
    let mut line = serde_json::to_value(&summary)?;
    line["success"] = Achievement::ALL.map(Achievement::name).into_iter().zip(summary.success).collect();
    line["steps_per_second"] = (summary.steps as f64 / seconds).round().into();
    println!("{line}");
    Ok(())
}
