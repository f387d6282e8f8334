//! A frame to draw pictures and text on.

use std::convert::Infallible;

use crafter_env::Picture;
use embedded_graphics::mono_font::{MonoFont, MonoTextStyle};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::text::{Baseline, Text};

pub type Colour = [u8; 3];

pub const BACKGROUND: Colour = [24, 28, 36];

/// Places are in points, each of which is `zoom` pixels wide and high.
pub struct Canvas {
    /// Rows first.
    pub pixels: Vec<Colour>,
    size: [usize; 2],
    zoom: usize,
}

impl Canvas {
    pub fn new(points: [usize; 2], zoom: usize, background: Colour) -> Self {
        let size = points.map(|points| points * zoom);
        Self { pixels: vec![background; size[0] * size[1]], size, zoom }
    }

    /// Draws each of the picture's pixels as a square of `times` pixels.
    pub fn picture(&mut self, at: [usize; 2], picture: &Picture, times: usize) {
        let [left, top] = at.map(|points| points * self.zoom);
        for (index, &colour) in picture.pixels.as_chunks().0.iter().enumerate() {
            self.square([left + index % picture.width * times, top + index / picture.width * times], times, colour);
        }
    }

    /// Draws one line. A character that the font lacks becomes a question mark.
    pub fn text(&mut self, [x, y]: [usize; 2], text: &str, font: &MonoFont, [red, green, blue]: Colour) {
        let style = MonoTextStyle::new(font, Rgb888::new(red, green, blue));
        let Ok(_) = Text::with_baseline(text, Point::new(x as i32, y as i32), style, Baseline::Top).draw(self);
    }

    fn square(&mut self, [left, top]: [usize; 2], side: usize, colour: Colour) {
        let width = self.size[0];
        for row in self.pixels.chunks_mut(width).skip(top).take(side) {
            row[left.min(width)..(left + side).min(width)].fill(colour);
        }
    }
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        Size::new((self.size[0] / self.zoom) as u32, (self.size[1] / self.zoom) as u32)
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, points: I) -> Result<(), Infallible> {
        for Pixel(Point { x, y }, colour) in points {
            if let (Ok(x), Ok(y)) = (usize::try_from(x), usize::try_from(y)) {
                self.square([x * self.zoom, y * self.zoom], self.zoom, [colour.r(), colour.g(), colour.b()]);
            }
        }
        Ok(())
    }
}
