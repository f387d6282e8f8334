//! A player that follows the `rules` guide by path-finding, for play that reaches the whole tree without training.

use std::collections::VecDeque;

use crafter_env::rules::FIGHT;
use crafter_env::{Achievement, Action, Cell, Direction, Game, Item, Material};

use super::rules::Planner;
use super::scene::{name, scene};

type Tile = [i32; 2];

/// Plays Crafter by walking to the [`Planner`]'s first goal and doing it. It reads the whole map, to find its way and
/// to find what is out of view, so it is a source of recorded play and no baseline.
#[derive(Clone, Debug, Default)]
pub struct ScriptedPlayer {
    planner: Planner,
}

impl ScriptedPlayer {
    /// The player. It has no memory and no randomness.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its action in this state of the game.
    pub fn act(&self, game: &Game) -> Action {
        if game.is_sleeping() {
            return Action::Noop;
        }
        let mut scene = scene(game);
        // Stations and enemies count only while they are in view; supplies are sought anywhere.
        let supplies =
            game.rules().collect().iter().map(|rule| Cell::from(rule.from)).chain([Cell::Cow, Cell::RipePlant]);
        let mut unseen: Vec<Cell> =
            supplies.filter(|&cell| scene.nearby.iter().all(|(seen, _)| *seen != name(cell))).collect();
        search(game, |tile, moves| {
            if let Some(at) = unseen.iter().position(|&cell| cell == game.cell(tile)) {
                scene.nearby.push((name(unseen.swap_remove(at)), moves));
            }
            unseen.is_empty()
        });
        let goals = self.planner.plan(&scene, Achievement::COUNT);
        let mut goals = goals.iter().filter_map(|goal| Achievement::from_name(&goal.replace(' ', "_")));
        // A plant grows only near the player, so idle time is spent beside it.
        let tend = || face(game, |cell| cell == Cell::Plant, Action::Noop);
        goals.find_map(|goal| self.pursue(game, goal)).or_else(tend).unwrap_or(Action::Noop)
    }

    /// The next action toward a try at `goal`, whether or not the player holds what it takes. There is none if its
    /// object or its stations cannot be reached.
    pub fn pursue(&self, game: &Game, goal: Achievement) -> Option<Action> {
        let rules = game.rules();
        if let Some(rule) = rules.collect().iter().find(|rule| rule.achievements().any(|own| own == goal)) {
            face(game, |cell| cell == rule.from.into(), Action::Do)
        } else if let Some(rule) = FIGHT.iter().find(|rule| rule.achievement == goal) {
            face(game, |cell| cell == rule.creature.into(), Action::Do)
        } else if let Some(rule) = rules.place().iter().find(|rule| rule.achievement == goal) {
            face(game, |cell| cell.material().is_some_and(|ground| rule.on.contains(&ground)), rule.action)
        } else if let Some(rule) = rules.make().iter().find(|rule| rule.achievement == goal) {
            let around = |[x, y]: Tile| (x - 1..=x + 1).flat_map(move |x| (y - 1..=y + 1).map(move |y| [x, y]));
            let fits =
                |tile| rule.near.iter().all(|&station| around(tile).any(|tile| game.material(tile) == Some(station)));
            if fits(game.position()) {
                return Some(rule.action);
            }
            search(game, |tile, _| passable(game, tile) && fits(tile)).map(|way| advance(game, way))
        } else if goal == Achievement::EatPlant {
            face(game, |cell| cell == Cell::RipePlant, Action::Do)
        } else {
            Some(Action::Sleep)
        }
    }
}

/// `action` if the faced cell fits, and otherwise a move toward the nearest that does.
fn face(game: &Game, fits: impl Fn(Cell) -> bool, action: Action) -> Option<Action> {
    if fits(game.faced()) {
        return Some(action);
    }
    search(game, |tile, _| fits(game.cell(tile))).map(|way| advance(game, way))
}

/// Moves or turns this way, or digs if it is blocked.
fn advance(game: &Game, way: Direction) -> Action {
    let blocked = !game.faced().material().is_some_and(Material::is_walkable);
    if game.facing() == way && blocked { Action::Do } else { way.action() }
}

/// Whether the player can walk or dig onto the tile.
fn passable(game: &Game, tile: Tile) -> bool {
    match game.cell(tile).material() {
        Some(Material::Stone) => game.count(Item::WoodPickaxe) > 0,
        ground => ground.is_some_and(|ground| ground.is_walkable() || ground == Material::Tree),
    }
}

/// Shows `found` each tile in reach and the moves to it, nearest first. Returns the first move toward the first tile
/// that it accepts.
fn search(game: &Game, mut found: impl FnMut(Tile, u32) -> bool) -> Option<Direction> {
    let [width, height] = game.config().area;
    let mut seen = vec![false; width * height];
    let mut first_visit = |[x, y]: Tile| !std::mem::replace(&mut seen[y as usize * width + x as usize], true);
    first_visit(game.position());
    let mut queue = VecDeque::from([(game.position(), 0, None)]);
    while let Some(([x, y], moves, first)) = queue.pop_front() {
        for way in Direction::ALL {
            let [dx, dy] = way.offset();
            let tile = [x + dx, y + dy];
            let first = first.or(Some(way));
            // Turning toward lava is stepping into it.
            if matches!(game.cell(tile), Cell::Lava | Cell::Outside) || !first_visit(tile) {
                continue;
            }
            if found(tile, moves + 1) {
                return first;
            }
            if passable(game, tile) {
                queue.push_back((tile, moves + 1, first));
            }
        }
    }
    None
}
