//! `best/`: the agent that did best in the evaluations during training.

use std::path::Path;

use crate::agent::{Agent, DESCRIPTION, WEIGHTS};
use crate::config::Config;
use crate::task::Evaluation;
use crate::{Error, Result, files};

pub const BEST: &str = "best";
const RESULT: &str = "evaluation.json";

/// Refuses to begin evaluating where that would replace an agent that someone exported.
pub fn refuse_foreign_agent(run: &Path, config: &Config, before: Option<&Config>) -> Result<()> {
    let folder = run.join(BEST);
    let is_own = folder.join(RESULT).exists() || before.is_some_and(|before| before.eval.every > 0);
    let is_taken = [DESCRIPTION, WEIGHTS].iter().any(|name| folder.join(name).exists());
    Error::require(config.eval.every == 0 || is_own || !is_taken, || {
        format!("{} holds an agent that eval.every would replace; rename it", folder.display())
    })
}

/// Exports `agent` if its `evaluation` is better than the stored one, or as good and later.
///
/// The result is written last. A run that is killed before that comes to the same step again, and repeats the export.
pub fn keep(run: &Path, agent: &Agent, evaluation: &Evaluation) -> Result<()> {
    let is_crafter = agent.spec.is_crafter();
    let rank = |Evaluation { plain, step, .. }: &Evaluation| {
        (if is_crafter { [plain.score, plain.reward] } else { [plain.reward, plain.score] }, *step)
    };
    let folder = run.join(BEST);
    let path = folder.join(RESULT);
    if files::read_json(&path, u32::MAX).is_ok_and(|stored| rank(&stored) >= rank(evaluation)) {
        return Ok(());
    }
    let mut agent = agent.clone();
    // An export's budget stands for the steps that it was trained for.
    agent.config.steps = evaluation.step;
    agent.save(&folder)?;
    files::write(&path, &[files::json(evaluation)?, b"\n".into()].concat())
}
