//! Missions on a grid of things with attributes: what they ask for, and what to do next.
//!
//! Rules are about kinds of things, so what is learned of one colour holds for all. They are ordinary rules of a
//! domain, whose items are the kind that is carried, [`FREE_HAND`], and that kind as [`matching`] the faced thing.

mod instruction;
mod means;
mod methods;
mod source;

use grid_world::Cell;
use plan_verify::{State, Trial};

use crate::task::Spec;
use instruction::{Instruction, Phrasebook};
use means::{Means, Subgoal};
use methods::{Hand, Methods};
pub(crate) use source::{MissionState, Missions};

const FREE_HAND: &str = "free_hand";

/// The item that stands for a carried `kind` with the attribute of the faced thing.
fn matching(kind: &str) -> String {
    format!("matching_{kind}")
}

/// The verb and the kind that a deed is named by, such as `pick up` and `ball`.
fn verb_and_kind<'a>(spec: &'a Spec, deed: &str) -> Option<(String, &'a str)> {
    let deed = deed.replace('_', " ");
    let split =
        |cell: &'a Cell| Some((deed.strip_suffix(&cell.kind)?.strip_suffix(' ')?.to_owned(), cell.kind.as_str()));
    spec.cells.iter().filter_map(split).max_by_key(|(_, kind)| kind.len())
}

/// The classes that an agent faces and carries.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct HandState {
    pub faced: Option<u8>,
    pub carried: Option<u8>,
}

/// The trial of an `action` that led from one state of the hand to another, and brought about `deeds`.
pub(crate) fn trial(spec: &Spec, before: HandState, action: usize, after: HandState, deeds: &[usize]) -> Trial {
    let cell = |class: Option<u8>| spec.cells.get(usize::from(class?));
    let faced = cell(before.faced);
    let state = |carried: Option<&Cell>| match carried {
        None => State::new().with_item(FREE_HAND, 1),
        Some(own) => {
            let matches = faced.is_some_and(|faced| !own.attribute.is_empty() && faced.attribute == own.attribute);
            State::new().with_item(&own.kind, 1).with_item(&matching(&own.kind), matches.into())
        }
    };
    let is_of_a_thing = |deed: &usize| spec.deeds.get(*deed).is_some_and(|deed| verb_and_kind(spec, deed).is_some());
    let deeds = deeds.iter().copied().filter(is_of_a_thing).collect();
    let mut trial = Trial::new(action, state(cell(before.carried)), state(cell(after.carried)), deeds);
    trial.faced = faced.map(|cell| cell.kind.clone());
    trial
}
