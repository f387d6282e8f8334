//! The symbolic and text views.

use crafter_env::{Action, Cell, Config, Error, Item, Material};

use crate::players::{Scene, game_at_night};

fn scene() -> Scene {
    let scene = Scene::new([2, 4]).ground([2, 5], Material::Tree).ground([6, 1], Material::Tree);
    scene.creature("plant", [4, 3], 1, 301).creature("plant", [0, 7], 1, 300).holding(Item::WoodPickaxe, 1)
}

#[test]
fn cells_come_rows_first_around_the_player() {
    let cells = scene().start().symbolic().cells;
    let at = |column: usize, row: usize| cells[row * 9 + column];
    assert_eq!(cells.len(), 63);
    assert_eq!([at(4, 3), at(4, 4), at(8, 0), at(1, 3)], [Cell::Player, Cell::Tree, Cell::Tree, Cell::Outside]);
    assert_eq!([at(6, 2), at(2, 6)], [Cell::RipePlant, Cell::Plant]);
}

#[test]
fn the_semantic_map_is_x_major_and_has_no_ripe_plant() {
    let map: Vec<u8> = scene().start().semantic().collect();
    let at = |x: usize, y: usize| Cell::ALL[usize::from(map[x * 9 + y])];
    assert_eq!(map.len(), 81);
    assert_eq!([at(2, 4), at(6, 1), at(1, 6), at(4, 3)], [Cell::Player, Cell::Tree, Cell::Sand, Cell::Plant]);
}

#[test]
fn the_text_gives_the_nearest_of_each_kind_and_the_faced_tile() {
    let expected = "You see: sand (1 up), tree (1 down), ripe plant (2 right, 1 up), plant (2 left, 3 down).\n\
                    You face tree (down).\n\
                    You have: 1 wood pickaxe.\n\
                    Your status: health 9/9, food 9/9, drink 9/9, energy 9/9.\n\
                    It is day, and you are awake.";
    assert_eq!(scene().start().describe(), expected);
    assert!(
        Scene::new([4, 8]).start().describe().contains("You face the edge of the world (down).\nYou have: nothing.")
    );
}

#[test]
fn the_faced_tile_is_the_one_that_do_acts_on() {
    let mut game = scene().start();
    game.step(Action::Do).unwrap();
    assert_eq!((game.faced(), game.count(Item::Wood)), (Cell::Grass, 1));
    let trees: Vec<_> = game.sightings().filter(|seen| seen.cell == Cell::Tree).collect();
    assert_eq!((trees.len(), trees[0].offset, trees[0].distance), (1, [4, -3], 7));
}

#[test]
fn the_bytes_of_a_view_hold_the_view() {
    let game = game_at_night();
    let config = Config::default();
    let mut bytes = vec![0; config.symbolic_len()];
    game.write_symbolic(&mut bytes).unwrap();
    let view = game.symbolic();
    let cells = view.cells.iter().map(|cell| cell.index() as u8);
    let rest = [view.facing.index() as u8, view.sleeping.into(), (view.daylight * 255.0).round() as u8];
    assert_eq!(bytes, cells.chain(view.inventory).chain(rest).collect::<Vec<_>>());

    assert!(matches!(game.write_symbolic(&mut bytes[1..]), Err(Error::Shape { .. })));
}
