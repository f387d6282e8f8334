//! Naming what happened (LanGoal's Appendix C).

use serde::{Deserialize, Serialize};

use crate::task::{MOVEMENTS, Spec};

/// What one or more steps brought about.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Events {
    /// A bit for each deed.
    pub deeds: u64,
    pub moved: [i32; 2],
    /// For one step: the id of its caption in free text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<u16>,
}

impl Events {
    pub fn and(self, later: Self) -> Self {
        let moved = [0, 1].map(|axis| self.moved[axis].saturating_add(later.moved[axis]));
        Self { deeds: self.deeds | later.deeds, moved, text: None }
    }

    pub fn deeds(self) -> impl Iterator<Item = usize> {
        (0..(u64::BITS - self.deeds.leading_zeros()) as usize).filter(move |bit| self.deeds >> bit & 1 == 1)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Captioner {
    /// How often each deed has been done in the run.
    pub counts: Vec<u64>,
    pub movement: bool,
}

impl Captioner {
    pub fn new(spec: &Spec) -> Self {
        Self { counts: vec![0; spec.deeds.len()], movement: spec.movement }
    }

    pub fn count(&mut self, events: Events) {
        events.deeds().for_each(|deed| self.counts[deed] += 1);
    }

    /// The id of "no operation".
    pub fn nothing(&self) -> u16 {
        (self.counts.len() + if self.movement { MOVEMENTS.len() } else { 0 }) as u16
    }

    /// A step whose caption is the free `text`, which counts as the built-in `caption`.
    pub fn events_of(&self, text: u16, caption: u16) -> Events {
        let mut events = Events { text: Some(text), ..Events::default() };
        match usize::from(caption).checked_sub(self.counts.len()) {
            None => events.deeds = 1 << caption,
            Some(way) if caption != self.nothing() => events.moved[way / 2] = [-1, 1][way % 2],
            Some(_) => {}
        }
        events
    }

    /// The rarest deed, else the net movement, else "no operation".
    pub fn caption(&self, events: Events) -> u16 {
        let movement = match events.moved {
            [0, 0] => None,
            [x, y] if x.unsigned_abs() >= y.unsigned_abs() => Some(usize::from(x > 0)),
            [_, y] => Some(2 + usize::from(y > 0)),
        };
        let movement = movement.filter(|_| self.movement).map(|way| self.counts.len() + way);
        events.deeds().min_by_key(|&deed| self.counts[deed]).or(movement).map_or(self.nothing(), |id| id as u16)
    }
}
