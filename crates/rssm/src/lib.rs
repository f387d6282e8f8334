//! A recurrent state-space world model on candle.
