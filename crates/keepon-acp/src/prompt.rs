//! A prompt's blocks, as the text and the images that a model gets.

use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource, Error};
use keepon_model::Image;
use percent_encoding::percent_decode_str;

use crate::error::invalid;

const MAX_IMAGES: usize = 20;

#[derive(Debug, Default, PartialEq)]
pub struct Prompt {
    /// The person's words, with each file that they have mentioned in its place.
    pub words: String,
    /// The content of those that the editor has sent along.
    pub context: String,
    pub images: Vec<Image>,
}

pub fn read(blocks: Vec<ContentBlock>) -> Result<Prompt, Error> {
    let mut prompt = Prompt::default();
    for block in blocks {
        match block {
            ContentBlock::Text(block) => prompt.say(&block.text),
            ContentBlock::ResourceLink(link) => prompt.say(&name_of(&link.uri)),
            ContentBlock::Image(image) => prompt.show(image.data)?,
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    let name = name_of(&file.uri);
                    prompt.say(&name);
                    prompt.context += &format!("\n\n<context from={name:?}>\n{}\n</context>", file.text);
                }
                EmbeddedResourceResource::BlobResourceContents(file)
                    if file.mime_type.as_ref().is_some_and(|kind| kind.starts_with("image/")) =>
                {
                    prompt.show(file.blob)?
                }
                _ => return Err(invalid("an attachment must be text or an image. Give the path of any other file")),
            },
            _ => return Err(invalid("a prompt can hold text, files and images, but no audio")),
        }
    }
    if prompt.words.trim().is_empty() && !prompt.images.is_empty() {
        prompt.words = "(an image)".into();
    }
    Ok(prompt)
}

impl Prompt {
    /// Editors cut a sentence into blocks around each file that it mentions.
    fn say(&mut self, text: &str) {
        let touches = |edge: Option<char>| edge.is_some_and(|letter| !letter.is_whitespace());
        if touches(self.words.chars().next_back()) && touches(text.chars().next()) {
            self.words.push(' ');
        }
        self.words += text;
    }

    /// The bytes say what kind it is, since a provider refuses an image whose label is wrong.
    fn show(&mut self, data: String) -> Result<(), Error> {
        let number = self.images.len() + 1;
        if number > MAX_IMAGES {
            return Err(invalid(format!("a prompt takes at most {MAX_IMAGES} images")));
        }
        let kind = keepon_files::media_type_of(&data)
            .map_err(|why| invalid(format!("image {number} cannot be used: {why}")))?;
        self.images.push(Image { media_type: kind.into(), data });
        Ok(())
    }
}

/// A file by the path that tools take, and anything else by its address.
fn name_of(uri: &str) -> String {
    match uri.strip_prefix("file://").filter(|path| path.starts_with('/')) {
        Some(path) => percent_decode_str(path).decode_utf8_lossy().into(),
        None => uri.into(),
    }
}
