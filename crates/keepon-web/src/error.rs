//! Why a page could not be fetched, with the way to go on.

use std::error::Error as _;
use std::time::Duration;

use reqwest::StatusCode;

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Each message is written for the model that asked for the page.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("That is not a URL ({0}). Give a whole one, such as https://example.com/page.")]
    NotAUrl(String),
    #[error("Only URLs that begin with http:// or https:// can be fetched.")]
    Scheme,
    #[error("Credentials are never sent. Take the user name and password out of the URL.")]
    Credentials,
    #[error("The server redirects to a place that is not a plain http or https URL. Look for another source.")]
    BadRedirect,
    #[error("The request failed: {0}. Check the address, or try again later.")]
    Network(String),
    #[error("The server answered {0}. {advice}", advice = advice(*.0))]
    Status(StatusCode),
    #[error("The page did not arrive within {} s. Try again later, or use another source.", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("The content ({0}) is binary, not text. If you need it, download it with a command.")]
    Binary(String),
    #[error("The page's HTML is nested too deeply to convert. Download it with a command and search it.")]
    TooDeep,
    #[error("The page could not be converted to text. Download it with a command and search it.")]
    Conversion,
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let root = std::iter::successors(error.source(), |&error| error.source()).last();
        Self::Network(root.map_or_else(|| error.to_string(), ToString::to_string))
    }
}

pub(crate) fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => "The page needs a login or refuses programs; use another source.",
        408 | 429 | 500.. => "Try again later.",
        _ => "Check the address.",
    }
}
