//! Rewards for deeds that resemble a goal, from the embeddings of both.

/// The cosine of the angle between two vectors; 0 if either is zero or not finite, or if their lengths differ.
pub fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let dot = |x: &[f32], y: &[f32]| x.iter().zip(y).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum::<f64>();
    let cosine = dot(a, b) / (dot(a, a) * dot(b, b)).sqrt();
    if a.len() == b.len() && cosine.is_finite() { cosine as f32 } else { 0.0 }
}

/// LanGoal's r_LLM: the `cosine` of a caption and the goal if it exceeds `threshold` (0.6 in the paper), else 0.
pub fn guidance_reward(cosine: f32, threshold: f32) -> f32 {
    if cosine > threshold { cosine } else { 0.0 }
}

/// [`guidance_reward`] from the embeddings of both.
pub fn goal_reward(caption: &[f32], goal: &[f32], threshold: f32) -> f32 {
    guidance_reward(cosine(caption, goal), threshold)
}

/// LLMV-AgE's reward (§2.3): the best cosine between a caption and any of the goals, if it exceeds `threshold`.
///
/// The goal's index comes with it, so that the caller can reward each goal once. The first of equal goals wins.
pub fn max_goal_reward(caption: &[f32], goals: &[impl AsRef<[f32]>], threshold: f32) -> Option<(usize, f32)> {
    let cosines = goals.iter().map(|goal| cosine(caption, goal.as_ref())).enumerate();
    cosines.filter(|&(_, cosine)| cosine > threshold).reduce(|best, next| if next.1 > best.1 { next } else { best })
}
