//! Claude on Vertex AI, from the variables that Google's tools and Claude Code read.

use std::path::PathBuf;

use keepon_model::{Header, Key, Model, Route, SentAs};
use serde_json::{Map, Value};

use super::sources::Sources;
use crate::{Env, Error, file};

/// These keep `gcloud` from looking for a metadata server.
const NO_METADATA: [(&str, &str); 2] = [("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false"), ("NO_GCE_CHECK", "true")];

pub(super) fn vertex(sources: &Sources, model: &mut Model) -> Result<(), Error> {
    let env = sources.env;
    let signed_in = credentials(env)?;
    let field = |name: &str| signed_in.as_ref()?.get(name)?.as_str();
    let project = env.get("GCLOUD_PROJECT").or(env.get("GOOGLE_CLOUD_PROJECT")).or(field("project_id"));
    let project = project.or(env.get("ANTHROPIC_VERTEX_PROJECT_ID")).ok_or_else(|| {
        Error::Model("the provider vertex needs a Google Cloud project; set ANTHROPIC_VERTEX_PROJECT_ID".into())
    })?;
    let [one, other] = region_variables(&model.id);
    let region = sources.label(&[&one, &other, "CLOUD_ML_REGION"])?.unwrap_or_else(|| "us-east5".into());
    model.base_url = sources.base_url(Some("ANTHROPIC_VERTEX_BASE_URL"))?.unwrap_or_else(|| match region.as_str() {
        "global" => "https://aiplatform.googleapis.com/v1".into(),
        "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com/v1"),
        _ => format!("https://{region}-aiplatform.googleapis.com/v1"),
    });
    model.route = Route::Vertex { project: project.into(), region };
    model.key = match sources.own_key(SentAs::Bearer)? {
        Some(key) => Some(Key { sent_as: SentAs::Bearer, ..key }),
        None if env.is_on("CLAUDE_CODE_SKIP_VERTEX_AUTH") => sources.gateway_key()?,
        None if signed_in.is_some() => {
            let payer = field("quota_project_id").map(|name| Header::new("x-goog-user-project", name, false));
            let payer = payer.transpose().map_err(|problem| Error::Model(format!("quota_project_id: {problem}")))?;
            model.headers.splice(0..0, payer);
            let line = "gcloud auth application-default print-access-token";
            Some(sources.tool(line, &NO_METADATA, "`providers.vertex.key_command`")?)
        }
        None => {
            return Err(Error::Model(
                "the provider vertex needs credentials; run `gcloud auth application-default login`, or set \
                 GOOGLE_APPLICATION_CREDENTIALS or `providers.vertex.key_command`"
                    .into(),
            ));
        }
    };
    Ok(())
}

/// The file of Application Default Credentials, if there is one.
fn credentials(env: &Env) -> Result<Option<Map<String, Value>>, Error> {
    let folder =
        env.get("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(|| Some(env.home().ok()?.join(".config/gcloud")));
    let usual = folder.map(|folder| folder.join("application_default_credentials.json")).filter(|path| path.exists());
    let Some(path) = env.get("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from).or(usual) else { return Ok(None) };
    if !path.exists() {
        return Err(Error::file(&path, "GOOGLE_APPLICATION_CREDENTIALS names this file, and it is not there"));
    }
    file::parse(&path, &file::read(&path, file::MAX_SETTINGS)?).map(Some)
}

/// Claude Code writes some of these with the family first, and some with the version first.
fn region_variables(id: &str) -> [String; 2] {
    let name = id.split('@').next().unwrap_or(id).trim_start_matches("claude-").to_ascii_uppercase().replace('-', "_");
    let turned = name.split_once('_').map(|(family, version)| format!("{version}_{family}")).unwrap_or_default();
    [name, turned].map(|name| format!("VERTEX_REGION_CLAUDE_{name}"))
}
