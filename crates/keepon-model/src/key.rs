//! What proves who is asking: keys, cloud credentials and headers. None has a `Display`, and `Debug` hides them.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    /// The environment variable, or the setting, that it comes from.
    pub variable: String,
    pub source: KeySource,
    pub sent_as: SentAs,
}

#[derive(Clone, PartialEq, Eq)]
pub enum KeySource {
    Given(Secret),
    Command(KeyCommand),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Secret {
    Token(String),
    /// These sign each request, and are not sent.
    Aws {
        id: String,
        secret: String,
        session: Option<String>,
    },
}

/// The header that carries a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SentAs {
    /// `x-api-key` on the Messages API, and `Authorization: Bearer` on the others.
    Usual,
    Bearer,
    /// As Claude Code sends what its `apiKeyHelper` prints, which gateways have come to expect.
    UsualAndBearer,
}

/// A shell command that prints a token, or AWS credentials as JSON.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct KeyCommand {
    pub line: String,
    /// Where it runs, if not in the current folder.
    pub folder: Option<PathBuf>,
    /// Added to keepon's own environment.
    pub env: Vec<(String, String)>,
    /// How long its output is used for.
    pub lifetime: Duration,
}

/// A further header of each request.
#[derive(Clone, PartialEq, Eq)]
pub struct Header {
    pub name: String,
    pub value: String,
    /// False only where the value is known to be no key, such as a project's name.
    pub secret: bool,
}

impl Key {
    pub fn token(variable: &str, token: &str, sent_as: SentAs) -> Self {
        Self { variable: variable.into(), source: KeySource::Given(Secret::Token(token.into())), sent_as }
    }

    /// `None` while a command has yet to print it.
    pub fn secret(&self) -> Option<&Secret> {
        match &self.source {
            KeySource::Given(secret) => Some(secret),
            KeySource::Command(_) => None,
        }
    }
}

impl Secret {
    pub(crate) fn parts(&self) -> Vec<&str> {
        match self {
            Self::Token(token) => vec![token.trim()],
            Self::Aws { id, secret, session } => [id, secret].into_iter().chain(session).map(String::as_str).collect(),
        }
    }
}

impl Header {
    /// Checks what HTTP can carry. The message leaves both out, since a misplaced key could be in either.
    pub fn new(name: &str, value: &str, secret: bool) -> Result<Self, &'static str> {
        let (name, value) = (name.trim().to_ascii_lowercase(), value.trim());
        if reqwest::header::HeaderName::try_from(&name).is_err() {
            Err("a header's name may hold only letters, digits and signs such as -")
        } else if !is_plain(value) {
            Err("a header's value may hold only printable ASCII, on one line")
        } else {
            Ok(Self { name, value: value.into(), secret })
        }
    }

    /// The value, and the token alone where a scheme comes before it.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let token = self.value.split_once(' ').map(|(_, token)| token.trim());
        [self.value.as_str()].into_iter().chain(token).filter(|_| self.secret)
    }
}

/// Whether a header can carry it.
pub fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key(${})", self.variable)
    }
}

impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Header({})", self.name)
    }
}
