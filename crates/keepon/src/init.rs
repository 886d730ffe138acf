//! `keepon init`: a first settings file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use keepon_host::Place;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::{input, out};

pub fn run(place: &Place) -> Result<(), Failure> {
    let (root, file) = (&place.project.checkout, place.files().config());
    let folder = file.parent().unwrap_or(root);
    fs::create_dir_all(folder).map_err(Failure::file("make", folder))?;
    create(&folder.join(".gitignore"), "*\n!config.json\n")?;
    let mut team = likely_commands(|name| {
        let path = root.join(name);
        path.is_file().then(|| input::read(&path, 1).unwrap_or_default())
    });
    team["review"] = true.into();
    let agents = json!([{"name": "ada", "role": "developer"}, {"name": "bo", "role": "developer"}]);
    let (mut settings, is_strict) = (json!({"agents": agents, "team": team}), keepon_sandbox::support().closes_paths());
    if is_strict {
        settings["permissions"] = json!({"strict": true});
    }
    if !create(&file, &format!("{settings:#}\n"))? {
        return out::say(format!("{} is there already, and was left as it is.", file.display()));
    }
    let check = match team["check"].as_str() {
        Some(check) => format!("A task lands only if `{check}` passes; change `team.check` if that is wrong."),
        None => "Set `team.check` to the command that tests this project, or tasks land unchecked.".into(),
    };
    let strict = match is_strict {
        true => "Commands cannot read your credentials; `permissions.strict` switches that off.",
        false => "Commands can read your credentials, since this system cannot enforce `permissions.strict`.",
    };
    out::say(format!(
        "Wrote {}.\n{check}\nA reviewer reads each task first; `team.review` switches that off.\n{strict}\nNext: `keepon doctor`, then `keepon task add SUBJECT` and `keepon run --team`.",
        file.display()
    ))
}

/// Returns whether the file is new.
fn create(path: &Path, text: &str) -> Result<bool, Failure> {
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true).map_err(Failure::file("write", path)),
    }
}

/// `team.check`, and `team.setup` where a new checkout needs one. `file` gives a file's text if it is there.
fn likely_commands(file: impl Fn(&str) -> Option<String>) -> Value {
    const MARKS: [(&str, &str); 10] = [
        ("Cargo.toml", "cargo test"),
        ("go.mod", "go test ./..."),
        ("uv.lock", "uv run pytest"),
        ("poetry.lock", "poetry run pytest"),
        ("pyproject.toml", "python3 -m pytest"),
        ("pytest.ini", "python3 -m pytest"),
        ("setup.py", "python3 -m pytest"),
        ("gradlew", "./gradlew test"),
        ("pom.xml", "mvn test"),
        ("mix.exs", "mix test"),
    ];
    const NODE: [(&str, &str, &str); 4] = [
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
        ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
        ("bun.lock", "bun install --frozen-lockfile", "bun run test"),
        ("package-lock.json", "npm ci", "npm test"),
    ];
    let package: Value = file("package.json").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    // `npm init` writes a test script that only fails.
    if package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified")) {
        let found = NODE.into_iter().find(|(lock, ..)| file(lock).is_some());
        let (_, setup, check) = found.unwrap_or(("", "npm install --no-package-lock", "npm test"));
        return json!({"setup": setup, "check": check});
    }
    let make = || file("Makefile")?.lines().any(|line| line.starts_with("test:")).then_some("make test");
    let check = MARKS.into_iter().find(|(mark, _)| file(mark).is_some()).map(|found| found.1).or_else(make);
    // Whether or not it is active when keepon starts.
    let venv = [".venv", "venv", "env"].into_iter().find(|venv| file(&format!("{venv}/pyvenv.cfg")).is_some());
    let python = venv.map_or("python3".into(), |venv| format!("{venv}/bin/python"));
    check.map_or_else(|| json!({}), |check| json!({"check": check.replace("python3", &python)}))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_check_follows_from_the_files() {
        let tested = ("package.json", r#"{"scripts": {"test": "vitest"}}"#);
        let untested = ("package.json", r#"{"scripts": {"test": "echo no test specified && exit 1"}}"#);
        for (files, check) in [
            (vec![("Cargo.toml", ""), untested], Some("cargo test")),
            (vec![tested, ("pnpm-lock.yaml", "")], Some("pnpm test")),
            (vec![("pyproject.toml", ""), (".venv/pyvenv.cfg", "")], Some(".venv/bin/python -m pytest")),
            (vec![("Makefile", "all:\ntest: all\n")], Some("make test")),
            (vec![("Makefile", "all:\n"), untested], None),
        ] {
            let team =
                super::likely_commands(|name| files.iter().find(|file| file.0 == name).map(|file| file.1.into()));
            assert_eq!(team["check"].as_str(), check);
        }
    }
}
