//! The trainer's parts, each used alone.

use langoal::AgentKind::*;
use langoal::*;

use crate::toys::{Axes, corridor, tiny, train};

fn on_crafter(config: &Config) -> Result<Task> {
    Ok(crafter::task(config)?.with_encoder(Axes))
}

#[test]
fn a_player_with_the_runs_guide_gets_the_score_of_its_evaluation() -> Result<()> {
    let config = tiny(Langoal);
    let task = on_crafter(&config)?;
    let folder = tempfile::tempdir().expect("a folder");
    let evaluation = Run::open(&folder, &task, &config)?.train(|_| {})?;

    let mut player = Checkpoint::open(&folder, &task, &config)?.player(config.evaluation_rows());
    let mut envs = VecEnv::for_evaluation(&task, player.rows(), config.eval.episodes as u64, config.seed)?;
    player.observe(&envs.reset()?)?;
    while !envs.is_done() {
        let actions = player.act()?;
        player.observe(&envs.step(&actions)?)?;
    }
    let scores = Scores::of(&envs.take_episodes(), &task.spec()?.deeds);
    assert_eq!((scores.score, scores.length), (evaluation.plain.score, evaluation.plain.length));
    assert!(scores.score > 0.0);
    Ok(())
}

#[test]
fn a_learner_trains_the_world_model_from_a_replay_with_no_environment() -> Result<()> {
    let mut config = tiny(Dreamer);
    config.train.optimizer.rate = 5e-3;
    let task = corridor(1.0, 0);
    let mut player = Player::for_training(Agent::new(&task, &config)?);
    let mut replay = player.agent().replay()?.expect("a world model");
    let mut learner = Learner::new(player.agent())?;
    assert!(learner.update(player.agent(), &mut replay).is_err());
    let mut envs = VecEnv::for_training(&task, player.rows(), 0)?;
    let mut steps = envs.reset()?;
    for _ in 0..=config.train.rollout {
        player.observe(&steps)?;
        player.store(&mut replay)?;
        steps = envs.step(&player.act()?)?;
    }
    drop(envs);
    let mut loss = || Ok(learner.update(player.agent(), &mut replay)?["model/loss_observation"]);
    let losses = (0..80).map(|_| loss()).collect::<Result<Vec<f32>>>()?;
    assert!(losses[79] < 0.3 * losses[0], "{losses:?}");
    Ok(())
}

#[test]
fn a_loop_of_one_s_own_is_the_trainer_s() -> Result<()> {
    let mut config = crate::workshop::settings(LangoalSkills, 1);
    config.train.ratio = 0.0;
    config.guide.kind = guide::GuideKind::Random;
    let task = crate::workshop::workshop();
    let agent = Agent::new(&task, &config)?;
    let verifier = plan_verify::Verifier::new(agent.domain().expect("a domain").clone());
    let guide = guide::GuideBuilder::new(verifier).build(&config.guide, config.seed, &Device::Cpu)?;
    let mut learner = Learner::new(&agent)?;
    let mut player = Player::for_training(agent).with_guide(guide, None);
    let mut envs = VecEnv::for_training(&task, player.rows(), config.seed)?;
    let mut trainer = Trainer::new(&task, &config)?;
    for _ in 0..3 {
        let own = learner.learn_from_collected(&player.collect(&mut envs)?)?;
        let metrics = trainer.iterate()?.metrics;
        for key in ["worker_real/loss_value", "manager/loss_value"] {
            assert_eq!(f64::from(own[key]), metrics[key]);
        }
    }
    Ok(())
}

#[test]
fn perception_forgets_at_an_episodes_start_and_only_a_learning_one_changes_the_codebook() -> Result<()> {
    let config = tiny(Dreamer);
    let task = on_crafter(&config)?;
    let mut agent = Agent::new(&task, &config)?;
    let mut env = task.env()?;
    env.reset(0)?;
    let first = [Some(TimeStep::of(&*env, None)?)];
    let outcome = env.step(1)?;
    let second = [Some(TimeStep::of(&*env, Some(outcome))?)];
    let mut perceive = |learns, steps: &[&[Option<TimeStep>]]| -> Result<_> {
        let mut perception = Perception::new(&agent, 1, learns);
        for steps in steps {
            perception.observe(&mut agent, steps, &[Action::Discrete(1)], &mut fused_nn::generator(0, "latents"))?;
        }
        let deter = fused_nn::to_vec::<f32>(&perception.belief().expect("a world model").state.deter)?;
        Ok((perception.frames()[0].codes[0], deter))
    };
    assert_eq!(perceive(false, &[&first])?.0, grid_world::Codebook::UNKNOWN);
    let learned = perceive(true, &[&first])?;
    assert_ne!(learned.0, grid_world::Codebook::UNKNOWN);
    assert_eq!(perceive(false, &[&first, &second, &first])?, learned);
    assert_ne!(perceive(false, &[&first, &second])?.1, learned.1);
    assert!(perceive(false, &[&second]).is_err());
    Ok(())
}

#[test]
fn an_idle_row_keeps_its_belief() -> Result<()> {
    let task = corridor(1.0, 0);
    let mut agent = Agent::new(&task, &tiny(Dreamer))?;
    let mut perception = Perception::new(&agent, 2, false);
    let rng = &mut fused_nn::generator(0, "latents");
    let step = |outcome| Some(TimeStep::new(Observation::new().with_bytes("cell", &[1], [4]), outcome));
    let mut observe = |steps: [Option<TimeStep>; 2]| -> Result<Vec<Vec<f32>>> {
        perception.observe(&mut agent, &steps, &[Action::Discrete(1), Action::Discrete(1)], rng)?;
        Ok(perception.belief().expect("a world model").state.deter.to_vec2()?)
    };
    let before = observe([step(None), step(None)])?;
    let after = observe([None, step(Some(Outcome::default()))])?;
    assert!(after[0] == before[0] && after[1] != before[1]);
    Ok(())
}

/// With rollouts of one segment, nearly every choice is made at a rollout's last step.
#[test]
fn the_skill_manager_learns_from_the_choice_that_a_rollout_begins_with() -> Result<()> {
    let mut config = crate::workshop::settings(LangoalSkills, 1);
    config.train.rollout = 8;
    config.grounding.renew_when_reached = false;
    config.grounding.action_prior = 0.0;
    config.train.envs = 1;
    let mut trainer = Trainer::new(&crate::workshop::workshop(), &config)?;
    for _ in 0..3 {
        assert!(trainer.iterate()?.metrics.contains_key("manager/loss_policy"));
    }
    Ok(())
}

#[test]
fn a_recorded_step_is_shaped_like_a_real_one_or_else_teaches_no_reward() -> Result<()> {
    let potentials = |task: &Task, mut config: Config| -> Result<Vec<f32>> {
        let [recordings, run] = [(); 2].map(|()| tempfile::tempdir().expect("a folder"));
        let mut checkpoint = Checkpoint::of_agent(Agent::new(task, &config)?, task, &config)?;
        checkpoint.record(1, |episode| episode.save(recordings.path().join("episode.npz")))?;
        config.recordings = Some(recordings.path().into());
        config.steps = 1;
        config.train.envs = 1;
        config.train.ratio = 0.1;
        Run::open(&run, task, &config)?.train(|_| {})?;
        let piece = std::fs::read_dir(run.path().join("replay")).expect("a replay").flatten().next().expect("a piece");
        let mut rewards: Vec<f32> =
            candle_core::safetensors::load(piece.path(), &Device::Cpu)?["reward.potential"].to_vec1()?;
        // The last chunk is the run's own.
        rewards.truncate(rewards.len() - 17);
        Ok(rewards)
    };
    // Crafter's files count the inventory from row 1 on, and the workshop's do not.
    let config = tiny(LangoalFlat);
    let crafter = potentials(&on_crafter(&config)?, config)?;
    assert!(crafter[1].is_nan() && crafter[2..40].iter().all(|reward| reward.is_finite()));
    assert!(crafter[2..40].iter().any(|&reward| reward != 0.0));
    let workshop = potentials(&crate::workshop::workshop(), crate::workshop::settings(LangoalFlat, 1))?;
    assert!(workshop[1..3].iter().all(|reward| reward.is_nan()));
    Ok(())
}

/// Pays for an action near the number that it shows, within bounds that are not [-1, 1].
struct Dial(f32);

impl Env for Dial {
    fn spec(&self) -> Spec {
        Spec::continuous(Space::new().with("side", Field::Categorical { slots: 1, classes: 2 }), &[[10.0, 14.0]])
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.0 = (seed % 2) as f32;
        Ok(())
    }

    fn step_continuous(&mut self, action: &[f32]) -> Result<Outcome> {
        Ok(Outcome::new((1.0 - (action[0] - 11.0 - 2.0 * self.0).abs()).into(), true))
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_bytes("side", &[1], [self.0 as u8]))
    }
}

#[test]
fn continuous_actions_are_learned_from_real_steps_and_in_imagination_and_resume_exactly() -> Result<()> {
    let task = Task::new(|| Ok(Dial(0.0)));
    for agent in [Ppo, Dreamer] {
        let mut config = tiny(agent);
        config.train.worker_real = agent == Ppo;
        config.train.ratio = 12.0;
        config.train.optimizer.rate = 3e-3;
        config.policy.worker.optimizer.rate = 2e-3;
        config.eval.episodes = 100;
        config.steps = 1000;
        let folder = tempfile::tempdir().expect("a folder");
        Run::open(&folder, &task, &config)?.train(|_| {})?;
        config.steps = 3000;
        let resumed = Run::open(&folder, &task, &config)?.train(|_| {})?;
        assert_eq!(train(&task, &config)?.0.evaluate()?, resumed);
        // Uniform actions get -0.25.
        assert!(resumed.plain.reward > 0.4, "{agent}: {resumed}");
        let loaded = Agent::load(&folder, &Device::Cpu)?;
        assert!((10.0..=14.0).contains(&loaded.actor(0).act_continuous(&Dial(1.0).observe()?)?[0]));
        assert!(matches!(loaded.actor(0).act(&Dial(1.0).observe()?), Err(Error::Action(_))));
    }
    Ok(())
}

/// Shows a number.
struct Meter;

impl Env for Meter {
    fn spec(&self) -> Spec {
        Spec::new(Space::new().with("level", Field::Vector { size: 1 }), 2)
    }

    fn reset(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, _: usize) -> Result<Outcome> {
        Ok(Outcome::new(0.0, true))
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("level", [1.0]))
    }
}

#[test]
fn a_policy_that_imagines_never_reads_a_decoded_mean() -> Result<()> {
    let reads = |task: &Task, imagines| {
        let mut config = tiny(Dreamer);
        config.train.worker_imagined = imagines;
        Estimate::measure(task, &config).map(|estimate| estimate.to_string())
    };
    let meter = Task::new(|| Ok(Meter));
    assert!(reads(&meter, true)?.contains("reads the latents"));
    assert!(reads(&meter, false)?.contains("reads the observation"));
    assert!(reads(&corridor(1.0, 0), true)?.contains("reads the observation, with the recall of deeds"));
    Ok(())
}

/// Asks for the bell, and counts how often it is asked.
struct Counting(std::sync::mpsc::Sender<()>);

impl guide::Guide for Counting {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, guide::GuideError> {
        Ok(scenes.iter().map(|_| self.0.send(()).map(|()| vec!["ring bell".into()]).expect("a counter")).collect())
    }
}

#[test]
fn the_test_time_reset_goes_by_v_inv_and_not_by_the_reported_deeds() -> Result<()> {
    let mut config = tiny(LangoalFlat);
    config.grounding.renew_when_reached = false;
    config.train.optimizer.rate = 5e-3;
    config.steps = 6000;
    let (trainer, _) = train(&corridor(1.0, 0), &config)?;
    // The questions about a walk of three steps to the right, in which every step or none reports the bell.
    let questions = |from: u8, reports: bool| -> Result<usize> {
        let (sender, asked) = std::sync::mpsc::channel();
        let player = Player::new(trainer.agent(), 1, 0).with_guide(Box::new(Counting(sender)), None);
        let mut player = player.with_test_time_techniques();
        for cell in from..from + 4 {
            let mut outcome = Outcome::default();
            outcome.deeds.extend(reports.then_some(1));
            let observation = Observation::new().with_bytes("cell", &[1], [cell]);
            let mut step = TimeStep::new(observation, (cell > from).then_some(outcome));
            step.scene = Some(Scene::default());
            player.observe(&[Some(step)])?;
            player.act()?;
        }
        Ok(asked.try_iter().count())
    };
    assert_eq!([questions(4, true)?, questions(5, false)?], [1, 2]);
    Ok(())
}
