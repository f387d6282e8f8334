//! The flags for a language model that reads what the word rules cannot.

use std::sync::Arc;

use lang_guide::MiniLm;
use langoal::guide::{FreeFormReader, GuideConfig, GuideKind};
use langoal::{Device, TextEncoder};

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct ReaderArgs {
    /// A language model reads what the word rules cannot, such as "I am parched": a hub name, a folder or a GGUF file,
    /// or with --llm-url the server's name for it
    #[arg(long, value_name = "MODEL")]
    llm_model: Option<String>,
    /// An OpenAI-compatible server; its key is read from OPENAI_API_KEY
    #[arg(long, value_name = "URL", requires = "llm_model")]
    llm_url: Option<String>,
    /// The bits of a local model's weights: 32, 16 or 8
    #[arg(long, value_name = "N", default_value_t = 32, requires = "llm_model", conflicts_with = "llm_url")]
    llm_bits: u8,
}

/// A language model, and for a local one the sentence encoder that helps it.
pub type Reader = (FreeFormReader, Option<Arc<dyn TextEncoder>>);

impl ReaderArgs {
    pub fn open(&self) -> Result<Option<Reader>, Failure> {
        let Some(model) = &self.llm_model else { return Ok(None) };
        let url = self.llm_url.clone();
        let kind = if url.is_some() { GuideKind::OpenAi } else { GuideKind::Local };
        let config = GuideConfig { kind, model: Some(model.clone()), url, bits: self.llm_bits, ..Default::default() };
        let reader = FreeFormReader::new(&config, &Device::Cpu).map_err(langoal::Error::from)?;
        let encoder = self.llm_url.is_none().then(|| MiniLm::load(MiniLm::DEFAULT, &Device::Cpu));
        let encoder = encoder.transpose().map_err(langoal::Error::from)?;
        Ok(Some((reader, encoder.map(|encoder| Arc::new(encoder) as _))))
    }
}
