//! The player's turn: an action, and then the body's needs.

use serde::{Deserialize, Serialize};

use crate::random::Random;
use crate::rules::{self, Making, Placed, Placing};
use crate::world::{Entity, Pos, World, plus};
use crate::{Achievement, Action, Cell, Creature, Direction, Events, Item, Material, Rules};

// The body's clocks count half steps, because sleep halves some of their rates. Each acts when it passes its limit.
const HUNGER_LIMIT: i16 = 50;
const THIRST_LIMIT: i16 = 40;
const TIRED_LIMIT: i16 = 60;
const RESTED_LIMIT: i16 = -20;
const HEALING_LIMIT: i16 = 50;
const STARVING_LIMIT: i16 = -30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Player {
    pub pos: Pos,
    pub facing: Direction,
    pub sleeping: bool,
    /// A count may pass its limit during the turn, and is cut back at its end.
    pub inventory: [u8; Item::COUNT],
    pub achievements: [u32; Achievement::COUNT],
    hunger: i16,
    thirst: i16,
    fatigue: i16,
    recovery: i16,
    /// Health at the end of the last turn. Any loss since then ends sleep.
    last_health: u8,
}

impl Player {
    pub fn new(pos: Pos, rules: &Rules) -> Self {
        Self {
            pos,
            facing: Direction::Down,
            sleeping: false,
            inventory: Item::ALL.map(|item| rules.initial(item)),
            achievements: [0; Achievement::COUNT],
            hunger: 0,
            thirst: 0,
            fatigue: 0,
            recovery: 0,
            last_health: rules.initial(Item::Health),
        }
    }

    /// Whether every count and clock has a value that play can give it.
    pub fn is_plausible(&self) -> bool {
        self.inventory.iter().all(|&count| count <= Item::MAX)
            && (0..=HUNGER_LIMIT).contains(&self.hunger)
            && (0..=THIRST_LIMIT).contains(&self.thirst)
            && (RESTED_LIMIT..=TIRED_LIMIT).contains(&self.fatigue)
            && (STARVING_LIMIT..=HEALING_LIMIT).contains(&self.recovery)
    }

    pub fn count(&self, item: Item) -> u8 {
        self.inventory[item.index()]
    }

    fn gain(&mut self, item: Item, amount: u8) {
        self.inventory[item.index()] += amount;
    }

    pub fn lose(&mut self, item: Item, amount: u8) {
        self.inventory[item.index()] = self.count(item).saturating_sub(amount);
    }

    fn holds(&self, items: &[(Item, u8)]) -> bool {
        items.iter().all(|&(item, amount)| self.count(item) >= amount)
    }

    /// Takes all of `cost`, or nothing if any is lacking.
    fn pay(&mut self, cost: &[(Item, u8)]) -> bool {
        let affordable = self.holds(cost);
        if affordable {
            cost.iter().for_each(|&(item, amount)| self.lose(item, amount));
        }
        affordable
    }

    pub fn faced(&self) -> Pos {
        plus(self.pos, self.facing.offset())
    }

    pub fn take_turn(&mut self, action: Action, rules: &Rules, world: &mut World, random: &mut Random) -> Events {
        let mut events = Events::default();
        if self.sleeping && self.count(Item::Energy) >= rules.max(Item::Energy) {
            self.sleeping = false;
            self.achieve(Achievement::WakeUp, &mut events);
        }
        if !self.sleeping {
            let before = self.pos;
            self.act(action, rules, world, random, &mut events);
            events.moved = (self.pos != before).then_some(self.facing);
        }
        self.metabolise();
        self.heal_or_starve();
        self.inventory = Item::ALL.map(|item| self.count(item).min(rules.max(item)));
        self.sleeping &= self.count(Item::Health) >= self.last_health;
        self.last_health = self.count(Item::Health);
        events
    }

    fn achieve(&mut self, achievement: Achievement, events: &mut Events) {
        let count = &mut self.achievements[achievement.index()];
        events.achieved.insert(achievement);
        if *count == 0 {
            events.unlocked.insert(achievement);
        }
        *count = count.saturating_add(1);
    }

    fn act(&mut self, action: Action, rules: &Rules, world: &mut World, random: &mut Random, events: &mut Events) {
        let achievement = if let Some(direction) = Direction::ALL.into_iter().find(|way| way.action() == action) {
            self.walk(direction, world);
            None
        } else if action == Action::Sleep {
            self.sleeping = self.count(Item::Energy) < rules.max(Item::Energy);
            None
        } else if action == Action::Do {
            match world.cell(self.faced()).material() {
                Some(material) => return self.collect(material, rules, world, random, events),
                None => self.touch(world),
            }
        } else if let Some(rule) = rules.place().iter().find(|rule| rule.action == action) {
            self.place(rule, world)
        } else {
            rules.make().iter().find(|rule| rule.action == action).and_then(|rule| self.make(rule, world))
        };
        if let Some(achievement) = achievement {
            self.achieve(achievement, events);
        }
    }

    fn walk(&mut self, direction: Direction, world: &mut World) {
        self.facing = direction;
        let target = self.faced();
        if world.cell(target).material().is_some_and(|ground| ground.is_walkable() || ground == Material::Lava) {
            world.leave(self.pos);
            world.enter(target, Cell::Player);
            self.pos = target;
        }
        if world.material(self.pos) == Some(Material::Lava) {
            self.lose(Item::Health, Item::MAX);
        }
    }

    fn collect(&mut self, from: Material, rules: &Rules, world: &mut World, random: &mut Random, events: &mut Events) {
        // Water resets the clock of thirst whatever it yields.
        if from == Material::Water {
            self.thirst = 0;
        }
        let Some(rule) = rules.collect().iter().find(|rule| rule.from == from && self.holds(&rule.require)) else {
            return;
        };
        world.set_material(self.faced(), rule.leaves);
        // Even a certain outcome takes a draw.
        if random.uniform() <= rule.probability {
            rule.receive.iter().for_each(|&(item, amount)| self.gain(item, amount));
            rule.achievements().for_each(|achievement| self.achieve(achievement, events));
        }
    }

    /// Eats from the faced plant, or strikes the faced creature.
    fn touch(&mut self, world: &mut World) -> Option<Achievement> {
        let index = world.find(self.faced())?;
        let target = world.entities[index];
        if target.cell() == Cell::RipePlant {
            world.update(index, Entity { timer: 0, ..target });
            self.gain(Item::Food, rules::PLANT_FOOD);
            return Some(Achievement::EatPlant);
        }
        let rule = rules::FIGHT.iter().find(|rule| rule.creature == target.kind)?;
        let swords = rules::SWORDS.iter().filter(|&&(sword, _)| self.count(sword) > 0);
        let health = target.health.saturating_sub(swords.map(|&(_, damage)| damage).max().unwrap_or(1));
        world.entities[index].health = health;
        if health == 0 && rule.food > 0 {
            self.gain(Item::Food, rule.food);
            self.hunger = 0;
        }
        (health == 0).then_some(rule.achievement)
    }

    fn place(&mut self, rule: &Placing, world: &mut World) -> Option<Achievement> {
        let target = self.faced();
        (rule.on.contains(&world.cell(target).material()?) && self.pay(&rule.uses)).then(|| {
            match rule.puts {
                Placed::Material(material) => world.set_material(target, material),
                Placed::Plant => world.spawn(Entity::new(Creature::Plant, target)),
            }
            rule.achievement
        })
    }

    fn make(&mut self, rule: &Making, world: &World) -> Option<Achievement> {
        (rule.near.iter().all(|&station| self.is_near(station, world)) && self.pay(&rule.uses)).then(|| {
            self.gain(rule.item, rule.gives);
            rule.achievement
        })
    }

    fn is_near(&self, station: Material, world: &World) -> bool {
        // The reference slices its map from `x - 1`. In column 0 that counts from the far edge, so the slice is
        // empty and nothing is near. The same goes for row 0.
        let span = |axis: usize| (self.pos[axis] - 1).rem_euclid(world.size()[axis])..=self.pos[axis] + 1;
        span(0).any(|x| span(1).any(|y| world.material([x, y]) == Some(station)))
    }

    fn metabolise(&mut self) {
        let rate = if self.sleeping { 1 } else { 2 };
        self.hunger += rate;
        self.thirst += rate;
        self.fatigue = if self.sleeping { (self.fatigue - 2).min(0) } else { self.fatigue + 2 };
        if self.hunger > HUNGER_LIMIT {
            self.hunger = 0;
            self.lose(Item::Food, 1);
        }
        if self.thirst > THIRST_LIMIT {
            self.thirst = 0;
            self.lose(Item::Drink, 1);
        }
        if self.fatigue < RESTED_LIMIT {
            self.fatigue = 0;
            self.gain(Item::Energy, 1);
        } else if self.fatigue > TIRED_LIMIT {
            self.fatigue = 0;
            self.lose(Item::Energy, 1);
        }
    }

    fn heal_or_starve(&mut self) {
        let rested = self.sleeping || self.count(Item::Energy) > 0;
        let thriving = rested && self.count(Item::Food) > 0 && self.count(Item::Drink) > 0;
        self.recovery += match (thriving, self.sleeping) {
            (true, true) => 4,
            (true, false) => 2,
            (false, true) => -1,
            (false, false) => -2,
        };
        if self.recovery > HEALING_LIMIT {
            self.recovery = 0;
            self.gain(Item::Health, 1);
        } else if self.recovery < STARVING_LIMIT {
            self.recovery = 0;
            self.lose(Item::Health, 1);
        }
    }
}
