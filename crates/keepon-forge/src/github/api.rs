//! One request through `gh api`, whose flags and output have stayed the same across its versions.

use std::time::{SystemTime, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::address::Repository;
use crate::error::{Error, Result};

/// `gh`'s exit status when it has no token.
const NO_LOGIN: i32 = 4;
const MOST_PAGES: usize = 100;
/// GitHub asks for a minute where it names no time, and counts by the hour.
const LIMIT_WAIT_S: (u64, u64) = (60, 3660);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Runs the person's `gh`.
#[async_trait::async_trait(?Send)]
pub trait Gh {
    async fn run(&self, args: &[&str], input: Option<String>) -> Result<Ran>;
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub(super) struct Api {
    pub repository: Repository,
    pub gh: Box<dyn Gh>,
}

#[derive(Debug, PartialEq)]
struct Reply {
    body: String,
    has_next_page: bool,
}

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Api {
    /// `path` goes on from the repository's. Text travels only in `body`, on standard input.
    async fn send(&self, method: &str, path: &str, body: Option<Value>, flags: &[&str]) -> Result<Reply> {
        let Repository { host, owner, name } = &self.repository;
        let path = format!("repos/{owner}/{name}{path}");
        let mut args = [&["api", "--hostname", host, "--include", "--method", method, &path], flags].concat();
        args.extend(body.iter().flat_map(|_| ["--input", "-"]));
        let ran = self.gh.run(&args, body.map(|body| body.to_string())).await?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        read(&ran, host, &format!("{method} {}", path.split('?').next().unwrap_or_default()), now)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(&self.send("GET", path, None, &[]).await?.body)
    }

    pub async fn write<T: DeserializeOwned>(&self, method: &str, path: &str, body: Value) -> Result<T> {
        parse(&self.send(method, path, Some(body), &[]).await?.body)
    }

    /// Each page of a listing. The address of the next is never taken from the reply.
    pub async fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (mut pages, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            let reply = self.send("GET", &format!("{path}{joint}per_page=100&page={page}"), None, &[]).await?;
            pages.push(parse(&reply.body)?);
            if !reply.has_next_page {
                return Ok(pages);
            }
        }
        Err(Error::Away(format!("{path} has more than {MOST_PAGES} pages")))
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(self.pages::<Vec<T>>(path).await?.into_iter().flatten().collect())
    }

    /// A newer `gh` prints no terminal codes without this flag, and an older one does not know it.
    pub async fn log(&self, path: &str) -> Result<String> {
        let reply = match self.send("GET", path, None, &["--allow-escape-sequences"]).await {
            Err(Error::Away(_)) => self.send("GET", path, None, &[]).await,
            reply => reply,
        };
        Ok(reply?.body)
    }
}

fn parse<T: DeserializeOwned>(body: &str) -> Result<T> {
    serde_json::from_str(body).map_err(|error| Error::Away(format!("its reply cannot be read: {error}")))
}

fn read(ran: &Ran, host: &str, request: &str, now_s: u64) -> Result<Reply> {
    let (signed_out, away) = (Error::SignedOut { host: host.into() }, Error::Away(ran.stderr.trim().into()));
    let (first, rest) = ran.stdout.split_once('\n').unwrap_or_default();
    let status = first.strip_prefix("HTTP/").and_then(|line| line.split_whitespace().nth(1)?.parse::<u16>().ok());
    let mut slots = [httparse::EMPTY_HEADER; 128];
    let (Some(status), Ok(httparse::Status::Complete((end, headers)))) =
        (status, httparse::parse_headers(rest.as_bytes(), &mut slots))
    else {
        return Err(if ran.status == NO_LOGIN { signed_out } else { away });
    };
    let header = |name: &str| {
        let found = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        found.and_then(|header| str::from_utf8(header.value).ok())
    };
    let (number, body) = (|name| header(name)?.trim().parse::<u64>().ok(), &rest[end..]);
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let wait = number("retry-after").or(reset.map(|reset| reset.saturating_sub(now_s).saturating_add(1)));
    match status {
        200..300 if ran.status == 0 => {
            Ok(Reply { body: body.into(), has_next_page: header("link").is_some_and(|to| to.contains("rel=\"next\"")) })
        }
        401 => Err(signed_out),
        403 | 429 if status == 429 || wait.is_some() || body.contains("rate limit") => {
            Err(Error::Limited { wait_s: wait.unwrap_or(LIMIT_WAIT_S.0).clamp(1, LIMIT_WAIT_S.1) })
        }
        400..500 => Err(Error::Refused { request: request.into(), status, message: message(body) }),
        _ => Err(away),
    }
}

fn message(body: &str) -> String {
    let said: Value = serde_json::from_str(body).unwrap_or_default();
    let detail = |error: &Value| error["message"].as_str().map_or_else(|| error.to_string(), String::from);
    let details = said["errors"].as_array().into_iter().flatten().map(detail);
    Vec::from_iter(said["message"].as_str().map(String::from).into_iter().chain(details)).join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, headers: &str, body: &str) -> Result<Reply> {
        let stdout = format!("HTTP/2.0 {status} Word\nServer: x\r\n{headers}\r\n{body}");
        read(&Ran { status: (status >= 300).into(), stdout, stderr: "gh: no\n".into() }, "h", "GET x", 1000)
    }

    #[test]
    fn a_limit_says_how_long_to_wait() {
        let spent = "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1100\r\n";
        for (status, headers, body, wait_s) in [
            (403, spent, "", 101),
            (403, "Retry-After: 7\r\n", "", 7),
            (429, "", "", 60),
            (403, "", r#"{"message": "You have exceeded a secondary rate limit"}"#, 60),
            (429, "Retry-After: 99999999\r\n", "", 3660),
        ] {
            assert_eq!(reply(status, headers, body), Err(Error::Limited { wait_s }));
        }
        assert!(reply(200, spent, "[]").is_ok());
    }

    #[test]
    fn other_failures_are_told_apart() {
        let refusal =
            reply(403, "X-Ratelimit-Remaining: 9\r\n", r#"{"message": "No", "errors": [{"message": "never"}]}"#);
        assert_eq!(refusal.unwrap_err().to_string(), "the forge refused GET x with status 403: No: never");
        assert_eq!(reply(401, "", ""), Err(Error::SignedOut { host: "h".into() }));
        assert_eq!(reply(502, "", "<html>"), Err(Error::Away("gh: no".into())));
    }
}
