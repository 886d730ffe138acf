//! What is promised of mail, as pure functions of a run's record.

use keepon_store::{Letter, News, message_id};

use crate::brain::MAIL;
use crate::record::{Record, Story};
use crate::{Outcome, ensure};

/// Whoever asks gets an answer or a timeout, unless it is shut down first. Only the model can add to that.
pub fn requests_end_once(story: &Story, record: &Record) -> Outcome {
    let name = &story.agent.name;
    let letters = || record.agents.iter().flat_map(Story::letters);
    let sent: Vec<_> = record.agents.iter().flat_map(|story| story.successes("send_message")).collect();
    let is_request =
        |letter: &&Letter| matches!(&letter.news, News::Message { from, expects_reply: true, .. } if from == name);
    for request in letters().filter(is_request) {
        let wanted = message_id(request.id);
        let mut ends: Vec<_> = story.letters().filter(|letter| settles(letter) == Some(&wanted)).collect();
        ends.sort_by_key(|letter| letter.id);
        let mut later = letters().filter(|letter| letter.id > request.id);
        let was_shut_down = later.any(|letter| matches!(&letter.news, News::ShutdownAck { from, .. } if from == name));
        ensure!(!ends.is_empty() || was_shut_down, "request {wanted} got no answer and no timeout");
        let mut is_answered = false;
        for (place, end) in ends.iter().enumerate() {
            let News::Message { content, .. } = &end.news else {
                ensure!(place == 0, "request {wanted} timed out after it had ended");
                continue;
            };
            let is_the_models =
                sent.iter().any(|(call, _)| call.input["reply_to"] == wanted && call.input["content"] == *content);
            ensure!(!is_answered || is_the_models, "request {wanted} was answered again");
            is_answered = true;
        }
    }
    Ok(())
}

/// The request that this is an answer to, or the timeout of.
pub fn settles(letter: &Letter) -> Option<&String> {
    match &letter.news {
        News::Message { reply_to, .. } => reply_to.as_ref(),
        News::RequestTimeout { id, .. } => Some(id),
        _ => None,
    }
}

/// The inboxes hold exactly the mail whose sending was acknowledged.
pub fn arrives_once(record: &Record) -> Outcome {
    let (mut sent, mut arrived) = (Vec::new(), Vec::new());
    for story in &record.agents {
        for (call, result) in story.successes("send_message") {
            let receipts = result.text.strip_prefix("Sent ").and_then(|rest| rest.split('.').next());
            for receipt in receipts.into_iter().flat_map(|receipts| receipts.split(", ")) {
                sent.push((receipt.to_owned(), story.agent.name.as_str(), call.input["content"].as_str()));
            }
        }
        for letter in story.letters() {
            if let News::Message { from, content, .. } = &letter.news
                && content.starts_with(MAIL)
            {
                let receipt = format!("{} to {}", message_id(letter.id), story.agent.name);
                arrived.push((receipt, from.as_str(), Some(content.as_str())));
            }
        }
    }
    sent.sort();
    arrived.sort();
    ensure!(sent == arrived, "the mail that was sent and that arrived differ:\n{sent:#?}\n{arrived:#?}");
    for id in &record.sent_from_outside {
        ensure!(record.agents.iter().flat_map(Story::letters).any(|letter| letter.id == *id), "letter {id} is lost");
    }
    Ok(())
}
