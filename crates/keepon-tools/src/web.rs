//! `web_fetch`.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_guard::{Action, DeferringDisk};
use keepon_model::ToolSpec;
use keepon_store::refuse;
use keepon_web::Fetched;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::permission::{Admission, Permissions};

const MAX_REDIRECTS: usize = 10;

pub struct WebFetch(pub Rc<Permissions>);

#[derive(Deserialize, JsonSchema)]
struct Args {
    url: String,
}

#[async_trait::async_trait(?Send)]
impl Tool for WebFetch {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("web_fetch", "Fetch a web page as Markdown.")
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let Args { mut url } = call.args()?;
        for _ in 0..=MAX_REDIRECTS {
            url = match keepon_web::fetch(&url).await.map_err(ToolError::refused)? {
                Fetched::Page(text) => return Ok(Answer::text(text)),
                Fetched::Redirect(next) => next,
            };
            let place = self.0.commands.workplace(call.agent)?;
            if self.0.admit(call, &place, &Action::Fetch { url: &url }, None, &DeferringDisk::default())?
                == Admission::Parked
            {
                return Ok(Answer::Stored);
            }
        }
        refuse!("The page redirects more than {MAX_REDIRECTS} times, last to {url}. Try another address.")
    }
}
