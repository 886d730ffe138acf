//! The `result` event of a run that never began, so that a program which reads `--json` always gets one.

use keepon_store::{Clock, Event, Exit, LEAD, Logged, SystemClock};

use crate::failure::Failure;
use crate::{out, progress};

/// It looks at the arguments themselves, since the failure may be that they cannot be parsed.
pub fn announce(failure: &Failure) {
    let mut words = std::env::args_os().skip(1).take_while(|word| word != "--");
    let prints_events = words.next().is_some_and(|command| command == "run" || command == "serve")
        && words.any(|word| word == "--json");
    if !prints_events || failure.status == 0 {
        return;
    }
    let event = Event::Result {
        status: match failure.status {
            130 => Exit::Interrupted,
            129 | 143 => Exit::Stopped,
            _ => Exit::Failed,
        },
        exit_code: failure.status,
        reason: failure.message.clone(),
        text: String::new(),
        session: String::new(),
        cost_usd: 0.0,
        usage: Default::default(),
        files: Vec::new(),
        output: None,
    };
    // The failure goes to standard error all the same.
    let _ = out::lines(progress::json(&Logged { id: 0, time: SystemClock.now(), agent: LEAD.into(), event }));
}
