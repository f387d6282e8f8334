//! Training on the stock operations: on a GPU if the build and the machine have one, and else on the CPU.

use langoal::AgentKind::*;
use langoal::*;

use crate::toys::{Axes, corridor, tiny};

fn on_device(config: &Config) -> Config {
    let mut config = config.clone();
    config.fused = false;
    config.device =
        ["cuda", "metal"].into_iter().find(|name| fused_nn::open_device(name).is_ok()).unwrap_or("cpu").into();
    config
}

/// Only an iteration's first learner is compared: the two paths share out batches otherwise, and so draw other numbers
/// from there on.
#[test]
fn the_first_losses_of_every_agent_are_those_of_the_fused_kernels() -> Result<()> {
    let mut pixels = tiny(Langoal);
    pixels.train.tile_codes = 0;
    pixels.model.copy = false;
    for mut config in [Langoal, Director, LangoalSkills, LlmvAge, Ppo].map(tiny).into_iter().chain([pixels]) {
        config.train.worker_real = !config.policy.hierarchy;
        config.train.overlap = false;
        config.train.ratio = 0.6;
        config.train.real.epochs = 1;
        config.train.real.minibatches = 1;
        let task = crafter::task(&config)?.with_encoder(Axes);
        let expected = Trainer::new(&task, &config)?.iterate()?.metrics;
        let found = Trainer::new(&task, &on_device(&config))?.iterate()?.metrics;
        let learner = if config.train.worker_real { "worker_real/" } else { "model/" };
        let compared: Vec<_> = expected.iter().filter(|(key, _)| key.starts_with(learner)).collect();
        assert!(expected.keys().eq(found.keys()) && compared.len() > 5);
        for (key, value) in compared {
            let error = (found[key] - value).abs() / value.abs().max(0.1);
            assert!(error < 0.01, "{}: {key} is {}, not {value}", config.agent, found[key]);
        }
    }
    Ok(())
}

#[test]
fn a_run_learns_in_imagination_resumes_and_moves_to_the_cpu() -> Result<()> {
    let mut config = on_device(&tiny(Dreamer));
    config.train.worker_real = false;
    config.train.shard = 16;
    config.train.ratio = 6.0;
    config.train.optimizer.rate = 3e-3;
    config.policy.worker.optimizer.rate = 1e-3;
    config.eval.episodes = 50;
    let task = corridor(1.0, 0);
    let folder = tempfile::tempdir().expect("a folder");
    config.steps = 1;
    let untrained = Run::open(&folder, &task, &config)?.train(|_| {})?.plain.reward;
    config.steps = 800;
    let trained = Run::open(&folder, &task, &config)?.train(|_| {})?.plain.reward;
    config.device = "cpu".into();
    config.fused = true;
    let on_cpu = Checkpoint::open(&folder, &task, &config)?.evaluate()?.plain.reward;
    assert!(untrained < 0.7 && trained > 0.9 && on_cpu > 0.9, "{untrained}, then {trained}, and {on_cpu} on the CPU");
    Ok(())
}
