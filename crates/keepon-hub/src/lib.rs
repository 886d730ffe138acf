//! The link to PostgreSQL, through which several machines share one board.
//!
//! What is said, and what follows from the answer, is in `keepon_store::hub`. Each exchange is two statements, and no
//! transaction or lock outlasts a statement, so a frozen machine holds nobody up and a pooler can stand in between.

mod address;
mod error;
mod link;
mod schema;
mod server;
mod tls;
mod watch;

pub use address::Address;
pub use error::Error;
pub use link::Link;
pub use watch::Watch;
