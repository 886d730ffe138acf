//! Several machines on one board, with a real PostgreSQL and a bare remote.

mod cluster;
mod connecting;
mod database;
mod landing;
mod load;
mod soak;
mod steering;
mod wire;
