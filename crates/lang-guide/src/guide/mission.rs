//! A scene's mission as goals in an order.

use plan_verify::english::{self, Class};
use plan_verify::{Reason, Verifier};

use super::routes::Routes;
use super::{FreeFormGoal, GuideError, Scene};

/// The rest of a longer mission is not read.
const MOST_CLAUSES: usize = 16;

/// The clauses of a mission in lower case, in the order in which they are to be done. Up to 16 are read.
///
/// ```
/// let clauses = lang_guide::guide::clauses("Open the door after you get a key and a lamp, then leave.");
/// assert_eq!(clauses, ["get a key", "a lamp", "open the door", "leave"]);
/// ```
pub fn clauses(mission: &str) -> Vec<String> {
    let mission = mission.to_lowercase();
    let words: Vec<&str> = mission.split_whitespace().map(|word| word.trim_end_matches([',', '.', ';', '!'])).collect();
    let is_one_of = |word: &str, class: Class| matches!(&english::tokens(word)[..], [token] if class.has(token));
    let parts = words.split(|word| is_one_of(word, Class("then")));
    let parts = parts.flat_map(|part| part.rsplit(|word| is_one_of(word, Class("after"))));
    let clauses = parts.flat_map(|part| part.split(|word| is_one_of(word, Class("and before"))));
    let clauses = clauses.map(|clause| clause.strip_prefix(&["you"]).unwrap_or(clause).join(" "));
    clauses.filter(|clause| !clause.is_empty()).take(MOST_CLAUSES).collect()
}

/// The goal that `text` asks for, as a phrase: by the word rules or, where they know too few of its words, by `read`.
/// What they find to be negated, or to be several goals, stays refused.
pub fn goal_asked_for(
    verifier: &Verifier,
    text: &str,
    read: impl FnOnce(FreeFormGoal) -> Result<Option<usize>, GuideError>,
) -> Result<Result<String, Reason>, GuideError> {
    match verifier.recognise(text) {
        Ok(goal) => Ok(Ok(goal.phrase())),
        Err(reason @ (Reason::NoSuchGoal { .. } | Reason::Ambiguous { .. })) => {
            let goals: Vec<String> = verifier.domain().goals().iter().map(plan_verify::Goal::phrase).collect();
            Ok(read(FreeFormGoal::new(text, &goals))?.and_then(|goal| goals.get(goal).cloned()).ok_or(reason))
        }
        Err(reason) => Ok(Err(reason)),
    }
}

/// The next step on the way to the first of the mission's goals that is not achieved, if there is one.
///
/// While the rule of that goal is not known, there is none if the guide has useful goals to choose from. Otherwise it is
/// a step to any unreached goal, and those with known rules come first.
pub(super) fn next_step(
    verifier: &Verifier,
    routes: &mut Routes,
    scene: &Scene,
    mut read: impl FnMut(FreeFormGoal) -> Result<Option<usize>, GuideError>,
) -> Result<Option<String>, GuideError> {
    for clause in clauses(&scene.mission) {
        if let Ok(goal) = goal_asked_for(verifier, &clause, &mut read)?
            && !scene.state().has_achieved(&goal)
        {
            let domain = verifier.domain();
            let unreached = match routes.is_unknown(domain, scene, &goal) {
                false => vec![goal],
                true if domain.useful(&scene.state()).is_empty() => Vec::new(),
                true => return Ok(None),
            };
            return Ok(routes.next_goals(domain, &Scene { unreached, ..scene.clone() }).into_iter().next());
        }
    }
    Ok(None)
}
