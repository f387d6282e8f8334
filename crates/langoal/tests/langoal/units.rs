//! The units of rewards and observations do not matter, and masks hold everywhere.

use langoal::AgentKind::*;
use langoal::*;
use rand::Rng;

use crate::toys::train;

/// Ten cues. Each step has the reward `base`, and `prize` more for the action that matches its cue.
#[derive(Clone)]
struct Quiz {
    prize: f64,
    base: f64,
    /// A cue is shown as the first, plus the second if it is one. The first observation is zero.
    reading: [f32; 2],
    /// There is a third action, which is allowed only under the cue one.
    has_masks: bool,
    cues: u16,
    steps: u16,
}

const QUIZ: Quiz = Quiz { prize: 1.0, base: 0.0, reading: [-1.0, 2.0], has_masks: false, cues: 0, steps: 0 };

impl Quiz {
    fn cue(&self) -> u16 {
        self.cues >> self.steps & 1
    }

    fn task(self) -> Task {
        Task::new(move || Ok(self.clone()))
    }
}

impl Env for Quiz {
    fn spec(&self) -> Spec {
        Spec::new(Space::new().with("cue", Field::Vector { size: 1 }), 2 + usize::from(self.has_masks))
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.cues = fused_nn::generator(seed, "cues").random();
        self.steps = 0;
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        let is_right = action == usize::from(self.cue());
        self.steps += 1;
        Ok(Outcome::new(self.base + self.prize * f64::from(is_right), self.steps == 10))
    }

    fn observe(&self) -> Result<Observation> {
        let shown = self.reading[0] + self.reading[1] * f32::from(self.cue());
        Ok(Observation::new().with_numbers("cue", [if self.steps == 0 { 0.0 } else { shown }]))
    }

    fn allowed(&self) -> Option<Vec<bool>> {
        self.has_masks.then(|| vec![true, true, self.steps > 0 && self.cue() == 1])
    }
}

fn config(agent: AgentKind) -> Result<Config> {
    let steps = if agent == Ppo { 12_000 } else { 600 };
    let settings = Settings::new().with("agent", agent).with("steps", steps).with("threads", 1);
    // An actor that imagines before the model has learned the cue may settle on one action, at any scale.
    let settings = if agent == Dreamer { settings.with("train.imagine_after", 100) } else { settings };
    settings.with("eval.episodes", 30).for_own_task(false).config()
}

#[test]
fn rewards_and_readings_of_any_scale_and_offset_are_learned_alike() -> Result<()> {
    let cases = [
        (Ppo, Quiz { base: 100.0, reading: [1000.0, 200.0], ..QUIZ }),
        (Ppo, Quiz { prize: 4000.0, reading: [0.0, 1e-6], ..QUIZ }),
        (Dreamer, Quiz { prize: 1e-3, reading: [0.0, 1e4], ..QUIZ }),
        (Dreamer, Quiz { prize: 4000.0, base: 4000.0, ..QUIZ }),
    ];
    for (agent, quiz) in cases {
        let reward = train(&quiz.clone().task(), &config(agent)?)?.0.evaluate()?.plain.reward;
        // Chance is 0.5, and the first cue cannot be seen.
        let right = (reward / 10.0 - quiz.base) / quiz.prize;
        assert!(right > 0.8, "{agent}, {} + {}, {:?}: {right}", quiz.base, quiz.prize, quiz.reading);
    }
    Ok(())
}

#[test]
fn an_agent_that_was_trained_under_masks_imagines_under_them_and_acts_only_with_one() -> Result<()> {
    let mut quiz = Quiz { has_masks: true, ..QUIZ };
    let mut config = config(Dreamer)?;
    // The worker stays uniform, so only a mask keeps it from an action.
    config.policy.worker.optimizer.rate = 1e-9;
    let (trainer, _) = train(&quiz.clone().task(), &config)?;
    let mut actor = trainer.agent().actor(0);
    let refusal = actor.act(&quiz.observe()?).expect_err("a refusal");
    assert!(refusal.to_string().contains("action masks"), "{refusal}");

    let mut taken = [0; 2];
    for seed in 0..60 {
        quiz.reset(seed)?;
        actor.reset();
        let action = actor.next_actions(vec![TimeStep::of(&quiz, None)?])?;
        let outcome = quiz.step(usize::from(action[0] == Action::Discrete(1)))?;
        actor.next_actions(vec![TimeStep::of(&quiz, Some(outcome))?])?;
        taken[usize::from(quiz.cue())] += usize::from(actor.player().imagine(0, 1)?[0].action == Action::Discrete(2));
    }
    assert!(taken[0] == 0 && taken[1] > 3, "{taken:?}");
    Ok(())
}
