//! Gives a checkout the project folder's dependencies, so that they lead to the checkout's own code.
//!
//! [`survey`] looks at the project folder once, and its [`Supplies`] then provision any number of checkouts. They are
//! copies: through a link, Node would load the project folder's workspace packages, and an install would change the
//! person's own.

mod caches;
mod copy;
mod python;
mod redirect;
mod supplies;
mod survey;
#[cfg(test)]
mod tests;

pub use caches::{CACHES, is_cache};
pub use supplies::Supplies;
pub use survey::{Project, Unredirectable, survey};
