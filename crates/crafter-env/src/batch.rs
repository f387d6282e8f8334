//! Many games stepped together, on several threads.

use std::iter;
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{ArrayViewMut, ArrayViewMut1, ArrayViewMut2, ArrayViewMut4, Dimension};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Action, Config, Error, Game, Renderer, Rules, Step};

/// Where a batch writes what its games show. The arrays must be contiguous and in row-major order.
#[derive(Debug)]
#[non_exhaustive]
pub enum Observations<'a> {
    /// `[games, height, width, 3]`, drawn by this renderer.
    Pixels(&'a Renderer, ArrayViewMut4<'a, u8>),
    /// `[games, Config::symbolic_len]`, as [`Game::write_symbolic`] writes each row.
    Symbolic(ArrayViewMut2<'a, u8>),
}

/// Where a batch writes the outcome of a step: one entry for each game.
#[derive(Debug)]
pub struct Outcomes<'a> {
    /// [`Step::reward`].
    pub reward: ArrayViewMut1<'a, f32>,
    /// [`Step::terminated`].
    pub terminated: ArrayViewMut1<'a, bool>,
    /// [`Step::truncated`].
    pub truncated: ArrayViewMut1<'a, bool>,
}

/// Games that step together. Each depends only on its own seed and actions, never on the number of threads.
///
/// A game whose episode has ended spends its next step on a reset: the action is ignored, the reward is 0 and the
/// observation is the first of the new episode. So the last observation and [`Game::stats`] are never lost.
///
/// ```
/// use crafter_env::{Action, Batch, Config, Observations, Outcomes};
/// use ndarray::{Array1, Array2};
///
/// let config = Config::default();
/// let mut batch = Batch::new(&config, 0..4, 2)?;
/// let mut views = Array2::zeros((4, config.symbolic_len()));
/// let (mut reward, mut terminated, mut truncated) = (Array1::zeros(4), Array1::default(4), Array1::default(4));
/// batch.observe(Observations::Symbolic(views.view_mut()))?;
/// batch.step(
///     &[Action::MoveLeft; 4],
///     Observations::Symbolic(views.view_mut()),
///     Outcomes { reward: reward.view_mut(), terminated: terminated.view_mut(), truncated: truncated.view_mut() },
/// )?;
/// assert!(batch.games().iter().all(|game| game.steps() == 1));
/// # Ok::<(), crafter_env::Error>(())
/// ```
#[derive(Debug)]
pub struct Batch {
    games: Vec<Game>,
    steps: Vec<Step>,
    /// The threads besides the caller's.
    helpers: Option<ThreadPool>,
}

impl Batch {
    /// The most games in a batch.
    const MAX_GAMES: usize = 65_536;

    /// A game for each seed, at the start of its first episode.
    ///
    /// # Errors
    /// As [`from_games`](Self::from_games), and [`Error::Size`] for a wrong configuration.
    pub fn new(config: &Config, seeds: impl IntoIterator<Item = u64>, threads: usize) -> Result<Self, Error> {
        let seeds: Vec<u64> = seeds.into_iter().take(Self::MAX_GAMES + 1).collect();
        Error::check_size("the number of games", seeds.len(), 1, Self::MAX_GAMES)?;
        let games = seeds.into_iter().map(|seed| Game::new(config.clone(), seed));
        Self::from_games(games.collect::<Result<_, _>>()?, threads)
    }

    /// A batch of existing games, such as restored snapshots.
    ///
    /// # Errors
    /// [`Error::Size`] unless there are 1 to 65,536 games and 1 to 1,024 threads, [`Error::Shape`] if the games'
    /// views differ, and [`Error::Threads`].
    pub fn from_games(games: Vec<Game>, threads: usize) -> Result<Self, Error> {
        Error::check_size("the number of games", games.len(), 1, Self::MAX_GAMES)?;
        Error::check_size("the number of threads", threads, 1, 1024)?;
        for game in &games {
            Error::check_shape("a game's view", &game.config().view, &games[0].config().view)?;
        }
        let helpers = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads - 1).build()).transpose();
        let helpers = helpers.map_err(|error| Error::Threads { reason: error.to_string() })?;
        Ok(Self { steps: vec![Step::default(); games.len()], games, helpers })
    }

    /// The games, for their statistics, text views and snapshots.
    pub fn games(&self) -> &[Game] {
        &self.games
    }

    /// [`Game::set_rules`] for every game.
    pub fn set_rules(&mut self, rules: impl Into<Arc<Rules>>) {
        let rules = rules.into();
        self.games.iter_mut().for_each(|game| game.set_rules(rules.clone()));
    }

    /// Resets the games whose entry in `mask` is set: to episode 1 of their entry in `seeds`, or without one as
    /// [`Game::reset`] does.
    ///
    /// # Errors
    /// [`Error::Shape`] unless both have an entry for each game.
    pub fn reset(&mut self, mask: &[bool], seeds: &[Option<u64>]) -> Result<(), Error> {
        Error::check_shape("the reset mask", &[mask.len()], &[self.games.len()])?;
        Error::check_shape("seeds", &[seeds.len()], &[self.games.len()])?;
        let chosen = self.games.iter_mut().zip(seeds).zip(mask).filter_map(|(game, &set)| set.then_some(game));
        share(self.helpers.as_ref(), chosen, |(game, &seed)| {
            match seed {
                Some(seed) => game.reset_to(seed, 1),
                None => game.reset(),
            }
            Ok(())
        })
    }

    /// Writes what every game shows now.
    ///
    /// # Errors
    /// [`Error::Shape`] or [`Error::Layout`] for a wrong array.
    pub fn observe(&mut self, observations: Observations<'_>) -> Result<(), Error> {
        self.advance(None, observations)
    }

    /// Plays an action in each game, and returns the steps with their events.
    ///
    /// # Errors
    /// [`Error::Shape`] or [`Error::Layout`] for a wrong argument, before any game has moved.
    pub fn step(
        &mut self,
        actions: &[Action],
        observations: Observations<'_>,
        mut outcomes: Outcomes<'_>,
    ) -> Result<&[Step], Error> {
        let shape = [self.games.len()];
        Error::check_shape("actions", &[actions.len()], &shape)?;
        Error::check_shape("reward", outcomes.reward.shape(), &shape)?;
        Error::check_shape("terminated", outcomes.terminated.shape(), &shape)?;
        Error::check_shape("truncated", outcomes.truncated.shape(), &shape)?;
        self.advance(Some(actions), observations)?;
        for (index, step) in self.steps.iter().enumerate() {
            outcomes.reward[index] = step.reward as f32;
            outcomes.terminated[index] = step.terminated;
            outcomes.truncated[index] = step.truncated;
        }
        Ok(&self.steps)
    }

    fn advance(&mut self, actions: Option<&[Action]>, observations: Observations<'_>) -> Result<(), Error> {
        let count = self.games.len();
        let config = self.games[0].config();
        let (renderer, bytes) = match observations {
            Observations::Pixels(renderer, array) => {
                renderer.check_view(config)?;
                let [width, height] = renderer.size();
                (Some(renderer), flatten(array, &[count, height, width, 3])?)
            }
            Observations::Symbolic(array) => (None, flatten(array, &[count, config.symbolic_len()])?),
        };
        let stride = bytes.len() / count;
        let work = |(index, ((game, step), out)): (usize, ((&mut Game, &mut Step), &mut [u8]))| {
            match actions {
                Some(_) if game.is_over() => {
                    game.reset();
                    *step = Step::default();
                }
                Some(actions) => *step = game.step(actions[index])?,
                None => {}
            }
            match renderer {
                Some(renderer) => renderer.draw(game, out),
                None => game.write_symbolic(out),
            }
        };
        let jobs = self.games.iter_mut().zip(&mut self.steps).zip(bytes.chunks_mut(stride)).enumerate();
        share(self.helpers.as_ref(), jobs, work)
    }
}

/// Does `jobs` on the caller's thread, from the front, while `helpers` take them from the back as they wake.
///
/// Waking a thread can take as long as dozens of steps, so the caller must not wait for one before it starts.
fn share<Job>(
    helpers: Option<&ThreadPool>,
    mut jobs: impl DoubleEndedIterator<Item = Job> + Send,
    work: impl Fn(Job) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let Some(helpers) = helpers else { return jobs.try_for_each(work) };
    let jobs = Mutex::new(jobs);
    let jobs = || jobs.lock().unwrap_or_else(PoisonError::into_inner);
    let mut results = (0..helpers.current_num_threads()).map(|_| Ok(())).collect::<Vec<_>>();
    helpers.in_place_scope(|scope| {
        for result in &mut results {
            scope.spawn(|_| *result = iter::from_fn(|| jobs().next_back()).try_for_each(&work));
        }
        iter::from_fn(|| jobs().next()).try_for_each(&work)
    })?;
    results.into_iter().collect()
}

fn flatten<'a, D: Dimension>(array: ArrayViewMut<'a, u8, D>, shape: &[usize]) -> Result<&'a mut [u8], Error> {
    Error::check_shape("observations", array.shape(), shape)?;
    array.into_slice().ok_or(Error::Layout { name: "observations" })
}
