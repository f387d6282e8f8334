//! Which of the ids beside a grid shows each item's count, and what each id stands for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The most items that are read. Later ones are ignored.
const MOST_ITEMS: usize = 64;

/// One id's place as a display of one item.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Slot {
    /// The count that last went with each id.
    counts: BTreeMap<u8, u32>,
    /// How often that was not the count the next time.
    errors: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Readout {
    name: String,
    is_vital: bool,
    slots: Vec<Slot>,
}

/// Learns to read named counts, as a scene gives them, from ids such as those of a HUD.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Readouts(Vec<Readout>);

impl Readouts {
    /// Learns that `ids` went with these counts, and with none of any other item.
    pub fn learn(&mut self, ids: &[u8], vitals: &[(String, u32)], inventory: &[(String, u32)]) {
        for (counts, is_vital) in [(vitals, true), (inventory, false)] {
            for (name, _) in counts {
                if self.0.len() < MOST_ITEMS && !self.0.iter().any(|known| known.name == *name) {
                    self.0.push(Readout { name: name.clone(), is_vital, slots: vec![Slot::default(); ids.len()] });
                }
            }
        }
        for readout in &mut self.0 {
            let counts = if readout.is_vital { vitals } else { inventory };
            let count = counts.iter().find(|(name, _)| *name == readout.name).map_or(0, |(_, count)| *count);
            for (slot, &id) in readout.slots.iter_mut().zip(ids) {
                slot.errors += u64::from(slot.counts.insert(id, count).is_some_and(|old| old != count));
            }
        }
    }

    /// The count of each vital, or else of each other item, by the slot that has erred least.
    pub fn read(&self, ids: &[u8], vitals: bool) -> Vec<(String, u32)> {
        let read = |readout: &Readout| {
            let (slot, id) = readout.slots.iter().zip(ids).min_by_key(|(slot, _)| slot.errors)?;
            Some((readout.name.clone(), *slot.counts.get(id)?))
        };
        self.0.iter().filter(|readout| readout.is_vital == vitals).filter_map(read).collect()
    }
}
