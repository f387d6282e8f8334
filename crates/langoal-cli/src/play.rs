//! `langoal play`: the game in a terminal.

mod screen;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crafter_env::{Achievement, Action, Config, Game, Rules, Textures};
use crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};

use crate::failure::Failure;
use crate::{output, signals};
use screen::Screen;

/// Sleep passes by itself, at this pace.
const SLEEP_TICK: Duration = Duration::from_millis(40);

#[derive(clap::Args)]
pub struct Args {
    /// The seed of the worlds
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Draw with this folder of 16×16 PNG files
    #[arg(long, value_name = "DIR")]
    textures: Option<PathBuf>,
    /// Other rules, in the layout of the reference's data.yaml
    #[arg(long, value_name = "FILE")]
    game: Option<PathBuf>,
    /// Draw with letters even where the terminal has room for pixels (100×32)
    #[arg(long)]
    letters: bool,
    /// Let time pass at this many steps a second, instead of a step for each key
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=60))]
    fps: Option<u32>,
}

#[derive(Debug, PartialEq)]
enum Input {
    Act(Action),
    NewWorld,
    Quit,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let textures = args.textures.as_ref().map(Textures::load).transpose().map_err(Failure::input)?.unwrap_or_default();
    let rules = crate::replay::rules(args.game.as_deref())?;
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Failure::input("play needs a terminal; to play actions from a file, use `langoal replay`"));
    }
    let mut session = Session::new(args.seed, rules)?;
    // Killed outright, the game would leave the terminal in raw mode.
    let stop = Arc::default();
    signals::catch(&stop, Duration::from_secs(2), "the terminal may need a `reset`")?;
    let played =
        Screen::open(&textures, args.letters).and_then(|mut screen| session.play(&mut screen, args.fps, &stop));
    // The screen has closed, so these lines stay in the terminal.
    session.record();
    output::print(&session.results)?;
    played.map_err(|error| Failure::other(format!("cannot use the terminal: {error}")))
}

struct Session {
    game: Game,
    /// The last thing worth telling the player.
    news: String,
    /// A line for each world that was played.
    results: String,
}

impl Session {
    fn new(seed: u64, rules: Rules) -> Result<Self, Failure> {
        let game = Game::with_rules(Config::default(), rules, seed).map_err(Failure::other)?;
        Ok(Self { game, news: String::new(), results: String::new() })
    }

    fn play(&mut self, screen: &mut Screen, fps: Option<u32>, stop: &AtomicBool) -> io::Result<()> {
        loop {
            screen.show(&self.game, &self.news)?;
            let tick = fps.map(|fps| Duration::from_secs(1) / fps).or(self.game.is_sleeping().then_some(SLEEP_TICK));
            match next_input(tick.filter(|_| !self.game.is_over()), stop)? {
                Some(Input::Act(action)) => self.act(action),
                Some(Input::NewWorld) => self.next_world(),
                Some(Input::Quit) => return Ok(()),
                None => {}
            }
        }
    }

    fn act(&mut self, action: Action) {
        // After the end, the last picture stays until the player moves on.
        let Ok(step) = self.game.step(action) else { return };
        if step.done() {
            self.news = format!("{} Press n or q.", if step.terminated { "You died." } else { "Time is up." });
        } else if let Some(achievement) = step.events.unlocked.iter().last() {
            self.news = format!("Unlocked {achievement}!");
        }
    }

    fn next_world(&mut self) {
        self.record();
        self.game.reset_to(self.game.seed(), self.game.episode() + 1);
        self.news.clear();
    }

    fn record(&mut self) {
        let world = self.game.episode();
        let stats = self.game.stats();
        let names: Vec<_> = stats.unlocked().iter().map(Achievement::name).collect();
        let names = if names.is_empty() { "nothing".to_owned() } else { names.join(", ") };
        if stats.length > 0 {
            let step = stats.length;
            // Adding zero turns -0.0 into 0.0.
            let reward = stats.reward + 0.0;
            self.results += &format!("world {world}, step {step}: reward {reward:.1}, unlocked {names}\n");
        }
    }
}

/// Waits for an event, or for the end of a tick, which gives the last action pressed during it.
fn next_input(tick: Option<Duration>, stop: &AtomicBool) -> io::Result<Option<Input>> {
    let read = || event::read().map(|event| event.as_key_press_event().and_then(input));
    while tick.is_none() && !stop.load(Ordering::SeqCst) {
        if event::poll(signals::POLL)? {
            return read();
        }
    }
    let Some(tick) = tick.filter(|_| !stop.load(Ordering::SeqCst)) else { return Ok(Some(Input::Quit)) };
    let end = Instant::now() + tick;
    let mut action = Action::Noop;
    while Instant::now() < end && event::poll(end.saturating_duration_since(Instant::now()))? {
        match read()? {
            Some(Input::Act(pressed)) => action = pressed,
            Some(other) => return Ok(Some(other)),
            None => {}
        }
    }
    Ok(Some(Input::Act(action)))
}

/// The keys of the reference's window, and arrows.
fn input(key: KeyEvent) -> Option<Input> {
    let code = key.code.as_char().map_or(key.code, |letter| KeyCode::Char(letter.to_ascii_lowercase()));
    if key.modifiers.contains(KeyModifiers::CONTROL) {
        return matches!(code, KeyCode::Char('c' | 'd')).then_some(Input::Quit);
    }
    Some(Input::Act(match code {
        KeyCode::Char('q') | KeyCode::Esc => return Some(Input::Quit),
        KeyCode::Char('n') => return Some(Input::NewWorld),
        KeyCode::Char('.') => Action::Noop,
        KeyCode::Char('a') | KeyCode::Left => Action::MoveLeft,
        KeyCode::Char('d') | KeyCode::Right => Action::MoveRight,
        KeyCode::Char('w') | KeyCode::Up => Action::MoveUp,
        KeyCode::Char('s') | KeyCode::Down => Action::MoveDown,
        KeyCode::Char(' ') => Action::Do,
        KeyCode::Tab => Action::Sleep,
        KeyCode::Char('r') => Action::PlaceStone,
        KeyCode::Char('t') => Action::PlaceTable,
        KeyCode::Char('f') => Action::PlaceFurnace,
        KeyCode::Char('p') => Action::PlacePlant,
        KeyCode::Char(digit @ '1'..='6') => crafter_env::Rules::default().make()[digit as usize - '1' as usize].action,
        _ => return None,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_action_has_a_key() {
        let keys = (' '..='~').map(KeyCode::Char).chain([KeyCode::Tab]);
        let inputs: Vec<_> = keys.filter_map(|code| input(code.into())).collect();
        for action in Action::ALL {
            assert!(inputs.contains(&Input::Act(action)), "{action}");
        }
    }

    #[test]
    fn keys_after_death_change_nothing_and_a_new_world_keeps_the_record() {
        let mut session = Session::new(0, Rules::default()).unwrap();
        (0..2000).for_each(|_| session.act(Action::Noop));
        assert!(session.news.starts_with("You died."));
        let steps = session.game.steps();
        session.next_world();
        session.record();
        assert!(steps < 2000);
        assert_eq!(session.results, format!("world 1, step {steps}: reward -0.9, unlocked nothing\n"));
        assert_eq!((session.game.episode(), session.game.steps()), (2, 0));
    }
}
