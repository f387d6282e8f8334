//! A picture that owns its pixels.

use std::path::Path;

use crate::Error;

/// An RGB picture.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Picture {
    /// Pixels in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// Red, green and blue of each pixel, rows first.
    pub pixels: Vec<u8>,
}

impl Picture {
    /// A picture of `[width, height]` from its pixels.
    ///
    /// # Errors
    /// [`Error::Shape`] unless there are three bytes for each pixel.
    pub fn new([width, height]: [usize; 2], pixels: Vec<u8>) -> Result<Self, Error> {
        Error::check_shape("the picture", &[pixels.len()], &[width.saturating_mul(height).saturating_mul(3)])?;
        Ok(Self { width, height, pixels })
    }

    pub(super) fn black([width, height]: [usize; 2]) -> Self {
        Self { width, height, pixels: vec![0; width * height * 3] }
    }

    /// Writes a PNG file.
    ///
    /// # Errors
    /// [`Error::Io`] if the system refuses, or if the fields no longer fit each other.
    pub fn save_png(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let saved = self.encode().map_err(std::io::Error::other).and_then(|bytes| std::fs::write(&path, bytes));
        saved.map_err(|source| Error::Io { path: path.as_ref().to_owned(), source })
    }

    fn encode(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.pixels)?;
        writer.finish()?;
        Ok(bytes)
    }
}
