//! Seeded parameters, fused differentiable layers and an optimizer on candle.
