//! Tile sets: the built-in one, or a folder of PNG files.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::art;
use super::image::Image;
use crate::{Cell, Direction, Error, Item, Material};

/// The side of a texture in a folder.
const SIDE: u32 = 16;

/// Tiles under this many pixels use the built-in set's small drawings.
const SMALL_BELOW: usize = 12;

const SPRITES: [&str; Sprite::COUNT] = [
    "player-left",
    "player-right",
    "player-up",
    "player-down",
    "player-sleep",
    "cow",
    "zombie",
    "skeleton",
    "arrow-left",
    "arrow-right",
    "arrow-up",
    "arrow-down",
    "plant",
    "plant-ripe",
];

/// A place in [`SPRITES`].
#[derive(Clone, Copy, PartialEq)]
pub struct Sprite(pub usize);

impl Sprite {
    pub const COUNT: usize = 14;

    /// The sprite of whoever is in a cell. `facing` turns the player and arrows.
    pub fn of(cell: Cell, facing: Direction, sleeping: bool) -> Option<Self> {
        Some(Self(match cell {
            Cell::Player if sleeping => 4,
            Cell::Player => facing.index(),
            Cell::Cow => 5,
            Cell::Zombie => 6,
            Cell::Skeleton => 7,
            Cell::Arrow => 8 + facing.index(),
            Cell::Plant => 12,
            Cell::RipePlant => 13,
            _ => return None,
        }))
    }
}

/// Every image that the game draws.
#[derive(Debug, PartialEq)]
pub struct Sheet {
    pub ground: Vec<Image>,
    pub sprites: Vec<Image>,
    pub icons: Vec<Image>,
    /// 1 to 9.
    pub digits: Vec<Image>,
    /// Where icons and digits go in an inventory slot.
    pub insets: [Inset; 2],
}

/// A square within a tile, in fractions of the tile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inset {
    start: f64,
    side: f64,
}

impl Inset {
    const REFERENCE: [Self; 2] = [Self { start: 0.1, side: 0.8 }, Self { start: 0.4, side: 0.6 }];
    const WHOLE: Self = Self { start: 0.0, side: 1.0 };

    /// Its top left pixel in the tile that starts at `tile`.
    pub fn corner(self, tile: [usize; 2], unit: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| tile[axis] + (self.start * unit[axis] as f64) as usize)
    }
}

impl Sheet {
    /// Asks `image` for each picture by name. Items have `item_prefix` before theirs.
    fn collect<E>(item_prefix: &str, insets: [Inset; 2], image: impl Fn(&str) -> Result<Image, E>) -> Result<Self, E> {
        Ok(Self {
            ground: Material::ALL
                .iter()
                .map(|ground| image(ground.name()).map(Image::opaque))
                .collect::<Result<_, _>>()?,
            sprites: SPRITES.into_iter().map(&image).collect::<Result<_, _>>()?,
            icons: Item::ALL.iter().map(|item| image(&format!("{item_prefix}{item}"))).collect::<Result<_, _>>()?,
            digits: (1..=Item::MAX).map(|digit| image(&digit.to_string())).collect::<Result<_, _>>()?,
            insets,
        })
    }

    fn built_in(drawings: &str) -> Self {
        let images = art::parse(drawings);
        Self::collect("item-", [Inset::WHOLE; 2], |name| images.get(name).cloned().ok_or_else(|| name.to_owned()))
            .expect("the built-in tile set has every picture")
    }
}

/// A tile set. Clones share the images.
#[derive(Clone, Debug, PartialEq)]
pub struct Textures {
    large: Arc<Sheet>,
    small: Arc<Sheet>,
}

impl Default for Textures {
    fn default() -> Self {
        Self::built_in()
    }
}

impl Textures {
    /// This crate's own tile set. It is drawn twice: at 16 pixels, and at 7 for the standard observation.
    pub fn built_in() -> Self {
        static BUILT_IN: LazyLock<Textures> = LazyLock::new(|| Textures {
            large: Arc::new(Sheet::built_in(art::LARGE)),
            small: Arc::new(Sheet::built_in(art::SMALL)),
        });
        BUILT_IN.clone()
    }

    /// Loads PNG files of 16×16 pixels, named as in the reference's `assets` folder. With that folder, every
    /// picture equals the reference's.
    ///
    /// # Errors
    /// [`Error::Texture`] names the first file that is missing, damaged or of another size.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let sheet = Arc::new(Sheet::collect("", Inset::REFERENCE, |name| {
            let path = folder.as_ref().join(format!("{name}.png"));
            read_png(&path).map_err(|reason| Error::Texture { path, reason: reason.to_string() })
        })?);
        Ok(Self { large: sheet.clone(), small: sheet })
    }

    /// The images at the sizes that tiles of `unit` pixels need.
    pub(super) fn scaled(&self, unit: [usize; 2]) -> Sheet {
        let sheet = if unit[0].min(unit[1]) < SMALL_BELOW { &self.small } else { &self.large };
        let scale = |images: &[Image], inset: Inset| {
            images.iter().map(|image| image.resized(unit.map(|side| (inset.side * side as f64) as usize))).collect()
        };
        Sheet {
            ground: scale(&sheet.ground, Inset::WHOLE),
            sprites: scale(&sheet.sprites, Inset::WHOLE),
            icons: scale(&sheet.icons, sheet.insets[0]),
            digits: scale(&sheet.digits, sheet.insets[1]),
            insets: sheet.insets,
        }
    }
}

fn read_png(path: &Path) -> Result<Image, Box<dyn std::error::Error>> {
    let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let (width, height) = decoder.read_header_info()?.size();
    if (width, height) != (SIDE, SIDE) {
        return Err(format!("it has {width}×{height} pixels, but it must have {SIDE}×{SIDE}").into());
    }
    let mut bytes = [0; (SIDE * SIDE * 4) as usize];
    let frame = decoder.read_info()?.next_frame(&mut bytes)?;
    if (frame.width, frame.height) != (SIDE, SIDE) {
        return Err("its first frame does not fill it".into());
    }
    let pixels = bytes[..frame.buffer_size()].chunks(frame.color_type.samples()).map(|samples| match *samples {
        [grey] => [grey, grey, grey, u8::MAX],
        [grey, alpha] => [grey, grey, grey, alpha],
        [red, green, blue] => [red, green, blue, u8::MAX],
        _ => [samples[0], samples[1], samples[2], samples[3]],
    });
    Ok(Image { size: [SIDE as usize; 2], pixels: pixels.collect() })
}
