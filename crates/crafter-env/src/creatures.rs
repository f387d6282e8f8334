//! The turns of cows, zombies, skeletons, arrows and plants.
//!
//! The order of the conditions matters throughout: it decides which random draws happen.

use crate::player::Player;
use crate::random::Random;
use crate::world::{Entity, Pos, World, distance, plus};
use crate::{Cell, Creature, Direction, Item, Material};

const ZOMBIE_DAMAGE: u8 = 2;
const ZOMBIE_DAMAGE_ASLEEP: u8 = 7;
const ZOMBIE_COOLDOWN: u32 = 5;
const SKELETON_RELOAD: u32 = 4;
const ARROW_DAMAGE: u8 = 2;

/// Gives a turn to each of the first `count` entities that is closer to the player than `range`.
pub fn take_turns(mut count: usize, range: u32, world: &mut World, player: &mut Player, random: &mut Random) {
    let mut index = 0;
    while index < count {
        let me = world.entities[index];
        if distance(me.pos, player.pos) < range {
            let mut turn = Turn { me, index, gone: false, world, player, random };
            turn.play();
            if turn.gone {
                count -= 1;
                continue;
            }
        }
        index += 1;
    }
}

struct Turn<'a> {
    me: Entity,
    index: usize,
    /// The entity has left the map. It finishes its turn from where it stood.
    gone: bool,
    world: &'a mut World,
    player: &'a mut Player,
    random: &'a mut Random,
}

impl Turn<'_> {
    fn play(&mut self) {
        if self.me.health == 0 && self.me.kind != Creature::Arrow {
            self.vanish();
        }
        match self.me.kind {
            Creature::Cow => self.graze(),
            Creature::Zombie => self.hunt(),
            Creature::Skeleton => self.skirmish(),
            Creature::Arrow => self.fly(),
            Creature::Plant => self.grow(),
        }
        if !self.gone {
            self.world.update(self.index, self.me);
        }
    }

    fn graze(&mut self) {
        if self.random.chance(0.5) {
            self.wander();
        }
    }

    fn hunt(&mut self) {
        if self.distance() <= 8 && self.random.chance(0.9) {
            let offset = self.aim(0.8);
            self.walk(offset);
        } else {
            self.wander();
        }
        if self.distance() > 1 {
            return;
        }
        if self.me.timer > 0 {
            self.me.timer -= 1;
        } else {
            self.player.lose(Item::Health, if self.player.sleeping { ZOMBIE_DAMAGE_ASLEEP } else { ZOMBIE_DAMAGE });
            self.me.timer = ZOMBIE_COOLDOWN;
        }
    }

    fn skirmish(&mut self) {
        self.me.timer = self.me.timer.saturating_sub(1);
        let distance = self.distance();
        if distance <= 3 {
            let away = self.aim(0.6).map(|delta| -delta);
            if self.walk(away) {
                return;
            }
        }
        if distance <= 5 && self.random.chance(0.5) {
            self.shoot();
        } else if distance <= 8 && self.random.chance(0.3) {
            let offset = self.aim(0.6);
            self.walk(offset);
        } else if self.random.chance(0.2) {
            self.wander();
        }
    }

    fn shoot(&mut self) {
        let offset = self.towards_player(true);
        let Some(heading) = Direction::ALL.into_iter().find(|heading| heading.offset() == offset) else { return };
        let pos = plus(self.me.pos, offset);
        if self.me.timer == 0 && self.world.cell(pos).material().is_some_and(lets_arrows_pass) {
            self.world.spawn(Entity { heading, ..Entity::new(Creature::Arrow, pos) });
            self.me.timer = SKELETON_RELOAD;
        }
    }

    fn fly(&mut self) {
        let target = plus(self.me.pos, self.me.heading.offset());
        match self.world.cell(target) {
            cell if cell.material().is_some_and(lets_arrows_pass) => {
                self.me.pos = target;
                return;
            }
            Cell::Player => self.player.lose(Item::Health, ARROW_DAMAGE),
            Cell::Table | Cell::Furnace => self.world.set_material(target, Material::Path),
            _ => {
                if let Some(victim) = self.world.find(target) {
                    let health = &mut self.world.entities[victim].health;
                    *health = health.saturating_sub(ARROW_DAMAGE);
                }
            }
        }
        self.vanish();
    }

    fn grow(&mut self) {
        self.me.timer = self.me.timer.saturating_add(1);
        let mut neighbours = Direction::ALL.into_iter().map(|side| self.world.cell(plus(self.me.pos, side.offset())));
        if !self.gone && neighbours.any(|cell| matches!(cell, Cell::Cow | Cell::Zombie | Cell::Skeleton)) {
            self.vanish();
        }
    }

    fn vanish(&mut self) {
        self.world.despawn(self.index);
        self.gone = true;
    }

    fn distance(&self) -> u32 {
        distance(self.me.pos, self.player.pos)
    }

    /// A move towards the player, with this chance of being along the axis of the greater gap.
    fn aim(&mut self, directness: f64) -> Pos {
        let direct = self.random.chance(directness);
        self.towards_player(direct)
    }

    /// `[0, 0]` if there is no gap along the chosen axis.
    fn towards_player(&self, along_greater_gap: bool) -> Pos {
        let [dx, dy] = [0, 1].map(|axis| self.player.pos[axis] - self.me.pos[axis]);
        if (dx.abs() > dy.abs()) == along_greater_gap { [dx.signum(), 0] } else { [0, dy.signum()] }
    }

    fn wander(&mut self) {
        let direction = Direction::ALL[self.random.below(4) as usize];
        self.walk(direction.offset());
    }

    /// Moves if the tile is free, and says whether it was.
    fn walk(&mut self, offset: Pos) -> bool {
        let target = plus(self.me.pos, offset);
        let free = self.world.cell(target).material().is_some_and(Material::is_walkable);
        if free && !self.gone {
            self.me.pos = target;
        }
        free
    }
}

fn lets_arrows_pass(material: Material) -> bool {
    material.is_walkable() || matches!(material, Material::Water | Material::Lava)
}
