//! Reads the body of a request in each API.

use serde_json::Value;

use crate::rules::{Checked, Conversation, add_line, require, sign};
use crate::{Dialect, Invalid, Request, Role, ToolResult};

pub(crate) const BYTES_PER_TOKEN: u64 = 4;

/// Refuses what the hosted service would refuse.
pub fn parse(dialect: Dialect, bytes: &[u8]) -> Result<Request, Invalid> {
    let body: Value =
        serde_json::from_slice(bytes).map_err(|error| Invalid(format!("the body is not JSON: {error}")))?;
    let mut talk = Conversation::default();
    match dialect {
        Dialect::Messages => messages(&mut talk, &body)?,
        Dialect::Chat => chat(&mut talk, &body)?,
        Dialect::Responses => responses(&mut talk, &body)?,
    }
    let digest = talk.close()?;
    Ok(Request {
        dialect,
        model: string(&body, "model")?.into(),
        max_tokens: ["max_tokens", "max_completion_tokens", "max_output_tokens"]
            .iter()
            .find_map(|key| body[key].as_u64()),
        system: talk.system,
        tools: talk.tools,
        turns: talk.turns,
        tokens: bytes.len() as u64 / BYTES_PER_TOKEN,
        body,
        path: String::new(),
        headers: Vec::new(),
        digest,
    })
}

fn string<'a>(object: &'a Value, key: &str) -> Checked<&'a str> {
    object[key].as_str().ok_or_else(|| Invalid(format!("{key}: a string is required")))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn role(message: &Value) -> Checked<Role> {
    match string(message, "role")? {
        "user" => Ok(Role::User),
        "assistant" => Ok(Role::Assistant),
        other => Err(Invalid(format!("unexpected role {other:?}"))),
    }
}

/// The text and the number of images in a string or a list of parts.
fn content(dialect: Dialect, role: Role, content: &Value) -> Checked<(String, usize)> {
    let [heard, said, image] = dialect.part_types();
    let (mut text, mut images) = (content.as_str().unwrap_or_default().to_owned(), 0);
    for part in if content.is_object() { std::slice::from_ref(content) } else { list(content) } {
        if role == Role::User && part["type"] == image {
            let sources = [&part["source"]["data"], &part["image_url"]["url"], &part["image_url"]];
            require(sources.iter().any(|source| source.is_string()), "an image needs a source")?;
            images += 1;
        } else {
            require(part["type"] == if role == Role::User { heard } else { said }, "unexpected type of content")?;
            require(!string(part, "text")?.trim().is_empty(), "text content blocks must be non-empty")?;
            add_line(&mut text, string(part, "text")?);
        }
    }
    Ok((text, images))
}

fn speak(talk: &mut Conversation, dialect: Dialect, role: Role, parts: &Value) -> Checked {
    let (text, images) = content(dialect, role, parts)?;
    talk.turn(role).images += images;
    if images > 0 && text.is_empty() { Ok(()) } else { talk.text(role, &text) }
}

fn answer(talk: &mut Conversation, dialect: Dialect, id: &str, output: &Value, flag: Option<bool>) -> Checked {
    let (text, images) = content(dialect, Role::User, output)?;
    require(images == 0 || dialect != Dialect::Chat, "a tool message cannot hold an image")?;
    require(flag != Some(true) || (!text.is_empty() && images == 0), "an error result must hold text, and only text")?;
    talk.turn(Role::User).images += images;
    let is_error = flag.unwrap_or_else(|| text.starts_with("Error"));
    talk.result(ToolResult { call_id: id.into(), text, is_error })
}

fn quoted_call(talk: &mut Conversation, id: &str, function: &Value) -> Checked {
    let input = serde_json::from_str(string(function, "arguments")?).unwrap_or_default();
    talk.call(id, string(function, "name")?, input)
}

fn messages(talk: &mut Conversation, body: &Value) -> Checked {
    const DIALECT: Dialect = Dialect::Messages;
    require(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    let blocks = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let marked = blocks.chain(list(&body["tools"])).chain(list(&body["system"])).chain([body]);
    let markers = marked.filter(|item| item["cache_control"].is_object()).count();
    require(markers <= 4, "A maximum of 4 blocks with cache_control may be provided")?;
    for tool in list(&body["tools"]) {
        talk.tool(string(tool, "name")?, &tool["input_schema"])?;
    }
    talk.instruct(&content(DIALECT, Role::User, &body["system"])?.0);
    for message in list(&body["messages"]) {
        let (role, blocks) = (role(message)?, list(&message["content"]));
        match blocks.last() {
            None => speak(talk, DIALECT, role, &message["content"])?,
            Some(last) => require(last["type"] != "thinking", "the final block of a message cannot be `thinking`")?,
        }
        for block in blocks {
            match (role, string(block, "type")?) {
                (Role::Assistant, "tool_use") => {
                    talk.call(string(block, "id")?, string(block, "name")?, block["input"].clone())?;
                }
                (Role::Assistant, "thinking") => {
                    let thinking = string(block, "thinking")?;
                    let signed = block["signature"] == sign(thinking, talk.think(thinking));
                    require(signed, "Invalid `signature` in `thinking` block")?;
                }
                (Role::Assistant, "redacted_thinking") => drop(talk.think("")),
                (Role::User, "tool_result") => {
                    let flag = Some(block["is_error"] == true);
                    answer(talk, DIALECT, string(block, "tool_use_id")?, &block["content"], flag)?;
                }
                _ => speak(talk, DIALECT, role, block)?,
            }
        }
    }
    Ok(())
}

fn chat(talk: &mut Conversation, body: &Value) -> Checked {
    const DIALECT: Dialect = Dialect::Chat;
    let is_empty_list = |value: &Value| value.as_array().is_some_and(Vec::is_empty);
    require(!is_empty_list(&body["tools"]), "tools: empty array")?;
    for tool in list(&body["tools"]) {
        talk.tool(string(&tool["function"], "name")?, &tool["function"]["parameters"])?;
    }
    for message in list(&body["messages"]) {
        let (parts, calls) = (&message["content"], list(&message["tool_calls"]));
        require(!is_empty_list(&message["tool_calls"]), "tool_calls: empty array")?;
        match string(message, "role")? {
            "system" | "developer" => talk.instruct(&content(DIALECT, Role::User, parts)?.0),
            "tool" => answer(talk, DIALECT, string(message, "tool_call_id")?, parts, None)?,
            "assistant" if !calls.is_empty() && (parts.is_null() || parts == "") => {}
            _ => speak(talk, DIALECT, role(message)?, parts)?,
        }
        if let Some(thinking) = message["reasoning_content"].as_str() {
            talk.think(thinking);
        }
        for call in calls {
            require(string(call, "id")?.len() <= 40, "a call id has at most 40 characters")?;
            quoted_call(talk, string(call, "id")?, &call["function"])?;
        }
    }
    Ok(())
}

fn responses(talk: &mut Conversation, body: &Value) -> Checked {
    const DIALECT: Dialect = Dialect::Responses;
    for tool in list(&body["tools"]) {
        talk.tool(string(tool, "name")?, &tool["parameters"])?;
    }
    talk.instruct(body["instructions"].as_str().unwrap_or_default());
    let items = list(&body["input"]);
    for (index, item) in items.iter().enumerate() {
        require(item["id"].is_null() || body["store"] != false, "Item with this id not found, as `store` is false")?;
        match item["type"].as_str().unwrap_or("message") {
            "function_call" => quoted_call(talk, string(item, "call_id")?, item)?,
            "function_call_output" => answer(talk, DIALECT, string(item, "call_id")?, &item["output"], None)?,
            "reasoning" => {
                let followed =
                    items.get(index + 1).is_some_and(|next| next["role"] != "user" && next["output"].is_null());
                require(followed, "an item of type 'reasoning' was provided without its required following item")?;
                let thinking = item["summary"][0]["text"].as_str().unwrap_or_default();
                require(item["encrypted_content"] == sign(thinking, 0), "The encrypted content could not be verified")?;
                talk.think(thinking);
            }
            "message" if item["role"] == "system" || item["role"] == "developer" => {
                talk.instruct(&content(DIALECT, Role::User, &item["content"])?.0);
            }
            "message" => speak(talk, DIALECT, role(item)?, &item["content"])?,
            other => return Err(Invalid(format!("unknown type of item {other:?}"))),
        }
    }
    Ok(())
}
