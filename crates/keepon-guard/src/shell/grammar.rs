//! The bash grammar, and the places where it differs from bash.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use super::among;
use super::word::{substitutes, text_of};

/// The parser reports after each hundred steps. Its recovery from errors is what can take long.
const MAX_PARSER_REPORTS: usize = 20_000;

pub(super) fn syntax(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut progress = |_: &_| {
        reports += 1;
        if reports > MAX_PARSER_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)))
}

/// The grammar joins a line that begins with `\` to the line before it, unless it is indented.
pub(super) fn indent_escapes(source: &str) -> String {
    let mut indented = String::with_capacity(source.len());
    for line in source.split_inclusive('\n') {
        if line.starts_with('\\') && !indented.ends_with("\\\n") {
            indented.push(' ');
        }
        indented.push_str(line);
    }
    indented
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

/// Whether two nodes are one word to bash, as they are when a `\` ends the line between them.
pub(super) fn touch(first: Node, second: Node, source: &str) -> bool {
    let gap = source.get(first.end_byte()..second.start_byte());
    gap.is_some_and(|gap| gap.split("\\\n").all(str::is_empty))
}

/// After some pipelines, the grammar takes the next line for further arguments.
pub(super) fn line_ends(first: Node, second: Node, source: &str) -> bool {
    let gap = source.get(first.end_byte()..second.start_byte()).unwrap_or_default();
    let continued = |line: &str| line.ends_with('\\') && !line.contains('#');
    gap.rsplit('\n').skip(1).any(|line| !continued(line))
}

/// In `git >log push`, the grammar counts `push` as part of the redirect.
pub(super) fn stray_arguments<'a>(redirect: Node<'a>, source: &str) -> Vec<Node<'a>> {
    let field = |name| redirect.children_by_field_name(name, &mut redirect.walk()).collect::<Vec<_>>();
    let destinations = field("destination");
    let closes = redirect.children(&mut redirect.walk()).any(|child| among(">&- <&-", child.kind()));
    let strays = destinations.chunk_by(|a, b| touch(*a, *b, source)).skip(usize::from(!closes));
    strays.flatten().copied().chain(field("argument")).collect()
}

/// Nothing expands in a here-document whose delimiter is quoted.
pub(super) fn is_quoted(delimiter: Node, source: &str) -> bool {
    text_of(delimiter, source).contains(['\'', '"', '\\'])
}

/// Whether bash would run a command in the node that the grammar has left as text.
pub(super) fn hides_command(node: Node, source: &str) -> bool {
    let text = text_of(node, source);
    match node.kind() {
        "word" if text.starts_with('\n') => true,
        "word" | "regex" | "extglob_pattern" | "string_content" | "heredoc_content" => substitutes(text),
        "command_substitution" => text.trim_start().starts_with('`') && text.contains("\\`"),
        // Single quotes mean nothing in an expansion that is inside double quotes.
        "expansion" => {
            children(node).iter().any(|child| child.kind() == "raw_string" && substitutes(text_of(*child, source)))
        }
        "heredoc_body" => {
            let inner = children(node);
            let starts = [node.start_byte()].into_iter().chain(inner.iter().map(Node::end_byte));
            let ends = inner.iter().map(Node::start_byte).chain([node.end_byte()]);
            starts.zip(ends).any(|(start, end)| substitutes(source.get(start..end).unwrap_or_default()))
        }
        _ => false,
    }
}

/// Arithmetic and subscripts evaluate the values of variables, and a function may take the name `ls`.
pub(super) fn is_intricate(node: Node, text: &str) -> bool {
    match node.kind() {
        "function_definition" | "arithmetic_expansion" | "c_style_for_statement" | "subscript" | "array" => true,
        "compound_statement" => text.starts_with("(("),
        "test_command" => {
            text.starts_with("((")
                || text.contains("-v")
                || (text.starts_with("[[")
                    && text.split_whitespace().any(|word| among("-eq -ne -lt -le -gt -ge", word)))
                || (!text.starts_with("[[") && text.contains('>'))
        }
        "expansion" => !text.chars().all(|c| c.is_ascii_alphanumeric() || "${}_#%*./ ".contains(c)),
        _ => false,
    }
}
