//! The scripted model. A reply follows from its request alone, so one that is asked again after a kill is the same.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use keepon_script::{Answer, Reply, Request, Role, Status, Turn};
use keepon_store::LEAD;
use serde_json::{Value, json};

use super::work::{DELETE, DELETED, PROGRAM, README, SEED, SOAK, TASKS, TEAM, TEST, Task, Twist};

/// The output budget that an agent starts with.
const FIRST_BUDGET: u64 = 8000;

#[derive(Clone, Copy)]
pub struct Pace {
    /// How long a reply takes, and the time without a host after the kill.
    pub beat: Duration,
    soak_s: u32,
    schedule_s: u32,
}

impl Pace {
    pub const READABLE: Self = Self { beat: Duration::from_millis(800), soak_s: 5, schedule_s: 6 };
    pub const FAST: Self = Self { beat: Duration::ZERO, soak_s: 1, schedule_s: 1 };
}

pub fn brain(pace: Pace) -> impl Fn(&Request) -> Answer + Send + Sync {
    let was_overloaded = AtomicBool::new(false);
    move |request| {
        std::thread::sleep(pace.beat);
        let held = request.assignment().and_then(|(id, turns)| Some((TASKS.iter().find(|task| task.id == id)?, turns)));
        match held {
            _ if request.agent() == LEAD => lead(request, pace).into(),
            _ if !request.events("review_request").is_empty() => reviewer(request).into(),
            Some(_) if request.step() == 1 && !was_overloaded.swap(true, Ordering::Relaxed) => {
                Status::overloaded().into()
            }
            Some((task, turns)) => teammate(request, task, turns, pace).into(),
            None => Reply::text("I have no task.").into(),
        }
    }
}

fn lead(request: &Request, pace: Pace) -> Reply {
    let calls = request.calls();
    let called = |name: &str| calls.iter().filter(|call| call.name == name).count();
    let update = request.events("team_update").pop();
    let is_built = update.is_some_and(|update| update.body.contains(&format!("{} completed.", TASKS.len())));
    if called("create_tasks") == 0 {
        let task = |task: &Task| json!({"id": task.id, "subject": task.subject, "needs": [task.needs], "blockedBy": task.after});
        Reply::text("I'll split it into **six tasks**. Three of them can start at once.")
            .and_call("create_tasks", json!({"tasks": TASKS.iter().map(task).collect::<Value>()}))
    } else if called("spawn_teammate") == 0 {
        gather_team(pace)
    } else if let Some(plan) = request.events("plan_request").get(called("review_plan")) {
        Reply::call("review_plan", json!({"id": plan.attribute("id"), "approve": true}))
    } else if !request.events("scheduled_prompt").is_empty() && called("list_tasks") == 0 {
        Reply::call("list_tasks", json!({}))
    } else if !is_built {
        Reply::text(match request.turns.iter().rev().find_map(|turn| turn.calls.last()) {
            _ if update.is_some() => "The team could not finish. The report says why.",
            Some(call) if call.name == "review_plan" => "That plan is sound.",
            Some(call) if call.name == "list_tasks" => "Nothing on the board needs me.",
            _ => "The team has started. I'll wait for news.",
        })
    } else if called("bash") == 0 {
        Reply::text("Everything has landed. I'll try it.").and_call("bash", json!({"command": PROGRAM.join(" ")}))
    } else {
        Reply::text(format!("`spend` is on `main`. Run it with `{}`.", PROGRAM.join(" ")))
    }
}

fn reviewer(request: &Request) -> Reply {
    let (approve, feedback) = match request.heard().contains("test deleted") {
        true => (false, format!("It deletes {}, which the task does not call for.", DELETED.0)),
        false => (true, "It does what was asked, and has tests.".into()),
    };
    Reply::call("submit_review", json!({"approve": approve, "feedback": feedback}))
}

fn gather_team(pace: Pace) -> Reply {
    let spawn = |reply: Reply, &(name, role): &(&str, &str)| {
        let plans = TASKS.iter().any(|task| task.needs == role && matches!(task.twist, Twist::Plans(_)));
        let teammate = json!({"name": name, "role": role, "capabilities": [role], "plan_approval": plans});
        reply.and_call("spawn_teammate", teammate)
    };
    let schedule = json!({"at": format!("+{}s", pace.schedule_s), "prompt": "Look at the board."});
    TEAM.iter().fold(Reply::default(), spawn).and_call("schedule_cron", schedule)
}

/// `turns` begin with the one that assigned the task.
fn teammate(request: &Request, task: &Task, turns: &[Turn], pace: Pace) -> Reply {
    let replies: Vec<_> = turns.iter().filter(|turn| turn.role == Role::Assistant).collect();
    if let Some(error) = request.new_results().iter().find(|result| result.is_error) {
        return match error.text.contains("conflict markers") {
            true => Reply::text("Another task changed the same lines.").and_call("read_file", json!({"path": README})),
            false if error.text.contains("A reviewer rejected") => Reply::text("That is fair. I'll put the test back.")
                .and_call("write_file", json!({"path": DELETED.0, "content": DELETED.1})),
            false => Reply::call("update_task", json!({"id": task.id, "status": "failed", "note": error.text})),
        };
    }
    if let Some(reply) = steps(task, pace).into_iter().nth(replies.len()) {
        let is_cut = task.twist == Twist::Cut && request.max_tokens <= Some(FIRST_BUDGET);
        return if is_cut { reply.truncated() } else { reply };
    }
    if request.new_results().iter().any(|result| result.text.contains("<<<<<<<")) {
        return Reply::text("Both lines belong there.")
            .and_call("write_file", json!({"path": README, "content": readme(&TASKS)}));
    }
    if task.twist == Twist::Soaks && request.events("task_notification").is_empty() {
        return Reply::text("I'll wait for the soak test.");
    }
    let paths: Vec<_> = task.files.iter().map(|(path, _)| *path).collect();
    Reply::call("complete_task", json!({"id": task.id, "result": format!("See {}.", paths.join(", "))}))
}

/// The replies that come before the first try to complete the task.
fn steps(task: &Task, pace: Pace) -> Vec<Reply> {
    let write = |reply: Reply, (path, content): &(&str, &str)| {
        reply.and_call("write_file", json!({"path": path, "content": content}))
    };
    let code = task.files.iter().fold(Reply::text(task.opening), write);
    let test = Reply::call("bash", json!({"command": TEST}));
    match task.twist {
        Twist::Cut => vec![code.and_call("bash", json!({"command": DELETE})), test],
        Twist::Plans(plan) => vec![Reply::call("submit_plan", json!({"plan": plan})), code, test],
        Twist::Lists(_) => {
            let listed = write(test, &(README, &readme(std::slice::from_ref(task))));
            vec![code.and_call("read_file", json!({"path": README})), listed]
        }
        Twist::Soaks => {
            let soak = json!({"command": format!("{SOAK} {}", pace.soak_s), "run_in_background": true});
            vec![code, test, Reply::call("bash", soak)]
        }
    }
}

/// The README with the lines that `tasks` add to it.
fn readme(tasks: &[Task]) -> String {
    let seed = SEED.iter().filter(|(path, _)| *path == README).map(|(_, content)| *content);
    let lines = tasks.iter().filter_map(|task| if let Twist::Lists(line) = task.twist { Some(line) } else { None });
    seed.chain(lines).collect()
}
