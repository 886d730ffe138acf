//! Posting a notification in a form that ntfy and Slack both show. No error holds the URL, which is a secret.

use std::error::Error;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use serde_json::json;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The waits before the second try and the third.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// ntfy's limit on a message.
const MAX_BODY_BYTES: usize = 4096;
/// ntfy shows JSON as it is, unless these tell it which fields to take. Other servers ignore them.
const FOR_NTFY: [(&str, &str); 3] = [("X-Template", "yes"), ("X-Title", "keepon"), ("X-Message", "{{.message}}")];

pub struct Webhook {
    url: String,
}

struct Miss {
    why: String,
    /// The least time to wait, if another try may do better.
    retry_after: Option<Duration>,
}

impl Webhook {
    pub fn new(url: String) -> Self {
        Self { url }
    }

    /// Tries three times at most.
    pub async fn post(&self, kind: &str, session: &str, text: &str) -> Result<(), String> {
        let (body, mut pauses) = (body(kind, session, text), PAUSES.into_iter());
        loop {
            let Err(miss) = self.send(body.clone()).await else { return Ok(()) };
            match miss.retry_after.zip(pauses.next()) {
                Some((asked, pause)) => tokio::time::sleep(asked.clamp(pause, LONGEST_PAUSE)).await,
                None => return Err(miss.why),
            }
        }
    }

    async fn send(&self, body: String) -> Result<(), Miss> {
        let lost = |error: reqwest::Error| {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            Miss { why: causes.last().unwrap_or(&error).to_string(), retry_after: Some(Duration::ZERO) }
        };
        let builder = keepon_model::client_builder(&self.url).timeout(TIMEOUT);
        // Building reads the root certificates.
        let built = tokio::task::spawn_blocking(|| builder.build()).await;
        let client = built.map_err(|error| Miss { why: error.to_string(), retry_after: None })?.map_err(lost)?;
        let request = client.post(&self.url).header(CONTENT_TYPE, "application/json").body(body);
        let request = FOR_NTFY.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let answer = request.send().await.map_err(lost)?;
        let status = answer.status();
        if status.is_success() {
            return Ok(());
        }
        let asked = answer.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        let retry_after = may_pass.then(|| Duration::from_secs(asked.unwrap_or(0)));
        Err(Miss { why: format!("the server answered {status}"), retry_after })
    }
}

/// `text` is Slack's field, with its three escapes, and `message` has the same words without them.
fn body(kind: &str, session: &str, text: &str) -> String {
    let cut_to = |most: usize| {
        // A space of no width keeps `@channel` and `<!here>` from being a mention, in any chat.
        let message = keepon_text::shorten(text, most).replace('@', "@\u{200b}").replace('<', "<\u{200b}");
        let text = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        json!({"text": text, "message": message, "notification_type": kind, "session": session, "unfurl_links": false})
            .to_string()
    };
    [1600, 800, 400].into_iter().map(cut_to).find(|body| body.len() <= MAX_BODY_BYTES).unwrap_or_else(|| cut_to(240))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn no_text_mentions_anybody() {
        let sent: Value = serde_json::from_str(&body("task_failed", "s", "<!channel> <@U1> @here a && b")).unwrap();
        let shown = |field: &str| sent[field].as_str().unwrap().replace('\u{200b}', "|");
        assert_eq!(shown("text"), "&lt;|!channel&gt; &lt;|@|U1&gt; @|here a &amp;&amp; b");
        assert_eq!(shown("message"), "<|!channel> <|@|U1> @|here a && b");
    }

    #[test]
    fn a_long_text_fits_and_keeps_the_command_at_its_end() {
        for filler in ["a", "<", "\u{1}", "字"] {
            let sent = body("task_failed", "s", &format!("{}\nkeepon approve 7", filler.repeat(100_000)));
            assert!(sent.len() <= MAX_BODY_BYTES && sent.contains("keepon approve 7"), "{filler:?}: {}", sent.len());
        }
    }
}
