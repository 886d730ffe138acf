//! Where a request goes, and the headers that it carries.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::{Api, Fault, FaultKind, Model, Route, Secret, SentAs, fault};

/// What is escaped in one part of a path, as the clouds' own libraries do it.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b':').remove(b'@');

/// People paste a base URL with more of the path than it needs, so what is there already is not added again.
pub(crate) fn endpoint(model: &Model) -> Result<Url, Fault> {
    let Some(mut url) = Url::parse(&model.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        let fix =
            format!("Set providers.{}.base_url to an address that starts with https:// or http://.", model.provider);
        return Err(fault::new(model, FaultKind::Fatal, "the base URL is not valid", &fix));
    };
    let (base, part) = (url.path().trim_end_matches('/'), |text| utf8_percent_encode(text, ESCAPED));
    let path = match (&model.route, model.api) {
        (Route::Bedrock { .. }, _) => format!("{base}/model/{}/invoke-with-response-stream", part(&model.id)),
        (Route::Vertex { project, region }, _) => {
            let place = format!("projects/{}/locations/{}", part(project), part(region));
            format!("{base}/{place}/publishers/anthropic/models/{}:streamRawPredict", part(&model.id))
        }
        (_, Api::Anthropic) => format!("{}/v1/messages", base.trim_end_matches("/messages").trim_end_matches("/v1")),
        (_, Api::OpenaiChat) => format!("{}/chat/completions", base.trim_end_matches("/chat/completions")),
        (_, Api::OpenaiResponses) => format!("{}/responses", base.trim_end_matches("/responses")),
    };
    url.set_path(&path);
    Ok(url)
}

/// A signature covers the body and the time, so each try needs its own headers.
pub(crate) fn headers(model: &Model, url: &Url, body: &[u8], now: SystemTime) -> Result<HeaderMap, Fault> {
    let mut list = vec![("content-type".to_owned(), "application/json".to_owned())];
    if model.api == Api::Anthropic && matches!(model.route, Route::Direct | Route::Mantle { .. }) {
        list.push(("anthropic-version".into(), "2023-06-01".into()));
    }
    let secret = model.key.as_ref().and_then(|key| Some((key.secret()?, key.sent_as)));
    if let Some((Secret::Token(token), sent_as)) = secret {
        if model.api == Api::Anthropic && sent_as != SentAs::Bearer {
            list.push(("x-api-key".into(), token.trim().into()));
        }
        if model.api != Api::Anthropic || sent_as != SentAs::Usual {
            list.push(("authorization".into(), format!("Bearer {}", token.trim())));
        }
    }
    let is_in_body = |name: &str| name == "anthropic-beta" && matches!(model.route, Route::Bedrock { .. });
    for header in model.headers.iter().filter(|header| !is_in_body(&header.name)) {
        list.retain(|(name, _)| *name != header.name);
        list.push((header.name.clone(), header.value.clone()));
    }
    let origin = model.key.as_ref().map_or("the headers", |key| &key.variable);
    let unfit = |cause: &str| fault::new(model, FaultKind::Account, cause, &format!("Check {origin}."));
    if let Some((Secret::Aws { id, secret, session }, _)) = secret {
        let credentials = Credentials::new(id, secret, session.clone(), None, "keepon");
        let signed = signature(&model.route, credentials, url, &list, body, now);
        list.extend(signed.ok_or_else(|| unfit("AWS credentials can sign only a request to Bedrock"))?);
    }
    let mut headers = HeaderMap::new();
    for (name, value) in list {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = pair.ok_or_else(|| unfit("a key holds a line break or a control character"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// The headers of AWS's Signature Version 4.
fn signature(
    route: &Route,
    credentials: Credentials,
    url: &Url,
    headers: &[(String, String)],
    body: &[u8],
    now: SystemTime,
) -> Option<Vec<(String, String)>> {
    let (service, region) = match route {
        Route::Bedrock { region } => ("bedrock", region),
        Route::Mantle { region } => ("bedrock-mantle", region),
        Route::Direct | Route::Vertex { .. } => return None,
    };
    let identity = credentials.into();
    let params = SigningParams::builder().identity(&identity).region(region).name(service).time(now);
    let params = params.settings(SigningSettings::default()).build().ok()?.into();
    let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let request = SignableRequest::new("POST", url.as_str(), headers, SignableBody::Bytes(body)).ok()?;
    let (added, _) = sign(request, &params).ok()?.into_parts();
    Some(added.headers().map(|(name, value)| (name.into(), value.into())).collect())
}
