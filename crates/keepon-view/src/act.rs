//! Carries out what the person asked for, through the store's operations.

use keepon_files::Content;
use keepon_model::Image;
use keepon_settings::Mode;
use keepon_store::{AgentId, Error, Flags, News, Phase, Result, State, refuse};

use crate::Leave;
use crate::feed::Entry;
use crate::keys::Action;
use crate::pages::{self, Body, Page};
use crate::panes::{List, Pane, Target};
use crate::shell::{NOTICE_START, Shell};
use crate::slash::{self, Command};
use crate::state::Scroll;
use crate::theme::{ACCENT, BAD};
use crate::view::{Running, View};

const MAX_SHELL_BYTES: usize = 30_000;
const MAX_DIFF_BYTES: usize = 2 << 20;
const MAX_IMAGES: usize = 20;

/// Before the first commit, it compares with the empty tree.
const DIFF: &str = r#"git rev-parse --git-dir >/dev/null || exit
base=$(git rev-parse -q --verify HEAD || git hash-object -t tree /dev/null)
git -c core.quotePath=false diff --no-color --no-ext-diff --src-prefix=a/ --dst-prefix=b/ "$base" -- || exit
new=$(git -c core.quotePath=false ls-files --others --exclude-standard)
[ -z "$new" ] || printf '\nNot tracked:\n%s\n' "$new""#;

impl View {
    /// What is refused is said on the screen, and the draft stays.
    pub fn act(&mut self, action: Action) -> Option<Leave> {
        self.refresh();
        let leave = self.perform(action).unwrap_or_else(|error| {
            (self.state.list, self.state.page) = (None, None);
            self.state.say(BAD, error.to_string());
            None
        });
        self.refresh();
        leave
    }

    fn perform(&mut self, action: Action) -> Result<Option<Leave>> {
        match action {
            Action::Quit => return Ok(Some(Leave::Quit)),
            Action::Submit => return self.submit(),
            Action::Open(target) => return self.open_target(target),
            Action::Approve { id, always } => drop(self.store.write(|tx| tx.approve(id, always, None))?),
            Action::Deny(id) => {
                let reason = self.state.editor.draft();
                self.store.write(|tx| tx.deny(id, Some(reason.trim()).filter(|reason| !reason.is_empty())))?;
                self.state.editor.finish();
            }
            Action::Interrupt(agent) | Action::Stop(Target::Agent(agent)) => self.interrupt(agent)?,
            Action::Stop(Target::Job(job)) if self.store.job(job)?.ended.is_none() => {
                self.store.write(|tx| tx.request_stop(job))?;
            }
            Action::Stop(_) => {}
            Action::CancelShell => self.running.iter_mut().for_each(|running| running.shell.cancel()),
            // Bypass is never one stray key away.
            Action::NextMode => self.set_mode(match self.state.mode.parse() {
                Ok(Mode::Plan) => Mode::Ask,
                Ok(Mode::Auto) => Mode::Plan,
                _ => Mode::Auto,
            })?,
            Action::Help => self.state.page = Some(pages::help(&self.library)),
            Action::List(pane) => self.state.list = Some(List::new(pane)),
        }
        Ok(None)
    }

    fn interrupt(&self, agent: AgentId) -> Result<()> {
        self.store.write(|tx| {
            let agent = tx.agent(agent)?;
            if agent.state == State::Working || agent.phase != Phase::Idle { tx.interrupt(agent.id) } else { Ok(()) }
        })
    }

    fn open_target(&mut self, target: Target) -> Result<Option<Leave>> {
        match target {
            Target::Agent(id) => {
                self.state.agent = self.store.agent(id)?;
                (self.state.list, self.state.question, self.state.scroll) = (None, None, Scroll::default());
            }
            Target::Elsewhere(name) => {
                refuse!("The transcript of {name} is on its own machine. `keepon send --to {name}` reaches it.")
            }
            Target::Task(id) => self.state.page = Some(pages::task(self.store.task(&id)?)),
            Target::Job(id) => self.show_job(id)?,
            Target::Schedule(id) => {
                self.state.page = self.store.schedule(&id)?.map(|schedule| pages::schedule(schedule, self.state.now));
            }
            Target::Session(id) if id == self.session && self.state.hosted => self.state.list = None,
            Target::Session(id) => match self.store.host_of(&id)?.filter(|_| id != self.session) {
                Some(pid) => refuse!("Process {pid} runs that session. See it with `keepon watch --session {id}`."),
                None => return Ok(Some(Leave::Resume(id))),
            },
        }
        Ok(None)
    }

    fn submit(&mut self) -> Result<Option<Leave>> {
        let draft = self.state.editor.draft();
        let mut leave = None;
        if let Some((name, arguments)) = slash::parse(&draft) {
            match slash::built_in(name) {
                Some(command) => leave = self.command(command, arguments)?,
                None => self.skill(&draft, name, arguments)?,
            }
        } else if let Some(command) = draft.strip_prefix('!') {
            self.shell(command.trim())?;
        } else if !draft.trim().is_empty() {
            self.speak(draft.trim_end().into(), &draft)?;
        }
        self.state.editor.finish();
        self.state.scroll = Scroll::default();
        Ok(leave)
    }

    /// Posts `text`, with the images that the person named in `draft`.
    fn speak(&self, text: String, draft: &str) -> Result<()> {
        let agent = &self.state.agent;
        if agent.kind.runs_an_errand() {
            refuse!("{} is a {}, which takes no messages. Esc goes back to the lead.", agent.name, agent.kind);
        }
        let paths = slash::images(draft).into_iter().map(|path| self.folder.join(path));
        let paths: Vec<_> = paths.filter(|path| path.exists()).take(MAX_IMAGES + 1).collect();
        if paths.len() > MAX_IMAGES {
            refuse!("A prompt takes at most {MAX_IMAGES} images.");
        }
        let mut images = Vec::new();
        for path in paths {
            let read = keepon_files::read(&path, None, None).map_err(|error| Error::Refused(error.to_string()))?;
            if let Content::Image { media_type, base64 } = read.content {
                images.push(Image { media_type, data: base64 });
            }
        }
        self.store.write(|tx| tx.post(agent.id, &News::Prompt { text, images })).map(drop)
    }

    fn skill(&self, draft: &str, name: &str, arguments: &str) -> Result<()> {
        if !self.library.skill(name).is_some_and(|skill| skill.user_invocable) {
            refuse!("There is no command /{name}. /help lists them; to send this as text, put a space before it.");
        }
        let body = self.library.expand(name, arguments).map_err(|error| Error::Refused(error.to_string()))?;
        self.speak(format!("{}\n\n{body}", draft.trim_end()), draft)
    }

    fn command(&mut self, command: Command, argument: &str) -> Result<Option<Leave>> {
        match command {
            Command::Clear | Command::Open(Pane::Sessions) if self.state.watching => {
                refuse!("This view only watches one session. Leave it, and start `keepon` for another.")
            }
            Command::Quit => return Ok(Some(Leave::Quit)),
            Command::Clear => return Ok(Some(Leave::New)),
            Command::Help => return self.perform(Action::Help),
            Command::Open(Pane::Sessions) if !argument.is_empty() => {
                return self.open_target(Target::Session(self.store.session(argument)?.id));
            }
            Command::Open(pane) => return self.perform(Action::List(pane)),
            Command::Model if argument.is_empty() => {
                let text = format!("The model is {}. Change it with /model provider/model.", self.state.model.name);
                self.state.say(ACCENT, text);
            }
            Command::Model => {
                let model = self.services.model(Some(argument)).map_err(Error::Refused)?;
                self.change_flags(|flags| flags.model = Some(model.name.clone()))?;
                self.state.say(ACCENT, format!("The model is now {}.", model.name));
            }
            Command::Mode if argument.is_empty() => {
                let modes = Mode::ALL.map(|mode| format!("{mode:<7} {}", mode.meaning())).join("\n");
                self.state.say(ACCENT, format!("The mode is {}. Change it with /mode NAME.\n{modes}", self.state.mode));
            }
            Command::Mode => {
                let mode = argument.parse().map_err(Error::Refused)?;
                self.set_mode(mode)?;
                self.state.say(ACCENT, format!("The mode is now {mode}: {}.", mode.meaning()));
            }
            Command::Compact if self.store.last_entry(self.state.agent.id)? == 0 => {
                self.state.say(ACCENT, "There is no history to compact yet.");
            }
            Command::Compact => self.store.write(|tx| tx.set_compact(self.state.agent.id, true))?,
            Command::Cost => {
                let (session, agents) = (self.store.session(&self.session)?, self.store.agents(&self.session)?);
                self.state.page = Some(pages::cost(&session, agents));
            }
            Command::Undo | Command::Redo if !matches!(argument, "" | "--redo") => {
                refuse!("/undo and /redo move by one turn, and take no argument.")
            }
            Command::Undo | Command::Redo => {
                let words = self.services.undo(command == Command::Redo || !argument.is_empty());
                self.state.say(ACCENT, words.map_err(Error::Refused)?);
            }
            Command::Diff => self.running = Some(Running { shell: self.start(DIFF, MAX_DIFF_BYTES)?, shown: None }),
        }
        Ok(None)
    }

    fn set_mode(&self, mode: Mode) -> Result<()> {
        self.change_flags(|flags| flags.mode = Some(mode.to_string()))
    }

    fn change_flags(&self, change: impl FnOnce(&mut Flags)) -> Result<()> {
        self.store.write(|tx| {
            let mut flags = tx.session(&self.session)?.flags;
            change(&mut flags);
            tx.set_flags(&self.session, &flags)
        })
    }

    fn start(&mut self, command: &str, most: usize) -> Result<Shell> {
        if self.running.is_some() {
            refuse!("Your last command still runs. Wait for it, or cancel it with Esc.");
        }
        let shell = Shell::start(self.services.command(command), most, self.wake.clone());
        let shell = shell.map_err(|error| Error::Refused(format!("The command could not start: {error}")))?;
        self.state.shell = Some(self.store.now());
        Ok(shell)
    }

    fn shell(&mut self, command: &str) -> Result<()> {
        if command.is_empty() {
            refuse!("Type a command after the `!`, such as `!git status`.");
        }
        let (shell, agent) = (self.start(command, MAX_SHELL_BYTES)?, self.state.agent.clone());
        let entry = Entry::Shell { command: command.into(), output: String::new(), ending: None };
        let index = self.state.feed_of(&agent.name).push(entry);
        self.running = Some(Running { shell, shown: Some((agent, index)) });
        Ok(())
    }

    pub fn show_shell_output(&mut self) {
        if let Some(Running { shell, shown: Some((agent, index)) }) = &self.running
            && let Some(item) = self.state.feed_of(&agent.name).change(*index)
            && let Entry::Shell { output, .. } = &mut item.entry
        {
            *output = shell.output();
        }
    }

    pub fn shell_ended(&mut self, code: Option<i32>) {
        let Some(Running { shell, shown }) = self.running.take() else { return };
        self.state.shell = None;
        let how = match code {
            _ if shell.cancelled => "cancelled".into(),
            Some(code) => format!("exit status {code}"),
            None => "ended by a signal".into(),
        };
        let text = shell.finish();
        let Some((agent, index)) = shown else { return self.show_diff(code, &how, text) };
        let feed = self.state.feed_of(&agent.name);
        feed.echoes += 1;
        let Some(Entry::Shell { command, output, ending }) = feed.change(index).map(|item| &mut item.entry) else {
            return;
        };
        let notice = News::notice(format!("{NOTICE_START}\n$ {command}\n{}\n({how})", text.trim_end()));
        (*output, *ending) = (text, Some(if code == Some(0) { String::new() } else { how }));
        if let Err(error) = self.store.write(|tx| tx.post(agent.id, &notice)) {
            self.state.say(BAD, error.to_string());
        }
    }

    fn show_diff(&mut self, code: Option<i32>, how: &str, output: String) {
        match code {
            Some(0) if output.is_empty() => self.state.say(ACCENT, "There are no uncommitted changes."),
            Some(0) => self.state.page = Some(Page::new("Uncommitted changes", Body::Diff(output))),
            _ => self.state.say(BAD, format!("No diff ({how}). {output}")),
        }
    }
}
