//! The most that is read of a file.

pub const MAX_FILE: usize = 1 << 20;
pub const MAX_FRONT_MATTER: usize = 64 << 10;
