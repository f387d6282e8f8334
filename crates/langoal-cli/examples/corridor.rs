//! A program for a task of your own: fetch the key at one end of a corridor, and open the door at the other.
//!
//! ```sh
//! cargo run --release --example corridor -- train --out runs/corridor
//! cargo run --release --example corridor -- watch runs/corridor --out corridor.gif
//! ```

use std::process::ExitCode;

use langoal::{Env, Field, Observation, Outcome, Result, Settings, Space, Spec, Task};
use langoal_cli::Program;

const CELLS: usize = 7;
const TIME_LIMIT: usize = 30;

#[derive(Default)]
struct Corridor {
    place: usize,
    has_key: bool,
    steps: usize,
}

impl Env for Corridor {
    fn spec(&self) -> Spec {
        let space = Space::new()
            .with("cells", Field::Categorical { slots: CELLS, classes: 2 })
            .with("keys", Field::Counts { slots: 1, levels: 2 });
        let mut spec = Spec::new(space, 2);
        spec.deeds = vec!["take_key".into(), "open_door".into()];
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        *self = Self { place: 1 + seed as usize % (CELLS - 2), ..Self::default() };
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        self.steps += 1;
        self.place = if action == 0 { self.place.saturating_sub(1) } else { (self.place + 1).min(CELLS - 1) };
        let takes_key = self.place == 0 && !self.has_key;
        let opens_door = self.place == CELLS - 1 && self.has_key;
        self.has_key |= takes_key;

        let mut outcome = Outcome::new(f64::from(opens_door), opens_door);
        outcome.truncated = !opens_door && self.steps >= TIME_LIMIT;
        outcome.deeds.extend(takes_key.then_some(0));
        outcome.deeds.extend(opens_door.then_some(1));
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        let cells: Vec<u8> = (0..CELLS).map(|cell| u8::from(cell == self.place)).collect();
        Ok(Observation::new().with_bytes("cells", &[CELLS], cells).with_bytes("keys", &[1], [u8::from(self.has_key)]))
    }
}

/// Runs `train`, `eval`, `diagnose`, `watch`, `report` or `sweep`.
pub fn main() -> ExitCode {
    Program::new("corridor", |_config| Ok(Task::new(|| Ok(Corridor::default()))))
        .with_defaults(Settings::new().with("agent", "ppo").with("steps", 20_000))
        .main()
}
