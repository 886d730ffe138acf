//! The first snapshot of a repository with 50,000 files, and a later one beside `git status`.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use keepon_undo::{History, Turn};

type Fallible<T> = Result<T, Box<dyn Error>>;

const FILES: usize = 50_000;
const ROUNDS: usize = 15;

fn main() -> Fallible<()> {
    let scratch = tempfile::tempdir()?;
    let project = scratch.path().canonicalize()?.join("project");
    let file = |number: usize| project.join(format!("package-{}/module-{}/{number}.rs", number / 1000, number / 20));
    for number in 0..FILES {
        fs::create_dir_all(file(number).with_file_name(""))?;
        fs::write(file(number), format!("pub const NUMBER: usize = {number};\n").repeat(30))?;
    }
    fs::write(project.join(".gitignore"), "target/\n*.log\n")?;
    for args in [&["init"][..], &["add", "."], &["commit", "-qm", "Start"], &["status"]] {
        git(&project, args)?;
    }
    let history = History::new(scratch.path(), &project, Some(&project.join(".git")), Vec::new());
    let snapshot = |id| -> Fallible<Duration> {
        let began = Instant::now();
        let recording = history.record(Turn { session: "bench".into(), id, title: String::new() })?;
        let took = began.elapsed();
        recording.finish()?;
        Ok(took)
    };
    println!("first snapshot of {FILES} files: {:.1} s", snapshot(0)?.as_secs_f64());
    for changed in [0, 10] {
        let (mut statuses, mut snapshots) = (Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            (0..changed).try_for_each(|number| fs::write(file(number * 4999), format!("{round}\n")))?;
            statuses.push(git(&project, &["status"])?);
            snapshots.push(snapshot(1)?);
        }
        let (status, later) = (median_ms(statuses), median_ms(snapshots));
        println!("{changed} files changed: {later:.0} ms, {:.2} times `git status` ({status:.0} ms)", later / status);
    }
    Ok(())
}

fn git(project: &Path, args: &[&str]) -> Fallible<Duration> {
    let settings = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "maintenance.auto=false"];
    let began = Instant::now();
    let ran = Command::new("git").args(settings).args(args).current_dir(project).output()?;
    if ran.status.success() { Ok(began.elapsed()) } else { Err(String::from_utf8_lossy(&ran.stderr).into()) }
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
