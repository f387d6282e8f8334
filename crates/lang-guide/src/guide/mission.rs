//! A scene's mission as goals in an order.

use plan_verify::english::{self, Class};
use plan_verify::{Reason, Verifier};

use super::routes::Routes;
use super::wording::MAX_MISSION_BYTES;
use super::{FreeFormGoal, GuideError, Scene};

/// The clauses of a mission in lower case, in the order in which they are to be done.
///
/// ```
/// let clauses = lang_guide::guide::clauses("Open the door after you get a key and a lamp. Before you rest, leave.");
/// assert_eq!(clauses, ["get a key", "a lamp", "open the door", "leave", "rest"]);
/// ```
pub fn clauses(mission: &str) -> Vec<String> {
    let mission = mission.to_lowercase() + " ";
    let mission = mission.replace(", ", " , ").replace(",\n", " , ");
    let mission = [". ", ";", "!", "?", ".\n"].iter().fold(mission, |text, end| text.replace(end, " then "));
    let words: Vec<&str> = mission.split_whitespace().collect();
    words.split(|word| is_one_of(word, Class("then"))).flat_map(clauses_of_sentence).collect()
}

fn is_one_of(word: &str, class: Class) -> bool {
    matches!(&english::tokens(word)[..], [token] if class.has(token))
}

fn clauses_of_sentence(words: &[&str]) -> Vec<String> {
    let mut words = words.to_vec();
    // "Before you X, Y" is "Y before you X".
    if let (Some(&("before" | "after")), Some(comma)) = (words.first(), words.iter().position(|&word| word == ",")) {
        words.rotate_left(comma);
    }
    // A negation may reach past a comma.
    if words.iter().any(|word| is_one_of(word, english::NEGATIONS)) {
        words.retain(|&word| word != ",");
    }
    let parts = words.rsplit(|word| is_one_of(word, Class("after")));
    let clauses = parts.flat_map(|part| part.split(|word| is_one_of(word, Class("and before ,"))));
    let clauses = clauses.map(|clause| clause.strip_prefix(&["you"]).unwrap_or(clause).join(" "));
    clauses.filter(|clause| !clause.is_empty()).collect()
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
    for clause in clauses(&scene.mission[..scene.mission.floor_char_boundary(MAX_MISSION_BYTES)]) {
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
