//! Learning to follow goals with no grid and no domain.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use langoal::guide::{Guide, GuideError};
use langoal::*;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::toys::{Axes, train};

const DEEDS: [&str; 2] = ["pull_lever", "ring_bell"];
const PLACES: [&str; 2] = ["lever", "bell"];

/// A rail with a lever and a bell, which rings only after the lever is pulled. Only that is rewarded.
#[derive(Default)]
struct Rail {
    /// Each deed then happens on arrival.
    is_continuous: bool,
    offsets: [f32; 2],
    done: usize,
    steps: u32,
}

impl Rail {
    fn advance(&mut self, stride: f32, tried: Option<usize>) -> Outcome {
        self.offsets = self.offsets.map(|offset| offset - stride);
        let deed = tried.filter(|&deed| deed == self.done && self.offsets[deed].abs() < 0.6);
        self.done += usize::from(deed.is_some());
        self.steps += 1;
        let mut outcome = Outcome::new(f64::from(self.done == 2), self.done == 2);
        outcome.truncated = self.steps == 24;
        outcome.deeds.extend(deed);
        outcome
    }
}

impl Env for Rail {
    fn spec(&self) -> Spec {
        let space = Space::new().with("seen", Field::Vector { size: 3 });
        let mut spec = if self.is_continuous { Spec::continuous(space, &[[-1.0, 1.0]]) } else { Spec::new(space, 4) };
        spec.deeds = DEEDS.map(String::from).into();
        spec.movement = false;
        if !self.is_continuous {
            spec.action_names = ["left", "right", DEEDS[0], DEEDS[1]].map(String::from).into();
        }
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let side = if seed.is_multiple_of(2) { 1.0 } else { -1.0 };
        let offsets = [side * (2 + seed / 2 % 3) as f32, -side * (2 + seed / 6 % 3) as f32];
        *self = Self { offsets, is_continuous: self.is_continuous, ..Self::default() };
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        Ok(self.advance([-1.0, 1.0, 0.0, 0.0][action], action.checked_sub(2)))
    }

    fn step_continuous(&mut self, action: &[f32]) -> Result<Outcome> {
        Ok(self.advance(action[0], Some(self.done)))
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("seen", [self.offsets[0], self.offsets[1], self.done as f32]))
    }

    fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        let steps = self.offsets.map(|offset| (offset.abs() - 0.6).ceil() as u32);
        scene.nearby = PLACES.map(String::from).into_iter().zip(steps).collect();
        scene.inventory.extend((self.done > 0).then(|| ("power".into(), 1)));
        scene.achieved = DEEDS[..self.done].iter().map(|deed| deed.replace('_', " ")).collect();
        scene.unreached = DEEDS[self.done..].iter().map(|deed| deed.replace('_', " ")).collect();
        scene
    }
}

struct NextDeed;

impl Guide for NextDeed {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        Ok(scenes.iter().map(|scene| scene.unreached.clone()).collect())
    }
}

fn unguided_rail(is_continuous: bool) -> Task {
    Task::new(move || Ok(Rail { is_continuous, ..Rail::default() })).with_encoder(Axes)
}

fn rail(is_continuous: bool) -> Task {
    unguided_rail(is_continuous).with_guide(|_| Ok(Box::new(NextDeed)))
}

fn settings(steps: u64) -> Settings {
    Settings::new().with("steps", steps).with("threads", 1).with("eval.episodes", 40)
}

#[test]
fn the_default_agent_learns_its_goals_and_an_exported_one_plays_from_observations_alone() -> Result<()> {
    for is_continuous in [false, true] {
        let task = rail(is_continuous);
        let config = settings(8000).for_own_task(true).config()?;
        let (mut trainer, _) = train(&task, &config)?;
        assert!(trainer.evaluate()?.plain.reward >= 0.9);

        let folder = tempdir().expect("a folder");
        trainer.agent().save(&folder)?;
        let agent = Agent::load(&folder, &Device::Cpu)?;
        let alone = Checkpoint::of_agent(agent, &task, &config)?.evaluate_alone()?;
        assert!(alone.plain.reward >= 0.9, "{alone}");
    }
    let control = settings(8000).with("hindsight.prior", 0).with("hindsight.names", 0).for_own_task(true);
    assert!(train(&rail(false), &control.config()?)?.0.evaluate()?.plain.reward < 0.5);
    Ok(())
}

#[test]
fn an_order_leads_the_agent_to_its_own_goal_and_not_to_the_guide_s() -> Result<()> {
    let (trainer, _) = train(&rail(false), &settings(8000).for_own_task(true).config()?)?;
    let rings = |order: &str, seed: u64| -> Result<bool> {
        let mut env = Rail::default();
        env.reset(seed)?;
        let mut actor = trainer.agent().actor(seed);
        actor.follow(order, None)?;
        while env.done < 2 && env.steps < 24 {
            env.step(actor.act(&env.observe()?)?)?;
        }
        assert!(env.done > 0, "{order}");
        Ok(env.done == 2)
    };
    let count = |order| (0..20).map(|seed| rings(order, seed).map(usize::from)).sum::<Result<usize>>();
    let [bell, lever] = [count("ring bell")?, count("pull lever")?];
    assert!(bell >= 17 && lever <= 8, "{bell} {lever}");
    Ok(())
}

#[test]
fn a_named_guide_without_a_domain_learns_the_rules_under_continuous_actions() -> Result<()> {
    let config = settings(10_000).with("guide.kind", "nearest").for_own_task(false).config()?;
    let (mut trainer, _) = train(&unguided_rail(true), &config)?;
    let recipe = &trainer.agent().domain().and_then(|domain| domain.goal("ring bell")).expect("a rule").recipe;
    assert!(recipe.near.contains("bell") && recipe.tools.contains_key("power"), "{recipe:?}");
    assert!(trainer.evaluate()?.plain.reward >= 0.9);
    Ok(())
}

#[test]
fn a_model_guides_a_task_that_has_deeds_and_no_domain_within_its_budget() -> Result<()> {
    let url = chooser();
    let settings = settings(10_000).with("guide.kind", "openai").with("guide.url", url).with("guide.model", "first");
    let config = settings.with("guide.budget", 40).for_own_task(false).config()?;
    let evaluation = train(&unguided_rail(false), &config)?.0.evaluate()?;
    let usage = evaluation.model_use.expect("a model");
    assert!(evaluation.plain.reward >= 0.9, "{evaluation}");
    assert!((1..=40).contains(&usage.requests) && usage.prompt_tokens == 7 * usage.requests, "{usage:?}");
    Ok(())
}

/// The URL of a server that takes the first option, which is the next deed, for 7 prompt tokens.
fn chooser() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    let answer = |mut stream: TcpStream| -> Option<()> {
        let mut reader = BufReader::new(&stream);
        (&mut reader).lines().map_while(std::io::Result::ok).find(String::is_empty)?;
        let request: Value = serde_json::Deserializer::from_reader(reader).into_iter().next()?.ok()?;
        let goal = request.pointer("/response_format/json_schema/schema/properties/goal/enum/0")?;
        let message = json!({ "content": json!({ "goal": goal }).to_string() });
        let body = json!({ "choices": [{ "message": message }], "usage": { "prompt_tokens": 7 } });
        stream.write_all(format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}").as_bytes()).ok()
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = answer(stream)));
    url
}

#[test]
fn an_untrained_worker_favours_the_action_that_its_goal_names() -> Result<()> {
    let config = settings(1).with("hindsight.names", 3).for_own_task(true).config()?;
    let mut actor = Agent::new(&rail(false), &config)?.actor(0);
    for (goal, action) in [("pull lever", 2), ("ring bell", 3)] {
        actor.follow(goal, None)?;
        actor.act(&Rail::default().observe()?)?;
        assert!(actor.probabilities()?[action] > 0.7);
    }
    Ok(())
}

#[test]
fn a_run_resumes_exactly_on_any_number_of_threads() -> Result<()> {
    let imagining = [("hindsight.things", "0"), ("hindsight.state_scale", "1"), ("hindsight.imagined_weight", "1")];
    for keys in [&[][..], &imagining, &[("model.copy", "false")], &[("preset", "paper-small")]] {
        let config = |steps, threads| {
            let own = settings(steps).with("threads", threads).with("train.imagine_after", 0);
            let own = own.with("hindsight.values.ratio", 8).with("hindsight.values.capacity_mb", 0.05);
            keys.iter().fold(own, |own, (key, value)| own.with(key, value)).for_own_task(true).config()
        };
        let [whole, resumed] = [(); 2].map(|()| tempdir().expect("a folder"));
        Run::open(&whole, &rail(false), &config(3000, 1)?)?.train(|_| {})?;
        for steps in [900, 1900, 3000] {
            Run::open(&resumed, &rail(false), &config(steps, 2)?)?.train(|_| {})?;
        }
        // The v head has no say in training, so only its weights can show a difference.
        for run in [&whole, &resumed] {
            Agent::load(run, &Device::Cpu)?.save(run.path().join("agent"))?;
        }
        for name in ["stats.jsonl", "final.json", "agent/weights.safetensors"] {
            let [whole, resumed] = [&whole, &resumed].map(|run| std::fs::read(run.path().join(name)).ok());
            assert!(whole.is_some() && whole == resumed, "{name}");
        }
    }
    Ok(())
}
