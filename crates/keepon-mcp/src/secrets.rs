//! Keeps the values that an entry took from the environment out of messages.

use std::cmp::Reverse;

/// A shorter value is a flag or a port, and hiding each `1` would garble a message.
const MIN_SECRET_BYTES: usize = 6;

#[derive(Clone, Default)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn add(&mut self, value: &str, stand_in: String) {
        if value.len() >= MIN_SECRET_BYTES {
            self.0.push((value.to_owned(), stand_in));
            // One secret can hold another, as a URL holds a token.
            self.0.sort_by_key(|(value, _)| Reverse(value.len()));
        }
    }

    /// `text` as one line that is safe to show.
    pub fn line(&self, text: &str) -> String {
        let hidden = self.0.iter().fold(text.to_owned(), |text, (value, stand_in)| text.replace(value, stand_in));
        let words = hidden.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(" ")
    }
}
