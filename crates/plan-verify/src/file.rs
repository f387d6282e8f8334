//! Domain and state files.
