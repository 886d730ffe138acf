//! Bedrock's binary event stream, turned into the server-sent events that it wraps.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::BytesMut;
use serde_json::{Value, json};

use crate::draft::string;

#[derive(Default)]
pub(crate) struct Frames {
    decoder: MessageFrameDecoder,
    unread: BytesMut,
}

impl Frames {
    /// The events that `chunk` completes, or why a frame cannot be read.
    pub fn translate(&mut self, chunk: &[u8]) -> Result<String, String> {
        self.unread.extend_from_slice(chunk);
        let mut events = String::new();
        while let DecodedFrame::Complete(frame) =
            self.decoder.decode_frame(&mut self.unread).map_err(|error| error.to_string())?
        {
            let header = |name: &str| {
                let header = frame.headers().iter().find(|header| header.name().as_str() == name)?;
                Some(header.value().as_string().ok()?.as_str())
            };
            let payload: Value = serde_json::from_slice(frame.payload()).unwrap_or_default();
            let data = match header(":exception-type").or(header(":error-code")) {
                Some(kind) => {
                    let message = payload["message"].as_str().or(header(":error-message")).unwrap_or(kind);
                    json!({"error": {"type": kind, "message": message}}).to_string()
                }
                None => {
                    let bytes = BASE64_STANDARD.decode(string(&payload["bytes"])).map_err(|error| error.to_string())?;
                    // A line break in JSON is only white space, and would end the event.
                    String::from_utf8_lossy(&bytes).replace(['\r', '\n'], " ")
                }
            };
            events.extend(["data: ", &data, "\n\n"]);
        }
        Ok(events)
    }
}
