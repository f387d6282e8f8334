//! The reference's oddities, each in a scene of its own.

use crafter_env::{Achievement, Action, Cell, Item, Material};

use crate::players::Scene;

#[test]
fn crafting_fails_on_the_left_and_top_edges_only() {
    let crafts = |player, table| {
        let mut game = Scene::new(player).ground(table, Material::Table).holding(Item::Wood, 1).start();
        game.step(Action::MakeWoodSword).unwrap().events.achieved.contains(Achievement::MakeWoodSword)
    };
    assert!(!crafts([0, 4], [1, 4]) && !crafts([4, 0], [4, 1]));
    assert!(crafts([1, 1], [0, 0]) && crafts([8, 8], [7, 7]));
}

#[test]
fn two_achievements_in_one_step_pay_one() {
    let mut game = Scene::new([4, 4]).ground([4, 5], Material::Tree).player("sleeping", true).start();
    let step = game.step(Action::Do).unwrap();
    assert_eq!(step.events.unlocked, [Achievement::WakeUp, Achievement::CollectWood].into_iter().collect());
    assert_eq!(step.reward, 1.0);
}

#[test]
fn a_killed_zombie_still_strikes() {
    let mut game = Scene::new([4, 4]).creature("zombie", [4, 5], 1, 0).start();
    let step = game.step(Action::Do).unwrap();
    assert!(step.events.achieved.contains(Achievement::DefeatZombie));
    assert_eq!((game.faced(), game.count(Item::Health)), (Cell::Sand, 7));
}

#[test]
fn an_arrow_destroys_a_table_or_a_furnace_but_not_stone() {
    for (target, left) in
        [(Material::Table, Cell::Path), (Material::Furnace, Cell::Path), (Material::Stone, Cell::Stone)]
    {
        let mut game = Scene::new([4, 4]).ground([2, 1], target).creature("arrow", [1, 1], 1, 0).start();
        game.step(Action::Noop).unwrap();
        assert_eq!((game.cell([1, 1]), game.cell([2, 1])), (Cell::Sand, left));
    }
}

#[test]
fn lava_kills_unless_health_regenerates_in_that_step() {
    for (recovery, health) in [(0, 0), (50, 1)] {
        let mut game = Scene::new([4, 4]).ground([4, 5], Material::Lava).player("recovery", recovery).start();
        let step = game.step(Action::MoveDown).unwrap();
        assert_eq!((game.count(Item::Health), step.terminated), (health, health == 0));
    }
}

#[test]
fn being_hurt_ends_sleep_without_the_achievement() {
    let scene = Scene::new([4, 4]).holding(Item::Energy, 2).player("sleeping", true);
    let mut game = scene.creature("arrow", [3, 4], 1, 0).start();
    for _ in 0..2 {
        assert!(game.is_sleeping());
        game.step(Action::Noop).unwrap();
    }
    assert!(!game.is_sleeping() && game.stats().unlocked().is_empty());
}

#[test]
fn a_dead_player_can_act_past_the_end() {
    let mut game = Scene::new([4, 4]).ground([4, 5], Material::Lava).start();
    assert!(game.step(Action::MoveDown).unwrap().terminated);
    assert!(game.step(Action::MoveUp).is_err());
    assert!(game.step_past_end(Action::MoveUp).terminated);
    assert_eq!(game.position(), [4, 4]);
    assert_eq!(game.steps(), 2);
}
