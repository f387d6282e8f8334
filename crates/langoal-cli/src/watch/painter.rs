//! Turns an observation into a picture: Crafter's with its tiles, and any other by the kinds of its fields.

use crafter_env::{Picture, Renderer};
use langoal::{Agent, Field, Observation, Space, crafter};

use super::canvas::{BACKGROUND, Colour};
use crate::failure::Failure;

/// The side of Crafter's frames in pixels.
pub const SIDE: usize = 64;

const BAR: Colour = [86, 180, 233];
/// The colours of the first class ids. Later ones repeat them, a little darker each time.
const CLASSES: [Colour; 8] = [
    [58, 66, 80],
    [226, 230, 236],
    [230, 159, 0],
    [0, 158, 115],
    [213, 94, 0],
    [86, 180, 233],
    [204, 121, 167],
    [0, 114, 178],
];
/// How many times as tall as the other fields a grid or an image is drawn.
const TALL: usize = 6;

pub enum Painter {
    Crafter(Box<Renderer>),
    Fields(Space),
}

impl Painter {
    pub fn new(agent: &Agent) -> Result<Self, Failure> {
        if !agent.spec().is_crafter() {
            return Ok(Self::Fields(agent.spec().space.clone()));
        }
        let renderer = Renderer::new(&crafter_env::Config::default(), &crafter::textures(agent.config())?);
        Ok(Self::Crafter(Box::new(renderer.map_err(Failure::other)?)))
    }

    /// A square picture whose side divides `side`, which is a multiple of [`SIDE`].
    pub fn paint(&self, observation: &Observation, side: usize) -> Result<Picture, Failure> {
        match self {
            Self::Crafter(renderer) => Ok(crafter::picture(observation, renderer)?),
            Self::Fields(space) => {
                Picture::new([side; 2], bands(space, observation, side).into_flattened()).map_err(Failure::other)
            }
        }
    }
}

/// The fields from top to bottom, each in a band of the full width.
fn bands(space: &Space, observation: &Observation, side: usize) -> Vec<Colour> {
    let weight = |field: &Field| if field.shape().len() > 1 { TALL } else { 1 };
    let total: usize = space.fields().iter().map(|(_, field)| weight(field)).sum();
    let mut pixels = Vec::new();
    for (name, field) in space.fields() {
        let height = side * weight(field) / total;
        for y in 0..height {
            let colour = |x| colour_at(field, name, observation, [x, y], [side, height]).unwrap_or(BACKGROUND);
            pixels.extend((0..side).map(colour));
        }
    }
    pixels.resize(side * side, BACKGROUND);
    pixels
}

/// One pixel of a field's band of `size`, or `None` for the background.
fn colour_at(field: &Field, name: &str, observation: &Observation, at: [usize; 2], size: [usize; 2]) -> Option<Colour> {
    let slot = at[0] * field.values() / size[0];
    // From 0 at the band's bottom to 1 at its top.
    let level = 1.0 - (at[1] as f32 + 0.5) / size[1] as f32;
    match *field {
        Field::Image { width, height, channels } => {
            let pixel = observation.bytes(name)?.chunks(channels).nth(cell_at(at, size, [width, height])?)?;
            Some(pixel.first_chunk().copied().unwrap_or([pixel[0]; 3]))
        }
        Field::Grid { width, height, .. } => {
            observation.bytes(name)?.get(cell_at(at, size, [width, height])?).copied().map(class_colour)
        }
        Field::Categorical { .. } => observation.bytes(name)?.get(slot).copied().map(class_colour),
        Field::Counts { levels, .. } => {
            let count = *observation.bytes(name)?.get(slot)?;
            (level * (levels as f32 - 1.0).max(1.0) < f32::from(count)).then_some(BAR)
        }
        // A number has no bounds, so its bar goes up or down from the middle by x / (1 + |x|).
        _ => {
            let number = *observation.numbers(name)?.get(slot)?;
            let end = 0.5 + 0.5 * number / (1.0 + number.abs());
            (end.min(0.5)..end.max(0.5)).contains(&level).then_some(BAR)
        }
    }
}

/// The cell at a pixel, when a grid of square cells is as large as fits at the top left of a band.
fn cell_at([x, y]: [usize; 2], size: [usize; 2], [columns, rows]: [usize; 2]) -> Option<usize> {
    let (cells, pixels) = if columns * size[1] > rows * size[0] { (columns, size[0]) } else { (rows, size[1]) };
    let [column, row] = [x, y].map(|place| place * cells / pixels);
    (column < columns && row < rows).then_some(row * columns + column)
}

fn class_colour(class: u8) -> Colour {
    let repeats = usize::from(class) / CLASSES.len();
    CLASSES[usize::from(class) % CLASSES.len()].map(|value| (usize::from(value) * 4 / (4 + repeats)) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_keeps_its_shape_and_a_count_fills_its_share() {
        let space = Space::new()
            .with("map", Field::Grid { width: 2, height: 1, classes: 4, heading: None })
            .with("keys", Field::Counts { slots: 2, levels: 3 });
        let observation = Observation::new().with_bytes("map", &[1, 2], [1, 3]).with_bytes("keys", &[2], [2, 1]);
        let pixels = bands(&space, &observation, 14);
        let row = |y: usize| [pixels[14 * y], pixels[14 * y + 13]];
        assert_eq!([row(0), row(6), row(7)], [[CLASSES[1], CLASSES[3]], [CLASSES[1], CLASSES[3]], [BACKGROUND; 2]]);
        assert_eq!([row(12), row(13)], [[BAR, BACKGROUND], [BAR, BAR]]);
    }

    #[test]
    fn a_number_s_sign_gives_its_bar_s_direction_and_a_grey_image_stays_grey() {
        let space = Space::new().with("speed", Field::Vector { size: 2 });
        let pixels = bands(&space, &Observation::new().with_numbers("speed", [9.0, -9.0]), 2);
        assert_eq!(pixels, [BAR, BACKGROUND, BACKGROUND, BAR]);

        let space = Space::new().with("depth", Field::Image { width: 1, height: 1, channels: 1 });
        assert_eq!(bands(&space, &Observation::new().with_bytes("depth", &[1, 1, 1], [7]), 2), [[7; 3]; 4]);
    }
}
