//! Worktrees and the git steps that land a task.
