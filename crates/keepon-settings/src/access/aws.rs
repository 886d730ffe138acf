//! Claude on Amazon Bedrock, from the variables that AWS's tools and Claude Code read.

use std::path::PathBuf;

use keepon_model::{Key, KeySource, Model, Route, Secret, SentAs};

use super::sources::{Sources, is_label};
use crate::variables::AWS_KEYS;
use crate::{Error, file};

const MANTLE: &str = "CLAUDE_CODE_USE_MANTLE";
const NO_METADATA: &str = "AWS_EC2_METADATA_DISABLED";

/// The start of a region's name, and the prefix that keeps a request in that part of the world.
const GEOGRAPHIES: &[(&str, &str)] = &[("us-gov-", "us-gov"), ("us-", "us"), ("eu-", "eu")];

pub(super) fn bedrock(sources: &Sources, model: &mut Model) -> Result<(), Error> {
    let region = region(sources)?;
    let (variable, skip, usual_url) = if is_mantle(sources, &model.id) {
        model.route = Route::Mantle { region: region.clone() };
        let url = format!("https://bedrock-mantle.{region}.api.aws/anthropic");
        ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "CLAUDE_CODE_SKIP_MANTLE_AUTH", url)
    } else {
        model.route = Route::Bedrock { region: region.clone() };
        let url = format!("https://bedrock-runtime.{region}.amazonaws.com");
        ("ANTHROPIC_BEDROCK_BASE_URL", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", url)
    };
    model.base_url = sources.base_url(Some(variable))?.unwrap_or(usual_url);
    model.key = match sources.own_key(SentAs::Bearer)? {
        Some(key) => Some(Key { sent_as: SentAs::Bearer, ..key }),
        None if sources.env.is_on(skip) => sources.gateway_key()?,
        None => Some(credentials(sources)?),
    };
    Ok(())
}

/// With both switches on, Mantle gets only the ids that are written in its form.
fn is_mantle(sources: &Sources, id: &str) -> bool {
    sources.env.is_on(MANTLE) && (id.starts_with("anthropic.") || !sources.env.is_on("CLAUDE_CODE_USE_BEDROCK"))
}

/// Bedrock's name for one of Anthropic's ids. Any other id is left as it is.
pub(super) fn model_id(sources: &Sources, id: &str) -> String {
    if !id.starts_with("claude-") {
        return id.into();
    }
    if is_mantle(sources, id) {
        return format!("anthropic.{id}");
    }
    // A region that is wrong is reported when the address is made.
    let region = region(sources).unwrap_or_default();
    let near = GEOGRAPHIES.iter().find(|(start, _)| region.starts_with(start)).map_or("global", |(_, prefix)| prefix);
    let prefix = sources.env.get("ANTHROPIC_BEDROCK_REGION_PREFIX").unwrap_or(near);
    format!("{}.anthropic.{id}", prefix.trim_end_matches('.'))
}

fn credentials(sources: &Sources) -> Result<Key, Error> {
    if let Some(key) = sources.first_token(&[("AWS_BEARER_TOKEN_BEDROCK", SentAs::Bearer)])? {
        return Ok(key);
    }
    if let Some(line) = &sources.settings.ambient.aws_credential_export {
        return Ok(sources.command("awsCredentialExport", line, SentAs::Bearer));
    }
    let secret = match AWS_KEYS.map(|name| sources.env.get(name).map(String::from)) {
        [None, None, _] => {
            let env = [(NO_METADATA, sources.env.get(NO_METADATA).unwrap_or("true"))];
            let otherwise = "AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
            return sources.tool("aws configure export-credentials --format process", &env, otherwise);
        }
        [Some(id), Some(secret), session] => Secret::Aws { id, secret, session },
        _ => return Err(Error::Model("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither".into())),
    };
    if !sources.settings.uses_bedrock() {
        return Err(Error::Model(
            "this run's commands can read the AWS keys, since it did not start with Bedrock; start it again with \
             CLAUDE_CODE_USE_BEDROCK=1, or name a bedrock model in the settings"
                .into(),
        ));
    }
    Ok(Key { variable: AWS_KEYS[1].into(), source: KeySource::Given(secret), sent_as: SentAs::Usual })
}

fn region(sources: &Sources) -> Result<String, Error> {
    let env = sources.env;
    if let Some(region) = sources.label(&["AWS_REGION", "AWS_DEFAULT_REGION"])? {
        return Ok(region);
    }
    let path = env.get("AWS_CONFIG_FILE").map(PathBuf::from).or_else(|| Some(env.home().ok()?.join(".aws/config")));
    let path = path.unwrap_or_default();
    match profile_region(&file::read(&path, file::MAX_SETTINGS)?, env.get("AWS_PROFILE").unwrap_or("default")) {
        Some(region) if is_label(region) => Ok(region.into()),
        Some(_) => Err(Error::file(&path, "the profile's region is not a region's name; mend it, or set AWS_REGION")),
        None => Ok("us-east-1".into()),
    }
}

fn profile_region<'a>(config: &'a str, profile: &str) -> Option<&'a str> {
    let opens_profile = |line: &str| {
        let name = line.strip_prefix('[').and_then(|rest| Some(rest.split_once(']')?.0.trim()));
        name.is_some_and(|name| name.strip_prefix("profile ").unwrap_or(name).trim() == profile)
    };
    let section = config.lines().map(str::trim).skip_while(|line| !opens_profile(line)).skip(1);
    let mut pairs = section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    pairs.find(|(key, _)| key.trim() == "region")?.1.split_whitespace().next()
}
