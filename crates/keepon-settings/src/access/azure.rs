//! OpenAI's models on Azure, and Claude in Foundry, from the variables that their libraries read.

use keepon_model::{Key, Model, SentAs};

use super::sources::Sources;
use crate::Error;

const ENTRA_TOKEN: &str = "az account get-access-token --resource https://ai.azure.com --query accessToken -o tsv";

pub(super) fn openai(sources: &Sources, model: &mut Model) -> Result<(), Error> {
    let endpoint = sources.base_url(Some("AZURE_OPENAI_ENDPOINT"))?.ok_or_else(|| {
        Error::Model("the provider azure needs an address; set AZURE_OPENAI_ENDPOINT to the resource's endpoint".into())
    })?;
    model.base_url = match endpoint.contains("/openai/") {
        true => endpoint,
        false => format!("{}/openai/v1", endpoint.trim_end_matches("/openai")),
    };
    let variables = [("AZURE_OPENAI_AD_TOKEN", SentAs::Bearer), ("AZURE_OPENAI_API_KEY", SentAs::Usual)];
    model.key = Some(key(sources, variables)?);
    Ok(())
}

pub(super) fn foundry(sources: &Sources, model: &mut Model) -> Result<(), Error> {
    model.base_url = match sources.base_url(Some("ANTHROPIC_FOUNDRY_BASE_URL"))? {
        Some(url) => url,
        None => {
            let fix = "the provider foundry needs an address; set ANTHROPIC_FOUNDRY_RESOURCE to the resource's name";
            let resource = sources.label(&["ANTHROPIC_FOUNDRY_RESOURCE"])?.ok_or_else(|| Error::Model(fix.into()))?;
            format!("https://{resource}.services.ai.azure.com/anthropic")
        }
    };
    let variables = [("ANTHROPIC_FOUNDRY_AUTH_TOKEN", SentAs::Bearer), ("ANTHROPIC_FOUNDRY_API_KEY", SentAs::Usual)];
    model.key = match sources.env.is_on("CLAUDE_CODE_SKIP_FOUNDRY_AUTH") && sources.own_key(SentAs::Bearer)?.is_none() {
        true => sources.gateway_key()?,
        false => Some(key(sources, variables)?),
    };
    Ok(())
}

fn key(sources: &Sources, variables: [(&str, SentAs); 2]) -> Result<Key, Error> {
    if let Some(key) = sources.own_key(SentAs::Bearer)? {
        return Ok(key);
    }
    sources.first_token(&variables)?.map_or_else(|| sources.tool(ENTRA_TOKEN, &[], variables[1].0), Ok)
}
