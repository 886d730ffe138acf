//! Turns a tool's result into text and images that a model can be sent.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use imagesize::ImageType;
use keepon_model::Image;
use serde_json::{Value, json};

const MAX_CHARS: usize = 50_000;
const MAX_IMAGES: usize = 8;
/// Of base64, for all images of one result together.
const MAX_IMAGE_BYTES: usize = 5_000_000;
const MAX_IMAGE_SIDE: usize = 8_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// Never blank.
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

impl Output {
    pub(crate) fn error(text: String) -> Self {
        Self { text: cap(text), images: Vec::new(), is_error: true }
    }

    /// Reads the result of `tools/call`.
    pub(crate) fn from_result(result: &Value) -> Self {
        let mut output = Self { is_error: result["isError"] == true, ..Self::default() };
        let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
        let mut parts: Vec<_> = blocks.iter().map(|block| output.take_in(block)).collect();
        // The text may be a copy of it, or only a summary.
        let structured = &result["structuredContent"];
        let is_copy = |part: &String| {
            *structured == json!({"result": part})
                || serde_json::from_str::<Value>(part).is_ok_and(|read| read == *structured)
        };
        if !structured.is_null() && !parts.iter().any(is_copy) {
            parts.push(structured.to_string());
        }
        let joined = parts.join("\n");
        output.text = if joined.trim().is_empty() { "(no output)".to_owned() } else { cap(joined) };
        output
    }

    /// Keeps the block's image, if it has one, and returns the text that stands for the block.
    fn take_in(&mut self, block: &Value) -> String {
        let resource = &block["resource"];
        let (uri, media_type) = (text(resource, "uri"), text(resource, "mimeType"));
        match text(block, "type") {
            "text" => text(block, "text").to_owned(),
            "image" => self.attach(text(block, "data")),
            "resource_link" => {
                let [name, uri, description] = ["name", "uri", "description"].map(|key| text(block, key));
                format!("[link to the resource {name}: {uri}] {description}").trim_end().to_owned()
            }
            "resource" if resource["text"].is_string() => format!("[resource {uri}]\n{}", text(resource, "text")),
            "resource" if media_type.starts_with("image/") => {
                format!("[resource {uri}] {}", self.attach(text(resource, "blob")))
            }
            "resource" => format!("[resource {uri} left out: binary data of the type {media_type:?}]"),
            kind => format!("[{kind} left out: only text and images can be shown]"),
        }
    }

    fn attach(&mut self, data: &str) -> String {
        let data: String = data.split_ascii_whitespace().collect();
        let held: usize = self.images.iter().map(|image| image.data.len()).sum();
        if self.images.len() >= MAX_IMAGES || held + data.len() > MAX_IMAGE_BYTES {
            return format!("[image left out: a result can have {MAX_IMAGES} images, of 5 MB together]");
        }
        let Some(media_type) = media_type(&data) else {
            return format!("[image left out: not a PNG, JPEG, GIF or WebP of at most {MAX_IMAGE_SIDE} pixels a side]");
        };
        self.images.push(Image { media_type: media_type.to_owned(), data });
        format!("[image {}]", self.images.len())
    }
}

/// Goes by the bytes, as providers refuse an image whose label is wrong.
fn media_type(data: &str) -> Option<&'static str> {
    let bytes = STANDARD.decode(data).ok()?;
    let size = imagesize::blob_size(&bytes).ok()?;
    let media_type = match imagesize::image_type(&bytes).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif => "image/gif",
        ImageType::Webp => "image/webp",
        _ => return None,
    };
    [size.width, size.height].iter().all(|side| (1..=MAX_IMAGE_SIDE).contains(side)).then_some(media_type)
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

fn cap(text: String) -> String {
    let excess = text.chars().count().saturating_sub(MAX_CHARS);
    if excess == 0 {
        return text;
    }
    let mut chars = text.chars();
    let head: String = chars.by_ref().take(MAX_CHARS / 2).collect();
    let tail: String = chars.skip(excess).collect();
    format!("{head}\n[{excess} characters left out; ask the tool for less at a time]\n{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gif(width: u16) -> String {
        STANDARD.encode([&b"GIF89a"[..], &width.to_le_bytes(), &[1, 0, 0, 0, 0, b';']].concat())
    }

    #[test]
    fn every_kind_of_content_is_shown_or_named() {
        let image = |data: String| json!({"type": "image", "mimeType": "image/png", "data": data});
        let resource = |resource: Value| json!({"type": "resource", "resource": resource});
        for (content, expected, images) in [
            (vec![], "(no output)", 0),
            (vec![image(gif(1))], "[image 1]", 1),
            (vec![image(gif(1)); 9], "[image 8]\n[image left out", 8),
            (vec![image(gif(8_001)), image("not base64".into())], "image left out", 0),
            (vec![json!({"type": "audio", "data": "AA=="})], "audio left out", 0),
            (vec![json!({"type": "resource_link", "name": "n", "uri": "a:b"})], "n: a:b", 0),
            (vec![resource(json!({"uri": "a:b", "text": "body"}))], "a:b]\nbody", 0),
            (vec![resource(json!({"uri": "a:b", "blob": "AA=="}))], "binary", 0),
            (vec![resource(json!({"uri": "a:b", "mimeType": "image/gif", "blob": gif(1)}))], "[image 1]", 1),
            (vec![json!({"type": "text", "text": "é".repeat(MAX_CHARS + 7)})], "é\n[7 characters left out", 0),
        ] {
            let output = Output::from_result(&json!({"content": content}));
            assert!(output.text.contains(expected), "{expected}: {output:?}");
            assert_eq!(
                output.images.iter().map(|image| &image.media_type).collect::<Vec<_>>(),
                vec!["image/gif"; images]
            );
        }
    }

    #[test]
    fn structured_content_is_shown_once() {
        let mut result = json!({"structuredContent": {"a": 1}, "isError": true});
        assert_eq!(Output::from_result(&result), Output::error("{\"a\":1}".into()));
        result["content"] = json!([{"type": "text", "text": "a is 1"}]);
        assert_eq!(Output::from_result(&result).text, "a is 1\n{\"a\":1}");
        result["content"] = json!([{"type": "text", "text": "{ \"a\": 1 }"}]);
        assert_eq!(Output::from_result(&result).text, "{ \"a\": 1 }");
    }
}
