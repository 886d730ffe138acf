//! All that a seed decides before the run: the board, the team, the settings, the kills and what the person does.

use fastrand::Rng;
use keepon_script::Dialect;
use keepon_store::{Flags, Millis, NewTask};
use serde_json::{Value, json};

/// A task with this description fails until a person has left a note on it.
pub const TRAP: &str = "This cannot be done yet.";
pub const TEAM_CHECK: &str = "test all";
/// US dollars for a million tokens in, and out.
pub const PRICE: (f64, f64) = (3.0, 15.0);
const SKILLS: [&str; 3] = ["rust", "sql", "docs"];
/// None of them runs a command.
const TOOLS: &str = "subagent create_tasks list_tasks claim_task complete_task update_task schedule_cron \
                     spawn_teammate request_shutdown send_message submit_plan review_plan";

pub struct Scenario {
    pub seed: u64,
    pub dialect: Dialect,
    pub settings: Value,
    pub flags: Flags,
    pub max_requests: usize,
    /// The queue's lanes and its batch. `None` has all work in the project folder.
    pub queue: Option<(usize, usize)>,
    /// The window that the server has, which may be less than the settings say.
    pub true_window: u64,
    /// How many tokens the server counts for four bytes. A high one makes teammates start their next task afresh.
    pub token_weight: u64,
    /// On the board before the first host.
    pub board: Vec<NewTask>,
    /// What the lead creates and spawns, if it gets a prompt.
    pub planned: Vec<NewTask>,
    pub spawned: Vec<Value>,
    /// Everybody who may come to exist.
    pub names: Vec<String>,
    /// Faults stop after this many requests.
    pub stormy_requests: usize,
    pub fault_rate: f64,
    /// For each kill, the commits since the one before.
    pub kills: Vec<u64>,
    /// Each with its time from the start, in order.
    pub deeds: Vec<(Millis, Deed)>,
}

pub enum Deed {
    Mail {
        to: String,
    },
    Prompt {
        to: String,
    },
    Add(Box<NewTask>),
    Cancel(String),
    Compact(String),
    Stop,
    Commit {
        is_broken: bool,
    },
    /// The file of this task, with no commit.
    Edit(String),
}

pub fn pick<T: Clone>(dice: &mut Rng, among: &[T]) -> T {
    among[dice.usize(..among.len())].clone()
}

fn some_of(dice: &mut Rng, among: impl IntoIterator<Item = impl ToString>, chance: f64) -> Vec<String> {
    among.into_iter().filter(|_| dice.f64() < chance).map(|item| item.to_string()).collect()
}

pub fn task_id(number: usize) -> String {
    format!("t{number}")
}

/// It may wait for any of the first `earlier` tasks.
fn task(dice: &mut Rng, number: usize, earlier: usize) -> NewTask {
    NewTask {
        id: Some(task_id(number)),
        subject: format!("Part {number}"),
        description: if dice.f64() < 0.06 { TRAP } else { "Do it." }.into(),
        blocked_by: some_of(dice, (0..earlier).map(task_id), 0.3),
        needs: some_of(dice, SKILLS, 0.15),
        priority: dice.i64(-1..3),
        ..NewTask::default()
    }
}

fn member(dice: &mut Rng, name: &str) -> Value {
    json!({"name": name, "capabilities": some_of(dice, SKILLS, 0.7), "plan_approval": dice.f64() < 0.3})
}

fn deed(dice: &mut Rng, names: &[String], on_board: usize, new_task: usize) -> Deed {
    match dice.u8(..15) {
        0..4 => Deed::Mail { to: pick(dice, names) },
        4 => Deed::Prompt { to: pick(dice, names) },
        5 => Deed::Add(Box::new(task(dice, new_task, on_board))),
        6..8 => Deed::Cancel(task_id(dice.usize(..on_board))),
        8 => Deed::Compact(pick(dice, names)),
        9 => Deed::Stop,
        10..13 => Deed::Commit { is_broken: dice.f64() < 0.3 },
        _ => Deed::Edit(task_id(dice.usize(..on_board))),
    }
}

fn settings(dice: &mut Rng, dialect: Dialect, window: u64, max_requests: usize, roster: &[Value]) -> Value {
    let price = json!({"input": PRICE.0, "output": PRICE.1});
    let model = json!({"context_window": window, "max_output": pick(dice, &[4000, 32_000]), "price": price});
    let mut settings = json!({
        "model": "sim/first",
        "providers": {"sim": {"api": dialect.api(), "base_url": "http://simulation.invalid"}},
        "models": {"sim/first": model, "sim/second": model},
        "recovery": {"max_retries": pick(dice, &[1, 10]), "patience_s": pick(dice, &[0, 3600])},
        "agents": roster,
        "team": {
            "worktrees": false,
            "max_requests": max_requests,
            "max_attempts": dice.u8(1..=3),
            "idle_timeout_s": pick(dice, &[1, 60]),
            "shutdown_grace_s": pick(dice, &[1, 10]),
        },
    });
    if dice.bool() {
        settings["fallback_model"] = json!("sim/second");
    }
    if dice.f64() < 0.3 {
        settings["team"]["model"] = json!("sim/second");
    }
    settings
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let dice = &mut Rng::with_seed(seed);
        let (led, team) = (dice.f64() < 0.7, dice.f64() < 0.3);
        let workers = dice.usize(usize::from(!led && !team)..=2);
        let mut members = |names: &[&str], wanted: bool| -> Vec<_> {
            let count = if wanted { dice.usize(1..=names.len()) } else { 0 };
            names[..count].iter().map(|name| member(dice, name)).collect()
        };
        let (roster, mut spawned) = (members(&["ada", "bob", "cyd"], team), members(&["dee", "eve"], led));
        spawned.iter_mut().filter(|_| dice.bool()).for_each(|member| member["prompt"] = json!("Look around."));
        let mut names = vec![keepon_store::LEAD.to_owned()];
        names.extend(roster.iter().chain(&spawned).filter_map(|member| member["name"].as_str()).map(String::from));
        names.extend((1..=workers).map(|number| format!("worker-{number}")));

        let on_board = dice.usize(1..=4);
        let all = on_board + if led { dice.usize(1..=3) } else { 0 };
        let mut board: Vec<_> = (0..all).map(|number| task(dice, number, number)).collect();
        let mut planned = board.split_off(on_board);
        dice.shuffle(&mut planned);
        let mut deeds: Vec<_> =
            (0..dice.usize(..=6)).map(|n| (dice.i64(0..15_000), deed(dice, &names, on_board, all + n))).collect();
        deeds.sort_by_key(|(time, _)| *time);

        let (dialect, max_requests) = (pick(dice, &Dialect::ALL), dice.usize(1..=4));
        let (window, token_weight) = pick(dice, &[(4000, 1), (5000, 1), (7000, 1), (200_000, 1), (200_000, 20)]);
        let mut settings = settings(dice, dialect, window, max_requests, &roster);
        // A lead that has no teammate yet completes its tasks in the project folder, where no check here can run.
        let queue = (dice.f64() < 0.9 && (team || workers > 0)).then(|| (dice.usize(1..=3), pick(dice, &[1, 1, 2, 4])));
        if let Some((lanes, batch)) = queue {
            let more = json!({"worktrees": true, "branch": "main", "check": TEAM_CHECK, "parallel_checks": lanes, "batch": batch});
            more.as_object().into_iter().flatten().for_each(|(key, value)| settings["team"][key] = value.clone());
            settings["team"]["review"] = json!(dice.f64() < 0.35);
            board.iter_mut().filter(|_| dice.f64() < 0.3).for_each(|task| task.check = task.id.clone());
        }
        Self {
            seed,
            dialect,
            settings,
            queue,
            flags: Flags {
                // Else a system with no sandbox would refuse the checks.
                trust: true,
                led,
                team,
                workers: Some(workers).filter(|&count| count > 0),
                tools: Some(TOOLS.split_whitespace().map(String::from).collect()),
                ..Flags::default()
            },
            max_requests,
            true_window: if token_weight == 1 && dice.f64() < 0.3 { 4000 } else { window },
            token_weight,
            board,
            planned,
            spawned,
            names,
            stormy_requests: dice.usize(..40),
            fault_rate: pick(dice, &[0.05, 0.2, 0.4]),
            kills: (0..dice.usize(..=6)).map(|_| dice.u64(1..=100)).collect(),
            deeds,
        }
    }
}
