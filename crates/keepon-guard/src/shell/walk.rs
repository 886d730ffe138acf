//! Walks the syntax tree, keeping track of the folder and of simple variables.

use std::mem::take;
use std::path::Path;

use tree_sitter::Node;

use super::grammar::{
    children, hides_command, indent_escapes, is_intricate, is_quoted, line_ends, stray_arguments, syntax, touch,
};
use super::script::Redirect;
use super::word::{Variables, text_of};
use super::wrappers::{self, Inner};
use super::{Dirs, Part, Script, Word, among, operands, paths};
use crate::access::Access;
use crate::disk::tidy;

/// Of all the text that is parsed for one command, nested scripts included.
const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 200;
const MAX_WRAPPERS: usize = 16;
const MAX_DIRS: usize = 16;
const MAX_PARTS: usize = 2000;
const TOO_LARGE: &str = "it is too long or too deeply nested to be checked";
const UNPARSED: &str = "it could not be parsed as bash";

const HARMLESS_VARIABLES: &str = "CI COLUMNS FORCE_COLOR LANG LC_ALL LC_COLLATE LC_CTYPE NODE_ENV NO_COLOR \
    PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TERM TZ";

pub(crate) fn parse(command: &str, cwd: &Path, home: &Path) -> Script {
    let known = [("HOME", home.to_str()), ("TMPDIR", Some("/tmp"))];
    let mut walk = Walk {
        variables: known.into_iter().map(|(name, value)| (name.into(), value.map(String::from))).collect(),
        dirs: vec![Some(cwd.into())],
        ..Walk::default()
    };
    walk.script(command);
    walk.found
}

#[derive(Default)]
struct Walk {
    found: Script,
    variables: Variables,
    dirs: Dirs,
    /// Where the shell still is if a `cd` of the current `&&` chain has failed.
    left: Dirs,
    parent: Option<usize>,
    depth: usize,
    wrappers: usize,
    bytes: usize,
}

impl Walk {
    fn script(&mut self, source: &str) {
        self.bytes += source.len();
        let source = &indent_escapes(source);
        match (self.bytes <= MAX_BYTES).then(|| syntax(source)).flatten() {
            None => self.give_up(TOO_LARGE),
            Some(tree) => {
                if tree.root_node().has_error() || source.contains('\0') {
                    self.give_up(UNPARSED);
                }
                self.visit(tree.root_node(), source, &[]);
            }
        }
    }

    fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES || self.found.parts.len() + self.found.redirects.len() >= MAX_PARTS
    }

    fn give_up(&mut self, why: &'static str) {
        self.found.unknown.get_or_insert(why);
    }

    /// `redirects` belong to the last command in the node: the grammar hangs them on a whole list or pipeline.
    fn visit(&mut self, node: Node, source: &str, redirects: &[Node]) {
        if self.depth >= MAX_DEPTH || self.is_full() {
            return self.give_up(TOO_LARGE);
        }
        self.depth += 1;
        match node.kind() {
            "command" | "declaration_command" | "unset_command" => self.command(node, source, redirects),
            "redirected_statement" => self.redirected(node, source, redirects),
            "list" | "pipeline" | "negated_command" => self.chain(node, source, redirects),
            _ => {
                redirects.iter().for_each(|redirect| self.redirect(*redirect, source));
                self.other(node, source);
            }
        }
        self.depth -= 1;
    }

    fn redirected(&mut self, node: Node, source: &str, outer: &[Node]) {
        let body = node.child_by_field_name("body");
        let mut redirects = Vec::new();
        let mut following = Vec::new();
        for child in children(node).into_iter().filter(|child| Some(*child) != body) {
            redirects.push(child);
            // The rest of a here-document's first line is among its children.
            if child.kind() == "heredoc_redirect" {
                redirects.extend(child.children_by_field_name("redirect", &mut child.walk()));
                following.extend(child.child_by_field_name("right"));
                following.extend(children(child).into_iter().filter(|inner| inner.kind() == "pipeline"));
            }
        }
        redirects.extend(outer);
        match body {
            Some(body) => self.visit(body, source, &redirects),
            None => redirects.iter().for_each(|redirect| self.redirect(*redirect, source)),
        }
        following.into_iter().for_each(|next| self.visit(next, source, &[]));
    }

    fn chain(&mut self, node: Node, source: &str, redirects: &[Node]) {
        let and = node.children(&mut node.walk()).any(|child| child.kind() == "&&");
        let links = children(node);
        let outer = if and { Vec::new() } else { take(&mut self.left) };
        for (index, link) in links.iter().enumerate() {
            self.visit(*link, source, if index + 1 == links.len() { redirects } else { &[] });
            if !and {
                self.settle();
            }
        }
        self.left.extend(outer);
    }

    fn other(&mut self, node: Node, source: &str) {
        let text = text_of(node, source);
        self.found.intricate |= is_intricate(node, text);
        if hides_command(node, source) {
            self.give_up(UNPARSED);
        }
        match node.kind() {
            "file_redirect" | "herestring_redirect" => return self.redirect(node, source),
            "variable_assignment" => self.assign(node, "name", source),
            "for_statement" => self.assign(node, "variable", source),
            _ => {}
        }
        let (dirs, left) = (self.dirs.clone(), take(&mut self.left));
        for child in children(node) {
            self.visit(child, source, &[]);
            self.settle();
        }
        self.left = left;
        // The body of a loop is walked once, but each round may begin in another folder.
        self.found.intricate |= node.kind() == "do_group" && self.dirs != dirs;
        if among("subshell command_substitution process_substitution", node.kind()) {
            self.dirs = dirs;
        }
    }

    /// Past the end of an `&&` chain, each `cd` in it may have worked or not.
    fn settle(&mut self) {
        self.dirs.append(&mut self.left);
        self.dirs.sort();
        self.dirs.dedup();
        if self.dirs.len() > MAX_DIRS {
            self.dirs.truncate(MAX_DIRS);
            self.dirs[0] = None;
        }
    }

    fn assign(&mut self, node: Node, field: &str, source: &str) {
        let name = node.child_by_field_name(field).map_or("", |name| text_of(name, source));
        let plain = field == "name" && !text_of(node, source).contains("+=") && !self.variables.contains_key(name);
        let value = node.child_by_field_name("value").filter(|_| plain);
        let value = value.and_then(|value| Word::read(&[value], source, &self.variables).value);
        self.variables.insert(name.into(), value);
        // Programs are steered by names in capitals, and by a few long ones such as `http_proxy`.
        let own = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        if !own && !among(HARMLESS_VARIABLES, name) {
            let written = if field == "name" { text_of(node, source) } else { name };
            self.run(vec![written.into()], Vec::new(), None);
        }
    }

    fn redirect(&mut self, node: Node, source: &str) {
        if self.is_full() {
            return self.give_up(TOO_LARGE);
        }
        let statement = |child: &Node| {
            child.kind() == "pipeline"
                || child.kind().ends_with("_redirect")
                || Some(*child) == node.child_by_field_name("right")
        };
        let quoted = children(node).iter().any(|child| child.kind() == "heredoc_start" && is_quoted(*child, source));
        for child in
            children(node).iter().filter(|child| !(statement(child) || quoted && child.kind() == "heredoc_body"))
        {
            self.visit(*child, source, &[]);
        }
        let destinations: Vec<_> = node.children_by_field_name("destination", &mut node.walk()).collect();
        let Some(target) = self.words(&destinations, source).into_iter().next() else { return };
        let operator =
            node.children(&mut node.walk()).find(|child| !child.is_named()).map_or(">", |child| child.kind());
        let descriptor = operator.ends_with('&') && target.text.chars().all(|c| c.is_ascii_digit() || c == '-');
        let stream = among("/dev/null /dev/stdout /dev/stderr /dev/stdin", &target.text)
            || target.source.starts_with(['<', '>']);
        self.found.intricate |=
            target.value.as_ref().is_none_or(|path| path.starts_with("/dev/tcp") || path.starts_with("/dev/udp"))
                && !stream;
        if !descriptor && !stream && !operator.ends_with('-') {
            let access = if operator == "<" { Access::Read } else { Access::Edit };
            self.found.redirects.push(Redirect { access, target, dirs: self.dirs.clone() });
        }
    }

    fn command(&mut self, node: Node, source: &str, outer: &[Node]) {
        let mut redirects = outer.to_vec();
        let mut variables = Vec::new();
        let mut nodes = Vec::new();
        for child in children(node) {
            match child.kind() {
                kind if kind.ends_with("_redirect") => redirects.push(child),
                "variable_assignment" if node.kind() == "command" => {
                    variables.push(text_of(child, source).to_owned());
                    children(child).into_iter().for_each(|inner| self.visit(inner, source, &[]));
                }
                kind => {
                    self.visit(child, source, &[]);
                    nodes.extend((kind != "subshell").then_some(child));
                }
            }
        }
        // `$` before a string, and a lone `$`, are nameless nodes.
        nodes.extend(node.children_by_field_name("argument", &mut node.walk()).filter(|arg| !arg.is_named()));
        for redirect in &redirects {
            self.redirect(*redirect, source);
            nodes.extend(stray_arguments(*redirect, source));
        }
        nodes.sort_by_key(Node::start_byte);
        let own = nodes.chunk_by(|a, b| !line_ends(*a, *b, source)).next().unwrap_or_default();
        let mut words = self.words(own, source);
        if node.kind() != "command" {
            words.insert(0, Word::plain(node.child(0).map_or("", |keyword| keyword.kind())));
        }
        let input = redirects.iter().rev().find_map(|redirect| self.input(*redirect, source));
        self.run(variables, words, input.as_ref());
        if let (Some(end), Some(last)) = (own.last(), nodes[own.len()..].last()) {
            self.settle();
            self.script(source.get(end.end_byte()..last.end_byte()).unwrap_or_default());
        }
    }

    fn words(&self, nodes: &[Node], source: &str) -> Vec<Word> {
        nodes.chunk_by(|a, b| touch(*a, *b, source)).map(|run| Word::read(run, source, &self.variables)).collect()
    }

    /// The text of a here-document or a here-string.
    fn input(&self, redirect: Node, source: &str) -> Option<Word> {
        let inner = children(redirect);
        if redirect.kind() == "herestring_redirect" {
            return Some(Word::read(&[*inner.last()?], source, &self.variables));
        }
        let of = |kind| inner.iter().copied().find(|child| child.kind() == kind);
        let text = text_of(of("heredoc_body")?, source);
        let fixed = is_quoted(of("heredoc_start")?, source) || !text.contains(['$', '`', '\\']);
        Some(if fixed { Word::plain(text) } else { Word::unknown(text) })
    }

    fn run(&mut self, mut variables: Vec<String>, mut words: Vec<Word>, input: Option<&Word>) {
        if let Some(parent) = self.parent.map(|parent| &self.found.parts[parent]) {
            // `env` and `sudo` take assignments before the command.
            let count = words
                .iter()
                .take_while(|word| word.text.contains('=') && among("env sudo time", parent.name()))
                .count();
            variables.extend(words.drain(..count).map(|word| word.source));
            variables.splice(..0, parent.variables.iter().cloned());
            self.bytes += parent.variables.iter().map(String::len).sum::<usize>();
        }
        variables.retain(|variable| !variable.split_once('=').is_some_and(|(name, _)| among(HARMLESS_VARIABLES, name)));
        let mut part = Part { variables, words, dirs: self.dirs.clone(), parent: self.parent, transparent: false };
        if part.name().is_empty() && !part.words.is_empty() {
            self.give_up("the name of a program in it is known only when it runs");
        }
        self.change_dir(&part);
        let inner = wrappers::inner(&part);
        part.transparent = !inner.is_empty() && wrappers::is_transparent(&part);
        self.found.parts.push(part);
        if self.wrappers >= MAX_WRAPPERS || self.is_full() {
            return self.give_up(TOO_LARGE);
        }
        let outer = self.parent.replace(self.found.parts.len() - 1);
        self.wrappers += 1;
        inner.into_iter().for_each(|inner| self.run_inner(inner, input));
        self.wrappers -= 1;
        self.parent = outer;
    }

    fn run_inner(&mut self, inner: Inner, input: Option<&Word>) {
        match (inner, input) {
            (Inner::Command { words, moved }, _) => {
                let dirs = moved.then(|| std::mem::replace(&mut self.dirs, vec![None]));
                self.run(Vec::new(), words, input);
                self.dirs = dirs.unwrap_or(take(&mut self.dirs));
            }
            (Inner::Script(script), _) => self.nested(&script),
            (Inner::Input, Some(script)) => self.nested(script),
            (Inner::Input, None) => self.give_up("it feeds a shell with commands that are known only when it runs"),
        }
    }

    /// The folders before it stay possible, since only `eval` passes a `cd` on.
    fn nested(&mut self, script: &Word) {
        self.found.spliced |= !script.literal;
        let (mut dirs, left) = (self.dirs.clone(), take(&mut self.left));
        self.script(script.best());
        self.left.append(&mut dirs);
        self.settle();
        self.left = left;
    }

    fn change_dir(&mut self, part: &Part) {
        let target = match (part.name(), operands(part.args()).next()) {
            ("cd" | "pushd", Some(dir)) => dir.value.clone().filter(|value| !dir.glob && value != "-"),
            ("cd", None) => self.variables.get("HOME").cloned().flatten(),
            ("pushd" | "popd", _) => None,
            _ => return,
        };
        let next = paths(target.as_deref(), &self.dirs).into_iter().map(|dir| dir.as_deref().map(tidy)).collect();
        self.left.append(&mut std::mem::replace(&mut self.dirs, next));
    }
}
