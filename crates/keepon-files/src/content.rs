//! What a file that was read shows.

/// A file as the model gets it.
#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    Text(String),
    Image { media_type: String, base64: String },
}
