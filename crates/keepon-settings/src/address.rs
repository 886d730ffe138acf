//! Checks a server's address, and the name of a key's variable.

/// The message leaves the address out, since it may hold a password.
pub(crate) fn check_base_url(text: &str) -> Result<(), String> {
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => Err("must begin with https:// or http://".into()),
        Err(error) => Err(format!("is not a valid URL: {error}")),
    }
}

/// The message leaves the text out, since the usual mistake is to write the key itself.
pub(crate) fn check_variable(name: &str) -> Result<(), String> {
    let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain { Ok(()) } else { Err("must be the name of a variable, such as MY_API_KEY, and not the key".into()) }
}
