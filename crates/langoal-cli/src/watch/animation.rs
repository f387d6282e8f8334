//! Packs frames into a small GIF.

use std::collections::BTreeSet;

use gif::{DisposalMethod, Encoder, EncodingError, Frame, Repeat};

use super::canvas::Colour;

/// One of a palette's 256 entries stands for a pixel that has not changed.
const MOST_COLOURS: usize = 255;

pub struct Animation {
    encoder: Encoder<Vec<u8>>,
    size: [u16; 2],
    shown: Vec<Colour>,
}

impl Animation {
    pub fn new(size: [u16; 2]) -> Result<Self, EncodingError> {
        let mut encoder = Encoder::new(Vec::new(), size[0], size[1], &[])?;
        encoder.set_repeat(Repeat::Infinite)?;
        Ok(Self { encoder, size, shown: Vec::new() })
    }

    /// Adds a frame that stays for `delay` hundredths of a second.
    pub fn push(&mut self, mut pixels: Vec<Colour>, delay: u16) -> Result<(), EncodingError> {
        let palette = reduce(&mut pixels);
        let unchanged = palette.len() as u8;
        let whole: Vec<u8> = pixels.iter().map(|pixel| palette.partition_point(|entry| entry < pixel) as u8).collect();
        let mut changes = whole.clone();
        for (index, (old, new)) in changes.iter_mut().zip(self.shown.iter().zip(&pixels)) {
            if old == new {
                *index = unchanged;
            }
        }
        // When the view scrolls, the whole frame repeats its tiles and packs better than its scattered changes.
        let palette = [palette.as_flattened(), &[0; 3]].concat();
        let [whole, changes] = [whole, changes].map(|indices| {
            let mut frame = Frame::from_palette_pixels(self.size[0], self.size[1], indices, &*palette, Some(unchanged));
            frame.delay = delay;
            frame.dispose = DisposalMethod::Keep;
            frame.make_lzw_pre_encoded();
            frame
        });
        self.shown = pixels;
        self.encoder.write_lzw_pre_encoded_frame(if whole.buffer.len() < changes.buffer.len() {
            &whole
        } else {
            &changes
        })
    }

    pub fn finish(self) -> Result<Vec<u8>, EncodingError> {
        self.encoder.into_inner()
    }
}

/// Rounds the colours no more than it takes to fit a palette, and returns that palette in order.
///
/// Daylight needs no rounding. At night the noise hides it, and unlike a learned palette it leaves flat areas flat.
fn reduce(pixels: &mut [Colour]) -> Vec<Colour> {
    let colours: BTreeSet<Colour> = pixels.chunk_by(|a, b| a == b).map(|run| run[0]).collect();
    let mut step = 1;
    loop {
        let round = |colour: Colour| colour.map(|value| (value / step * step).saturating_add(step / 2));
        let palette: BTreeSet<Colour> = colours.iter().copied().map(round).collect();
        if palette.len() <= MOST_COLOURS {
            pixels.iter_mut().for_each(|pixel| *pixel = round(*pixel));
            return palette.into_iter().collect();
        }
        step += 1;
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// What a viewer shows after each frame.
    fn played(frames: &[Vec<Colour>], size: [u16; 2]) -> Vec<Vec<Colour>> {
        let mut animation = Animation::new(size).unwrap();
        frames.iter().for_each(|frame| animation.push(frame.clone(), 10).unwrap());
        let bytes = animation.finish().unwrap();
        let mut options = gif::DecodeOptions::new();
        options.set_color_output(gif::ColorOutput::RGBA);
        let mut screen = vec![[1, 2, 3]; frames[0].len()];
        let show = |frame: Result<Frame, _>| {
            for (pixel, &[red, green, blue, alpha]) in screen.iter_mut().zip(frame.unwrap().buffer.as_chunks().0) {
                *pixel = if alpha > 0 { [red, green, blue] } else { *pixel };
            }
            screen.clone()
        };
        options.read_info(&bytes[..]).unwrap().into_iter().map(show).collect()
    }

    proptest! {
        #[test]
        fn frames_of_few_colours_play_back_exactly(frames in vec(vec([0..=1u8, 0..=1, 254..=255], 24), 1..5)) {
            prop_assert_eq!(played(&frames, [6, 4]), frames);
        }
    }

    #[test]
    fn a_frame_of_too_many_colours_is_rounded_a_little() {
        for (count, most) in [(255, 0), (256, 1), (4096, 8)] {
            let frame: Vec<Colour> = (0..count).map(|at| [(at % 64) as u8, (at / 64) as u8, 255]).collect();
            let shown = played(&[frame.clone(), frame.clone()], [count, 1]).remove(1);
            let errors = shown.as_flattened().iter().zip(frame.as_flattened()).map(|(a, b)| a.abs_diff(*b));
            assert!(errors.max() <= Some(most), "{count} colours");
        }
    }
}
