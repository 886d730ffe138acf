//! Clouds, gateways and key commands, from the variables that their users have.

use std::os::unix::fs::PermissionsExt;

use keepon_script::{Answer, Break, Reply, Status};
use serde_json::{Value, json};

use crate::rig::{Ended, Rig, bash, steps};

const TOKEN: &str = "token-0123456789abcdef";

/// A rig whose settings name no model. In `variables`, `URL` stands for the server's address.
fn with_variables(variables: &[(&str, &str)], answers: impl IntoIterator<Item = Answer>) -> Rig {
    let mut rig = Rig::new();
    rig.model(steps(answers)).settings(json!({"model": Value::Null}));
    let url = rig.server().url();
    rig.env.extend(variables.iter().map(|(name, value)| (name.to_string(), value.replace("URL", &url))));
    rig
}

/// Puts a shell script first on the rig's `PATH`.
fn install(rig: &mut Rig, program: &str, script: &str) {
    let file = rig.write(rig.root.join("bin").join(program), format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = rig.env.iter_mut().find(|(name, _)| name == "PATH").unwrap();
    path.1 = format!("{}/bin:{}", rig.root.display(), path.1);
}

#[track_caller]
fn expect_hidden(rig: &Rig, ended: &Ended, secret: &str) {
    let mut grep = rig.program("grep");
    rig.spawn(grep.args(["-r", "--include=store.db*", secret]).arg(rig.home.join(".local"))).wait().exits(1);
    assert!(!ended.out.contains(secret) && !ended.err.contains(secret), "{}{}", ended.out, ended.err);
    assert!(rig.requests().iter().all(|request| !request.body.to_string().contains(secret)));
}

#[test]
fn each_cloud_gets_its_path_and_its_key_and_no_command_does() {
    let bearer = format!("Bearer {TOKEN}");
    let bedrock = "/model/eu.anthropic.claude-opus-5-6/invoke-with-response-stream";
    for (model, [key, address], path, header) in [
        (
            "bedrock/opus",
            ["AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"],
            bedrock,
            ("authorization", &*bearer),
        ),
        (
            "foundry/opus",
            ["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_BASE_URL"],
            "/v1/messages",
            ("x-api-key", TOKEN),
        ),
        (
            "azure/mine",
            ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"],
            "/openai/v1/responses",
            ("authorization", &bearer),
        ),
        (
            "gemini/gemini-4-neon",
            ["GEMINI_API_KEY", "UNUSED"],
            "/v1beta/openai/chat/completions",
            ("authorization", &bearer),
        ),
    ] {
        let variables = [(key, TOKEN), (address, "URL"), ("AWS_REGION", "eu-west-1"), ("ANTHROPIC_API_KEY", "other")];
        let mut rig = with_variables(&variables, [bash(&format!("echo key=${key}"))]);
        let gemini = rig.server().url() + "/v1beta/openai";
        rig.settings(json!({"providers": {"gemini": {"base_url": gemini}}})).run(&["--model", model]).ok();
        let last = rig.last_request();
        assert_eq!((&*last.path, last.header(header.0)), (path, Some(header.1)));
        assert!(last.headers.iter().all(|(_, value)| value != "other"));
        assert_eq!(rig.results()[0].trim(), "key=");
    }
}

#[test]
fn bedrock_signs_each_try_and_outlasts_an_exception_in_its_stream() {
    let variables = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("ANTHROPIC_BEDROCK_BASE_URL", "URL"),
        ("ANTHROPIC_BETAS", "one, two"),
        ("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE"),
        ("AWS_SECRET_ACCESS_KEY", TOKEN),
    ];
    let broken = |how| Answer::Broken(how, Reply::text("Half of this arrives."));
    let rig =
        with_variables(&variables, [broken(Break::Error), broken(Break::Cut), bash("echo key=$AWS_SECRET_ACCESS_KEY")]);
    assert_eq!(rig.run(&[]).ok().says("Too many tokens").out, "done\n");
    let last = rig.last_request();
    let signature = last.header("authorization").unwrap();
    assert!(signature.starts_with("AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/"), "{signature}");
    assert!(signature.contains("/us-east-1/bedrock/aws4_request") && last.header("anthropic-beta").is_none());
    assert_eq!((&last.body["anthropic_beta"], rig.results()[0].trim()), (&json!(["one", "two"]), "key="));
}

#[test]
fn a_profiles_credentials_come_from_the_aws_tool_which_asks_no_metadata_service() {
    let variables = [("CLAUDE_CODE_USE_BEDROCK", "1"), ("ANTHROPIC_BEDROCK_BASE_URL", "URL")];
    let mut rig = with_variables(&variables, [Status::new(403, "denied", &format!("Not {TOKEN}")).into()]);
    let printed = json!({"AccessKeyId": "AKID", "SecretAccessKey": "secret", "SessionToken": TOKEN});
    install(&mut rig, "aws", &format!("test \"$AWS_EC2_METADATA_DISABLED\" = true && echo '{printed}'"));
    let ended = rig.run(&[]).ok().says("fetched again");
    assert_eq!(rig.last_request().header("x-amz-security-token"), Some(TOKEN));
    expect_hidden(&rig, &ended, TOKEN);
}

#[test]
fn vertex_gets_its_token_from_gcloud() {
    let mut rig = with_variables(&[("ANTHROPIC_VERTEX_BASE_URL", "URL/v1")], []);
    let env =
        json!({"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "shop", "CLOUD_ML_REGION": "global"});
    rig.write(rig.home.join(".claude/settings.json"), json!({"env": env}).to_string());
    rig.write(rig.home.join(".config/gcloud/application_default_credentials.json"), "{}");
    install(&mut rig, "gcloud", &format!("echo {TOKEN}"));
    rig.run(&[]).ok();
    let last = rig.last_request();
    let path = "/v1/projects/shop/locations/global/publishers/anthropic/models/claude-sonnet-5-6:streamRawPredict";
    assert_eq!((&*last.path, last.header("authorization")), (path, Some(&*format!("Bearer {TOKEN}"))));
    assert_eq!((last.header("anthropic-version"), last.header("x-api-key")), (None, None));
}

#[test]
fn a_refused_key_is_fetched_again_once_and_none_is_stored() {
    let refusal = || Answer::from(Status::new(401, "authentication_error", "Expired"));
    let answers = [refusal(), bash(&format!("echo {}2 | tr a-z A-Z", TOKEN.to_lowercase())), refusal(), refusal()];
    let rig = with_variables(&[("ANTHROPIC_BASE_URL", "URL")], answers);
    let helper = format!("echo >> runs; echo {TOKEN}$(($(wc -l < runs))) | tr a-z A-Z");
    rig.write(".claude/settings.json", json!({"apiKeyHelper": helper}).to_string());
    rig.run(&["--model", "sonnet"]).exits(2);
    assert!(!rig.exists("runs"));
    let ended = rig.run(&["--model", "sonnet", "--trust", "--json"]).exits(1).says("Check the key in apiKeyHelper");
    let sent: Vec<_> = rig.requests().iter().map(|request| request.header("x-api-key").unwrap().to_owned()).collect();
    assert_eq!(sent, [1, 2, 2, 3].map(|number| format!("{}{number}", TOKEN.to_uppercase())));
    expect_hidden(&rig, &ended, &TOKEN.to_uppercase());
}

#[test]
fn a_key_command_that_fails_ends_the_run_with_its_cause() {
    let mut rig = Rig::new();
    let provider =
        json!({"api_key_env": Value::Null, "key_command": format!("echo {TOKEN}; echo {TOKEN} >&2; exit 7")});
    rig.model(steps([])).settings(json!({"providers": {"test": provider}}));
    let ended = rig.run(&[]).exits(1).says("providers.test.key_command").says("status 7");
    assert_eq!(rig.server().count(), 0);
    expect_hidden(&rig, &ended, TOKEN);
}

#[test]
fn a_headers_value_is_sent_and_reaches_no_command_and_no_record() {
    let mut rig = Rig::new();
    rig.env.push(("GATE".into(), TOKEN.into()));
    let headers = json!({"X-Gate": "${GATE}", "X-Written": format!("Bearer {TOKEN}-written")});
    let echoed = Status::new(503, "api_error", &format!("No route for {TOKEN}"));
    rig.model(steps([echoed.into(), bash("echo gate=$GATE; cat ~/.config/keepon/config.json")]));
    let ended = rig.settings(json!({"providers": {"test": {"headers": headers}}})).run(&["--json"]).ok();
    assert_eq!(rig.last_request().header("x-gate"), Some(TOKEN));
    assert!(rig.results()[0].starts_with("gate=\n"));
    expect_hidden(&rig, &ended, TOKEN);
}
