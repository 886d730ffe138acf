//! Letting through only images that a provider will take: a refused one would spoil every later request.

use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use imagesize::{ImageSize, ImageType};

use crate::{Cause, Content};

/// Five million characters once in base64.
const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE: usize = 8000;

/// Whether the file is an image by its name or, if it is not text, by its first bytes.
pub fn is_image(path: &Path, head: &[u8]) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        || (head.contains(&0) && format_of(head).is_some())
}

pub fn encode(reader: impl Read) -> Result<Content, Cause> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let media_type = check(&bytes).map_err(Cause::Image)?.to_owned();
    Ok(Content::Image { media_type, base64: BASE64_STANDARD.encode(bytes) })
}

/// The media type of an image that is in base64 already, or why no provider would take it.
pub fn media_type_of(base64: &str) -> Result<&'static str, String> {
    check(&BASE64_STANDARD.decode(base64).map_err(|_| "it is not in base64")?)
}

fn check(bytes: &[u8]) -> Result<&'static str, String> {
    if bytes.len() > MAX_BYTES {
        return Err("it is over 3.75 MB (5 MB in base64)".to_owned());
    }
    let (media_type, whole) = format_of(bytes).ok_or("its content is not PNG, JPEG, GIF or WebP")?;
    match imagesize::blob_size(bytes) {
        Ok(ImageSize { width, height }) if width.max(height) > MAX_SIDE => {
            Err(format!("it is {width}x{height} pixels, and a side may have {MAX_SIDE} at most"))
        }
        Ok(ImageSize { width: 1.., height: 1.. }) if whole => Ok(media_type),
        _ => Err("it is damaged or cut short".to_owned()),
    }
}

/// The media type by content, whatever the file is called, and whether the format's end is there.
fn format_of(bytes: &[u8]) -> Option<(&'static str, bool)> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some(("image/png", bytes.contains_str("IDAT") && bytes.contains_str("IEND"))),
        ImageType::Jpeg => Some(("image/jpeg", bytes.contains_str(b"\xff\xd9"))),
        ImageType::Gif => Some(("image/gif", bytes.ends_with(b";"))),
        ImageType::Webp => {
            let declared = u32::from_le_bytes(*bytes.get(4..)?.first_chunk()?);
            Some(("image/webp", u64::from(declared) + 8 <= bytes.len() as u64))
        }
        _ => None,
    }
}
