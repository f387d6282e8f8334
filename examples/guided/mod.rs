//! What `kitchen.rs` and `robot.rs` share: a guide, and training with the default settings.

use std::time::Instant;

use langoal::guide::{Guide, GuideError};
use langoal::{Checkpoint, Env, Scene, Settings, Task, Trainer};

/// Names the next deed that the scene lists. It is a rule, and not a language model.
struct NextDeed;

impl Guide for NextDeed {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        Ok(scenes.iter().map(|scene| scene.unreached.clone()).collect())
    }
}

/// Trains for 40,000 steps, and prints how often the `last` deed is done: under the guide, from observations alone,
/// and by a control without hindsight. The first argument is the seed.
pub fn train<E: Env + Default + 'static>(last: &str) -> Result<(), Box<dyn std::error::Error>> {
    let task = Task::new(|| Ok(E::default())).with_guide(|_| Ok(Box::new(NextDeed)));
    let seed = std::env::args().nth(1).unwrap_or("0".into());
    let settings = Settings::new().with("steps", 40_000).with("seed", seed).for_own_task(true);
    let control = settings.clone().with("hindsight.prior", 0).with("hindsight.names", 0);
    for (name, settings) in [("with hindsight", settings), ("without", control)] {
        let began = Instant::now();
        let config = settings.config()?;
        let mut trainer = Trainer::new(&task, &config)?;
        while !trainer.is_done() {
            trainer.iterate()?;
        }
        let seconds = began.elapsed().as_secs();
        let guided = trainer.evaluate()?.plain.success[last];
        let alone =
            Checkpoint::of_agent(trainer.agent().clone(), &task, &config)?.evaluate_alone()?.plain.success[last];
        println!("{name}: {guided:.0}% under the guide and {alone:.0}% from observations alone, after {seconds} s");
    }
    Ok(())
}
