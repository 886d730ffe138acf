//! Tells a tool call that a server has left in the text from an answer.

use keepon_model::ToolSpec;
use serde_json::Value;

/// How the chat templates of open models begin a call.
const OPENERS: &[&str] = &[
    // Hermes, Qwen, GLM and MiniMax
    "<tool_call>",
    "<function=",
    "<minimax:tool_call>",
    // Mistral, Llama, Kimi, DeepSeek and gpt-oss
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call",
    "<｜tool▁call",
    "<｜DSML｜",
    "to=functions.",
    // Models that imitate Claude
    "<function_calls>",
    "<invoke name=",
];

/// What is quoted as code is talk about a call, unless it is all that the reply says.
pub(crate) fn is_stray_call(text: &str, tools: &[ToolSpec]) -> bool {
    let text = text.trim();
    let fenced = text.strip_prefix("```").and_then(|rest| Some(rest.strip_suffix("```")?.split_once('\n')?.1));
    if let Ok(json) = serde_json::from_str::<Value>(fenced.unwrap_or(text)) {
        let call = json.get(0).unwrap_or(&json);
        let has_arguments = ["arguments", "parameters"].iter().any(|key| call.get(key).is_some());
        return has_arguments && tools.iter().any(|tool| call["name"] == tool.name);
    }
    let mut start = 0;
    text.split('`').enumerate().any(|(place, part)| {
        let opener = OPENERS.iter().filter_map(|opener| part.find(opener)).min().filter(|_| place % 2 == 0);
        let rest = opener.map(|at| &text[start + at..]);
        start += part.len() + 1;
        rest.is_some_and(|rest| tools.iter().any(|tool| names(&rest[..rest.floor_char_boundary(120)], &tool.name)))
    })
}

fn names(text: &str, tool: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').any(|word| word == tool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_told_from_talk_about_one() {
        let tools = [crate::spec::<crate::NoArgs>("bash", "")];
        for (text, expected) in [
            ("I will look.\n<tool_call>\n<function=bash>\n<parameter=command>\necho `ls`", true),
            ("<tool_call>{\"name\": \"bash\", \"arguments\": {}}</tool_call>", true),
            ("[TOOL_CALLS]bash[ARGS]{}", true),
            ("<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash<｜tool▁sep｜>{}", true),
            ("{\"name\": \"bash\", \"parameters\": {\"command\": \"ls\"}}", true),
            ("```json\n{\"name\": \"bash\", \"arguments\": {}}\n```", true),
            ("{\"name\": \"Ada\", \"parameters\": []}", false),
            ("The parser now reads `<function=bash>` too.", false),
            ("It looks like this:\n```\n<tool_call>bash\n```\nDone.", false),
            ("The <tool_call> tag is parsed now, with no bashing.", false),
            ("", false),
        ] {
            assert_eq!(is_stray_call(text, &tools), expected, "{text}");
        }
    }
}
