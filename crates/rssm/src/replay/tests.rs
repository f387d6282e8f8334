use fused_nn::{Backend, OptimizerConfig, Params, generator, to_vec};

use super::*;
use crate::{Field, ModelTrainer};

const ENVS: usize = 2;
/// The step at which environment 0 begins a second episode, and the one at which event 3 happens in environment 1.
const RESET: usize = 6;
const EVENT: usize = 10;

/// Chunks of 4 steps and windows of 2. An observation and its reward are both `10 * step + env`, and the recurrent
/// state holds `step / 127`.
fn filled(config: &ReplayConfig, steps: usize) -> Result<(Params, WorldModel, Replay)> {
    let params = Params::new(0, Backend::fused());
    let space = Space::new().with("clock", Field::Categorical { slots: 1, classes: 256 });
    let sizes = RssmConfig { deter: 8, hidden: 8, latents: 2, classes: 2, ..RssmConfig::default() };
    let model = WorldModel::new(&params, &sizes, &space, 3, None)?;
    let mut replay = Replay::new(config, ReplayShape::new(ENVS, 4, 64, 2), &model)?;
    for step in 0..=steps {
        let label = |env: usize| (10 * step + env) as u8;
        let mut transitions = [0, 1].map(|env| Transition::new(Action::Discrete(step % 3), label(env).into(), false));
        transitions[0].first = step == RESET;
        transitions[1].events = if step == EVENT { 1 << 3 } else { 0 };
        transitions[1].spent = 1 << 70 | 1;
        let frames = [0, 1].map(|env| Frame::of_codes(vec![label(env)]));
        let mut state = model.initial(&Frame::batch(&frames, params.backend())?)?;
        state.deter = (state.deter + step as f64 / 127.0)?;
        if step == EVENT {
            replay.set_stream("bonus", &[0.0, 0.5])?;
        }
        replay.push(&transitions, &frames, &state)?;
    }
    Ok((params, model, replay))
}

fn uniform() -> ReplayConfig {
    ReplayConfig { recent_share: 0.0, deed_share: 0.0, reward_share: 0.0, ..ReplayConfig::default() }
}

#[test]
fn a_sequence_starts_from_the_state_before_it_and_pairs_each_action_with_what_it_led_to() -> Result<()> {
    let (_, model, replay) = filled(&uniform(), 8)?;
    // The second chunk's first window, in environment 1.
    let (data, _) = replay.sequences(&[5], &model, &[])?;
    let codes = |inputs: &Inputs| to_vec::<u8>(inputs.codes.as_ref().expect("ids"));
    assert_eq!(codes(&data.start.observation)?, [41]);
    assert_eq!(to_vec::<f32>(&data.start.deter)?, [4.0 / 127.0; 8]);
    assert_eq!(codes(&data.observations)?, [51, 61]);
    assert_eq!(data.rewards, [51.0, 61.0]);
    assert_eq!(to_vec::<u32>(&data.actions.argmax(1)?)?, [5 % 3, 6 % 3]);
    Ok(())
}

#[test]
fn the_reward_head_gets_the_sum_of_the_streams_which_are_stored_apart() -> Result<()> {
    let (_, model, replay) = filled(&uniform(), 12)?;
    let (data, transitions) = replay.sequences(&[9], &model, &[])?;
    assert_eq!((data.rewards, transitions[1].reward), (vec![91.0, 101.5], 101.0));
    assert_eq!(to_vec::<f32>(&replay.columns(0)?["reward.bonus"])?.iter().sum::<f32>(), 0.5);
    Ok(())
}

#[test]
fn old_chunks_are_dropped_and_rare_events_are_favoured() -> Result<()> {
    let config = ReplayConfig { capacity: 16, deed_share: 0.5, ..uniform() };
    let (.., replay) = filled(&config, 16)?;
    assert_eq!(replay.chunks(), 2..4);
    let windows = replay.sample(&mut generator(0, "batch"))?;
    assert!(windows.iter().all(|window| (8..16).contains(window)));
    // Half of the 64 draws, and an eighth of the rest.
    assert!((28..46).contains(&windows.iter().filter(|&&window| window == 9).count()), "{windows:?}");
    assert!(filled(&config, 3)?.2.sample(&mut generator(0, "batch")).is_err());
    Ok(())
}

#[test]
fn stored_columns_load_as_the_same_replay() -> Result<()> {
    let config = ReplayConfig { capacity: 16, ..ReplayConfig::default() };
    let (.., earlier) = filled(&config, 12)?;
    let (_, model, later) = filled(&config, 16)?;
    let (.., mut loaded) = filled(&config, 0)?;
    let parts = [(1, earlier.columns(1)?), (3, later.columns(3)?)];
    loaded.load(&later.tensors()?, parts.clone().into_iter().map(Ok::<_, Error>))?;
    let content = |replay: &Replay| -> Result<_> {
        let (data, transitions) = replay.sequences(&replay.sample(&mut generator(0, "batch"))?, &model, &[])?;
        Ok((
            transitions,
            data.rewards,
            to_vec::<f32>(&data.start.deter)?,
            data.observations.codes.as_ref().map(to_vec::<u8>).transpose()?,
        ))
    };
    assert_eq!(content(&loaded)?, content(&later)?);
    assert!(loaded.load(&later.tensors()?, parts.into_iter().take(1).map(Ok::<_, Error>)).is_err());
    Ok(())
}

#[test]
fn pairs_span_a_whole_segment_within_one_episode() -> Result<()> {
    let (params, model, mut replay) = filled(&uniform(), 8)?;
    let rng = &mut generator(0, "batch");
    let windows = replay.sample(&mut rng.clone())?;
    let batch = ModelTrainer::new(&params, &OptimizerConfig::default(), 64)?.update(&model, &mut replay, &[], rng)?;
    // Window 4 holds the reset. Each other one gives a pair, which begins at its stored start.
    let starts = windows.iter().filter(|&&window| window != 4).map(|window| (window / 2 * 2) as f32 / 127.0);
    let [from, to] = &batch.pairs(2)?[0];
    assert!(windows.contains(&4));
    assert_eq!(to_vec::<f32>(&from.narrow(1, 0, 1)?)?, starts.collect::<Vec<_>>());
    assert_eq!(from.dims(), to.dims());
    Ok(())
}
