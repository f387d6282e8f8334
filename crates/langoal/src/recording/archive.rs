//! The arrays of an npz file, each checked before it is allocated.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read};

use ndarray::ArrayD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyExt, ReadableElement};
use zip::ZipArchive;

/// The most memory that the episodes which are open at one time may take.
pub const MOST_BYTES: usize = 1 << 30;
/// NumPy writes 128 bytes for an array of plain numbers.
const MOST_HEADER: u64 = 256;
/// The widest number, in bytes.
const WIDEST: usize = 8;

/// Arrays with one number of rows, of which there are at least two. Errors are reasons, without the file's name.
pub struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// Zero until an array has been checked.
    rows: usize,
    /// What is left of [`MOST_BYTES`].
    room: usize,
}

fn damaged(name: &str, cause: impl Display) -> String {
    format!("`{name}` is damaged: {cause}")
}

fn has_type(header: &Header, types: &[&str]) -> bool {
    header.type_descriptor.as_string().is_some_and(|own| types.contains(&own.trim_start_matches(['|', '<', '>'])))
}

/// The values of an npy file in row-major order, if they are of type `T`.
fn values<T: ReadableElement + Copy>(npy: &[u8]) -> Option<Vec<T>> {
    ArrayD::<T>::read_npy(npy).ok().map(|array| array.iter().copied().collect())
}

impl Archive {
    pub fn new(file: File, room: usize) -> Result<Self, String> {
        let zip = ZipArchive::new(BufReader::new(file)).map_err(|error| format!("it is no whole npz file: {error}"))?;
        Ok(Self { zip, rows: 0, room })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn room(&self) -> usize {
        self.room
    }

    /// Accounts for `bytes` of memory for each row, before they are allocated.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), String> {
        self.room = self.room.checked_sub(self.rows.saturating_mul(bytes)).ok_or_else(|| {
            format!(
                "its {} rows pass the limit of {} MiB for the episodes that are open at one time, which are one for \
                 each of train.envs",
                self.rows,
                MOST_BYTES >> 20
            )
        })?;
        Ok(())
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

    fn open(&mut self, name: &str) -> Result<impl Read, String> {
        if !self.has(name) {
            return Err(format!("it has no array `{name}`, which this task needs"));
        }
        self.zip.by_name(&format!("{name}.npy")).map_err(|error| damaged(name, error))
    }

    /// The header of the array `name`, and its length.
    fn header(&mut self, name: &str) -> Result<(Header, usize), String> {
        let mut start = Vec::new();
        self.open(name)?.take(MOST_HEADER).read_to_end(&mut start).map_err(|error| damaged(name, error))?;
        let mut rest = &start[..];
        // From version 2 the header's length has four bytes, and the parser would allocate whatever they say.
        let is_short = matches!(start[..], [_, _, _, _, _, _, 1, ..] | [_, _, _, _, _, _, _, _, _, _, 0, 0, ..]);
        let header = is_short.then(|| Header::from_reader(&mut rest).ok()).flatten();
        let header = header.ok_or_else(|| damaged(name, "its header is not that of an array of numbers"))?;
        Ok((header, start.len() - rest.len()))
    }

    /// Whether the array holds Python objects. Those are never read, as unpickling runs code.
    pub fn is_pickled(&mut self, name: &str) -> Result<bool, String> {
        Ok(has_type(&self.header(name)?.0, &["O"]))
    }

    /// As [`header`](Self::header), for an array whose rows must have `shape`. The first sets the number of rows.
    pub fn check(&mut self, name: &str, shape: &[usize]) -> Result<(Header, usize), String> {
        let (header, length) = self.header(name)?;
        let found = &header.shape;
        let rows = if self.rows > 0 { self.rows } else { found.first().copied().unwrap_or(0).max(2) };
        let expected = [&[rows], shape].concat();
        if *found != expected {
            return Err(format!("`{name}` has the shape {found:?}, and this task needs {expected:?}"));
        }
        self.rows = rows;
        Ok((header, length))
    }

    /// The npy file of the array `name`, whose values take up to `width` bytes.
    fn npy(&mut self, name: &str, shape: &[usize], width: usize) -> Result<Vec<u8>, String> {
        let (_, header) = self.check(name, shape)?;
        let row = shape.iter().product::<usize>() * width;
        // The file, the array and the values in order exist together for a moment.
        let room = self.room;
        self.reserve(3 * row)?;
        self.room = room;
        // With a byte to spare, the reader comes to the end and checks the checksum.
        let most = header + self.rows * row + 1;
        let mut npy = Vec::with_capacity(most);
        self.open(name)?.take(most as u64).read_to_end(&mut npy).map_err(|error| damaged(name, error))?;
        Ok(npy)
    }

    /// An array of finite numbers, in any of the types that recorders use.
    pub fn numbers(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f64>, String> {
        fn widened<T: ReadableElement + Copy + Into<f64>>(npy: &[u8]) -> Option<Vec<f64>> {
            Some(values::<T>(npy)?.into_iter().map(T::into).collect())
        }
        if self.is_pickled(name)? {
            return Err(format!("`{name}` holds pickled Python objects, which are never read; save it as numbers"));
        }
        let npy = self.npy(name, shape, WIDEST)?;
        let readers = [
            widened::<f64>,
            widened::<f32>,
            widened::<bool>,
            widened::<i8>,
            widened::<i16>,
            widened::<i32>,
            widened::<u8>,
            widened::<u16>,
            widened::<u32>,
            |npy: &[u8]| Some(values::<i64>(npy)?.into_iter().map(|x| x as f64).collect()),
            |npy: &[u8]| Some(values::<u64>(npy)?.into_iter().map(|x| x as f64).collect()),
        ];
        let numbers = readers.iter().find_map(|read| read(&npy));
        let numbers =
            numbers.ok_or_else(|| format!("`{name}` is no whole array of integers, bool, float32 or float64"))?;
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

    /// The rows of an array of bytes.
    pub fn byte_rows(&mut self, name: &str, shape: &[usize]) -> Result<Vec<Vec<u8>>, String> {
        let (header, length) = self.check(name, shape)?;
        let size = shape.iter().product();
        if header.layout.is_fortran() || !has_type(&header, &["u1"]) {
            let bytes =
                values(&self.npy(name, shape, 1)?).ok_or_else(|| format!("`{name}` is no whole array of uint8"))?;
            return Ok(bytes.chunks(size).map(Vec::from).collect());
        }
        // Frames are nearly all of a file, so they are read a row at a time and never held twice.
        let rows = self.rows;
        let mut entry = self.open(name)?;
        let mut read = || -> io::Result<_> {
            let mut next = |size| {
                let mut row = vec![0; size];
                entry.read_exact(&mut row).map(|()| row)
            };
            next(length)?;
            let rows = (0..rows).map(|_| next(size)).collect::<io::Result<_>>()?;
            if entry.read(&mut [0])? == 0 { Ok(rows) } else { Err(io::Error::other("it is longer than its shape")) }
        };
        read().map_err(|error| damaged(name, error))
    }
}
