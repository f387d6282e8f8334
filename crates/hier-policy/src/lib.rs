//! A manager and worker policy that learns from imagined or real rollouts.
