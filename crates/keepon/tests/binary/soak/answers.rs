//! The answers that keepon sends by itself: a turn's last text, for each request that the model left open.

use std::collections::HashMap;

/// A message, as its receiver's transcript has it.
#[derive(Debug)]
pub struct Message<'a> {
    pub to: &'a str,
    pub body: &'a str,
    tag: &'a str,
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    Some(tag.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0)
}

impl<'a> Message<'a> {
    pub fn read((to, text): &'a (String, String)) -> Self {
        let mut lines = text.lines();
        Self { to, tag: lines.next().unwrap(), body: lines.next().unwrap() }
    }

    /// Every text of the model's is a bookmark, and keepon has a line in brackets for a turn with none.
    pub fn is_automatic(&self) -> bool {
        self.body.starts_with(['[', '('])
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        attribute(self.tag, name)
    }
}

/// Each request ends, in an answer or a timeout, and keepon answers only one that has no answer yet.
pub fn requests_ended_once(messages: &[Message], timeouts: &[&(String, String)]) {
    let requests = messages.iter().filter(|message| message.get("expects_reply").is_some());
    let requests: HashMap<_, _> = requests.map(|request| (request.get("id"), request)).collect();
    let automatic: Vec<_> = messages.iter().filter(|message| message.is_automatic()).collect();
    for answer in &automatic {
        let request = requests.get(&answer.get("reply_to"));
        let fits = request.is_some_and(|it| it.get("from") == Some(answer.to) && answer.get("from") == Some(it.to));
        assert!(fits, "keepon sent an answer that nobody asked for: {answer:?}");
    }
    for (&id, request) in &requests {
        let answers: Vec<_> = messages.iter().filter(|message| message.get("reply_to") == id).collect();
        let timeouts = timeouts.iter().filter(|(_, text)| attribute(text, "id") == id).count();
        assert!(!answers.iter().skip(1).any(|it| it.is_automatic()), "keepon answered again: {answers:#?}");
        assert!(timeouts <= 1 && answers.len() + timeouts > 0, "{request:?} got {timeouts} timeouts and {answers:#?}");
    }
    assert!(!automatic.is_empty(), "keepon answered no request");
    println!(
        "{} requests between teammates, {} of them answered by keepon, each once",
        requests.len(),
        automatic.len()
    );
}
