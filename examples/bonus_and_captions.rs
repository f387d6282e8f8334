//! Crafter with a count-based intrinsic reward, and a captioner that words what it sees in the inventory.
//!
//! ```sh
//! cargo run --release --example bonus_and_captions -- runs/bonus 100000    # the same command resumes it
//! ```

use std::collections::BTreeMap;

use langoal::{FunctionResult, Run, Settings, Step, StepFunction};

/// `0.05 / √n` for the n-th step that ends with the same kinds of things in view and in the inventory.
#[derive(Clone, Default)]
struct Novelty(BTreeMap<String, u32>);

impl StepFunction<f32> for Novelty {
    fn call(&mut self, steps: &[Step]) -> FunctionResult<Vec<f32>> {
        let bonus = |Step { after, .. }: &Step| {
            let mut kinds: Vec<_> =
                after.scene.nearby.iter().chain(&after.scene.inventory).map(|own| &*own.0).collect();
            kinds.sort_unstable();
            let visits = self.0.entry(kinds.join(",")).or_default();
            *visits += 1;
            0.05 / (*visits as f32).sqrt()
        };
        Ok(steps.iter().map(bonus).collect())
    }

    // With these two, the counts are in every checkpoint.
    fn save(&self) -> FunctionResult<Vec<u8>> {
        Ok(serde_json::to_vec(&self.0)?)
    }

    fn restore(&mut self, state: &[u8]) -> FunctionResult<()> {
        self.0 = serde_json::from_slice(state)?;
        Ok(())
    }
}

/// Names a material that the step has gained. Any other step keeps the built-in caption.
fn caption(Step { before, after, .. }: &Step) -> FunctionResult<Option<String>> {
    let had = |item: &str| before.scene.inventory.iter().find(|own| own.0 == item).map_or(0, |own| own.1);
    let gained = after.scene.inventory.iter().find(|(item, count)| !item.contains([' ', '_']) && *count > had(item));
    Ok(gained.map(|(item, _)| format!("collected some {item}")))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (folder, steps) = arguments.next().zip(arguments.next()).ok_or("expected a folder and a number of steps")?;
    let settings = Settings::new().with("steps", steps).with("eval.every", 20_000).with("eval.episodes", 20);
    let config = Run::config(&folder, &settings)?;
    let task = langoal::crafter::task(&config)?.with_reward("novelty", Novelty::default()).with_captioner(caption);
    let result = Run::open(&folder, &task, &config)?.train(|trainer| eprintln!("{}", trainer.progress()))?;
    print!("{result}");
    Ok(())
}
