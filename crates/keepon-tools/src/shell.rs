//! `bash`, `job_output` and `kill_job`.

use std::rc::Rc;
use std::time::Duration;

use keepon_agent::{Answer, Invocation, Tool, ToolError, spec};
use keepon_commands::{Commands, Finished, Use, explain_refusal};
use keepon_jobs::Spec;
use keepon_model::ToolSpec;
use keepon_store::{Job, JobKind, JobStatus, NewJob, Output, millis, refuse};
use schemars::JsonSchema;
use serde::Deserialize;

const OUTPUT_CHARS: usize = 30_000;

pub struct Bash(pub Rc<Commands>);

#[derive(Deserialize, JsonSchema)]
struct BashArgs {
    command: String,
    /// Kill it after this long
    timeout_s: Option<f64>,
    /// Return a job id at once
    #[serde(default)]
    run_in_background: bool,
    /// For a server: in the background, no timeout, stopped when the run ends
    #[serde(default)]
    service: bool,
    /// Only after the sandbox refused it; asks the person
    #[serde(default)]
    unsandboxed: bool,
}

#[async_trait::async_trait(?Send)]
impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        let description = "Run a command in a fresh `bash -c` in your working folder, with no stdin or terminal. cd and \
                           variables do not carry over. A slow command moves to the background by itself; the end of a \
                           background job arrives as a <task_notification>.";
        spec::<BashArgs>("bash", description)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (commands, args) = (&self.0, call.args::<BashArgs>()?);
        let spec = self.job_spec(call, &args)?;
        let kind = if args.service { JobKind::Service } else { JobKind::Command };
        let background = args.run_in_background || args.service;
        let mut recorded = None;
        call.transact(|tx| {
            let job =
                tx.record_job(call.agent, &NewJob { key: &call.job_key(), kind, command: &args.command, spec: &spec })?;
            if background {
                tx.admit_background_job(&job.session)?;
                let text =
                    format!("Started job {} in the background. {}", tx.move_to_background(&job)?, what_follows(kind));
                tx.answer(call.pending.id, &Output::text(text))?;
            }
            recorded = Some(job);
            Ok(())
        })?;
        let Some(job) = recorded else { return Ok(Answer::Stored) };
        if background {
            commands.jobs.watch(&job);
            return Ok(Answer::Stored);
        }
        match self.wait_in_foreground(call, &job).await? {
            Some(finished) => {
                let text = explain_refusal(finished.report(OUTPUT_CHARS), !finished.passed(), spec.sandbox.as_ref());
                Ok(Answer::Output(Output { is_error: !finished.passed(), ..Output::text(text) }))
            }
            None => Ok(Answer::Stored),
        }
    }
}

impl Bash {
    fn job_spec(&self, call: Invocation<'_>, args: &BashArgs) -> Result<Spec, ToolError> {
        if args.command.trim().is_empty() || args.command.contains('\0') {
            refuse!("The command is empty or holds a NUL character. Give a shell command as plain text.");
        }
        let (commands, place) = (&self.0, self.0.workplace(call.agent)?);
        let spec = commands.spec(&place, &commands.with_environment(&call.agent.session, &args.command));
        let timeout = match args.timeout_s.filter(|seconds| *seconds > 0.0) {
            Some(seconds) => Some(Duration::from_millis(millis(seconds) as u64)),
            None => spec.timeout.filter(|_| !args.service),
        };
        let mode = commands.mode(&call.agent.session)?;
        let is_confined = commands.policy.confines(mode) && !args.unsandboxed;
        let sandbox = is_confined.then(|| commands.policy.sandbox(mode, &place, Use::Command(&args.command))).flatten();
        Ok(Spec { timeout, sandbox, ..spec })
    }

    /// Returns `None` once the call has been answered with the name of the job, which goes on in the background.
    async fn wait_in_foreground(&self, call: Invocation<'_>, job: &Job) -> Result<Option<Finished>, ToolError> {
        let (commands, patience) = (&self.0, millis(self.0.settings.jobs.foreground_s));
        // After a kill the time may be up, though the command ended long ago: leave a moment to collect it.
        let left = (job.started + patience - call.store.now()).clamp(patience.min(250), patience);
        if let Ok(finished) = tokio::time::timeout(Duration::from_millis(left as u64), commands.jobs.wait(job)).await {
            return Ok(Some(finished?));
        }
        if call.store.job(job.id)?.status != JobStatus::Running {
            return Ok(Some(commands.jobs.wait(job).await?));
        }
        let so_far = keepon_jobs::tail(&call.store.job_folder(job), 2000);
        call.commit(|tx| {
            let name = tx.move_to_background(job)?;
            Ok(format!(
                "Still running, so it goes on in the background as job {name}. {}\nOutput so far:\n{so_far}",
                what_follows(job.kind)
            ))
        })?;
        Ok(None)
    }
}

fn what_follows(kind: JobKind) -> &'static str {
    match kind {
        JobKind::Service => "See its output with job_output, and stop it with kill_job.",
        _ => "Its end will arrive as a <task_notification>. Do other work meanwhile, or end your turn; do not poll.",
    }
}

#[derive(Deserialize, JsonSchema)]
struct JobArgs {
    id: String,
}

fn named_job(call: Invocation<'_>) -> Result<(String, Job), ToolError> {
    let JobArgs { id } = call.args()?;
    let job = call.store.job_named(&call.agent.session, id.trim())?;
    Ok((id, job))
}

pub struct JobOutput;

#[async_trait::async_trait(?Send)]
impl Tool for JobOutput {
    fn spec(&self) -> ToolSpec {
        spec::<JobArgs>("job_output", "A background job's status and its output so far.")
    }

    fn reads_only(&self) -> bool {
        true
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (id, job) = named_job(call)?;
        let code = job.exit_code.map(|code| format!(", exit code {code}")).unwrap_or_default();
        let output = keepon_jobs::output(&call.store.job_folder(&job), OUTPUT_CHARS).text;
        Ok(Answer::text(format!("Job {id}: {}{code}.\n{output}", job.status)))
    }
}

pub struct KillJob(pub Rc<Commands>);

#[async_trait::async_trait(?Send)]
impl Tool for KillJob {
    fn spec(&self) -> ToolSpec {
        spec::<JobArgs>("kill_job", "Stop a background job and its children.")
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (id, job) = named_job(call)?;
        self.0.jobs.stop(std::slice::from_ref(&job)).await?;
        Ok(Answer::text(match call.store.job(job.id)?.status {
            JobStatus::Killed => format!("Job {id} was killed."),
            status => format!("Job {id} had ended already: {status}."),
        }))
    }
}
