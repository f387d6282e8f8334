//! Chat back ends, an answer cache and sentence embeddings for guiding agents.
