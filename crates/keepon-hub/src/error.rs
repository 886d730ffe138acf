//! What can go wrong with the hub. No text here holds any part of its URL.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{variable} must hold the hub's URL, as in postgres://USER:PASSWORD@HOST/DATABASE, but {problem}")]
    Address { variable: String, problem: String },
    #[error("the hub that {variable} names cannot be used: {cause}")]
    Away { variable: String, cause: String },
    #[error(
        "the hub that {variable} names was set up by a newer keepon (format {found}; this one reads up to {known}). Upgrade keepon"
    )]
    Newer { variable: String, found: i32, known: usize },
    #[error(transparent)]
    Store(#[from] keepon_store::Error),
}

/// With its causes, which the client's own words leave out.
pub(crate) fn explain(error: &tokio_postgres::Error) -> String {
    if let Some(said) = error.as_db_error() {
        return said.message().into();
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
