//! The board, and a model that works it and reviews the work.
//!
//! A kill can lose any reply, so the model remembers nothing: each reply opens with a bookmark, and the next one goes
//! on from the newest bookmark in the history. Each command and message carries a serial number of its own.

use std::path::PathBuf;

use keepon_script::{Reply, Request, Role};
use serde_json::{Value, json};

/// Tasks 0 and 1 of each block of this many write the same file.
const BLOCK: usize = 8;
/// How a request begins that the model leaves for keepon to answer.
const LEFT_OPEN: &str = "aside";

/// What a task's own check does not see: conflict markers, and the litter that some tasks leave at first.
pub const TEAM_CHECK: &str = "! grep -sq '^<<<<<<<' shared-*.txt && ! ls | grep ^litter";

/// The task's own check, without its line in the ledger.
pub fn own_test(task: usize) -> String {
    let needed = prerequisites(task).into_iter().chain([task]);
    needed.map(|task| format!("grep -qx done {}", own_file(task))).collect::<Vec<_>>().join(" && ")
}

pub fn task_id(task: usize) -> String {
    format!("t{task}")
}

fn prerequisites(task: usize) -> Vec<usize> {
    let distances: &[usize] = match task % BLOCK {
        3 => &[3],
        5 => &[1, 11],
        7 => &[9],
        _ => &[],
    };
    distances.iter().filter_map(|&distance| task.checked_sub(distance)).collect()
}

pub fn own_file(task: usize) -> String {
    format!("work/{}.txt", task_id(task))
}

pub fn shared_file(task: usize) -> Option<String> {
    (task % BLOCK < 2).then(|| format!("shared-{}.txt", task / BLOCK))
}

/// What is wrong with a task as it is first handed in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// Its own check fails.
    WrongContent,
    /// The team's check fails.
    Litter,
    /// Only the reviewer minds.
    Draft,
}

pub fn flaw(task: usize) -> Option<Flaw> {
    match task % 7 {
        2 => Some(Flaw::WrongContent),
        4 => Some(Flaw::Litter),
        6 => Some(Flaw::Draft),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Edit,
    StartJob,
    AwaitJob,
    Mail,
    Complete,
    Mend,
}

const STAGES: [Stage; 6] = [Stage::Edit, Stage::StartJob, Stage::AwaitJob, Stage::Mail, Stage::Complete, Stage::Mend];

/// The task in hand, and what is to be done for it next.
#[derive(Clone, Copy)]
pub struct Bookmark(Option<(usize, Stage)>);

impl Bookmark {
    pub fn of(request: &Request) -> Self {
        let mut place = None;
        for turn in &request.turns {
            let written = turn.text.rsplit_once("[at ").and_then(|(_, rest)| rest.split_once(']'));
            if let Some((mark, _)) = written.filter(|_| turn.role == Role::Assistant) {
                place = mark.split_once(' ').map(|(task, stage)| (number(task), STAGES[number(stage)]));
            }
            if turn.results.iter().any(|result| result.text.contains(" is completed.")) {
                place = None;
            }
            if let Some((_, rest)) = turn.text.split_once("<task_assigned id=\"t") {
                place = rest.split_once('"').map(|(task, _)| (number(task), Stage::Edit));
            }
            if let Some((_, stage @ Stage::AwaitJob)) = &mut place
                && turn.text.contains("<task_notification>")
            {
                *stage = Stage::Mail;
            }
        }
        Self(place)
    }

    pub fn reply(self) -> Reply {
        Reply::text(self.0.map_or("[at rest]".into(), |(task, stage)| format!("[at {task} {}]", stage as usize)))
    }
}

fn number(text: &str) -> usize {
    text.parse().unwrap()
}

pub struct Work {
    pub workers: usize,
    /// Each command and each check adds a line to this file.
    pub ledger: PathBuf,
}

impl Work {
    pub fn task(&self, task: usize) -> Value {
        let line = format!("check-{}-$(git rev-parse HEAD:)", task_id(task));
        json!({
            "id": task_id(task),
            "subject": format!("Do part {task}"),
            "blockedBy": prerequisites(task).into_iter().map(task_id).collect::<Vec<_>>(),
            "check": format!("{}; {} && {}", self.record(&line), own_test(task), self.record(&format!("passed-{line}"))),
        })
    }

    fn record(&self, line: &str) -> String {
        format!("echo {line} >> '{}'", self.ledger.display())
    }

    pub fn command(&self, serial: usize, rest: &str) -> Value {
        json!({"command": format!("{}; {rest}", self.record(&format!("run-{serial}")))})
    }

    pub fn reply(&self, request: &Request, serial: usize) -> Reply {
        if request.is_compaction() {
            return Reply::text("The work goes on.");
        }
        let reply = match Bookmark::of(request) {
            _ if request.agent().starts_with("review.") => review(request),
            Bookmark(Some((task, stage))) => self.step(request.agent(), task, stage, serial),
            at_rest => at_rest.reply(),
        };
        answering_mail(reply, request, serial).thinking(format!("Thought {serial}."))
    }

    fn step(&self, name: &str, task: usize, stage: Stage, serial: usize) -> Reply {
        let then = |next| Bookmark(Some((task, next))).reply();
        let complete = json!({"id": task_id(task), "result": "Done."});
        match stage {
            Stage::Edit => {
                let share = shared_file(task).map_or("true".into(), |file| format!("echo {} >> {file}", task_id(task)));
                let litter = match flaw(task) {
                    Some(Flaw::Litter) => format!("touch litter-{task}"),
                    Some(Flaw::Draft) => format!("echo unfinished > draft-{task}"),
                    Some(Flaw::WrongContent) | None => "true".into(),
                };
                let content = if flaw(task) == Some(Flaw::WrongContent) { "wrong\n" } else { "done\n" };
                then([Stage::StartJob, Stage::Mail, Stage::Complete][task % 3])
                    .and_call("write_file", json!({"path": own_file(task), "content": content}))
                    .and_call("bash", self.command(serial, &format!("sleep 0.02; {share}; {litter}; seq 500")))
            }
            Stage::StartJob => {
                let mut job = self.command(serial, &format!("sleep 0.2; echo job-{serial}"));
                job["run_in_background"] = json!(true);
                then(Stage::AwaitJob).and_call("bash", job)
            }
            Stage::AwaitJob => then(Stage::AwaitJob),
            Stage::Mail => {
                let own = number(name.trim_start_matches("worker-"));
                let to = format!("worker-{}", (own + serial % (self.workers - 1)) % self.workers + 1);
                let content = format!("{}-{serial}", if task % 4 < 2 { "mail" } else { LEFT_OPEN });
                let mail =
                    json!({"to": to, "content": content, "expects_reply": !task.is_multiple_of(4), "timeout_s": 5});
                then(Stage::Complete).and_call("send_message", mail)
            }
            Stage::Complete => then(Stage::Mend).and_call("complete_task", complete),
            Stage::Mend => {
                let resolve = |file| format!("; lines=$(grep '^t' {file}); echo \"$lines\" > {file}");
                let mend = format!(
                    "rm -f litter-{task} draft-{task}; echo done > {}{}",
                    own_file(task),
                    shared_file(task).map(resolve).unwrap_or_default()
                );
                then(Stage::Mend).and_call("bash", self.command(serial, &mend)).and_call("complete_task", complete)
            }
        }
    }
}

/// The request names the files of the diff, and so does what a compaction restates of it.
fn review(request: &Request) -> Reply {
    let verdict = json!({"approve": !request.heard().contains("draft-"), "feedback": "I looked for unfinished files."});
    Reply::call("submit_review", verdict)
}

fn answering_mail(mut reply: Reply, request: &Request, serial: usize) -> Reply {
    let answered: Vec<_> = request.calls().iter().filter_map(|call| call.input["reply_to"].as_str()).collect();
    for (index, message) in request.events("message").iter().enumerate() {
        let id = message.attribute("id").unwrap();
        if message.attribute("expects_reply").is_some()
            && !answered.contains(&id)
            && !message.body.starts_with(LEFT_OPEN)
        {
            let content = format!("mail-{serial}-{index}");
            let answer = json!({"to": message.attribute("from"), "content": content, "reply_to": id});
            reply.calls.insert(0, ("send_message".into(), answer.to_string()));
        }
    }
    reply
}
