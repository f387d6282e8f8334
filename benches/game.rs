//! The speed of the game: reset, step, drawing and batches.

use std::hint::black_box;

use crafter_env::{Action, Batch, Config, Game, Observations, Outcomes, Renderer, Textures};
use criterion::{BatchSize, Criterion, Throughput};
use ndarray::{Array1, Array4};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const GAMES: usize = 64;

fn random_action(rng: &mut StdRng) -> Action {
    Action::ALL[rng.random_range(0..Action::COUNT)]
}

/// An idle player after this many steps, in the first world that lets one live so long.
fn game_at(steps: u32) -> Game {
    let mut game = Game::new(Config::default(), 0).unwrap();
    while game.steps() < steps || game.is_over() {
        if game.step(Action::Noop).is_err() {
            game.reset();
        }
    }
    game
}

fn rules(criterion: &mut Criterion) {
    let mut game = game_at(0);
    criterion.bench_function("game/reset", |bencher| bencher.iter(|| game.reset()));

    let mut group = criterion.benchmark_group("game/step");
    // Ten steps hold one round of spawning.
    group.throughput(Throughput::Elements(10));
    for (name, start) in [("ten_by_day", game_at(40)), ("ten_by_night", game_at(160))] {
        let mut rng = StdRng::seed_from_u64(0);
        let mut play = |game: &mut Game| (0..10).filter_map(|_| game.step(random_action(&mut rng)).ok()).count();
        group.bench_function(name, |bencher| {
            bencher.iter_batched_ref(|| start.clone(), &mut play, BatchSize::PerIteration)
        });
    }
}

fn drawing(criterion: &mut Criterion) {
    let config = Config::default();
    let mut group = criterion.benchmark_group("game/render");
    for (name, side, steps) in [("day", 64, 40), ("night", 64, 160), ("day_576", 576, 40)] {
        let renderer = Renderer::with_size(&config, &Textures::built_in(), [side; 2]).unwrap();
        let game = game_at(steps);
        let mut frame = vec![0; renderer.frame_len()];
        group.bench_function(name, |bencher| bencher.iter(|| renderer.draw(&game, black_box(&mut frame)).unwrap()));
    }
    let game = game_at(40);
    let mut view = vec![0; config.symbolic_len()];
    group.bench_function("symbolic", |bencher| bencher.iter(|| game.write_symbolic(black_box(&mut view)).unwrap()));
}

/// Random play with pixels, resets included.
fn batches(criterion: &mut Criterion) {
    let config = Config::default();
    let renderer = Renderer::new(&config, &Textures::built_in()).unwrap();
    let mut frames = Array4::zeros((GAMES, 64, 64, 3));
    let mut reward = Array1::zeros(GAMES);
    let mut terminated = Array1::default(GAMES);
    let mut truncated = Array1::default(GAMES);
    let mut group = criterion.benchmark_group("game/batch");
    group.throughput(Throughput::Elements(GAMES as u64));
    for threads in [1, 2] {
        let mut batch = Batch::new(&config, 0..GAMES as u64, threads).unwrap();
        let mut rng = StdRng::seed_from_u64(0);
        group.bench_function(format!("{threads}_threads"), |bencher| {
            bencher.iter(|| {
                let actions: [Action; GAMES] = std::array::from_fn(|_| random_action(&mut rng));
                let outcomes = Outcomes {
                    reward: reward.view_mut(),
                    terminated: terminated.view_mut(),
                    truncated: truncated.view_mut(),
                };
                batch.step(&actions, Observations::Pixels(&renderer, frames.view_mut()), outcomes).unwrap();
            });
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    rules(&mut criterion);
    drawing(&mut criterion);
    batches(&mut criterion);
    criterion.final_summary();
}
