//! The arrays of an npz file, each checked before it is allocated.

use std::fs::File;
use std::io::{BufReader, Read};

use ndarray::ArrayD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyExt, ReadableElement};
use zip::ZipArchive;

const MOST_BYTES: u64 = 1 << 30;
/// NumPy writes 128 bytes for an array of plain numbers.
const MOST_HEADER: usize = 256;

/// Arrays with one number of rows, of which there are at least two. Errors are reasons, without the file's name.
pub struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// Zero until an array has been read.
    rows: usize,
}

/// The values of an npy file in row-major order, if they are of type `T`.
fn values<T: ReadableElement + Copy>(npy: &[u8]) -> Option<Vec<T>> {
    ArrayD::<T>::read_npy(npy).ok().map(|array| array.iter().copied().collect())
}

impl Archive {
    pub fn new(file: File) -> Result<Self, String> {
        let zip = ZipArchive::new(BufReader::new(file)).map_err(|error| format!("it is no whole npz file: {error}"))?;
        Ok(Self { zip, rows: 0 })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn has(&self, name: &str) -> bool {
        self.zip.index_for_name(&format!("{name}.npy")).is_some()
    }

    /// What follows `prefix` in the names of the arrays that begin with it.
    pub fn names_after(&self, prefix: &str) -> Vec<String> {
        let names = self
            .zip
            .file_names()
            .filter_map(|name| Some(name.ok()?.strip_prefix(prefix)?.strip_suffix(".npy")?.into()));
        names.collect()
    }

    /// The npy file of the array `name`, whose rows must have `shape`.
    fn npy(&mut self, name: &str, shape: &[usize]) -> Result<Vec<u8>, String> {
        if !self.has(name) {
            return Err(format!("it has no array `{name}`, which this task needs"));
        }
        let damaged = |cause: &dyn std::fmt::Display| format!("`{name}` is damaged: {cause}");
        let entry = self.zip.by_name(&format!("{name}.npy")).map_err(|error| damaged(&error))?;
        let mut npy = Vec::new();
        entry.take(MOST_BYTES + 1).read_to_end(&mut npy).map_err(|error| damaged(&error))?;
        if npy.len() as u64 > MOST_BYTES {
            return Err(format!("`{name}` is over {} MiB", MOST_BYTES >> 20));
        }
        let header = Header::from_reader(&mut &npy[..npy.len().min(MOST_HEADER)]);
        let found = header.map_err(|_| damaged(&"its header is not that of an array of numbers"))?.shape;
        let rows = if self.rows > 0 { self.rows } else { found.first().copied().unwrap_or(0).max(2) };
        let expected = [&[rows], shape].concat();
        if found != expected {
            return Err(format!("`{name}` has the shape {found:?}, and this task needs {expected:?}"));
        }
        if found.iter().fold(1, |count: usize, size| count.saturating_mul(*size)) > npy.len() {
            return Err(damaged(&"it is shorter than its shape"));
        }
        self.rows = rows;
        Ok(npy)
    }

    /// An array of finite numbers, in any of the types that recorders use.
    pub fn numbers(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f64>, String> {
        fn widened<T: ReadableElement + Copy + Into<f64>>(npy: &[u8]) -> Option<Vec<f64>> {
            Some(values::<T>(npy)?.into_iter().map(T::into).collect())
        }
        let npy = self.npy(name, shape)?;
        let readers = [widened::<f64>, widened::<f32>, widened::<i32>, widened::<u8>, widened::<bool>];
        let numbers = readers.iter().find_map(|read| read(&npy));
        let numbers = numbers.or_else(|| Some(values::<i64>(&npy)?.into_iter().map(|x| x as f64).collect()));
        let numbers = numbers
            .ok_or_else(|| format!("`{name}` is no whole array of float64, float32, int64, int32, uint8 or bool"))?;
        match numbers.iter().find(|&&number| !(number as f32).is_finite()) {
            Some(number) => Err(format!("`{name}` holds {number}")),
            None => Ok(numbers),
        }
    }

    pub fn whole_numbers(&mut self, name: &str, shape: &[usize]) -> Result<Vec<usize>, String> {
        let whole = |number: f64| match number as usize {
            whole if whole as f64 == number => Ok(whole),
            _ => Err(format!("`{name}` holds {number}, which is no whole number of 0 or more")),
        };
        self.numbers(name, shape)?.into_iter().map(whole).collect()
    }

    pub fn bytes(&mut self, name: &str, shape: &[usize]) -> Result<Vec<u8>, String> {
        values(&self.npy(name, shape)?).ok_or_else(|| format!("`{name}` is no whole array of uint8"))
    }
}
