//! Turns the bytes of a response into the text that a model is shown.

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;

use crate::{Error, markdown};

pub const MAX_CHARS: usize = 30_000;

pub struct Body {
    pub media_type: Mime,
    pub bytes: Vec<u8>,
    /// False when the server had more to send.
    pub whole: bool,
}

/// Whether the type alone rules out text. Servers give source files all sorts of `application/` types.
pub fn is_binary(media_type: &Mime) -> bool {
    let is_media = matches!(media_type.type_().as_str(), "image" | "audio" | "video" | "font");
    (is_media && media_type.suffix() != Some(mime::XML)) || media_type.subtype() == mime::PDF
}

impl Body {
    pub fn to_text(&self) -> Result<String, Error> {
        let (text, ..) = self.encoding().decode(&self.bytes);
        if text.contains('\0') && !self.is_html() {
            return Err(Error::Binary(self.media_type.essence_str().to_owned()));
        }
        let (mut text, converted_all) = if self.is_html() { markdown::from_html(&text)? } else { (text.into(), true) };
        if text.trim().is_empty() {
            text = "[The page has no text. It may need JavaScript, which is not run.]".to_owned();
        }
        let cut = text.char_indices().nth(MAX_CHARS).map(|(at, _)| at);
        text.truncate(cut.unwrap_or(text.len()));
        if cut.is_some() || !self.whole || !converted_all {
            text += &format!(
                "\n\n[The page is cut here: at most {MAX_CHARS} characters are shown. \
                 For the rest, download it with a command.]"
            );
        }
        Ok(text)
    }

    fn is_html(&self) -> bool {
        matches!(self.media_type.essence_str(), "text/html" | "application/xhtml+xml")
    }

    /// The one that the header declares, or else the page itself.
    fn encoding(&self) -> &'static Encoding {
        let in_header = self.media_type.get_param(mime::CHARSET);
        let in_header = in_header.and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
        in_header.or_else(|| self.is_html().then(|| markdown::declared_encoding(&self.bytes))?).unwrap_or(UTF_8)
    }
}
