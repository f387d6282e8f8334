//! Many games at once.

use crafter_env::{Action, Batch, Config, Error, Game, Observations, Outcomes, Renderer, Step, Textures};
use ndarray::{Array1, Array2, Array4, ShapeBuilder};

use crate::players::random_actions;

const GAMES: usize = 5;

struct Buffers {
    reward: Array1<f32>,
    terminated: Array1<bool>,
    truncated: Array1<bool>,
}

impl Buffers {
    fn new(games: usize) -> Self {
        Self { reward: Array1::zeros(games), terminated: Array1::default(games), truncated: Array1::default(games) }
    }

    fn outcomes(&mut self) -> Outcomes<'_> {
        let Self { reward, terminated, truncated } = self;
        Outcomes { reward: reward.view_mut(), terminated: terminated.view_mut(), truncated: truncated.view_mut() }
    }
}

#[test]
fn a_batch_equals_single_games_on_any_number_of_threads() {
    let config = Config { length: 170, ..Config::default() };
    let renderer = Renderer::new(&config, &Textures::built_in()).unwrap();
    for threads in [1, 2, 7] {
        let mut batch = Batch::new(&config, 0..GAMES as u64, threads).unwrap();
        let mut singles: Vec<_> = (0..GAMES as u64).map(|seed| Game::new(config.clone(), seed).unwrap()).collect();
        let mut frames = Array4::zeros((GAMES, 64, 64, 3));
        let mut buffers = Buffers::new(GAMES);
        let mut policy = random_actions(0);
        let mut endings = [0, 0];
        for _ in 0..360 {
            let actions: Vec<_> = policy.by_ref().take(GAMES).collect();
            let steps =
                batch.step(&actions, Observations::Pixels(&renderer, frames.view_mut()), buffers.outcomes()).unwrap();
            for (i, game) in singles.iter_mut().enumerate() {
                let step = game.step(actions[i]).unwrap_or_else(|_| {
                    game.reset();
                    Step::default()
                });
                assert_eq!(steps[i], step);
                let written = (buffers.reward[i], buffers.terminated[i], buffers.truncated[i]);
                assert_eq!(written, (step.reward as f32, step.terminated, step.truncated));
                assert_eq!(
                    frames.outer_iter().nth(i).unwrap().to_slice().unwrap(),
                    renderer.picture(game).unwrap().pixels
                );
                endings = [endings[0] + u32::from(step.terminated), endings[1] + u32::from(step.truncated)];
            }
        }
        assert_eq!(batch.games(), singles);
        assert!(endings[0] > 0 && endings[1] > 0);
    }
}

#[test]
fn a_batch_on_one_thread_writes_symbols_and_resets_without_allocating() {
    let mut batch = Batch::new(&Config::default(), 0..GAMES as u64, 1).unwrap();
    let mut views = Array2::zeros((GAMES, 82));
    let mut buffers = Buffers::new(GAMES);
    let allocations = allocation_counter::measure(|| {
        for action in random_actions(0).take(500) {
            batch.step(&[action; GAMES], Observations::Symbolic(views.view_mut()), buffers.outcomes()).unwrap();
        }
    });
    assert_eq!(allocations.count_total, 0);
    let last = &batch.games()[GAMES - 1];
    let mut expected = [0; 82];
    last.write_symbolic(&mut expected).unwrap();
    assert!(last.episode() > 1);
    assert_eq!(views.row(GAMES - 1).to_vec(), expected);
}

#[test]
fn a_reset_restarts_the_masked_games_and_leaves_the_rest() {
    for threads in [1, 2] {
        let mut batch = Batch::new(&Config::default(), 0..3, threads).unwrap();
        let mut views = Array2::zeros((3, 82));
        batch.step(&[Action::Do; 3], Observations::Symbolic(views.view_mut()), Buffers::new(3).outcomes()).unwrap();
        let mut expected = batch.games().to_vec();
        expected[0].reset_to(0, 2);
        expected[2].reset_to(9, 1);
        batch.reset(&[true, false, true], &[None, Some(8), Some(9)]).unwrap();
        assert!(matches!(batch.reset(&[true; 2], &[None; 3]), Err(Error::Shape { name: "the reset mask", .. })));
        assert!(matches!(batch.reset(&[true; 3], &[None; 4]), Err(Error::Shape { name: "seeds", .. })));
        assert_eq!(batch.games(), expected);
    }
}

#[test]
fn wrong_arguments_are_errors_that_move_no_game() {
    let config = Config::default();
    assert!(matches!(Batch::new(&config, [], 1), Err(Error::Size { .. })));
    assert!(matches!(Batch::new(&config, 0.., 1), Err(Error::Size { .. })));
    assert!(matches!(Batch::new(&config, [0], 0), Err(Error::Size { .. })));

    let mut batch = Batch::new(&config, 0..2, 1).unwrap();
    let mut attempt = |actions: usize, mut views: Array2<u8>, outcomes: usize| {
        let actions = vec![Action::Noop; actions];
        let mut buffers = Buffers::new(outcomes);
        batch.step(&actions, Observations::Symbolic(views.view_mut()), buffers.outcomes()).unwrap_err()
    };
    assert!(matches!(attempt(3, Array2::zeros((2, 82)), 2), Error::Shape { name: "actions", .. }));
    assert!(matches!(attempt(2, Array2::zeros((2, 63)), 2), Error::Shape { name: "observations", .. }));
    assert!(matches!(attempt(2, Array2::zeros((2, 82).f()), 2), Error::Layout { .. }));
    assert!(matches!(attempt(2, Array2::zeros((2, 82)), 1), Error::Shape { name: "reward", .. }));
    assert!(batch.games().iter().all(|game| game.steps() == 0));
}
