//! The agent and its guide believe the same rules, which can change, and names are matched however they are spelt.

use langoal::AgentKind::*;
use langoal::plan_verify::Domain;
use langoal::*;

use crate::toys::{Axes, Corridor, tiny, train};
use crate::workshop::{DOMAIN, Workshop, settings, workshop};

fn domain(text: &str) -> Domain {
    Domain::from_toml(text).expect("a sound domain")
}

/// The workshop's rules, except that a pot is thrown from nothing, beside the bell.
fn wrong_rules() -> Domain {
    domain(&DOMAIN.replace(r#"near = ["wheel"], uses = { clay = 2 }"#, r#"near = ["bell"]"#))
}

#[test]
fn rules_can_change_between_iterations_and_decide_no_shape() -> Result<()> {
    let config = settings(LlmvAge, 3000);
    let misled = Task::new(|| Ok(Workshop::default())).with_domain(wrong_rules()).with_encoder(Axes);
    let mut corrected = Trainer::new(&misled, &config)?;
    corrected.set_domain(domain(DOMAIN))?;
    let (informed, iterations) = train(&workshop(), &config)?;
    assert_eq!(corrected.agent().parameters(), informed.agent().parameters());
    for iteration in &iterations[..5] {
        assert_eq!(corrected.iterate()?, *iteration);
    }
    corrected.set_domain(wrong_rules())?;
    assert_ne!(corrected.iterate()?, iterations[5]);
    assert!(corrected.set_domain(domain("goals = [{ name = 'ring bell' }]")).is_err_and(|error| error.is_input()));
    Ok(())
}

#[test]
fn crafter_s_planner_believes_the_task_s_domain() -> Result<()> {
    let first_goals = |domain: Domain| -> Result<Vec<String>> {
        let config = tiny(Ellm);
        let task = crafter::task(&config)?.with_domain(domain).with_encoder(Axes);
        let mut player = Checkpoint::of_agent(Agent::new(&task, &config)?, &task, &config)?.player(8);
        player.observe(&VecEnv::for_training(&task, 8, 0)?.reset()?)?;
        Ok((0..8).flat_map(|row| player.goals(row)).map(String::from).collect())
    };
    let wood = "collect wood".to_owned();
    let other = crafter::domain().to_toml().replace(r#"near = ["tree"]"#, r#"near = ["diamond"]"#);
    assert!(first_goals(crafter::domain())?.contains(&wood));
    assert!(!first_goals(domain(&other))?.contains(&wood));
    Ok(())
}

/// The workshop, with other spellings of its deeds.
#[derive(Default)]
struct Respelt(Workshop);

impl Env for Respelt {
    fn spec(&self) -> Spec {
        let mut spec = self.0.spec();
        spec.deeds = ["Dig_Clay", "throw-pot", "Ring Bell", "DROP_CLAY"].map(String::from).into();
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.0.reset(seed)
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        self.0.step(action)
    }

    fn observe(&self) -> Result<Observation> {
        self.0.observe()
    }

    fn scene(&self) -> Scene {
        self.0.scene()
    }
}

#[test]
fn a_deed_is_its_goal_however_it_is_spelt_and_a_goal_without_one_is_warned_of() -> Result<()> {
    let task = Task::new(|| Ok(Respelt::default())).with_domain(domain(DOMAIN)).with_encoder(Axes);
    let mut config = settings(LangoalSkills, 1000);
    // The policy's numbers must not depend on the spelling, and the test's encoder would make them.
    config.policy.guide_scale = 0.0;
    config.train.ratio = 0.0;
    config.policy.state_scale = 0.0;
    let episodes = |task: &Task| -> Result<Vec<Episode>> { Ok(train(task, &config)?.1.swap_remove(1).episodes) };
    assert!(!episodes(&task)?.is_empty());
    assert_eq!(episodes(&task)?, episodes(&workshop())?);

    let goals = domain("goals = [{ name = 'Ring-Bell' }, { name = 'climb stairs' }]");
    let task = Task::new(|| Ok(Corridor::new(1.0))).with_domain(goals).with_encoder(Axes);
    let warnings = Trainer::new(&task, &tiny(LlmvAge))?.warnings().join("\n");
    assert!(warnings.ends_with("never reached: climb_stairs"), "{warnings}");
    Ok(())
}

#[test]
fn an_actor_counts_its_order_down_by_what_it_sees() -> Result<()> {
    let mut config = settings(LangoalFlat, 6000);
    config.train.ratio = 4.0;
    let mut actor = train(&workshop(), &config)?.0.agent().actor(0);
    let mut env = Workshop::default();
    let mut agreed = 0;
    for seed in 0..20 {
        env.reset(seed)?;
        actor.reset();
        actor.follow("dig 2 clay", None)?;
        assert_eq!(actor.order().map(Goal::to_string).as_deref(), Some("dig 2 clay"));
        let mut digs = 0;
        loop {
            let action = actor.act(&env.observe()?)?;
            if actor.order().is_some_and(Goal::is_reached) {
                agreed += usize::from(digs == 2);
                break;
            }
            let outcome = env.step(action)?;
            digs += usize::from(outcome.deeds == [0]);
            if outcome.is_last() {
                break;
            }
        }
    }
    assert!(agreed >= 15, "the actor stopped at the second dig {agreed} times in 20");
    Ok(())
}
