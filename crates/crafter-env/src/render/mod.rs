//! Draws games. Drawing is a pure function of the state, so it never changes what happens next.

mod art;
mod image;
mod light;
mod picture;
mod textures;

use std::fmt;
use std::sync::Arc;

use image::Canvas;
use light::Light;
pub use picture::Picture;
pub use textures::Textures;
use textures::{Sheet, Sprite};

use crate::game::NIGHT;
use crate::world::{Pos, plus};
use crate::{Cell, Config, Direction, Error, Game, Item, Material, SymbolicView};

const OUTSIDE: [u8; 3] = [127; 3];
const MAX_MAP_SIDE: usize = 8192;

/// What is drawn on a tile. It has no ground outside the map.
#[derive(Clone, Copy)]
struct Tile {
    ground: Option<Material>,
    sprite: Option<Sprite>,
}

impl Tile {
    const KINDS: usize = (Material::COUNT + 1) * (Sprite::COUNT + 1);

    fn kind(self) -> usize {
        let ground = self.ground.map_or(Material::COUNT, Material::index);
        ground * (Sprite::COUNT + 1) + self.sprite.map_or(Sprite::COUNT, |sprite| sprite.0)
    }

    fn at(game: &Game, pos: Pos) -> Self {
        let cell = game.cell(pos);
        let arrow = (cell == Cell::Arrow).then(|| game.world.find(pos)).flatten();
        let facing = arrow.map_or(game.facing(), |index| game.world.entities[index].heading);
        Self { ground: game.material(pos), sprite: Sprite::of(cell, facing, game.is_sleeping()) }
    }
}

/// Draws games at one size, with one tile set. Clones share the scaled textures, and threads can share one.
#[derive(Clone)]
pub struct Renderer {
    config: Config,
    sheet: Arc<Sheet>,
    vignette: Arc<[f64]>,
}

impl Renderer {
    /// A renderer of the pixel observation of games with this configuration.
    ///
    /// # Errors
    /// [`Error::Size`] if the configuration is outside its limits.
    pub fn new(config: &Config, textures: &Textures) -> Result<Self, Error> {
        Self::with_size(config, textures, config.size)
    }

    /// A renderer of the same games at another `[width, height]`, such as for a video. A multiple of
    /// [`Config::view`] leaves no black border.
    ///
    /// # Errors
    /// [`Error::Size`] if the size or the configuration is outside the limits of [`Config`].
    pub fn with_size(config: &Config, textures: &Textures, size: [usize; 2]) -> Result<Self, Error> {
        let config = Config { size, ..config.clone() };
        config.validate()?;
        let sheet = textures.scaled(config.unit());
        let vignette = light::vignette(config.map_pixels());
        Ok(Self { config, sheet: Arc::new(sheet), vignette: vignette.into() })
    }

    /// The `[width, height]` of a frame.
    pub fn size(&self) -> [usize; 2] {
        self.config.size
    }

    /// The bytes of a frame: three for each pixel.
    pub fn frame_len(&self) -> usize {
        self.config.size[0] * self.config.size[1] * 3
    }

    /// Draws what the player sees into `frame` (RGB, rows first), without allocating.
    ///
    /// # Errors
    /// [`Error::Shape`] unless `frame` has [`frame_len`](Self::frame_len) bytes and the game has this renderer's view.
    pub fn draw(&self, game: &Game, frame: &mut [u8]) -> Result<(), Error> {
        self.check_view(game.config())?;
        let (mut canvas, origin) = self.clear(frame)?;
        let grid = self.config.grid();
        let corner = plus(game.position(), grid.map(|side| -(side as i32 / 2)));
        let tile = |pos| Tile::at(game, plus(corner, pos));
        let light = Light { daylight: game.daylight(), sleeping: game.is_sleeping() };
        if light.daylight < NIGHT {
            self.draw_tiles(&mut canvas, origin, grid, None, tile);
            light.apply_with_noise(&mut canvas, origin, self.config.map_pixels(), &self.vignette, game.random.clone());
        } else {
            self.draw_tiles(&mut canvas, origin, grid, Some(light), tile);
        }
        self.draw_inventory(&mut canvas, origin, game.inventory());
        Ok(())
    }

    /// [`draw`](Self::draw) into a new picture.
    ///
    /// # Errors
    /// [`Error::Shape`] unless the game has this renderer's view.
    pub fn picture(&self, game: &Game) -> Result<Picture, Error> {
        let mut picture = Picture::black(self.size());
        self.draw(game, &mut picture.pixels)?;
        Ok(picture)
    }

    /// Draws a symbolic view, even one that no game can show. There is no night noise, the ground under a creature is
    /// guessed from its neighbours, arrows point at the middle, and counts over 9 show as 9.
    ///
    /// # Errors
    /// [`Error::Shape`] unless `frame` has [`frame_len`](Self::frame_len) bytes and the cells fill [`Config::grid`].
    pub fn draw_symbolic(&self, view: &SymbolicView, frame: &mut [u8]) -> Result<(), Error> {
        let grid = self.config.grid();
        Error::check_shape("the view's cells", &[view.cells.len()], &[grid[0] * grid[1]])?;
        let (mut canvas, origin) = self.clear(frame)?;
        let daylight = if view.daylight.is_nan() { 1.0 } else { view.daylight.clamp(0.0, 1.0) };
        let light = Light { daylight, sleeping: view.sleeping };
        self.draw_tiles(&mut canvas, origin, grid, Some(light), |pos| guess_tile(view, grid, pos));
        self.draw_inventory(&mut canvas, origin, &view.inventory);
        Ok(())
    }

    /// The whole world in full daylight, with tiles of this renderer's size.
    ///
    /// # Errors
    /// [`Error::Size`] if the picture would be over 8,192 pixels a side.
    pub fn map(&self, game: &Game) -> Result<Picture, Error> {
        let area = game.config().area;
        let unit = self.config.unit();
        let size = [area[0] * unit[0], area[1] * unit[1]];
        Error::check_size("the longer side of the map's picture", size[0].max(size[1]), 1, MAX_MAP_SIDE)?;
        let mut picture = Picture::black(size);
        let mut canvas = Canvas { pixels: picture.pixels.as_chunks_mut().0, width: size[0] };
        self.draw_tiles(&mut canvas, [0, 0], area, None, |pos| Tile::at(game, pos));
        Ok(picture)
    }

    pub(crate) fn check_view(&self, config: &Config) -> Result<(), Error> {
        Error::check_shape("the game's view", &config.view, &self.config.view)
    }

    /// A black canvas, and the corner of the tiles, which are centred on it.
    fn clear<'a>(&self, frame: &'a mut [u8]) -> Result<(Canvas<'a>, [usize; 2]), Error> {
        Error::check_shape("the frame", &[frame.len()], &[self.frame_len()])?;
        frame.fill(0);
        let Config { size, view, .. } = self.config;
        Ok((Canvas { pixels: frame.as_chunks_mut().0, width: size[0] }, [0, 1].map(|axis| size[axis] % view[axis] / 2)))
    }

    /// A view has few kinds of tile, so each kind is drawn and lit once, and copied from there.
    fn draw_tiles(
        &self,
        canvas: &mut Canvas<'_>,
        origin: [usize; 2],
        [columns, rows]: [usize; 2],
        light: Option<Light>,
        tile: impl Fn(Pos) -> Tile,
    ) {
        let unit = self.config.unit();
        let mut drawn = [None::<[u16; 2]>; Tile::KINDS];
        for (x, y) in (0..rows).flat_map(|y| (0..columns).map(move |x| (x, y))) {
            let tile = tile([x as i32, y as i32]);
            let at = [origin[0] + x * unit[0], origin[1] + y * unit[1]];
            if let Some(first) = drawn[tile.kind()] {
                canvas.copy(first.map(usize::from), at, unit);
                continue;
            }
            drawn[tile.kind()] = Some(at.map(|pixel| pixel as u16));
            match tile.ground {
                Some(ground) => canvas.draw(at, &self.sheet.ground[ground.index()]),
                None => canvas.rows(at, unit).for_each(|row| row.fill(OUTSIDE)),
            }
            if let Some(Sprite(sprite)) = tile.sprite {
                canvas.draw(at, &self.sheet.sprites[sprite]);
            }
            if let Some(light) = light {
                light.apply(canvas, at, unit);
            }
        }
    }

    fn draw_inventory(&self, canvas: &mut Canvas<'_>, origin: [usize; 2], inventory: &[u8; Item::COUNT]) {
        let [columns, rows] = self.config.grid();
        let unit = self.config.unit();
        let [icon, digit] = self.sheet.insets;
        for (slot, &count) in inventory.iter().enumerate().filter(|&(_, &count)| count > 0) {
            let at = [origin[0] + slot % columns * unit[0], origin[1] + (rows + slot / columns) * unit[1]];
            canvas.draw(icon.corner(at, unit), &self.sheet.icons[slot]);
            canvas.draw(digit.corner(at, unit), &self.sheet.digits[usize::from(count.min(Item::MAX)) - 1]);
        }
    }
}

impl fmt::Debug for Renderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renderer").field("view", &self.config.view).field("size", &self.size()).finish_non_exhaustive()
    }
}

/// Fills in what a symbolic view leaves out.
fn guess_tile(view: &SymbolicView, grid: [usize; 2], pos: Pos) -> Tile {
    let [columns, rows] = grid.map(|side| side as i32);
    let cell_at = |[x, y]: Pos| match (0..columns).contains(&x) && (0..rows).contains(&y) {
        true => view.cells[(y * columns + x) as usize],
        false => Cell::Outside,
    };
    let cell = cell_at(pos);
    let approach = |way: &Direction| way.offset()[0] * (columns / 2 - pos[0]) + way.offset()[1] * (rows / 2 - pos[1]);
    let inwards = Direction::ALL.into_iter().max_by_key(approach).filter(|_| cell == Cell::Arrow);
    let sprite = Sprite::of(cell, inwards.unwrap_or(view.facing), view.sleeping);
    let neighbours = Direction::ALL.map(|side| cell_at(plus(pos, side.offset())).material());
    let votes = |ground: &Material| neighbours.iter().filter(|&&neighbour| neighbour == Some(*ground)).count();
    // The last of equals wins, so grass is the default.
    let underfoot = [Material::Sand, Material::Path, Material::Grass].into_iter().max_by_key(votes);
    Tile { ground: if sprite.is_some() { underfoot } else { cell.material() }, sprite }
}
