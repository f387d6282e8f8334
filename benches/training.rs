//! Imagination, updates and acting, with our kernels (`fused`) and with the stock operations that GPUs run (`composed`).
//!
//! `scripts/jax_peer.py` turns these timings, and the work that is counted here, into the ratios of the docs.

mod tasks;

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use candle_core::{Device, Tensor};
use criterion::{
    BenchmarkGroup, Criterion, SamplingMode, Throughput, criterion_group, criterion_main, measurement::WallTime,
};
use fused_nn::{Backend, Matrix, generator};
use langoal::{AgentKind, Config, Observation, Preset, Result, Settings, Task, Trainer, Workload, crafter};
use rand::Rng;
use rayon::prelude::*;
use tasks::{Drawn, Drift, Orchard};

/// The allocator of the `langoal` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn cpu() -> Config {
    Config::new(Preset::Cpu, AgentKind::Langoal)
}

/// About ten times the parameters.
fn large() -> Config {
    let mut config = cpu();
    config.model.deter = 768;
    config.model.hidden = 512;
    config.model.latents = 16;
    config.policy.worker.hidden = 640;
    config.policy.manager.hidden = 320;
    config.policy.goals.hidden = 320;
    config
}

/// On Crafter, or with continuous actions under the `dreamer` preset.
fn workload(config: &Config) -> Workload {
    let task = match config.preset {
        Preset::Dreamer => Task::new(|| Ok(Drift::default())),
        _ => crafter::task(config).expect("the built-in tiles load").with_encoder(Drawn),
    };
    Workload::new(&task, config).expect("the config is sound")
}

fn group<'a>(criterion: &'a mut Criterion, name: &str, elements: usize) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(elements as u64));
    group
}

/// Times `work` on both paths, and leaves the fused path's multiply-adds beside criterion's results.
fn compare(
    criterion: &mut Criterion,
    name: &str,
    config: &Config,
    elements: usize,
    work: fn(&mut Workload) -> Result<()>,
) {
    let mut group = group(criterion, name, elements);
    for (path, fused) in [("fused", true), ("composed", false)] {
        let mut config = config.clone();
        let mut built = None;
        config.fused = fused;
        group.bench_function(path, |bencher| {
            let workload = built.get_or_insert_with(|| workload(&config));
            bencher.iter(|| work(workload).expect("training goes on"));
        });
        if let Some(workload) = built.as_mut().filter(|_| fused) {
            let before = workload.multiply_adds();
            work(workload).expect("training goes on");
            let done = workload.multiply_adds() - before;
            let parameters = workload.trainer().agent().parameters();
            let settings = config.to_toml().expect("the config is sound");
            let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.toml"));
            std::fs::write(file, format!("multiply_adds = {done}\nparameters = {parameters}\n{settings}"))
                .expect("target is writable");
        }
    }
}

/// In imagined steps.
fn imagination(criterion: &mut Criterion) {
    let with_starts = |(starts, is_flat)| {
        let mut config = if is_flat { Config::new(Preset::Cpu, AgentKind::LangoalFlat) } else { cpu() };
        config.train.starts = starts;
        (format!("imagination_{}batch_{starts}", if is_flat { "flat_" } else { "" }), config)
    };
    let batches = [false, true].into_iter().flat_map(|is_flat| [1, 16, 64, 256, 1024].map(|starts| (starts, is_flat)));
    let sizes = [("imagination".into(), cpu()), ("imagination_large".into(), large())];
    for (name, config) in sizes.into_iter().chain(batches.map(with_starts)) {
        compare(criterion, &name, &config, config.train.starts * config.train.horizon, Workload::imagine);
    }
}

/// In replayed steps, and for the hindsight values in real ones.
fn update(criterion: &mut Criterion) {
    let dreamer = Config::new(Preset::Dreamer, AgentKind::Dreamer);
    // As with discrete actions.
    let imagining = Settings::new().with("agent", "dreamer").with("policy.action_critic.members", 0);
    let imagining = imagining.for_own_task(false).config().expect("the config is sound");
    let dreamers = [("update_dreamer", dreamer), ("update_dreamer_imagining", imagining)];
    for (name, config) in [("update", cpu()), ("update_large", large())].into_iter().chain(dreamers) {
        compare(criterion, name, &config, config.train.batch * config.train.length, Workload::update);
    }
    let hindsight = Config::new(Preset::Hindsight, AgentKind::Langoal);
    let steps = hindsight.train.envs * hindsight.train.rollout;
    compare(criterion, "update_hindsight", &hindsight, steps, Workload::learn_from_real_steps);
}

/// The fused update on one thread, and with ten times the batch or the length.
fn scaling(criterion: &mut Criterion) {
    let [mut one_thread, mut wide, mut long] = [cpu(), cpu(), cpu()];
    one_thread.threads = 1;
    wide.train.batch *= 10;
    wide.train.starts *= 10;
    long.train.length *= 10;
    long.train.starts *= 10;
    long.train.rollout = long.train.length;
    for (name, config) in [("one_thread", one_thread), ("batch_x10", wide), ("length_x10", long)] {
        let mut built = None;
        group(criterion, "update_scaling", config.train.batch * config.train.length).bench_function(name, |bencher| {
            let workload = built.get_or_insert_with(|| workload(&config));
            bencher.iter(|| workload.update().expect("training goes on"));
        });
    }
}

/// One rollout with its learning, under learned rules: with ten times the goals, the cells in view, or the steps so far.
fn learned_rules(criterion: &mut Criterion) {
    let settings = Settings::new().with("domain", "learned").with("threads", 1).with("train.imagine_after", 0);
    let config = settings.config().expect("the config is sound");
    let cases = [
        ("base", 6, 3, 10_000),
        ("goals_x10", 60, 3, 10_000),
        ("grid_x10", 6, 11, 10_000),
        ("steps_x10", 6, 3, 100_000),
    ];
    for (name, goals, sight, steps) in cases {
        let trained = || {
            let task = Task::new(move || Ok(Orchard::new(goals, sight))).with_encoder(Drawn);
            let mut trainer = Trainer::new(&task, &config).expect("the task is sound");
            while trainer.step() < steps {
                trainer.iterate().expect("training goes on");
            }
            trainer
        };
        let mut built = None;
        group(criterion, "learned_rules", config.train.envs * config.train.rollout).bench_function(name, |bencher| {
            let trainer = built.get_or_insert_with(trained);
            bencher.iter(|| trainer.iterate().expect("training goes on"));
        });
    }
}

/// One action from one frame: codebook, world model, manager every eighth step, and worker.
fn act(criterion: &mut Criterion) {
    let game = crafter_env::Game::new(Default::default(), 0).expect("the default config is sound");
    let renderer = crafter_env::Renderer::new(game.config(), &crafter_env::Textures::built_in());
    let frame = renderer.and_then(|renderer| renderer.picture(&game)).expect("the default config is sound");
    let observation = Observation::new().with_bytes("image", &[frame.height, frame.width, 3], frame.pixels);
    let mut group = group(criterion, "act", 1);
    for (path, fused) in [("fused", true), ("composed", false)] {
        let mut config = cpu();
        let mut built = None;
        config.fused = fused;
        group.bench_function(path, |bencher| {
            let mut actor = built.get_or_insert_with(|| workload(&config)).trainer().agent().actor(0);
            bencher.iter(|| actor.act(&observation).expect("the frame fits"));
        });
    }
}

/// The ceiling, in floating-point operations: one large product on all threads.
fn matmul(criterion: &mut Criterion) {
    let rows = 1024;
    let depth = 512;
    let columns = 256;
    let values = |count| generator(0, "matmul").random_iter::<f32>().take(count).collect::<Vec<_>>();
    let left = values(rows * depth);
    let right = values(depth * columns);
    let tensor =
        |values: &[f32], rows| Backend::composed(Device::Cpu).matrix(values.to_vec(), rows).expect("whole rows");
    let a: Tensor = tensor(&left, rows);
    let b: Tensor = tensor(&right, depth);
    let packed = Matrix::from_columns(&right, depth);
    let mut group = group(criterion, "matmul", 2 * rows * depth * columns);
    group.bench_function("fused", |bencher| {
        bencher.iter(|| left.par_chunks(depth * rows / 16).for_each(|left| drop(black_box(packed.multiply(left)))));
    });
    group.bench_function("one_thread", |bencher| {
        bencher.iter(|| left.chunks(depth * rows / 16).for_each(|left| drop(black_box(packed.multiply(left)))));
    });
    group.bench_function("composed", |bencher| bencher.iter(|| a.matmul(&b).expect("the shapes fit")));
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(3));
    targets = imagination, update, scaling, learned_rules, act, matmul
}
criterion_main!(benches);
