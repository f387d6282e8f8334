//! Crafter as an [`Env`].

use std::sync::{Arc, LazyLock};

use crafter_env::{Achievement, Action, Cell, Direction, Game, Item, Picture, Renderer, SymbolicView, Textures};
use rssm::{Field, Space};

use crate::config::{Config, Obs};
use crate::task::{Env, Outcome, Spec, Task};
use crate::{Error, Metric, Observation, Result, Scene, Tiling};

/// The heading of a sleeping player, after the four directions.
const ASLEEP: u8 = Direction::COUNT as u8;
const LIGHT_LEVELS: usize = 4;
/// What the agent keeps paths to. Stored weights depend on the order.
const OBJECTS: [&str; 14] = [
    "coal",
    "cow",
    "diamond",
    "furnace",
    "grass",
    "iron",
    "plant",
    "ripe_plant",
    "skeleton",
    "stone",
    "table",
    "tree",
    "water",
    "zombie",
];

/// Crafter under the rules of `config.game`, seen as `config.obs` says, and guided as `config.guide` says.
pub fn task(config: &Config) -> Result<Task> {
    let renderer = Renderer::new(&crafter_env::Config::default(), &textures(config)?).map_err(Error::env)?;
    let obs = config.obs;
    let rules = Arc::new(super::game(config)?);
    let domain = if rules.is_usual() { super::domain() } else { super::domain_for(&rules)? };
    let make = move || {
        let game = Game::with_rules(Default::default(), rules.clone(), 0).map_err(Error::env)?;
        Ok(Crafter { game, renderer: renderer.clone(), obs })
    };
    let mut task = Task::new(make).with_name("crafter").with_domain(domain);
    task.guides = super::guide::guides_under;
    Ok(task)
}

impl Spec {
    /// Whether this is Crafter as [`task`] gives it, from pixels or from symbols.
    pub fn is_crafter(&self) -> bool {
        static SPECS: LazyLock<Vec<Spec>> = LazyLock::new(|| {
            let spec = |obs| task(&Config { obs, ..Config::default() })?.spec();
            [Obs::Pixels, Obs::Symbolic].into_iter().flat_map(spec).collect()
        });
        SPECS.iter().any(|own| own.space == self.space && own.actions == self.actions && own.deeds == self.deeds)
    }
}

/// The textures that `config` names, or the built-in tiles.
pub fn textures(config: &Config) -> Result<Textures> {
    let textures = config.textures.as_ref().map_or(Ok(Textures::built_in()), Textures::load);
    textures.map_err(|error| Error::Config(format!("textures: {error}")))
}

/// A picture of an observation of [`task`], real or predicted. A frame is given as it is, and `renderer` draws symbols.
pub fn picture(observation: &Observation, renderer: &Renderer) -> Result<Picture> {
    let field =
        |name| observation.bytes(name).ok_or_else(|| Error::Config(format!("a Crafter observation has a `{name}`")));
    if let Some(pixels) = observation.bytes("image") {
        return Picture::new(crafter_env::Config::default().size, pixels.into()).map_err(Error::env);
    }
    let cells = field("map")?.iter().map(|&id| Cell::from_index(id.into())).collect::<Result<_, _>>();
    let mut view = SymbolicView::new(cells.map_err(Error::env)?);
    let single = |name| field(name).map(|ids| ids.first().copied());
    view.inventory.iter_mut().zip(field("inventory")?).for_each(|(count, seen)| *count = *seen);
    let heading = single("heading")?.unwrap_or(ASLEEP);
    view.sleeping = heading == ASLEEP;
    view.facing = Direction::from_index(heading.into()).unwrap_or(Direction::Down);
    view.daylight = f64::from(single("light")?.unwrap_or(0) + 1) / LIGHT_LEVELS as f64;
    let mut pixels = vec![0; renderer.frame_len()];
    renderer.draw_symbolic(&view, &mut pixels).and_then(|()| Picture::new(renderer.size(), pixels)).map_err(Error::env)
}

struct Crafter {
    game: Game,
    renderer: Renderer,
    obs: Obs,
}

impl Crafter {
    fn frame(&self) -> Result<Observation> {
        let Picture { width, height, pixels, .. } = self.renderer.picture(&self.game).map_err(Error::env)?;
        Ok(Observation::new().with_bytes("image", &[height, width, 3], pixels))
    }
}

impl Env for Crafter {
    fn spec(&self) -> Spec {
        let config = self.game.config();
        let [columns, rows] = config.grid();
        let [width, height] = config.size;
        let space = match self.obs {
            Obs::Pixels => Space::new().with("image", Field::Image { width, height, channels: 3 }),
            Obs::Symbolic => Space::new()
                .with(
                    "map",
                    Field::Grid { width: columns, height: rows, classes: Cell::COUNT, heading: Some("heading".into()) },
                )
                .with("heading", Field::Categorical { slots: 1, classes: Direction::COUNT + 1 })
                .with("light", Field::Counts { slots: 1, levels: LIGHT_LEVELS })
                .with("inventory", Field::Counts { slots: Item::COUNT, levels: usize::from(Item::MAX) + 1 }),
        };
        let mut tiling = Tiling::new(width / config.view[0], columns, rows, Item::COUNT);
        tiling.gauge_levels = usize::from(Item::MAX) + 1;
        tiling.turns_grey = true;
        let mut spec = Spec {
            deeds: Achievement::ALL.map(|achievement| achievement.name().into()).into(),
            tiling: (self.obs == Obs::Pixels).then_some(tiling),
            objects: OBJECTS.map(String::from).into(),
            action_names: Action::ALL.map(|action| action.name().into()).into(),
            ..Spec::new(space, Action::COUNT)
        };
        spec.conventions.sleeps = true;
        spec.conventions.reach = 1;
        spec.conventions.metric = Metric::Manhattan;
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.game.reset_to(seed, 1);
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        let step = Action::from_index(action).and_then(|action| self.game.step(action)).map_err(Error::env)?;
        Ok(Outcome {
            reward: step.reward,
            terminated: step.terminated,
            truncated: step.truncated,
            deeds: step.events.achieved.iter().map(Achievement::index).collect(),
            moved: step.events.moved.map_or([0, 0], Direction::offset),
        })
    }

    fn observe(&self) -> Result<Observation> {
        let game = &self.game;
        if self.obs == Obs::Pixels {
            return self.frame();
        }
        let [columns, rows] = game.config().grid();
        let light = ((game.daylight() * LIGHT_LEVELS as f64) as usize).min(LIGHT_LEVELS - 1);
        Ok(Observation::new()
            .with_bytes(
                "map",
                &[rows, columns],
                game.cells_in_view().map(|cell| cell.index() as u8).collect::<Vec<_>>(),
            )
            .with_bytes("heading", &[1], [if game.is_sleeping() { ASLEEP } else { game.facing().index() as u8 }])
            .with_bytes("light", &[1], [light as u8])
            .with_bytes("inventory", &[Item::COUNT], game.inventory()))
    }

    fn scene(&self) -> Scene {
        super::scene(&self.game)
    }

    fn info(&self) -> Result<Observation> {
        let game = &self.game;
        let mut info = if self.obs == Obs::Pixels { Observation::new() } else { self.frame()? }
            .with_bytes("semantic", &game.config().area, game.semantic().collect::<Vec<_>>())
            .with_bytes("player_pos", &[2], game.position().map(|at| at as u8));
        for item in Item::ALL {
            info = info.with_bytes(&format!("ainventory_{}", item.name()), &[], [game.count(item)]);
        }
        Ok(info)
    }
}
