//! The files of `cron import`.

use crate::entry::Entry;
use crate::list::List;

#[derive(Debug, Default, PartialEq)]
pub struct ImportedSchedule {
    pub id: Option<String>,
    pub cron: Option<String>,
    pub at: Option<String>,
    pub prompt: String,
    pub recurring: Option<bool>,
    pub timezone: Option<String>,
}

pub fn schedules(text: &str) -> Result<Vec<ImportedSchedule>, String> {
    fn keys(entry: &Entry) -> &'static [&'static str] {
        if entry.has("subject prompt") { &[] } else { &["tasks", "schedules", "jobs"] }
    }
    List::parse(text, keys)?.map(|entry| {
        Ok(ImportedSchedule {
            id: entry.word("id")?,
            cron: entry.word("cron")?,
            at: entry.word("at")?,
            prompt: entry.text("prompt")?.ok_or("a schedule needs a `prompt`")?,
            recurring: entry.flag("recurring")?,
            timezone: entry.word("timezone")?.or(entry.word("tz")?),
        })
    })
}
