//! Checks and corrects proposed goals against a task domain.
