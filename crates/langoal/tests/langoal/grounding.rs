//! The grounded worker and the skill manager in the toy workshop.

use langoal::AgentKind::*;
use langoal::plan_verify::Domain;
use langoal::*;

use crate::toys::{Axes, train};
use crate::workshop::{ACTIONS, DOMAIN, Workshop, pots, settings, with_a_potter, workshop};

#[test]
fn the_pointer_and_the_action_prior_each_speed_up_learning() -> Result<()> {
    let with = |steps, pointer, action_prior| {
        let mut config = settings(LlmvAge, steps);
        config.grounding.pointer = pointer;
        config.grounding.action_prior = action_prior;
        // The map's paths to every object would stand in for the pointer.
        config.grounding.memory = false;
        pots(&with_a_potter(), &config)
    };
    let [with_prior, without_prior] = [with(3000, true, 3.0)?, with(3000, true, 0.0)?];
    assert!(with_prior > 0.8 && without_prior < 0.4, "{with_prior} against {without_prior}");
    let [with_pointer, without_pointer] = [with(25_000, true, 0.0)?, with(25_000, false, 0.0)?];
    assert!(with_pointer > without_pointer + 0.2, "{with_pointer} against {without_pointer}");
    Ok(())
}

/// The bell is a useful goal, as it is unreached, and ringing it ends the episode unpaid. The worker is paid only for
/// obeying, so only a manager can keep it from the bell.
#[test]
fn the_skill_manager_learns_to_overrule_bad_advice() -> Result<()> {
    let under_random_advice = |agent, seed| {
        let mut config = settings(agent, 12_000);
        config.seed = seed;
        config.guide.kind = guide::GuideKind::Random;
        config.policy.task_weight = 0.0;
        // A far-sighted worker would refuse to throw the pot, which ends the episode and so its pay for digging.
        config.policy.discount = 0.7;
        config.policy.manager.optimizer.rate = 3e-3;
        config.policy.explore_weight = 0.0;
        pots(&workshop(), &config)
    };
    let rewards = (0..6).map(|seed| under_random_advice(LangoalSkills, seed)).collect::<Result<Vec<_>>>()?;
    assert!(rewards.iter().filter(|&&reward| reward > 0.8).count() >= 5, "{rewards:?}");
    let flat = under_random_advice(LangoalFlat, 0)?;
    assert!(flat < 0.4, "{flat} without a manager");
    Ok(())
}

#[test]
fn the_nearest_guide_prefers_what_is_urgent_then_what_is_new_and_near() -> Result<()> {
    let domain = r#"
        stations = ["well", "bush", "wolf", "pile"]
        items = ["water", "stick"]
        natural = ["water"]
        vitals = { water = 5 }
        threats = ["wolf"]
        goals = [
            { name = "drink", near = ["well"], gives = { water = 1 } },
            { name = "pick berry", near = ["bush"] },
            { name = "chase wolf", near = ["wolf"] },
            { name = "take stick", near = ["pile"], gives = { stick = 1 } },
            { name = "beat bush", near = ["bush"], tools = { stick = 1 } },
        ]"#;
    let config = guide::GuideConfig { kind: guide::GuideKind::Nearest, ..Default::default() };
    let verifier = plan_verify::Verifier::new(Domain::from_toml(domain).expect("a sound domain"));
    let mut guide = guide::GuideBuilder::new(verifier).build(&config, 0, &Device::Cpu)?;
    let cases = [
        (9, [1, 8, 9, 20], &[][..], "drink"),
        (9, [8, 1, 9, 20], &[], "pick berry"),
        (5, [3, 3, 9, 20], &["drink"], "pick berry"),
        (0, [6, 1, 9, 20], &["drink"], "drink"),
        (9, [2, 2, 2, 20], &["chase wolf"], "chase wolf"),
        (9, [2, 2, 9, 2], &[], "take stick"),
        (9, [1, 9, 9, 4], &["beat bush"], "drink"),
    ];
    for (water, distances, achieved, expected) in cases {
        let mut scene = Scene::default();
        scene.vitals = vec![("water".into(), water)];
        scene.nearby = ["well", "bush", "wolf", "pile"].map(String::from).into_iter().zip(distances).collect();
        scene.achieved = achieved.iter().map(|&goal| goal.into()).collect();
        let scenes = vec![scene; 100];
        let saved = guide.save();
        let answers = guide.advise(&scenes)?;
        assert!(answers.iter().filter(|goals| *goals == &[expected]).count() > 80, "{expected}: {answers:?}");
        guide.restore(&saved)?;
        assert_eq!(guide.advise(&scenes)?, answers);
    }
    Ok(())
}

/// Random play digs and drops clay again and again, and its shaping must still add up to no more than a pot's worth.
#[test]
fn shaping_cannot_be_farmed() -> Result<()> {
    let mut config = settings(LangoalFlat, 1);
    config.grounding.discovery_reward = 0.0;
    config.grounding.item_reward = 1.0;
    let task = workshop();
    let mut player = Player::for_training(Agent::new(&task, &config)?);
    let mut envs = VecEnv::for_training(&task, player.rows(), 0)?;
    player.observe(&envs.reset()?)?;
    let mut totals = vec![0.0; player.rows()];
    let mut paid = 0;
    let mut most: f32 = 0.0;
    for step in 0..600 {
        let action = |row: usize| [row % 4, 4, 6, 4, 6, 4, 6, (row + step / 8) % 4][step % 8];
        player
            .observe(&envs.step(&(0..player.rows()).map(|row| Action::Discrete(action(row))).collect::<Vec<_>>())?)?;
        for (total, transition) in totals.iter_mut().zip(player.transitions()) {
            *total = if transition.first { 0.0 } else { *total + transition.reward };
            paid += usize::from(transition.reward > 0.0);
            most = most.max(*total);
        }
    }
    let digs = envs.take_episodes().iter().map(|episode| episode.deeds[0]).max();
    // Three clay are needed at the start: two for the pot, and one to drop.
    assert!(digs > Some(5) && paid > 20 && most <= 3.0, "{digs:?} digs, {paid} payments, at most {most}");
    Ok(())
}

#[test]
fn orders_go_through_the_verifier_and_are_obeyed_more_than_the_control() -> Result<()> {
    let mut config = settings(LlmvAge, 6000);
    config.guide.kind = guide::GuideKind::Random;
    config.policy.task_weight = 0.0;
    let folder = tempfile::tempdir().expect("a folder");
    Run::open(&folder, &workshop(), &config)?.train(|_| {})?;
    let mut checkpoint = Checkpoint::open(&folder, &workshop(), &config)?;
    let obedience = checkpoint.obedience()?;
    assert!(obedience.ordered > 60.0 && obedience.other < 20.0, "{obedience}");

    let moments = checkpoint.watch(0, 31, &["please dig 2 clay", "drop the clay", "ring bell"])?;
    let deeds: Vec<&str> = moments.iter().flat_map(|moment| &moment.deeds).map(String::as_str).collect();
    assert_eq!(deeds, ["dig_clay", "dig_clay", "drop_clay", "ring_bell"]);
    let loaded = Agent::load(&folder, &Device::Cpu)?;
    let refusal = loaded.actor(0).follow("do not dig clay", Some(&Axes)).expect_err("a refusal");
    assert!(refusal.is_input() && refusal.to_string().contains("is refused"), "{refusal}");
    Ok(())
}

#[test]
fn a_grounded_run_with_a_skill_manager_resumes_exactly() -> Result<()> {
    let mut config = settings(LangoalSkills, 500);
    config.train.worker_imagined = true;
    config.train.ratio = 1.0;
    let folder = tempfile::tempdir().expect("a folder");
    Run::open(&folder, &workshop(), &config)?.train(|_| {})?;
    config.steps = 1200;
    let resumed = Run::open(&folder, &workshop(), &config)?.train(|_| {})?;
    assert_eq!(train(&workshop(), &config)?.0.evaluate()?, resumed);
    Ok(())
}

/// The workshop, in which the agent has no heading from step 3 to step 20.
#[derive(Default)]
struct Siesta(Workshop);

impl Env for Siesta {
    fn spec(&self) -> Spec {
        let mut spec = self.0.spec();
        let fields = spec.space.fields().to_vec();
        let five_headings = Field::Categorical { slots: 1, classes: 5 };
        spec.space = Space::new().with("map", fields[0].1.clone()).with("heading", five_headings);
        spec.space = spec.space.with("clay", fields[2].1.clone());
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.0.reset(seed)
    }

    fn step(&mut self, _: usize) -> Result<Outcome> {
        self.0.heading = 0;
        let outcome = self.0.step(ACTIONS.len());
        self.0.heading = if (3..=20).contains(&self.0.steps) { 4 } else { 0 };
        outcome
    }

    fn observe(&self) -> Result<Observation> {
        self.0.observe()
    }

    fn scene(&self) -> Scene {
        self.0.scene()
    }
}

#[test]
fn a_goal_stands_while_the_agent_cannot_act() -> Result<()> {
    for agent in [LangoalFlat, LangoalSkills] {
        let mut config = settings(agent, 1);
        config.guide.kind = guide::GuideKind::Random;
        let domain = Domain::from_toml(DOMAIN).expect("a sound domain");
        let guide = guide::GuideBuilder::new(plan_verify::Verifier::new(domain.clone()));
        let task = Task::new(|| Ok(Siesta::default())).with_domain(domain).with_encoder(Axes);
        let guide = guide.build(&config.guide, 0, &Device::Cpu)?;
        let mut player = Player::new(&Agent::new(&task, &config)?, 32, 0).with_guide(guide, None);
        let mut envs = VecEnv::for_training(&task, 32, 0)?;
        player.observe(&envs.reset()?)?;
        let goals = |player: &Player| (0..32).map(|row| player.goals(row).join("")).collect::<Vec<_>>();
        let first = goals(&player);
        let mut changes = Vec::new();
        for _ in 0..24 {
            let steps = envs.step(&player.act()?)?;
            player.observe(&steps)?;
            changes.push(goals(&player).iter().zip(&first).any(|(now, first)| !first.is_empty() && now != first));
        }
        assert_eq!(changes.iter().position(|&changed| changed), Some(23), "{agent}");
    }
    Ok(())
}
