//! What turns frames and texts into the networks' inputs.

use lang_guide::TextEncoder;
use rssm::Space;
use serde::{Deserialize, Serialize};

use crate::codebook::Codebook;
use crate::observation::Frame;
use crate::vocabulary::Vocabulary;
use crate::{AgentKind, Config, Observation, Result, Spec};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Senses {
    /// For an image that is made of tiles.
    pub codebook: Option<Codebook>,
    /// For a guided agent.
    pub words: Option<Vocabulary>,
}

impl Senses {
    pub fn new(config: &Config, spec: &Spec, encoder: Option<&dyn TextEncoder>) -> Result<Self> {
        let classes = config.train.tile_codes;
        let tiled = spec.tiling.zip(spec.space.image()).filter(|_| classes > 0 && config.agent != AgentKind::Random);
        let words = encoder.map(|encoder| Vocabulary::new(&spec.deeds, encoder, config.language.compress));
        Ok(Self {
            codebook: tiled.map(|(tiling, image)| Codebook::new(tiling, [image.width, image.height], classes)),
            words: words.transpose()?,
        })
    }

    /// Whether senses from a file are whole, and are those of such an agent.
    pub fn fit(&self, config: &Config, spec: &Spec) -> Result<bool> {
        let codebook = match (&self.codebook, &Self::new(config, spec, None)?.codebook) {
            (Some(own), Some(blank)) => own.fits(blank),
            (own, blank) => own.is_none() && blank.is_none(),
        };
        let words = self.words.as_ref().map(|words| words.fits(spec.deeds.len()));
        Ok(codebook && words == config.agent.is_guided().then_some(true))
    }

    /// The observations as the networks get them.
    pub fn space(&self, spec: &Spec) -> Space {
        self.codebook.as_ref().map_or_else(|| spec.space.clone(), Codebook::space)
    }

    /// A frame that a network predicted, in the environment's own fields.
    pub fn show(&self, frame: Frame, spec: &Spec) -> Observation {
        let drawn = self.codebook.as_ref().map(|book| Frame { image: book.draw(&frame.codes), ..Frame::default() });
        drawn.unwrap_or(frame).unpack(&spec.space)
    }
}
