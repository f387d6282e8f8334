use fused_nn::generator;
use obs_space::geometry::MOVES;
use obs_space::{Field, Space};
use rand::Rng;

use crate::*;

/// `#` wall, `T` tree, `*` gem. The agent starts at `@`, and sees 5 × 5 cells.
const WORLD: [&str; 9] = [
    "#############",
    "#T..#....T..#",
    "#...#.......#",
    "#.T.#..#..*.#",
    "#.@.#..#....#",
    "#...#..#.T..#",
    "#T.....#....#",
    "#..T...#..T.#",
    "#############",
];
const CLASSES: &str = ".#T*@";
const NAMES: [&str; 4] = ["floor", "wall", "tree", "gem"];
const GEM: usize = 0;

struct Walker {
    x: isize,
    y: isize,
    heading: usize,
}

impl Walker {
    fn class(&self, (dx, dy): (isize, isize)) -> u8 {
        let cell = WORLD.get((self.y + dy) as usize).and_then(|row| row.chars().nth((self.x + dx) as usize));
        CLASSES.find(cell.unwrap_or('#')).filter(|&class| class < 4).unwrap_or(0) as u8
    }

    fn cells(&self) -> impl Iterator<Item = (isize, isize)> {
        (-2..=2).flat_map(|y| (-2..=2).map(move |x| (x, y)))
    }

    fn codes(&self) -> Vec<u8> {
        let class = |offset| if offset == (0, 0) { 4 } else { self.class(offset) };
        self.cells().map(class).chain([self.heading as u8]).collect()
    }

    fn nearby(&self) -> Vec<(String, u32)> {
        let nearest = |class: u8| {
            let cells = self.cells().filter(|&offset| offset != (0, 0) && self.class(offset) == class);
            cells.map(|(x, y)| (x.abs() + y.abs()) as u32).min()
        };
        (0..4).filter_map(|class| Some((NAMES[usize::from(class)].to_owned(), nearest(class)?))).collect()
    }

    fn step(&mut self, action: usize) {
        self.heading = action;
        if self.class(MOVES[action]) == 0 {
            self.x += MOVES[action].0;
            self.y += MOVES[action].1;
        }
    }
}

/// A navigator that has learned from a random walk, the walk's map, and where it ended.
fn after_a_walk() -> Result<(Navigator, EpisodeMap, Walker)> {
    let grid = Field::Grid { width: 5, height: 5, classes: 5, heading: Some("heading".into()) };
    let space = Space::new().with("map", grid).with("heading", Field::Categorical { slots: 1, classes: 4 });
    let actions = ["go west", "go east", "go north", "go south"].map(String::from);
    let mut navigator = Navigator::new(&space, &actions, &["gem".into()], None).expect("a grid");
    let mut map = EpisodeMap::default();
    let mut walker = Walker { x: 2, y: 4, heading: 0 };
    let rng = &mut generator(0, "walk");
    // The first episode teaches the terrain, and the second is mapped with it.
    for step in 0..6000 {
        let action = (step % 3000 > 0).then(|| rng.random_range(0..4));
        action.into_iter().for_each(|action| walker.step(action));
        if let Some(transition) = navigator.observe(&mut map, &walker.codes(), action, true)? {
            navigator.learn(&map, &transition, false);
        }
        navigator.learn_names(&map, &walker.nearby());
    }
    Ok((navigator, map, walker))
}

#[test]
fn names_and_walkable_ground_are_learned_from_a_random_walk() -> Result<()> {
    let (navigator, ..) = after_a_walk()?;
    let terrain = navigator.terrain();
    assert_eq!([0, 1, 2, 3].map(|class| terrain.name(class)), NAMES.map(Some));
    assert_eq!([0, 1, 2, 3].map(|class| terrain.is_walkable(class)), [true, false, false, false]);
    Ok(())
}

#[test]
fn the_path_leads_round_walls_to_a_remembered_object_in_any_frame_of_reference() -> Result<()> {
    for turn in [false, true] {
        let (navigator, mut map, mut walker) = after_a_walk()?;
        let options = ViewOptions { turn, pointer: true, paths: true, wide: false };
        let rng = &mut generator(1, "back");
        while (walker.x, walker.y) != (2, 4) {
            let action = rng.random_range(0..4);
            walker.step(action);
            navigator.observe(&mut map, &walker.codes(), Some(action), true)?;
        }
        assert_eq!(navigator.distance(&map, GEM), Some(15));
        for _ in 0..15 {
            let Some(own) = navigator.action_towards(&map, navigator.pointer_to(&map, GEM), options) else { break };
            let action = navigator.world_action(&map, own, options);
            walker.step(action);
            navigator.observe(&mut map, &walker.codes(), Some(action), true)?;
        }
        assert_eq!(walker.class(MOVES[walker.heading]), 3);
        let mut row = Vec::new();
        navigator.write_inputs(&map, Some(navigator.pointer_to(&map, GEM)), options, &mut row);
        // After the observation's 26 ids and the 81 of the square, the pointer names the gem's cell.
        let (x, y) = if turn { (0, -1) } else { MOVES[walker.heading] };
        assert_eq!(isize::from(row[26 + 81]), (y + 4) * 9 + x + 4);
        assert_eq!(row[26 + usize::from(row[26 + 81])], 3);
    }
    Ok(())
}

#[test]
fn without_memory_only_the_view_is_known() -> Result<()> {
    let (navigator, mut map, _) = after_a_walk()?;
    navigator.observe(&mut map, &Walker { x: 2, y: 4, heading: 0 }.codes(), Some(0), false)?;
    assert_eq!(navigator.distance(&map, GEM), None);
    assert!(navigator.observe(&mut map, &[9; 26], None, true).is_err());
    Ok(())
}

#[test]
fn a_world_s_conventions_decide_how_names_and_headings_are_read() -> Result<()> {
    let grid = Field::Grid { width: 3, height: 3, classes: 2, heading: Some("heading".into()) };
    let space = Space::new().with("map", grid).with("heading", Field::Categorical { slots: 1, classes: 5 });
    let read = |conventions| -> Result<_> {
        let mut navigator = Navigator::new(&space, &[], &[], None).expect("a grid").with_conventions(conventions);
        let mut map = EpisodeMap::default();
        navigator.observe(&mut map, &[1, 0, 0, 0, 0, 0, 0, 0, 0, 4], None, true)?;
        navigator.learn_names(&map, &[("gem".into(), 1)]);
        Ok((navigator.terrain().name(1).is_some(), navigator.is_dormant(&map)))
    };
    assert_eq!(read(Conventions::default())?, (false, true));
    assert_eq!(read(Conventions { sleeps: false, metric: Metric::Chebyshev, reach: 1, eye: None })?, (true, false));
    Ok(())
}

/// A 5 × 5 view of `rows`, with a heading and whether a pick is held. `#` is rock, and `a` and `b` are stations.
fn view(rows: &str, heading: u8, has_pick: bool) -> Vec<u8> {
    let cells = rows.chars().filter_map(|cell| ".#ab@".find(cell)).map(|class| class as u8);
    cells.chain([heading, has_pick.into()]).collect()
}

const UP: u8 = 2;
const MINE: usize = 4;
const CRAFT: usize = 5;

/// A navigator that knows the floor and the stations, and has tried to mine rock with and without a pick.
fn miner() -> Result<Navigator> {
    let grid = Field::Grid { width: 5, height: 5, classes: 5, heading: Some("heading".into()) };
    let space = Space::new().with("map", grid).with("heading", Field::Categorical { slots: 1, classes: 4 });
    let space = space.with("pick", Field::Counts { slots: 1, levels: 2 });
    let actions = ["go west", "go east", "go north", "go south", "mine", "craft"].map(String::from);
    let mut navigator = Navigator::new(&space, &actions, &["a".into(), "b".into()], None).expect("a grid");
    let floor = &mut navigator.terrain.classes[0];
    floor.walked.add(true);
    navigator.terrain.classes[2].name = Some(0);
    navigator.terrain.classes[3].name = Some(1);
    let mut map = EpisodeMap::default();
    for attempt in 0..60 {
        let has_pick = attempt % 2 == 0;
        let action = if attempt % 3 == 2 { CRAFT } else { MINE };
        let rock = "..... ..#.. ..@.. ..... .....";
        let after = if has_pick && action == MINE { rock.replace('#', ".") } else { rock.into() };
        navigator.observe(&mut map, &view(rock, UP, has_pick), None, true)?;
        let transition = navigator.observe(&mut map, &view(&after, UP, has_pick), Some(action), true)?;
        navigator.learn(&map, &transition.expect("a step"), false);
    }
    Ok(navigator)
}

#[test]
fn a_path_crosses_rock_only_with_the_pick_and_then_by_mining() -> Result<()> {
    let navigator = miner()?;
    let mut map = EpisodeMap::default();
    let mut next_action = |has_pick| -> Result<_> {
        navigator.observe(&mut map, &view("..a.. ##### ..@.. ..... .....", UP, has_pick), None, true)?;
        Ok(navigator.action_towards(&map, navigator.pointer_to(&map, 0), ViewOptions::default()))
    };
    assert_eq!([next_action(true)?, next_action(false)?], [Some(MINE), None]);
    assert_eq!(navigator.distance(&map, 0), None);
    Ok(())
}

#[test]
fn two_stations_are_used_from_a_cell_that_reaches_both() -> Result<()> {
    let navigator = miner()?;
    let mut map = EpisodeMap::default();
    let mut next_action = |rows| -> Result<_> {
        navigator.observe(&mut map, &view(rows, UP, false), None, true)?;
        let pointer = navigator.pointer_between(&map, &[0, 1]);
        Ok(pointer.map(|pointer| navigator.action_towards(&map, pointer, ViewOptions::default())))
    };
    assert_eq!(next_action("..... ..ab. ..@.. ..... .....")?, Some(None));
    assert_eq!(next_action("..... ...ab ..@.. ..... .....")?, Some(Some(1)));
    assert_eq!(next_action("..... a...b ..@.. ..... .....")?, None);
    Ok(())
}

#[test]
fn a_move_is_remembered_as_the_policy_chose_it() -> Result<()> {
    let navigator = miner()?;
    let options = ViewOptions { turn: true, pointer: true, paths: false, wide: false };
    let floor = "..... ..... ..@.. ..... .....";
    let mut map = EpisodeMap::default();
    for (facing, chosen) in (0..4).flat_map(|facing| (0..6).map(move |chosen| (facing, chosen))) {
        navigator.observe(&mut map, &view(floor, facing, false), None, true)?;
        let action = navigator.world_action(&map, chosen, options);
        let heading = if action < 4 { action as u8 } else { facing };
        let transition = navigator.observe(&mut map, &view(floor, heading, false), Some(action), true)?;
        assert_eq!(navigator.chosen_action(&transition.expect("a step"), options), chosen);
    }
    Ok(())
}
