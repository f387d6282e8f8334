//! A progress bar for the models that are downloaded.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::output::{note, printable};

/// Smaller files come too fast to be worth a word.
const LEAST_BYTES: u64 = 1 << 20;

/// Shows each large download from now on: as a bar on a terminal, and as one line anywhere else.
pub fn show() {
    let current = Mutex::new(None::<ProgressBar>);
    lang_guide::on_download(move |download| {
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        if download.ended {
            current.take().iter().for_each(ProgressBar::finish_and_clear);
        } else if download.total >= LEAST_BYTES {
            let bar = current.get_or_insert_with(|| {
                if !std::io::stderr().is_terminal() {
                    note(format_args!("downloading {} ({})", download.file, HumanBytes(download.total)));
                }
                let style = ProgressStyle::with_template("{bar:16} {bytes}/{total_bytes}, {eta} left {wide_msg}");
                let bar = ProgressBar::new(download.total).with_message(printable(&download.file));
                bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            });
            bar.set_position(download.bytes);
        }
    });
}
