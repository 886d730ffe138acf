//! Whether a session stays flat: time for a step and memory over 5,000 steps, and the time to resume it.
//! The model is a script that answers at once, and its own time to read a request is counted in. Linux only.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use keepon_script::{Options, Reply, Server};
use serde_json::json;

type Fallible<T> = Result<T, Box<dyn Error>>;

const BLOCK: usize = 1000;
const COMPACT_AT: u64 = 50_000;

fn main() -> Fallible<()> {
    session(5000)?;
    session(200)
}

fn session(steps: usize) -> Fallible<()> {
    let home = tempfile::tempdir()?;
    let (_server, arrivals) = serve(home.path(), steps)?;
    let mut host = keepon(home.path()).args(["run", "Do the work."]).spawn()?;
    let (mut last, mut gaps, mut compactions) = (arrivals.recv()?.0, Vec::new(), 0);
    let mut step = 0;
    while step < steps {
        let (arrived, is_compaction) = arrivals.recv_timeout(Duration::from_secs(60))?;
        gaps.push(arrived - std::mem::replace(&mut last, arrived));
        if is_compaction {
            compactions += 1;
            continue;
        }
        step += 1;
        // The last request ends the run, so the host is looked at just before it.
        if (step + 1) % BLOCK == 0 {
            let (median, peak) = (median_ms(std::mem::take(&mut gaps)), peak_mib(host.id())?);
            println!("to step {}: {median:.1} ms a step, peak {peak:.1} MiB, {compactions} compactions", step + 1);
        }
    }
    host.wait()?;
    let resumes = (0..9).map(|_| {
        let began = Instant::now();
        keepon(home.path()).args(["run", "--continue", "And again."]).status()?;
        Ok(arrivals.try_iter().next().ok_or("the resumed run made no request")?.0 - began)
    });
    println!("resume after {steps} steps: {:.1} ms to the first request", median_ms(resumes.collect::<Fallible<_>>()?));
    Ok(())
}

/// A model that runs `steps` commands of about 1 KiB of output each, and reports when each request has been read.
fn serve(home: &Path, steps: usize) -> Fallible<(Server, Receiver<(Instant, bool)>)> {
    let ((arrived, arrivals), done) = (mpsc::channel(), AtomicUsize::new(0));
    let server = Server::start_with(Options { forget: true, ..Options::default() }, move |request| {
        let _ = arrived.send((Instant::now(), request.is_compaction()));
        if request.is_compaction() {
            return Reply::text("Earlier steps printed numbers.").into();
        }
        match done.fetch_add(1, Ordering::Relaxed) {
            step if step < steps => {
                Reply::call("bash", json!({"command": format!("seq {} {}", 10_000 + step, 10_170 + step)})).into()
            }
            _ => Reply::text("Done.").into(),
        }
    })?;
    let providers = json!({"script": {"api": "anthropic", "base_url": server.url()}});
    fs::create_dir_all(home.join(".config/keepon"))?;
    fs::create_dir(home.join("project"))?;
    let settings = json!({"model": "script/main", "providers": providers, "compact_at": COMPACT_AT});
    fs::write(home.join(".config/keepon/config.json"), settings.to_string())?;
    Ok((server, arrivals))
}

fn keepon(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_keepon"));
    command.env_clear().env("HOME", home).env("PATH", "/usr/bin:/bin").current_dir(home.join("project"));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times.get(times.len() / 2).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
}

fn peak_mib(pid: u32) -> Fallible<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()).ok_or("no VmHWM")?;
    Ok(kib.parse::<f64>()? / 1024.0)
}
