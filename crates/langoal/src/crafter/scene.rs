//! What a guide is shown of a game.

use crafter_env::{Achievement, Cell, Game, Item};

use super::domain::UNRIPE_PLANT;
use crate::Scene;

/// The game as a guide sees it: what is on the screen, and which goals this episode has reached.
pub fn scene(game: &Game) -> Scene {
    let counted = |item: Item| (item.name().replace('_', " "), game.count(item).into());
    let goals = |reached: bool| {
        let goals = Achievement::ALL.into_iter().filter(move |goal| (game.achievements()[goal.index()] > 0) == reached);
        goals.map(|goal| goal.name().replace('_', " ")).collect()
    };
    let held = Item::ALL.into_iter().filter(|&item| !item.is_vital() && game.count(item) > 0);
    let mut scene = Scene::default();
    scene.vitals = Item::ALL.into_iter().filter(|item| item.is_vital()).map(counted).collect();
    scene.inventory = held.map(counted).collect();
    scene.nearby = game.nearest().iter().map(|sighting| (name(sighting.cell), sighting.distance)).collect();
    scene.achieved = goals(true);
    scene.unreached = goals(false);
    scene
}

/// What a scene calls a cell.
pub(super) fn name(cell: Cell) -> String {
    if cell == Cell::Plant { UNRIPE_PLANT } else { cell.name() }.replace('_', " ")
}
