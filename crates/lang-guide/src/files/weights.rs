//! A model's weights, read one at a time, so that a model in fewer bits never needs the memory of all its files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::quantized::GgmlDType;
use candle_core::{DType, Device, Result, Tensor, bail};
use rayon::prelude::*;
use safetensors::tensor::{Metadata, TensorInfo};

use super::gguf::Gguf;

/// The format's own limit.
const MOST_HEADER_BYTES: u64 = 100_000_000;

/// A weight on the CPU.
pub(crate) struct Stored {
    pub tensor: Tensor,
    /// The type that it has in a GGUF file.
    pub in_gguf: Option<GgmlDType>,
}

impl Stored {
    pub fn into_f32(self, device: &Device) -> Result<Tensor> {
        self.tensor.to_dtype(DType::F32)?.to_device(device)
    }

    fn is_finite(&self) -> Result<bool> {
        let values = self.tensor.flatten_all()?;
        let pieces = values.chunk(values.elem_count().div_ceil(1 << 16).max(1), 0)?;
        let is_finite =
            |piece: &Tensor| Ok(piece.to_dtype(DType::F32)?.to_vec1::<f32>()?.iter().all(|x| x.is_finite()));
        pieces.par_iter().map(is_finite).try_reduce(|| true, |a, b| Ok(a && b))
    }
}

enum Place<'a> {
    /// The file, and where its tensors begin.
    Safetensors(PathBuf, u64, TensorInfo),
    Gguf(&'a Gguf),
}

/// The weights that have not been taken yet.
#[derive(Default)]
pub(crate) struct Weights<'a>(BTreeMap<String, Place<'a>>);

impl<'a> Weights<'a> {
    pub(super) fn of_gguf(gguf: &'a Gguf) -> Self {
        Self(gguf.names().map(|name| (name.clone(), Place::Gguf(gguf))).collect())
    }

    /// Adds those of a safetensors file.
    pub(super) fn add(&mut self, path: &Path) -> Result<()> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length).min(MOST_HEADER_BYTES);
        let header = std::io::BufReader::new((&file).take(length));
        let metadata: Metadata = serde_json::from_reader(header).map_err(candle_core::Error::msg)?;
        let start = 8 + length;
        if file.metadata()?.len().checked_sub(start) != Some(metadata.data_len() as u64) {
            bail!("its length is not that of its tensors");
        }
        let place = |info: &TensorInfo| Place::Safetensors(path.into(), start, info.clone());
        self.0.extend(metadata.tensors().into_iter().map(|(name, info)| (name, place(info))));
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn take(&mut self, name: &str) -> Result<Stored> {
        let weight = match self.0.remove(name) {
            None => bail!("its weights lack {name}"),
            Some(Place::Gguf(gguf)) => gguf.weight(name)?,
            Some(Place::Safetensors(path, start, TensorInfo { dtype, shape, data_offsets: (begin, end) })) => {
                let mut bytes = vec![0; end - begin];
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(start + begin as u64))?;
                file.read_exact(&mut bytes)?;
                let tensor = Tensor::from_raw_buffer(&bytes, dtype.try_into()?, &shape, &Device::Cpu)?;
                Stored { tensor, in_gguf: None }
            }
        };
        if !weight.is_finite()? {
            bail!("{name} holds NaN or an infinity");
        }
        Ok(weight)
    }
}
