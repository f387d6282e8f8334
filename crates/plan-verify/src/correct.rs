//! The loop of §2.3: ask for goals, verify them, and hand what failed back as a cue.

use serde::{Deserialize, Serialize};

use crate::name::key;
use crate::{State, Verdict, Verifier};

/// Proposals past this many in one answer are not read.
const MAX_PROPOSALS: usize = 64;

/// How much the correction loop asks for, and how long it tries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CorrectionConfig {
    /// The most goals to accept: the paper's k. 0 counts as 1.
    pub goals: usize,
    /// The loop ends once this many are accepted. The paper asks again only if none passed, which is 1.
    pub enough: usize,
    /// How often to ask again after the first answer. With 0 the loop only filters.
    pub corrections: usize,
}

impl Default for CorrectionConfig {
    fn default() -> Self {
        Self { goals: 1, enough: 1, corrections: 3 }
    }
}

/// What a proposer is told before each answer. It is data, so that the caller chooses the words.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cue {
    /// 0 for the first question, then the number of the correction.
    pub round: usize,
    /// How many more goals would be accepted.
    pub wanted: usize,
    /// The names of the goals accepted so far.
    pub accepted: Vec<String>,
    /// Everything rejected so far, oldest first. A goal stands once, however often and however it was worded.
    pub rejected: Vec<Verdict>,
    /// The names of the goals that would be accepted now. A prompt that shows them gives the answer away.
    pub feasible: Vec<String>,
}

/// How a correction loop ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The first answer had enough goals that passed.
    Accepted,
    /// Enough goals passed after at least one correction.
    Corrected,
    /// The rounds ran out. Fewer goals than enough passed, usually none.
    GaveUp,
    /// No goal of the domain is feasible in the state, so no correction was asked for.
    NothingFeasible,
}

/// The result of a correction loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Correction {
    /// How it ended.
    pub outcome: Outcome,
    /// The names of the accepted goals, in the order proposed. They are distinct, valid and feasible.
    pub goals: Vec<String>,
    /// For each round, the verdict on each proposal.
    pub transcript: Vec<Vec<Verdict>>,
}

/// A correction loop that the caller drives, so that the questions of many loops can go out together.
/// For one loop at a time, [`Verifier::correct`] is shorter.
#[derive(Clone, Debug)]
pub struct Corrector {
    judge: Judge,
    enough: usize,
    corrections: usize,
    cue: Cue,
    transcript: Vec<Vec<Verdict>>,
}

/// What judges the proposals of a loop, and the state that it judges them in.
#[derive(Clone, Debug)]
pub(crate) enum Judge {
    Goals(Verifier, State),
    #[cfg(feature = "pddl")]
    Steps(crate::pddl::Task, crate::pddl::State),
}

impl Judge {
    fn check(&self, text: &str) -> Verdict {
        match self {
            Self::Goals(verifier, state) => verifier.check(text, state),
            #[cfg(feature = "pddl")]
            Self::Steps(task, state) => task.check(text, state),
        }
    }
}

impl Corrector {
    /// Starts a loop in `state`.
    pub fn new(verifier: &Verifier, state: &State, config: &CorrectionConfig) -> Self {
        let feasible: Vec<_> = verifier.domain().feasible(state).iter().map(|goal| goal.name.clone()).collect();
        Self::start(Judge::Goals(verifier.clone(), state.clone()), feasible, config)
    }

    /// `feasible` names all that `judge` would accept.
    pub(crate) fn start(judge: Judge, feasible: Vec<String>, config: &CorrectionConfig) -> Self {
        let wanted = config.goals.max(1);
        Self {
            judge,
            enough: config.enough.clamp(1, wanted).min(feasible.len()),
            corrections: config.corrections,
            cue: Cue { round: 0, wanted, accepted: Vec::new(), rejected: Vec::new(), feasible },
            transcript: Vec::new(),
        }
    }

    /// What to tell the proposer next, or `None` once the loop is over. There is always a first question.
    pub fn cue(&self) -> Option<&Cue> {
        let lacking = self.cue.accepted.len() < self.enough && self.cue.round <= self.corrections;
        (self.cue.round == 0 || lacking).then_some(&self.cue)
    }

    /// Verifies the answer to the current cue, up to 64 proposals. Does nothing once the loop is over.
    pub fn answer(&mut self, proposals: impl IntoIterator<Item: AsRef<str>>) {
        if self.cue().is_none() {
            return;
        }
        let verdicts: Vec<Verdict> =
            proposals.into_iter().take(MAX_PROPOSALS).map(|text| self.judge.check(text.as_ref())).collect();
        let cue = &mut self.cue;
        for verdict in &verdicts {
            match &verdict.goal {
                Some(goal) if verdict.feasible => {
                    if cue.wanted > 0 && !cue.accepted.contains(goal) {
                        cue.wanted -= 1;
                        cue.accepted.push(goal.clone());
                        cue.feasible.retain(|feasible| feasible != goal);
                    }
                }
                _ if cue.rejected.iter().any(|earlier| same_proposal(earlier, verdict)) => {}
                _ => cue.rejected.push(verdict.clone()),
            }
        }
        cue.round += 1;
        self.transcript.push(verdicts);
    }

    /// Puts each cue to `propose` until the loop is over. Its error, if any, ends the loop.
    pub fn run<E>(mut self, mut propose: impl FnMut(&Cue) -> Result<Vec<String>, E>) -> Result<Correction, E> {
        while let Some(cue) = self.cue() {
            let proposals = propose(cue)?;
            self.answer(proposals);
        }
        Ok(self.finish())
    }

    /// The result. A loop that is ended before it has enough goals has given up.
    pub fn finish(self) -> Correction {
        let outcome = match (self.enough, self.transcript.len()) {
            (0, _) => Outcome::NothingFeasible,
            (enough, _) if self.cue.accepted.len() < enough => Outcome::GaveUp,
            (_, 1) => Outcome::Accepted,
            _ => Outcome::Corrected,
        };
        Correction { outcome, goals: self.cue.accepted, transcript: self.transcript }
    }
}

impl Verifier {
    /// Asks `propose` for goals until enough pass or the rounds run out. Its error, if any, ends the loop.
    pub fn correct<E>(
        &self,
        state: &State,
        config: &CorrectionConfig,
        propose: impl FnMut(&Cue) -> Result<Vec<String>, E>,
    ) -> Result<Correction, E> {
        Corrector::new(self, state, config).run(propose)
    }
}

fn same_proposal(a: &Verdict, b: &Verdict) -> bool {
    a.goal == b.goal && (a.goal.is_some() || key(&a.text) == key(&b.text))
}
