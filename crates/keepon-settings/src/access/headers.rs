//! The further headers of a provider's requests, from the vendors' variables and from the settings.

use keepon_model::Header;

use super::sources::Sources;
use crate::Error;
use crate::variables::named_in;

const CLAUDE: &[&str] = &["anthropic", "bedrock", "vertex", "foundry"];

/// A variable, the header that it fills, and who gets that. None of them is a key.
const SINGLE: &[(&str, &str, &[&str])] = &[
    ("ANTHROPIC_WORKSPACE_ID", "anthropic-workspace-id", &["anthropic"]),
    ("ANTHROPIC_BETAS", "anthropic-beta", CLAUDE),
    ("OPENAI_ORGANIZATION", "openai-organization", &["openai"]),
    ("OPENAI_ORG_ID", "openai-organization", &["openai"]),
    ("OPENAI_PROJECT", "openai-project", &["openai"]),
    ("OPENAI_PROJECT_ID", "openai-project", &["openai"]),
];

/// Variables with a `Name: value` on each line, and who gets those.
const LISTS: &[(&str, &[&str])] = &[("ANTHROPIC_CUSTOM_HEADERS", CLAUDE), ("OPENAI_CUSTOM_HEADERS", &["openai"])];

pub(super) fn of(sources: &Sources) -> Result<Vec<Header>, Error> {
    let Sources { env, provider, .. } = *sources;
    let wrong = |origin: &str, problem: &str| Error::Model(format!("{origin}: {problem}"));
    let mut headers = Vec::new();
    for (variable, name, _) in SINGLE.iter().filter(|(.., providers)| providers.contains(&provider)) {
        let header = env.get(variable).map(|value| Header::new(name, value, false));
        headers.extend(header.transpose().map_err(|problem| wrong(variable, problem))?);
    }
    for (variable, _) in LISTS.iter().filter(|(_, providers)| providers.contains(&provider)) {
        for line in env.get(variable).unwrap_or_default().lines().filter(|line| !line.trim().is_empty()) {
            let pair = line.split_once(':').ok_or("each line must have the form `Name: value`");
            let header = pair.and_then(|(name, value)| Header::new(name, value, true));
            headers.push(header.map_err(|problem| wrong(variable, problem))?);
        }
    }
    let setting = format!("`providers.{provider}.headers`");
    for (name, written) in sources.own().into_iter().flat_map(|own| &own.headers) {
        let value = named_in(written).try_fold(written.clone(), |value, variable| match env.get(variable) {
            Some(filled) => Ok(value.replace(&format!("${{{variable}}}"), filled)),
            None => Err(wrong(&setting, &format!("set the variable {}, which it names", variable.escape_debug()))),
        })?;
        headers.push(Header::new(name, &value, true).map_err(|problem| wrong(&setting, problem))?);
    }
    Ok(headers)
}
