//! One word of a command, with its quotes taken off.

use std::collections::HashMap;

use tree_sitter::Node;

const MAX_VALUE: usize = 4096;

/// The variables that the command has set. `None` is a value that cannot be known.
pub(super) type Variables = HashMap<String, Option<String>>;

#[derive(Clone, Debug)]
pub(crate) struct Word {
    pub source: String,
    /// Without quotes. Expansions stay as they were written.
    pub text: String,
    /// It has no expansion but `~` and wildcards.
    pub literal: bool,
    /// What it expands to, as far as the command itself tells. Wildcards stay.
    pub value: Option<String>,
    pub glob: bool,
}

impl Word {
    pub(super) fn plain(text: &str) -> Self {
        Self { source: text.into(), text: text.into(), literal: true, value: Some(text.into()), glob: false }
    }

    pub(super) fn unknown(text: &str) -> Self {
        Self { literal: false, value: None, ..Self::plain(text) }
    }

    pub(crate) fn best(&self) -> &str {
        self.value.as_deref().unwrap_or(&self.text)
    }

    /// The word that these nodes make when nothing divides them.
    pub(super) fn read(nodes: &[Node], source: &str, variables: &Variables) -> Self {
        let mut reader = Reader { word: Self::plain(""), source, variables, braces: false };
        for node in nodes {
            reader.word.source.push_str(text_of(*node, source));
            reader.node(*node);
        }
        let Reader { mut word, braces, .. } = reader;
        if braces && (word.text.contains(',') || word.text.contains("..")) {
            (word.literal, word.value) = (false, None);
        }
        if word.source.starts_with('~') {
            let home = variables.get("HOME").cloned().flatten();
            let rest = word.value.as_ref().and_then(|value| value.get(1..));
            word.value =
                rest.filter(|rest| rest.is_empty() || rest.starts_with('/')).and_then(|rest| Some(home? + rest));
        }
        word
    }
}

struct Reader<'a> {
    word: Word,
    source: &'a str,
    variables: &'a Variables,
    braces: bool,
}

impl Reader<'_> {
    fn node(&mut self, node: Node) {
        let text = text_of(node, self.source);
        match node.kind() {
            "command_name" | "concatenation" | "translated_string" if node.child_count() > 0 => {
                node.children(&mut node.walk()).for_each(|child| self.node(child));
            }
            "raw_string" => self.push(inner(text, 1)),
            "ansi_c_string" if !text.contains('\\') => self.push(inner(text, 2)),
            "string" => self.string(node),
            "word" | "number" if node.child_count() == 0 => self.bare(text),
            "variable_name" | "==" | "=~" => self.bare(text),
            _ => self.expansion(text, false),
        }
    }

    fn bare(&mut self, text: &str) {
        self.word.glob |= text.contains(['*', '?', '[']);
        self.braces |= text.contains('{');
        self.push(&unescape(text, |_| true));
    }

    fn string(&mut self, node: Node) {
        let quoted = |from, to| unescape(self.source.get(from..to).unwrap_or_default(), |c| "$`\"\\\n".contains(c));
        let mut at = node.start_byte() + 1;
        let mut pieces = Vec::new();
        for child in node.named_children(&mut node.walk()).filter(|child| child.kind() != "string_content") {
            pieces.push((quoted(at, child.start_byte()), text_of(child, self.source)));
            at = child.end_byte();
        }
        let tail = quoted(at, node.end_byte().saturating_sub(1));
        for (before, expansion) in pieces {
            // The grammar counts the white space before an expansion as part of it.
            let trimmed = expansion.trim_start();
            self.push(&(before + expansion.strip_suffix(trimmed).unwrap_or_default()));
            self.expansion(trimmed, true);
        }
        self.push(&tail);
    }

    fn expansion(&mut self, text: &str, quoted: bool) {
        let name = text.trim_start_matches('$').trim_start_matches('{').trim_end_matches('}');
        let value = match text {
            "$(mktemp)" | "$(mktemp -d)" => Some("/tmp/tmp.XXXXXXXXXX"),
            _ => self.variables.get(name).and_then(Option::as_deref),
        };
        // Outside quotes the shell would split such a value, or match files with it.
        let value = value.filter(|value| quoted || !value.contains([' ', '\t', '\n', '*', '?', '[']));
        self.word.value = self.word.value.take().zip(value).map(|(before, value)| before + value);
        self.word.value.take_if(|value| value.len() > MAX_VALUE);
        self.word.text.push_str(text);
        self.word.literal = false;
    }

    fn push(&mut self, text: &str) {
        self.word.text.push_str(text);
        self.word.value.iter_mut().for_each(|value| value.push_str(text));
    }
}

pub(super) fn text_of<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

fn inner(quoted: &str, opening: usize) -> &str {
    quoted.get(opening..quoted.len().saturating_sub(1)).unwrap_or_default()
}

fn unescape(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && escapes(*next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

/// Whether the shell would run a command that is written in this unquoted text.
pub(super) fn substitutes(text: &str) -> bool {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '`' => return true,
            '$' if chars.peek() == Some(&'(') => return true,
            _ => {}
        }
    }
    false
}
