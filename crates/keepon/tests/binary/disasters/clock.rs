//! A clock that is set back. A test cannot set the machine's, so it moves every stored time ahead instead.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::landed;
use crate::rig::{Rig, bash, cast, script, until, worker};
use crate::stored::connect;

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

fn set_clock_back(rig: &Rig, by: SignedDuration) {
    let by = by.as_millis();
    let sql = format!(
        "UPDATE sessions SET created = created + {by}, updated = updated + {by},
                             meter = json_set(meter, '$.read_at', (meter ->> 'read_at') + {by});
         UPDATE agents SET since = since + {by}, dismiss_at = dismiss_at + {by};
         UPDATE entries SET time = time + {by};
         UPDATE inbox SET time = time + {by};
         UPDATE events SET time = time + {by};
         UPDATE requests SET deadline = deadline + {by};
         UPDATE jobs SET started = started + {by}, ended = ended + {by};
         UPDATE schedules SET next = next + {by};"
    );
    connect(rig).execute_batch(&sql).unwrap();
}

#[test]
fn a_team_goes_on_in_the_past() {
    let mut rig = Rig::new();
    let began = rig.root.join("began");
    let command = format!("touch '{}'; {}; echo {{id}} >> work.txt", began.display(), rig.gate("set back"));
    rig.model(cast([("worker", worker(&[&command]))])).board(json!(["a", {"id": "b", "blockedBy": ["a"]}]));
    let host = rig.start(&["run", "--workers", "2", "--max-time", "1h"]);
    until("the command to begin", || began.exists());
    set_clock_back(&rig, YEAR);
    rig.keepon(&["status"]).ok();
    host.kill();
    rig.open("set back");

    rig.resume(&[]).ok();
    assert_eq!(landed(&rig), ["a", "b"]);
    assert_eq!(rig.read("work.txt"), "a\nb\n");
    for command in ["status", "sessions", "log", "report", "gc"] {
        rig.keepon(&[command]).ok();
    }
    assert_eq!(rig.json(&["sessions"]).as_array().unwrap().len(), 1, "gc took it for old");
}

#[test]
fn the_newest_session_is_the_one_that_ran_last() {
    let mut rig = Rig::new();
    rig.model(script([bash("true")]));
    rig.keepon(&["run", "The first."]).ok();
    set_clock_back(&rig, YEAR);
    rig.keepon(&["run", "The second."]).ok();
    rig.resume(&["Go on."]).ok();
    assert!(rig.last_request().heard().contains("The second."));
}

#[test]
fn a_recurring_schedule_does_not_wait_for_the_clock_to_catch_up() {
    let mut rig = Rig::new();
    rig.model(script([]));
    rig.keepon(&["cron", "add", "0 * * * *", "Look at the build."]).ok();
    set_clock_back(&rig, YEAR);
    let host = rig.start(&["serve"]);
    // Its answer shows that the host has been through a round.
    until("the host to start", || host.err().contains("serving"));
    rig.keepon(&["send", "Are you there?"]).ok();
    until("the lead to be asked", || rig.server().count() > 0);
    let next: Timestamp = rig.json(&["cron", "list"])[0]["next"].as_str().unwrap().parse().unwrap();
    assert!(next.duration_since(Timestamp::now()) <= SignedDuration::from_hours(1), "it fires next at {next}");
}
