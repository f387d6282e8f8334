//! The final protocol.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::arena::{Arena, Mode};
use crate::env::Adviser;
use crate::{Agent, Error, Evaluation, Result, Scores, Task};

const VERSION: u32 = 1;

/// Plays the same fresh worlds without and with the test-time techniques. The guide is left as it was.
pub(crate) fn evaluate(
    agent: &Agent,
    task: &Task,
    mut adviser: Option<&mut Adviser>,
    step: u64,
    stop: &AtomicBool,
) -> Result<Evaluation> {
    let config = &agent.config;
    let mut protocol = |techniques| {
        let saved = adviser.as_ref().map(|adviser| adviser.guide.save());
        let scores = play(agent, task, adviser.as_deref_mut(), techniques, stop);
        adviser.as_mut().zip(saved).map(|(adviser, saved)| adviser.guide.restore(&saved)).transpose()?;
        scores
    };
    let plain = protocol(false)?;
    let test_time = (config.agent.has_world_model() && config.agent.is_guided()).then(|| protocol(true)).transpose()?;
    Ok(Evaluation { version: VERSION, setting: config.describe(), step, plain, test_time })
}

/// Every episode that begins is played to its end: counting the first to end would favour early deaths.
fn play(
    agent: &Agent,
    task: &Task,
    mut adviser: Option<&mut Adviser>,
    techniques: bool,
    stop: &AtomicBool,
) -> Result<Scores> {
    let (config, episodes) = (&agent.config, agent.config.eval.episodes);
    let mode = Mode::Test { episodes: episodes as u64, techniques };
    let mut arena = Arena::new(task, agent, episodes.min(config.train.envs), mode, config.seed)?;
    arena.begin(agent, adviser.as_deref_mut())?;
    while arena.play.ended.len() < episodes {
        if stop.load(Ordering::Relaxed) {
            return Err(Error::Stopped);
        }
        arena.tick(agent, adviser.as_deref_mut())?;
    }
    arena.play.ended.sort_by_key(|ended| ended.number);
    let (scores, goals) =
        (Scores::of(arena.play.ended.iter().map(|ended| &ended.episode), &agent.spec.deeds), arena.play.goals);
    Ok(Scores { reached_goal: (goals.set > 0).then(|| goals.reached as f64 / goals.set as f64), ..scores })
}
