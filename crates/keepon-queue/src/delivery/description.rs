//! The text of a pull request. Only its `Closes` lines are live: all that others wrote is shown as it is.

use keepon_forge::{Text, code, fenced, inert, plain};
use keepon_store::{Review, Task};
use keepon_text::shorten;

const START: &str = "<!-- keepon: what follows is rewritten as tasks land -->";
const END: &str = "<!-- keepon: end -->";
/// GitHub takes 65,536 characters, and the person may want some.
const MOST_BYTES: usize = 56_000;
const MOST_CLOSED: usize = 1000;
const MOST_FLAGS: usize = 10;
const TITLE_CHARS: usize = 200;

/// The issue that a task stands for.
pub fn issue_task_id(number: u64) -> String {
    format!("gh-{number}")
}

fn issue_of(task: &Task) -> Option<u64> {
    task.id.strip_prefix("gh-")?.parse().ok().filter(|&number| issue_task_id(number) == task.id)
}

/// `asked` is how many of the tasks are not follow-ups.
pub(super) fn describe(tasks: &[(Task, Review)], asked: usize, team_check: Option<&str>) -> Text {
    let first = tasks.first().map(|(task, _)| task.subject.split_whitespace().collect::<Vec<_>>().join(" "));
    let first: String = first.unwrap_or_default().chars().filter(|c| !c.is_control()).take(TITLE_CHARS).collect();
    let title = inert(&if asked > 1 { format!("{first}, and {} more", asked - 1) } else { first });

    let issues = tasks.iter().filter(|(task, _)| task.commit.is_some()).filter_map(|(task, _)| issue_of(task));
    let mut body: String = issues.take(MOST_CLOSED).map(|number| format!("Closes #{number}\n")).collect();
    let share = (MOST_BYTES / 4 / tasks.len().max(1)).clamp(200, 4000);
    for (place, (task, review)) in tasks.iter().enumerate() {
        let section = section(task, review, team_check, share);
        if body.len() + section.len() > MOST_BYTES {
            body += &format!("\n{} more tasks are in the commits.\n", tasks.len() - place);
            break;
        }
        body += &section;
    }
    Text { title, body: format!("{START}\n{body}\n{END}") }
}

fn section(task: &Task, review: &Review, team_check: Option<&str>, share: usize) -> String {
    let quoted = |heading: &str, text: &str| {
        (!text.trim().is_empty()).then(|| format!("**{heading}**\n\n{}", fenced(&shorten(text, share))))
    };
    let landed = match &task.commit {
        Some(commit) => format!("landed as {commit}: {}", review.findings.size_in_words()),
        None => "changed no file".into(),
    };
    let flags = &review.findings.flags;
    let flags = flags
        .iter()
        .take(MOST_FLAGS)
        .map(|flag| format!("- Flag: {}", plain(&shorten(&flag.to_string(), 300))))
        .chain(flags.len().checked_sub(MOST_FLAGS + 1).map(|more| format!("- {} more flags", more + 1)));
    let facts = [format!("- Task {} {landed}", code(&task.id)), format!("- {}", checks(task, team_check))];
    let facts = facts.into_iter().chain(flags).chain(review.is_cleared.then(|| "- A person let it land".into()));
    let parts = [
        Some(format!("### {}", plain(&shorten(&task.subject, 300)))),
        Some(facts.collect::<Vec<_>>().join("\n")),
        quoted("Asked", &task.description),
        quoted("Done", task.result.as_deref().unwrap_or_default()),
        review.judgement.as_ref().and_then(|judgement| quoted("Review, by a model", &judgement.in_words())),
    ];
    parts.into_iter().flatten().map(|part| format!("\n{part}\n")).collect()
}

fn checks(task: &Task, team_check: Option<&str>) -> String {
    let mut commands: Vec<_> = task.check.as_deref().into_iter().chain(team_check).collect();
    commands.dedup();
    let commands = commands.iter().map(|command| code(&shorten(command, 300))).collect::<Vec<_>>().join(" and ");
    let flaky = if task.flaky.is_some() { ", at the second try" } else { "" };
    match &task.checked_with {
        _ if task.checked && commands.is_empty() => format!("Checked{flaky}"),
        _ if task.checked => format!("Passed {commands} in a clean checkout{flaky}"),
        Some(other) => format!("Passed {commands} only together with task {}", code(other)),
        None => "Not checked".into(),
    }
}

/// What the pull request is to say now. What a person has written around keepon's part stays, as does their title.
pub(super) fn revised(there: &Text, our_last_title: &str, ours: &Text) -> Text {
    let title = if there.title == our_last_title { &ours.title } else { &there.title };
    let part = there.body.split_once(START).and_then(|(before, rest)| Some((before, rest.rsplit_once(END)?.1)));
    let body = match part {
        Some((before, after)) => format!("{before}{}{after}", ours.body),
        None => format!("{}\n\n{}", there.body, ours.body).trim_start().into(),
    };
    Text { title: title.clone(), body }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(title: &str, body: &str) -> Text {
        Text { title: title.into(), body: body.replace('[', START).replace(']', END) }
    }

    #[test]
    fn what_a_person_wrote_is_kept() {
        let ours = text("New", "[two]");
        assert_eq!(revised(&text("Old", "[one ] [ quoted]"), "Old", &ours), ours);
        assert_eq!(revised(&text("Mine", "Hi [one] bye"), "Old", &ours), text("Mine", "Hi [two] bye"));
        assert_eq!(revised(&text("Mine", "Hi"), "", &ours), text("Mine", "Hi\n\n[two]"));
    }
}
