//! Hindsight values on tasks whose true values are known.

use candle_core::{Device, Tensor};
use fused_nn::{
    Backend, Features, ImageShape, InputShape, Inputs, NamedTensors, Params, Term, generator, thread_pool, to_vec,
};
use hier_policy::hindsight::*;
use hier_policy::{Error, Result};
use rand::Rng;

const CELLS: usize = 4;
const ROWS: usize = 8;
const IMAGE: ImageShape = ImageShape { height: 8, width: 8, channels: 1 };

fn settings() -> HindsightConfig {
    let mut config = HindsightConfig { hidden: 32, lambda: 0.0, weight_decay: 0.0, ..HindsightConfig::default() };
    config.optimizer.rate = 5e-3;
    config
}

fn numbers(count: usize) -> InputShape {
    let mut shape = InputShape::default();
    shape.dense = count;
    shape
}

/// A cell as a class id, as one-hot numbers, as an image, and as all three.
fn input_shapes() -> Result<[InputShape; 4]> {
    let mut shapes = [InputShape::default(), numbers(CELLS), InputShape::default(), numbers(CELLS)];
    for shape in [0, 3] {
        shapes[shape].features = Features::new(1, vec![Term::new(0, 1.0, (0..CELLS).map(Some))])?;
    }
    for shape in [2, 3] {
        shapes[shape].image = Some((IMAGE, 4));
    }
    Ok(shapes)
}

fn observe(cells: &[usize]) -> Result<Inputs> {
    let (backend, rows) = (Backend::fused(), cells.len());
    let one_hot = cells.iter().flat_map(|&cell| (0..CELLS).map(move |at| f32::from(at == cell)));
    let image = cells.iter().flat_map(|&cell| (0..IMAGE.values()).map(move |at| 255 * u8::from(at / 16 == cell)));
    Ok(Inputs::new(
        Some(backend.matrix(cells.iter().map(|&cell| cell as u8).collect(), rows)?),
        Some(backend.matrix(one_hot.collect(), rows)?),
        Some(backend.matrix(image.collect(), rows)?),
    ))
}

/// A corridor. Action 0 goes left, 1 goes right, and 2 jumps to the last cell. Goal `g` is to arrive in cell `g`.
#[derive(Clone, Copy, Default)]
struct Corridor {
    /// The only cell in which the jump is allowed, if there is one.
    springboard: Option<usize>,
    /// The cell that ends an episode for good.
    pit: Option<usize>,
}

impl Corridor {
    fn mask(&self, cells: &[usize]) -> Result<Tensor> {
        let rows = cells.iter().flat_map(|&cell| [1.0, 1.0, f32::from(self.springboard == Some(cell))]);
        Backend::fused().matrix(rows.collect(), cells.len())
    }

    /// Random play, in episodes that a time limit cuts after two steps. The first observation is in any cell.
    fn play(&self, replay: &mut HindsightReplay, steps: usize, seed: u64) -> Result<()> {
        let rng = &mut generator(seed, "play");
        let mut cells = [0; ROWS];
        let mut ages = [2; ROWS];
        for _ in 0..steps {
            let mut transitions = vec![Transition::default(); ROWS];
            for ((cell, age), transition) in cells.iter_mut().zip(&mut ages).zip(&mut transitions) {
                if *age == 2 || self.pit == Some(*cell) {
                    (*cell, *age) = (rng.random_range(0..CELLS), 0);
                    continue;
                }
                let action = rng.random_range(0..2 + usize::from(self.springboard == Some(*cell)));
                *cell = [cell.saturating_sub(1), (*cell + 1).min(CELLS - 1), CELLS - 1][action];
                *age += 1;
                let terminal = self.pit == Some(*cell);
                *transition = Transition { action: Some(Action::Discrete(action)), reached: vec![*cell], terminal };
            }
            replay.push(&transitions, &observe(&cells)?, Some(&self.mask(&cells)?))?;
        }
        Ok(())
    }

    fn learn(&self, inputs: InputShape) -> Result<Learner> {
        let mut learner = Learner::new(0, Backend::fused(), &settings(), inputs)?;
        self.play(&mut learner.replay, 60, 0)?;
        learner.train(400)?;
        Ok(learner)
    }

    fn values_at<'a>(&self, learner: &'a Learner, cell: usize) -> Result<Values<'a>> {
        learner.network.evaluate(&observe(&[cell])?, Some(&self.mask(&[cell])?))
    }
}

struct Learner {
    params: Params,
    network: Hindsight,
    trainer: HindsightTrainer,
    replay: HindsightReplay,
}

impl Learner {
    fn new(seed: u64, backend: Backend, config: &HindsightConfig, inputs: InputShape) -> Result<Self> {
        let params = Params::new(seed, backend);
        let shape = HindsightShape { inputs, goals: CELLS, actions: 3, continuous: false };
        let network = Hindsight::new(&params, config, &shape)?;
        let replay = HindsightReplay::new(&network, ROWS)?;
        Ok(Self { params, trainer: HindsightTrainer::new(&network)?, replay, network })
    }

    /// Trains at a falling rate, and returns every goal's value in every cell.
    fn train(&mut self, updates: usize) -> Result<Vec<f32>> {
        let rng = &mut generator(0, "sample");
        for update in 0..updates {
            self.trainer.rate_scale = 1.0 - update as f32 / updates as f32;
            self.trainer.update(&self.network, self.replay.sample(rng)?.as_slice())?;
        }
        Ok(self.network.evaluate(&observe(&[0, 1, 2, 3])?, None)?.goal_values().concat())
    }
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

/// The far end is three steps away and episodes last two, so its value needs the bootstrap at a time limit. A return
/// that crossed a reset would make it nearer.
#[test]
fn values_are_the_discounted_distances_on_every_kind_of_input() -> Result<()> {
    let corridor = Corridor::default();
    for inputs in input_shapes()? {
        let learner = corridor.learn(inputs)?;
        let values = corridor.values_at(&learner, 0)?;
        assert_near(&values.goal_values()[0], &[1.0, 1.0, 0.8, 0.64], 0.04);
        assert_eq!(values.best_actions(&[vec![3]])?, [Action::Discrete(1)]);
    }
    Ok(())
}

#[test]
fn nothing_is_reached_beyond_a_terminal_step() -> Result<()> {
    let corridor = Corridor { pit: Some(2), ..Corridor::default() };
    let learner = corridor.learn(numbers(CELLS))?;
    assert_near(&corridor.values_at(&learner, 0)?.goal_values()[0], &[1.0, 1.0, 0.8, 0.0], 0.04);
    Ok(())
}

/// The jump is only ever seen to reach the last cell, so without masks it would seem to do that from anywhere.
#[test]
fn targets_and_actions_obey_masks() -> Result<()> {
    let corridor = Corridor { springboard: Some(2), ..Corridor::default() };
    let learner = corridor.learn(numbers(CELLS))?;
    let values = corridor.values_at(&learner, 0)?;
    assert_near(&values.goal_values()[0][3..], &[0.64], 0.04);
    let rng = &mut generator(0, "act");
    let drawn = (0..200).map(|_| values.sample_actions(&[vec![3]], rng)).collect::<Result<Vec<_>>>()?.concat();
    let counts = [0, 1, 2].map(|action| drawn.iter().filter(|own| **own == Action::Discrete(action)).count());
    assert!(counts[0] > 0 && counts[1] > 160 && counts[2] == 0, "{counts:?}");
    Ok(())
}

#[test]
fn advice_counts_the_steps_lost_and_adds_up_several_goals() -> Result<()> {
    let corridor = Corridor::default();
    let learner = corridor.learn(numbers(CELLS))?;
    let values = learner.network.evaluate(&observe(&[1; 3])?, Some(&corridor.mask(&[1; 3])?))?;
    let advice = values.advise(&[vec![3], vec![0, 3], vec![]])?;
    let both = ((1.0 + 0.512f32) / (0.64 + 0.8)).ln() / 0.8f32.ln();
    assert_near(&to_vec(&advice.prior)?, &[-2.0, 0.0, -3.0, 0.0, both, -3.0, 0.0, 0.0, -3.0], 0.2);
    let inputs = advice.inputs.to_vec2::<f32>()?;
    assert_near(&inputs[0], &[0.0, 1.0, 0.0, 0.8, 0.5], 0.05);
    assert_eq!(inputs[2], [0.0; 5]);
    Ok(())
}

/// Goal 0 needs a first dimension above 0.5, and goal 1 a second one below -0.5.
#[test]
fn a_continuous_action_is_advised_only_in_the_dimensions_that_matter() -> Result<()> {
    let backend = Backend::fused();
    let shape = HindsightShape { inputs: numbers(1), goals: 2, actions: 2, continuous: true };
    let network = Hindsight::new(&Params::new(0, backend.clone()), &settings(), &shape)?;
    let (mut trainer, mut replay) = (HindsightTrainer::new(&network)?, HindsightReplay::new(&network, 1)?);
    let inputs = Inputs::new(None, Some(backend.matrix(vec![1f32], 1)?), None);
    let rng = &mut generator(0, "play");
    for step in 0..600 {
        let action = vec![rng.random_range(-1.5..1.5), rng.random_range(-1.5..1.5)];
        let reached = (0..2).filter(|&goal| [action[0], -action[1]][goal] > 0.5).collect();
        replay.push(
            &[Transition { action: Some(Action::Continuous(action)), reached, terminal: false }],
            &inputs,
            None,
        )?;
        if step > 300 {
            trainer.update(&network, replay.sample(rng)?.as_slice())?;
        }
    }
    let values = network.evaluate(&inputs, None)?;
    assert_near(&to_vec(&values.advise(&[vec![0]])?.prior)?, &[1.0, 0.0], 0.2);
    assert_near(&to_vec(&values.advise(&[vec![1]])?.prior)?, &[0.0, -1.0], 0.2);
    assert_eq!(values.best_actions(&[vec![0, 1]])?, [Action::Continuous(vec![1.0, -1.0])]);
    Ok(())
}

/// With λ = 1 the first step's target is 0.5 + (1 - 0.5) γ 0.5 × 0.25, since the second step is terminal.
#[test]
fn imagined_probabilities_give_expected_values() -> Result<()> {
    let config = HindsightConfig { lambda: 1.0, ..settings() };
    let Learner { network, mut trainer, .. } = Learner::new(0, Backend::fused(), &config, numbers(CELLS))?;
    let mut windows = Windows {
        inputs: observe(&[0, 1, 2])?,
        actions: vec![Action::Discrete(1); 2],
        reached: [[0.5; CELLS], [0.25; CELLS]].concat(),
        continues: vec![0.5, 0.0],
        ..Windows::default()
    };
    windows.weigh_imagined(0.2);
    assert_eq!(windows.weights, [0.2, 0.1]);
    for _ in 0..300 {
        trainer.update(&network, &[windows.clone()])?;
    }
    let only_right = Backend::fused().matrix(vec![0f32, 1.0, 0.0], 1)?;
    assert_near(&network.evaluate(&observe(&[0])?, Some(&only_right))?.goal_values()[0], &[0.55; CELLS], 0.02);
    Ok(())
}

#[test]
fn threads_change_no_bit_and_both_backends_agree() -> Result<()> {
    let run = |backend| {
        let config = HindsightConfig { batch: 150, lambda: 0.5, weight_decay: 1.0, ..settings() };
        let mut learner = Learner::new(0, backend, &config, numbers(CELLS))?;
        Corridor::default().play(&mut learner.replay, 20, 0)?;
        learner.train(20)
    };
    let alone = thread_pool(1)?.install(|| run(Backend::fused()))?;
    assert_eq!(alone, thread_pool(3)?.install(|| run(Backend::fused()))?);
    assert_near(&run(Backend::composed(Device::Cpu))?, &alone, 1e-3);
    Ok(())
}

/// Columns, after the number of their first chunk.
type Piece = (u64, NamedTensors);

/// A learner whose replay has dropped its oldest steps, and the three pieces in which that was stored.
fn stored_in_pieces() -> Result<(Learner, Learner, Vec<Piece>)> {
    let config = HindsightConfig { capacity_mb: 0.015, ..settings() };
    let [.., inputs] = input_shapes()?;
    let mut learner = Learner::new(0, Backend::fused(), &config, inputs.clone())?;
    let mut pieces = Vec::new();
    for seed in 0..3 {
        Corridor { springboard: Some(1), pit: Some(3) }.play(&mut learner.replay, 10, seed)?;
        learner.train(2)?;
        pieces.push((10 * seed, learner.replay.columns(10 * seed)?));
    }
    assert!(learner.replay.chunks().start > 0 && learner.replay.bytes() <= 15_000);
    Ok((learner, Learner::new(1, Backend::fused(), &config, inputs)?, pieces))
}

#[test]
fn a_restored_learner_has_the_same_future() -> Result<()> {
    let (mut first, mut second, pieces) = stored_in_pieces()?;
    second.params.load(&first.params.tensors())?;
    second.trainer.load(&first.trainer.tensors()?)?;
    assert!(second.replay.load(&first.replay.tensors()?, pieces[..2].iter().cloned().map(Ok::<_, Error>)).is_err());
    second.replay.load(&first.replay.tensors()?, pieces.into_iter().map(Ok::<_, Error>))?;
    for learner in [&mut first, &mut second] {
        Corridor::default().play(&mut learner.replay, 5, 9)?;
    }
    assert_eq!(first.replay.chunks(), second.replay.chunks());
    assert_eq!(first.train(5)?, second.train(5)?);
    Ok(())
}

#[test]
fn no_window_crosses_a_lost_piece() -> Result<()> {
    let config = HindsightConfig { window: 1, goal_share: 0.0, ..settings() };
    let mut replay = Learner::new(0, Backend::fused(), &config, numbers(CELLS))?.replay;
    let onward = vec![Transition { action: Some(Action::Discrete(1)), ..Transition::default() }; ROWS];
    let mut pieces = Vec::new();
    for cell in 0..3 {
        replay.push(&onward, &observe(&[cell; ROWS])?, None)?;
        pieces.push((cell as u64, replay.columns(cell as u64)?));
    }
    pieces[1].1.clear();
    replay.load(&replay.tensors()?, pieces.into_iter().map(Ok::<_, Error>))?;
    assert_eq!(replay.chunks(), 1..3);
    assert_eq!(
        replay.sample(&mut generator(0, "sample"))?.map(|windows| windows.weights),
        Some(vec![0.0; config.batch])
    );
    Ok(())
}

#[test]
fn a_rare_goal_is_replayed_as_often_as_a_common_one() -> Result<()> {
    let config = HindsightConfig { window: 1, batch: 4000, goal_share: 1.0, ..settings() };
    let mut replay = Learner::new(0, Backend::fused(), &config, numbers(CELLS))?.replay;
    for step in 0..1000 {
        let reached = if step == 510 {
            vec![1]
        } else if step % 20 == 19 {
            vec![0]
        } else {
            vec![]
        };
        let mut transitions = vec![Transition { action: Some(Action::Discrete(0)), ..Transition::default() }; ROWS];
        transitions[usize::from(step == 510)].reached = reached;
        replay.push(&transitions, &observe(&[0; ROWS])?, None)?;
    }
    let reached = replay.sample(&mut generator(0, "sample"))?.unwrap().reached;
    let [common, rare] = [0, 1].map(|goal| reached.iter().skip(goal).step_by(CELLS).sum::<f32>());
    assert!(rare > 400.0 && (rare / common - 1.0).abs() < 0.2, "{rare} against {common}");
    Ok(())
}

#[test]
fn a_goal_implies_those_that_nearly_always_come_with_it() {
    let mut implied = ImpliedGoals::default();
    for step in 0..20 {
        implied.observe(&[[0, 1, 2], [0, 1, 3]][step % 2]);
        implied.observe(&[1]);
    }
    implied.observe(&[0]);
    assert_eq!([0, 1, 2, 4].map(|goal| implied.of(goal)), [Some(vec![1]), Some(vec![]), Some(vec![0, 1]), None]);
}

#[test]
fn bad_input_is_refused_by_name() -> Result<()> {
    let Learner { network, mut trainer, mut replay, .. } =
        Learner::new(0, Backend::fused(), &settings(), numbers(CELLS))?;
    let inputs = observe(&[0; ROWS])?;
    let mut push = |action, reached: usize| {
        let transition = Transition { action: Some(action), reached: vec![reached], terminal: false };
        replay.push(&vec![transition; ROWS], &inputs, None).unwrap_err().to_string()
    };
    assert!(push(Action::Discrete(3), 0).contains("one of 3"));
    assert!(push(Action::Continuous(vec![0.0]), 0).contains("discrete"));
    assert!(push(Action::Discrete(0), CELLS).contains("reached goal"));
    assert!(replay.chunks().is_empty() && replay.sample(&mut generator(0, "sample"))?.is_none());
    let wanted = vec![vec![CELLS]; ROWS];
    assert!(network.evaluate(&inputs, None)?.advise(&wanted).unwrap_err().to_string().contains("wanted goal"));
    assert!(trainer.update(&network, &[Windows::default()]).unwrap_err().to_string().contains("windows"));
    Ok(())
}

proptest::proptest! {
    #[test]
    fn updates_follow_the_ratio_however_the_steps_are_split(first in 0u64..100_000, second in 0u64..100_000) {
        let config = HindsightConfig { ratio: 5.0, batch: 64, window: 3, ..settings() };
        let total = first + second;
        proptest::prop_assert_eq!(config.updates(0..first) + config.updates(first..total), total * 5 / 192);
    }
}
