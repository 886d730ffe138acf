//! Commands that run once under a detached supervisor, and their sandbox.
