//! Turns an observation into a picture: Crafter's with its tiles, and any other by the kinds of its fields.

use std::collections::BTreeMap;

use crafter_env::{Picture, Renderer};
use langoal::{Agent, Field, Moment, Observation, Rendering, Space, crafter};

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

/// For each vector field, how far each of its numbers goes from zero.
type Reach = BTreeMap<String, Vec<f32>>;

pub enum Painter {
    Crafter(Box<Renderer>),
    Fields(Space, Reach),
}

impl Painter {
    pub fn new(agent: &Agent, moments: &[Moment]) -> Result<Self, Failure> {
        if !agent.spec().is_crafter() {
            let space = &agent.spec().space;
            let shown = moments.iter().flat_map(|moment| [&moment.observation].into_iter().chain(&moment.manager_goal));
            return Ok(Self::Fields(space.clone(), reach(space, shown)));
        }
        let renderer = Renderer::new(&crafter_env::Config::default(), &crafter::textures(agent.config())?);
        Ok(Self::Crafter(Box::new(renderer.map_err(Failure::other)?)))
    }

    /// A square picture whose side divides `side`, which is a multiple of [`SIDE`].
    pub fn paint(&self, observation: &Observation, side: usize) -> Result<Picture, Failure> {
        match self {
            Self::Crafter(renderer) => Ok(crafter::picture(observation, renderer)?),
            Self::Fields(space, reach) => {
                Picture::new([side; 2], bands(space, reach, observation, side).into_flattened()).map_err(Failure::other)
            }
        }
    }
}

/// An environment's own picture in the middle of a square.
pub fn framed(rendering: &Rendering, side: usize) -> Result<Picture, Failure> {
    let fitted = rendering.fitted(side);
    let [width, height] = fitted.size();
    let mut pixels = vec![BACKGROUND; side * side];
    for (line, row) in pixels.chunks_mut(side).skip((side - height) / 2).zip(fitted.pixels().chunks(width)) {
        line[(side - width) / 2..][..width].copy_from_slice(row);
    }
    Picture::new([side; 2], pixels.into_flattened()).map_err(Failure::other)
}

fn reach<'a>(space: &Space, observations: impl Iterator<Item = &'a Observation>) -> Reach {
    let mut reach = Reach::new();
    for observation in observations {
        for (name, numbers) in space.fields().iter().filter_map(|(name, _)| Some((name, observation.numbers(name)?))) {
            let most = reach.entry(name.clone()).or_insert_with(|| vec![0.0; numbers.len()]);
            most.iter_mut().zip(numbers).for_each(|(most, number)| *most = most.max(number.abs()));
        }
    }
    reach
}

/// The fields from top to bottom, each in a band of the full width.
fn bands(space: &Space, reach: &Reach, observation: &Observation, side: usize) -> Vec<Colour> {
    let weight = |field: &Field| if field.shape().len() > 1 { TALL } else { 1 };
    let total: usize = space.fields().iter().map(|(_, field)| weight(field)).sum();
    let mut pixels = Vec::new();
    for (name, field) in space.fields() {
        let height = side * weight(field) / total;
        for y in 0..height {
            let colour = |x| colour_at(field, name, reach, observation, [x, y], [side, height]).unwrap_or(BACKGROUND);
            pixels.extend((0..side).map(colour));
        }
    }
    pixels.resize(side * side, BACKGROUND);
    pixels
}

/// One pixel of a field's band of `size`, or `None` for the background.
fn colour_at(
    field: &Field,
    name: &str,
    reach: &Reach,
    observation: &Observation,
    at: [usize; 2],
    size: [usize; 2],
) -> Option<Colour> {
    let slot = at[0] * field.values() / size[0];
    // From 0 at the band's bottom to 1 at its top.
    let level = 1.0 - (at[1] as f32 + 0.5) / size[1] as f32;
    match *field {
        Field::Image { width, height, channels } => {
            let pixel = observation.bytes(name)?.chunks(channels).nth(cell_at(at, size, [width, height])?)?;
            Some(pixel_colour(pixel))
        }
        Field::Grid { width, height, .. } => {
            observation.bytes(name)?.get(cell_at(at, size, [width, height])?).copied().map(class_colour)
        }
        Field::Categorical { .. } => observation.bytes(name)?.get(slot).copied().map(class_colour),
        Field::Counts { levels, .. } => {
            let count = *observation.bytes(name)?.get(slot)?;
            (level * (levels as f32 - 1.0).max(1.0) < f32::from(count)).then_some(BAR)
        }
        // A number's bar goes up or down from the middle, on a scale of its own, so that its units do not matter.
        _ => {
            let number = *observation.numbers(name)?.get(slot)?;
            let end = 0.5 + 0.5 * number / reach.get(name)?.get(slot)?.max(f32::MIN_POSITIVE);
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

/// Grey, RGB, or else planes such as a stack of frames, which are laid over each other in colours of their own.
fn pixel_colour(pixel: &[u8]) -> Colour {
    match *pixel {
        [grey] => [grey; 3],
        [red, green, blue] => [red, green, blue],
        _ => [0, 1, 2].map(|at| {
            let planes = pixel.iter().zip(CLASSES[1..].iter().rev().cycle());
            planes.map(|(&value, colour)| (u16::from(value) * u16::from(colour[at]) / 255) as u8).max().unwrap_or(0)
        }),
    }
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
        let pixels = bands(&space, &Reach::new(), &observation, 14);
        let row = |y: usize| [pixels[14 * y], pixels[14 * y + 13]];
        assert_eq!([row(0), row(6), row(7)], [[CLASSES[1], CLASSES[3]], [CLASSES[1], CLASSES[3]], [BACKGROUND; 2]]);
        assert_eq!([row(12), row(13)], [[BAR, BACKGROUND], [BAR, BAR]]);
    }

    #[test]
    fn a_number_s_sign_gives_its_bar_s_direction_and_a_grey_image_stays_grey() {
        let space = Space::new().with("speed", Field::Vector { size: 2 });
        let observation = Observation::new().with_numbers("speed", [9e3, -9e-3]);
        let pixels = bands(&space, &reach(&space, [&observation].into_iter()), &observation, 2);
        assert_eq!(pixels, [BAR, BACKGROUND, BACKGROUND, BAR]);

        let space = Space::new().with("depth", Field::Image { width: 1, height: 1, channels: 1 });
        assert_eq!(
            bands(&space, &Reach::new(), &Observation::new().with_bytes("depth", &[1, 1, 1], [7]), 2),
            [[7; 3]; 4]
        );
    }
}
