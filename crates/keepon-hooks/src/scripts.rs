//! The scripts that a hook's command names, so that in a teammate's clone the project folder's own can be run.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::hooks::{Hook, Hooks};

/// What comes before the word, the word's quote if any, its way to the project's top, and its path from there.
const WORD: &str = r#"(?x)
    (?P<before> ^ | [\s;&|(] )
    (?P<open> ["']? )
    (?P<top> \$CLAUDE_PROJECT_DIR"?/ | \$\{CLAUDE_PROJECT_DIR\}"?/ | \./ )?
    (?P<path> [\w.@+-]+ (?: /[\w.@+-]+ )* )
    (?P<close> ["']? )"#;
/// A command's start, and a program that takes its script as the next word.
const RUNS: &str = r"(?x)
    (?: ^ | [;&|(\n] | \b(?:then|else|do|exec) ) \s* (?: \w+=\S* \s+ )*
    (?P<program> (?: (?:\S*/)? (?:env|uv|npx|bun|deno|poetry) \s+ (?:run\s+)? )?
        (?: (?:\S*/)? (?:(?:ba|z|da)?sh|python[\d.]*|node|ruby|perl|php|tsx|source|\.) \s+ )? (?: -\S+ \s+ )* ) $";

static PATTERNS: LazyLock<Option<(Regex, Regex)>> = LazyLock::new(|| Regex::new(WORD).ok().zip(Regex::new(RUNS).ok()));

impl Hooks {
    /// The words of each, on one line.
    pub fn commands(&self) -> Vec<String> {
        self.groups.iter().flat_map(|group| &group.hooks).map(|hook| hook.argv.join(" ")).collect()
    }
}

impl Hook {
    /// Its words, with each script for which `replacement` gives a path replaced by that. A script is a path from the
    /// project's top that is run, or lies in `.claude`.
    pub fn argv_with(&self, replacement: impl Fn(&Path) -> Option<PathBuf>) -> Vec<String> {
        let [shell, flag, command] = &self.argv[..] else { return self.words_with(replacement) };
        let Some((word, runs)) = PATTERNS.as_ref().filter(|_| shell == "sh" && flag == "-c") else {
            return self.words_with(replacement);
        };
        let replace = |found: &Captures| {
            let (whole, path, top) =
                (found.get_match(), &found["path"], found.name("top").map_or("", |top| top.as_str()));
            let is_quoted_whole = found["open"].len() == found["close"].len() + usize::from(top.contains('"'));
            let is_run = runs
                .captures(&command[..whole.start() + found["before"].len()])
                .is_some_and(|start| !start["program"].is_empty() || !top.is_empty() || path.contains('/'));
            match (is_quoted_whole && (is_run || path.starts_with(".claude/")))
                .then(|| replacement(Path::new(path)))
                .flatten()
            {
                Some(script) => format!("{}'{}'", &found["before"], script.to_string_lossy().replace('\'', r"'\''")),
                None => whole.as_str().into(),
            }
        };
        vec![shell.clone(), flag.clone(), word.replace_all(command, replace).into()]
    }

    /// With no shell, the script is the program itself or lies in `.claude`.
    fn words_with(&self, replacement: impl Fn(&Path) -> Option<PathBuf>) -> Vec<String> {
        let each = |(place, word): (usize, &String)| {
            let path = word.trim_start_matches("${CLAUDE_PROJECT_DIR}/").trim_start_matches("./");
            let is_script = path.starts_with(".claude/") || place == 0 && word.contains('/');
            is_script
                .then(|| replacement(Path::new(path)))
                .flatten()
                .map_or(word.clone(), |path| path.to_string_lossy().into())
        };
        self.argv.iter().enumerate().map(each).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_scripts_are_replaced() {
        for (command, expected) in [
            ("python3 .claude/hooks/a.py b.txt", "python3 '/p/.claude/hooks/a.py' b.txt"),
            (r#""$CLAUDE_PROJECT_DIR"/scripts/lint.sh src/a.c"#, "'/p/scripts/lint.sh' src/a.c"),
            (r#"bash -e "${CLAUDE_PROJECT_DIR}/lint.sh""#, "bash -e '/p/lint.sh'"),
            ("cd sub && X=1 ./lint.sh; uv run tools/a.py", "cd sub && X=1 '/p/lint.sh'; uv run '/p/tools/a.py'"),
            ("jq -f .claude/guard.jq", "jq -f '/p/.claude/guard.jq'"),
            (r#"cd "$CLAUDE_PROJECT_DIR" && ! grep -q x a.txt src/b.txt"#, ""),
            (r#"echo "run .claude/hooks/a.py""#, ""),
        ] {
            let argv = ["sh", "-c", command].map(String::from).into();
            let hook = Hook { argv, ..Hook::default() };
            let replaced = hook.argv_with(|path| path.extension().map(|_| Path::new("/p").join(path)));
            assert_eq!(replaced[2], if expected.is_empty() { command } else { expected });
        }
    }
}
