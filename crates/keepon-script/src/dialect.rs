//! The three APIs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Messages,
    Chat,
    Responses,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::Messages, Self::Chat, Self::Responses];

    pub fn from_path(path: &str) -> Option<Self> {
        let path = path.split('?').next()?;
        // Foundry, Azure and Gemini put the same APIs under a prefix.
        match ["/anthropic/v1", "/openai/v1", "/v1beta/openai", "/v1"]
            .iter()
            .find_map(|base| path.strip_prefix(base))?
        {
            "/messages" => Some(Self::Messages),
            "/chat/completions" => Some(Self::Chat),
            "/responses" => Some(Self::Responses),
            _ => None,
        }
    }

    /// The value of `api` in keepon's settings.
    pub fn api(self) -> &'static str {
        match self {
            Self::Messages => "anthropic",
            Self::Chat => "openai-chat",
            Self::Responses => "openai-responses",
        }
    }

    /// The types of the user's text, the model's text and an image.
    pub(crate) fn part_types(self) -> [&'static str; 3] {
        match self {
            Self::Messages => ["text", "text", "image"],
            Self::Chat => ["text", "text", "image_url"],
            Self::Responses => ["input_text", "output_text", "input_image"],
        }
    }
}
