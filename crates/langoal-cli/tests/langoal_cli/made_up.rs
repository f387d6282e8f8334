//! Writes run folders with chosen contents, for the commands that read them.

use std::fs;
use std::path::Path;

use crafter_env::Achievement;
use serde_json::{Value, json};

/// A line of `stats.jsonl` for an episode that unlocked the first `unlocked` achievements, twice each.
pub fn episode(length: u64, reward: f64, unlocked: usize) -> String {
    let mut line = json!({"length": length, "reward": reward});
    for kind in Achievement::ALL {
        line[format!("achievement_{kind}")] = json!(if kind.index() < unlocked { 2 } else { 0 });
    }
    format!("{line}\n")
}

/// The score of episodes that all unlock the same `unlocked` achievements.
pub fn score(unlocked: usize) -> f64 {
    101f64.powf(unlocked as f64 / 22.0) - 1.0
}

/// Writes a file, and the folders that lead to it.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// A run with a budget of 1000 steps, of which it took `steps`. `settings` are further lines of its config.
pub fn run(dir: &Path, agent: &str, seed: u64, steps: u64, unlocked: usize, settings: &str) {
    let config = format!(
        "version = 1\nagent = '{agent}'\nseed = {seed}\nsteps = 1000\nthreads = {}\nguide.kind = 'rules'\n{settings}\n",
        seed + 1
    );
    write(dir.join("config.toml"), config);
    // As with parallel environments, the episodes that ended add up to less than the steps taken.
    write(dir.join("stats.jsonl"), episode(100, unlocked as f64, unlocked).repeat(steps as usize / 125));
    let line = |step: u64| {
        let mut line = json!({"step": step, "model/loss_total": 500.0 / step as f64});
        if agent == "langoal" {
            line["goal/reached"] = json!(if step <= 500 { 0.2 } else { 0.4 });
            for (counter, count) in
                [("questions", step), ("proposed", 2 * step), ("valid", step), ("corrected", step / 10), ("calls", 7)]
            {
                line[format!("guide/{counter}")] = json!(count);
            }
        }
        format!("{line}\n")
    };
    write(dir.join("metrics.jsonl"), (1..=steps / 100).map(|tenth| line(100 * tenth)).collect::<String>());
}

/// Adds the evaluation that ends a run.
pub fn finish(dir: &Path, step: u64, plain: f64, test_time: Option<f64>) {
    let outcome = |score: f64| -> Value {
        let success = json!({"collect_wood": 80.0});
        json!({"episodes": 50, "score": score, "reward": 6.5, "length": 200.0, "reached_goal": 0.25, "success": success})
    };
    let result = json!({"version": 1, "step": step, "plain": outcome(plain), "test_time": test_time.map(outcome)});
    write(dir.join("final.json"), result.to_string());
}
