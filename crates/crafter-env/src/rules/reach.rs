//! Which achievements a table of rules leaves within reach.

use super::{FIGHT, Placed, Rules};
use crate::{Achievement, AchievementSet, Item, Material};

/// An upper bound on what a player can come by.
#[derive(Clone, PartialEq)]
struct Reach {
    held: [u8; Item::COUNT],
    materials: [bool; Material::COUNT],
    achievements: AchievementSet,
}

impl Reach {
    fn holds(&self, items: &[(Item, u8)]) -> bool {
        items.iter().all(|&(item, amount)| self.held[item.index()] >= amount)
    }

    fn finds(&self, material: &Material) -> bool {
        self.materials[material.index()]
    }

    /// What can be had once is taken to be had up to its limit.
    fn gain(&mut self, item: Item, amount: u8, rules: &Rules) {
        if amount > 0 {
            self.held[item.index()] = rules.max(item);
        }
    }

    /// Applies every rule whose conditions are within reach.
    fn extend(&mut self, rules: &Rules) {
        for rule in rules.collect() {
            if self.finds(&rule.from) && self.holds(&rule.require) {
                self.materials[rule.leaves.index()] = true;
                if rule.probability > 0.0 {
                    rule.receive.iter().for_each(|&(item, amount)| self.gain(item, amount, rules));
                    rule.achievements().for_each(|achievement| self.achievements.insert(achievement));
                }
            }
        }
        for rule in rules.place() {
            if rule.on.iter().any(|ground| self.finds(ground)) && self.holds(&rule.uses) {
                self.achievements.insert(rule.achievement);
                match rule.puts {
                    Placed::Material(material) => self.materials[material.index()] = true,
                    Placed::Plant => {
                        self.achievements.insert(Achievement::EatPlant);
                        self.gain(Item::Food, super::PLANT_FOOD, rules);
                    }
                }
            }
        }
        for rule in rules.make() {
            if rule.near.iter().all(|station| self.finds(station)) && self.holds(&rule.uses) {
                self.achievements.insert(rule.achievement);
                self.gain(rule.item, rule.gives, rules);
            }
        }
    }
}

impl Rules {
    /// The achievements that no play can reach. Others may still be out of reach, because this does not count a
    /// starting stock as used up, and takes every natural material to be accessible.
    pub fn unreachable(&self) -> AchievementSet {
        let mut reach = Reach {
            held: self.initial,
            materials: Material::ALL.map(|material| !matches!(material, Material::Table | Material::Furnace)),
            achievements: [Achievement::WakeUp].into_iter().collect(),
        };
        reach.gain(Item::Health, 1, self);
        reach.gain(Item::Energy, 1, self);
        for rule in FIGHT.iter().filter(|rule| self.rate(rule.creature) > 0.0) {
            reach.achievements.insert(rule.achievement);
            reach.gain(Item::Food, rule.food, self);
        }
        loop {
            let before = reach.clone();
            reach.extend(self);
            if reach == before {
                return Achievement::ALL.into_iter().filter(|&each| !reach.achievements.contains(each)).collect();
            }
        }
    }

    /// A sentence that names the [unreachable](Self::unreachable) achievements, if there are any.
    pub fn warning(&self) -> Option<String> {
        let names: Vec<_> = self.unreachable().iter().map(Achievement::name).collect();
        let count = names.len();
        (count > 0).then(|| format!("these rules make {count} achievement(s) unreachable: {}", names.join(", ")))
    }
}
