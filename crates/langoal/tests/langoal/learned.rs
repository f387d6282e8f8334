//! Rules that are learned from play, and play from observations alone.

use langoal::guide::GuideKind;
use langoal::plan_verify::{Domain, Recipe};
use langoal::*;
use tempfile::tempdir;

use crate::toys::{Axes, train};
use crate::workshop::{DOMAIN, Workshop, settings, workshop};

fn learning(steps: u64) -> Config {
    let mut config = settings(AgentKind::LangoalFlat, steps);
    config.domain = DomainSource::Learned;
    config.guide.kind = GuideKind::Nearest;
    config
}

fn without_a_domain() -> Task {
    Task::new(|| Ok(Workshop::default())).with_encoder(Axes)
}

#[test]
fn a_task_with_no_domain_is_learned_and_then_played_from_observations_alone() -> Result<()> {
    let task = without_a_domain();
    let mut config = learning(16_000);
    config.train.ratio = 2.0;
    let (mut trainer, _) = train(&task, &config)?;
    let domain = trainer.agent().domain().expect("rules");
    let recipe = |goal| domain.goal(goal).expect("a goal").recipe.clone();
    assert_eq!(recipe("dig clay"), Recipe::new().near("pit").gives("clay", 1));
    assert_eq!(recipe("throw pot"), Recipe::new().near("wheel").uses("clay", 2));
    assert_eq!(recipe("drop clay"), Recipe::new().uses("clay", 1));

    let with_scenes = trainer.evaluate()?.plain;
    let folder = tempdir().expect("a folder");
    trainer.agent().save(&folder)?;
    let agent = Agent::load(&folder, &Device::Cpu)?;
    let alone = Checkpoint::of_agent(agent.clone(), &task, &config)?.evaluate_alone()?.plain;
    assert!(with_scenes.success["dig_clay"] > 40.0, "{with_scenes:?}");
    assert!((alone.score - with_scenes.score).abs() < 15.0, "{alone:?} against {with_scenes:?}");

    // With no clay and the first goals unreached, only these two can be done.
    let mut env = task.env()?;
    env.reset(0)?;
    let mut player = Player::new(&agent, 1, 0).on_its_own()?;
    player.observe(&[Some(TimeStep::new(env.observe()?, None))])?;
    assert!(matches!(player.goals(0)[..], ["dig clay" | "ring bell"]), "{:?}", player.goals(0));
    Ok(())
}

#[test]
fn nothing_of_the_task_s_own_rules_reaches_an_agent_that_learns_them() -> Result<()> {
    let scrambled = DOMAIN.replace(r#"near = ["pit"]"#, r#"near = ["bell"]"#).replace("clay = 2", "pot = 1");
    let scrambled = without_a_domain().with_domain(Domain::from_toml(&scrambled).expect("a sound domain"));
    let log = |task: &Task, config: &Config| {
        let iterations = train(task, config)?.1;
        Ok::<_, Error>(iterations.into_iter().map(|own| (own.episodes, own.metrics)).collect::<Vec<_>>())
    };
    let mut config = learning(1500);
    let own = log(&workshop(), &config)?;
    assert!(own == log(&scrambled, &config)? && own == log(&without_a_domain(), &config)?);
    config.domain = DomainSource::Given;
    assert!(log(&workshop(), &config)? != log(&scrambled, &config)?);
    Ok(())
}

#[test]
fn a_run_that_learns_its_rules_resumes_exactly() -> Result<()> {
    let task = without_a_domain();
    let folder = tempdir().expect("a folder");
    Run::open(&folder, &task, &learning(600))?.train(|_| {})?;
    let resumed = Run::open(&folder, &task, &learning(1500))?.train(|_| {})?;
    let (mut whole, _) = train(&task, &learning(1500))?;
    assert_eq!(resumed, whole.evaluate()?);
    let rules = |agent: &Agent| agent.domain().map(Domain::to_toml);
    assert_eq!(rules(&Agent::load(&folder, &Device::Cpu)?), rules(whole.agent()));
    Ok(())
}

#[test]
fn orders_are_read_with_the_synonyms_of_the_task_s_domain() -> Result<()> {
    let worded = Domain::from_toml(&format!("verbs.dig = ['scoop']\n{DOMAIN}")).expect("a sound domain");
    let (trainer, _) = train(&without_a_domain().with_domain(worded), &learning(200))?;
    let folder = tempdir().expect("a folder");
    trainer.agent().save(&folder)?;
    let mut actor = Agent::load(&folder, &Device::Cpu)?.actor(0);
    actor.follow("scoop some clay", None)?;
    assert_eq!(actor.order().map(ToString::to_string).as_deref(), Some("dig clay"));
    Ok(())
}

#[test]
fn a_domain_file_replaces_the_task_s_and_is_kept_with_the_run() -> Result<()> {
    let folder = tempdir().expect("a folder");
    let file = folder.path().join("rules.toml");
    let run = folder.path().join("run");
    let mut config = learning(200);
    config.domain = DomainSource::File(file.clone());
    let missing = Trainer::new(&workshop(), &config).err().expect("a refusal").to_string();
    assert!(missing.contains("given, learned or a domain file"), "{missing}");

    std::fs::write(&file, DOMAIN.replace("clay = 2", "clay = 3")).expect("a file");
    Run::open(&run, &workshop(), &config)?.train(|_| {})?;
    std::fs::write(&file, DOMAIN).expect("a file");
    let edited = Run::open(&run, &workshop(), &config).err().expect("a refusal").to_string();
    assert!(edited.contains("the goal throw_pot"), "{edited}");
    std::fs::remove_file(&file).expect("a file");
    let run = Run::open(&run, &workshop(), &config)?;
    assert_eq!(
        run.trainer().agent().domain().expect("rules").goal("throw pot").expect("a goal").recipe.uses["clay"],
        3
    );
    Ok(())
}

#[test]
fn learned_rules_bring_the_nearest_guide_unless_another_is_named() -> Result<()> {
    let settings = Settings::new().with("domain", "learned");
    assert_eq!(settings.config()?.guide.kind, GuideKind::Nearest);
    assert_eq!(settings.with("guide.kind", "rules").config()?.guide.kind, GuideKind::Rules);
    Ok(())
}

#[test]
fn an_unguided_agent_is_told_why_it_has_no_goals_to_play_alone_with() -> Result<()> {
    let (trainer, _) = train(&workshop(), &settings(AgentKind::Ppo, 200))?;
    let refusal = Player::new(trainer.agent(), 1, 0).on_its_own().err().expect("a refusal");
    assert!(refusal.is_input() && refusal.to_string().contains("guided agent"), "{refusal}");
    Ok(())
}
