//! What the trainer learns, in worlds small enough to know the answer.

use langoal::*;

use crate::toys::{corridor, tiny, train};

fn eager(agent: AgentKind, steps: u64) -> Config {
    let mut config = tiny(agent);
    config.steps = steps;
    config.eval.episodes = 100;
    config.train.ratio = 8.0;
    config.train.imagine_after = 100;
    config.train.optimizer.rate = 3e-3;
    config.policy.worker.optimizer.rate = 1e-3;
    config
}

/// A random walk gets the prize in under a third of its episodes.
#[test]
fn a_corridor_that_pays_on_its_last_step_is_solved_by_imagination_alone() -> Result<()> {
    for (agent, copy) in [(AgentKind::Dreamer, true), (AgentKind::Dreamer, false), (AgentKind::Langoal, true)] {
        let mut config = eager(agent, 3000);
        config.train.worker_real = false;
        config.model.copy = copy;
        config.policy.guidance_weight = 0.0;
        let (mut trainer, iterations) = train(&corridor(1.0, 0), &config)?;
        assert!(!iterations.iter().any(|iteration| iteration.metrics.contains_key("worker_real/entropy")));
        let scores = trainer.evaluate()?.plain;
        assert!(scores.reward > 0.9, "{agent}, copy {copy}: {scores:?}");
    }
    Ok(())
}

/// The world pays nothing and does not show the wish, so only the guide's goal can tell which way to go.
#[test]
fn agents_follow_the_guide_on_its_reward_alone() -> Result<()> {
    for agent in [AgentKind::LlmvAge, AgentKind::LangoalFlat] {
        let mut config = eager(agent, 4000);
        config.train.worker_real = agent == AgentKind::LlmvAge;
        config.train.interval = 8;
        let (mut trainer, _) = train(&corridor(0.0, 0), &config)?;
        let scores = trainer.evaluate()?.plain;
        assert!(scores.reached_goal > Some(0.85), "{agent}: {scores:?}");

        let folder = tempfile::tempdir().expect("a folder");
        trainer.agent().save(&folder)?;
        let loaded = Agent::load(&folder, &Device::Cpu)?;
        for (goal, way) in [("open door", 0), ("ring_bell", 1)] {
            let mut actor = loaded.actor(0);
            let mut followed = 0;
            for _ in 0..20 {
                actor.reset();
                actor.follow(goal, None)?;
                followed += usize::from(actor.act(&Observation::new().with_bytes("cell", &[1], [4]))? == way);
            }
            assert!(followed >= 16, "{agent} went to {goal} {followed} times in 20");
        }
    }
    Ok(())
}

/// The worker sees neither the wish nor the guide's goal, so only the manager's goal states can tell it the way.
/// Without them no seed can do better than chance, which is a half.
#[test]
fn the_manager_relays_the_guide_to_a_worker_that_cannot_see_it() -> Result<()> {
    let reached = |goal_scale, seed| -> Result<f64> {
        let mut config = eager(AgentKind::Langoal, 8000);
        config.seed = seed;
        config.train.imagined_weight = 1.0;
        config.policy.worker_reads_guide = false;
        config.policy.goal_scale = goal_scale;
        config.policy.goal_progress = true;
        config.policy.goals.relative = false;
        config.policy.goals.hidden = 32;
        config.policy.goals.optimizer.rate = 3e-3;
        // Both levels must keep trying both ends until they have agreed on a code.
        config.policy.worker.entropy = 0.1;
        config.policy.manager.entropy_target = 0.7;
        config.policy.manager.hidden = 32;
        config.policy.manager.optimizer.rate = 1e-3;
        let evaluation = train(&corridor(0.0, 0), &config)?.0.evaluate()?;
        Ok(evaluation.test_time.expect("a manager").reached_goal.expect("goals"))
    };
    let shares = (0..3).map(|seed| reached(3.0, seed)).collect::<Result<Vec<_>>>()?;
    assert!(shares.iter().all(|&share| share > 0.8), "{shares:?}");
    let unheard = reached(0.0, 0)?;
    assert!(unheard < 0.65, "{unheard} without the manager's goals");
    Ok(())
}

/// Every step of the corridor is determined, and the prize is given no weight, so only the guide's goal gives a direction.
#[test]
fn a_diagnosis_tells_a_trained_agent_from_an_untrained_one() -> Result<()> {
    let diagnosis = |steps| {
        let folder = tempfile::tempdir().expect("a folder");
        let task = corridor(1.0, 0);
        let mut config = eager(AgentKind::LangoalFlat, steps);
        config.train.interval = 8;
        config.policy.task_weight = 0.0;
        Run::open(&folder, &task, &config)?.train(|_| {})?;
        Checkpoint::open(&folder, &task, &config)?.diagnose()
    };
    let before = diagnosis(1)?;
    let after = diagnosis(4000)?;
    assert!(before["after_04/predicted"] < 0.6 && after["after_04/predicted"] > 0.9, "{before:?} {after:?}");
    assert_eq!(after["after_01/unchanged"], 0.0);
    assert!(after["gain/real"] > 0.3 && (after["gain/imagined"] - after["gain/real"]).abs() < 0.15, "{after:?}");
    assert!(
        before["worker/changes_with_guide"] < 0.3 && after["worker/changes_with_guide"] > 0.5,
        "{before:?} {after:?}"
    );
    Ok(())
}

#[test]
fn the_guide_cannot_be_followed_without_its_reward() -> Result<()> {
    let mut config = eager(AgentKind::LlmvAge, 4000);
    config.policy.guidance_weight = 0.0;
    config.train.interval = 8;
    let scores = train(&corridor(1.0, 0), &config)?.0.evaluate()?.plain;
    assert!(scores.reward > 0.9 && scores.reached_goal.is_some_and(|share| share < 0.65), "{scores:?}");
    Ok(())
}
