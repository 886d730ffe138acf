//! Which provider a name goes to, and how each is reached.

use keepon_model::KeySource;

use super::*;

/// The model in one line, or the error. `variables` are `NAME=value`, with `;` between them and `~` for the scratch.
fn resolved(scratch: &Scratch, loaded: &Loaded, variables: &str, name: Option<&str>) -> String {
    let all = format!("HOME=~/home;{variables}").replace('~', scratch.0.path().to_str().unwrap());
    let env: Env = all.split(';').filter_map(|pair| pair.split_once('=')).collect();
    let model = match loaded.settings.resolve(&env, name) {
        Ok(model) => model,
        Err(error) => return error.to_string(),
    };
    let key = model.key.as_ref().map_or("no key".into(), |key| match &key.source {
        KeySource::Given(_) => format!("{} {:?}", key.variable, key.sent_as),
        KeySource::Command(command) => format!("{} {:?} {:?}", command.line, key.sent_as, command.env),
    });
    let headers: Vec<_> = model.headers.iter().map(|header| format!("{}={}", header.name, header.value)).collect();
    let (name, price) = (model.name(), model.price.map(|price| price.input));
    format!("{name} {} {key} {:?} {headers:?} {} {price:?}", model.base_url, model.route, model.context_window)
}

fn check(files: &[(&str, &str)], rows: &[(&str, Option<&str>, &str)]) {
    let scratch = Scratch::new(files);
    for (variables, name, expected) in rows {
        let got = resolved(&scratch, &scratch.untrusted(), variables, *name);
        assert!(got.contains(expected), "{variables} {name:?}: {got}");
    }
}

#[test]
fn claude_codes_names_and_variables_are_resolved() {
    check(
        &[],
        &[
            ("ANTHROPIC_API_KEY=k;ANTHROPIC_MODEL=opus[1m]", None, "anthropic/claude-opus-5-6 "),
            ("ANTHROPIC_API_KEY=k;ANTHROPIC_MODEL=opusplan", None, "anthropic/claude-sonnet-5-6 "),
            ("ANTHROPIC_API_KEY=k;ANTHROPIC_MODEL=mine[1M]", None, "[] 1000000 None"),
            ("ANTHROPIC_API_KEY=k;ANTHROPIC_DEFAULT_MODEL=haiku", None, "anthropic/claude-haiku-5-5 "),
            ("ANTHROPIC_API_KEY=k;ANTHROPIC_DEFAULT_SONNET_MODEL=glm-5.3[1m]", None, "anthropic/glm-5.3 "),
            ("ANTHROPIC_API_KEY=k;ANTHROPIC_DEFAULT_OPUS_MODEL=mine", Some("opus"), "anthropic/mine "),
            ("ANTHROPIC_API_KEY=k", Some("best"), "anthropic/claude-fable-5-2 "),
            ("", Some("ollama/default"), "ollama/default "),
            ("", Some("ollama/deepseek-r1"), "128000 None"),
        ],
    );
}

#[test]
fn a_bare_id_goes_to_its_maker_unless_a_setting_names_a_provider() {
    let both = "ANTHROPIC_API_KEY=k;OPENAI_API_KEY=k;GEMINI_API_KEY=k";
    check(
        &[],
        &[
            (both, Some("gpt-6.2-sol"), "openai/gpt-6.2-sol "),
            (both, Some("gemini-3.8-flash"), "gemini/gemini-3.8-flash https://generativelanguage"),
            (both, Some("deepseek-v4-pro"), "anthropic/deepseek-v4-pro "),
            (&format!("{both};ANTHROPIC_MODEL=gpt-6.2-sol"), None, "anthropic/gpt-6.2-sol "),
        ],
    );
    check(&[(USER, r#"{"model": "ollama/a"}"#)], &[(both, Some("gpt-6.2-sol"), "ollama/gpt-6.2-sol ")]);
}

#[test]
fn a_provider_of_ones_own_stays_so_under_a_name_that_is_built_in_too() {
    let own = r#"{"providers": {"bedrock": {"api": "openai-chat", "base_url": "http://g.test"},
        "mine": {"api": "openai-chat", "base_url": "http://m.test", "api_key_env": "MINE"}}}"#;
    check(
        &[(USER, own)],
        &[
            ("AWS_BEARER_TOKEN_BEDROCK=k", Some("bedrock/claude-x"), "bedrock/claude-x http://g.test no key Direct"),
            ("GEMINI_API_KEY=k;MINE=k", Some("a"), "mine/a "),
        ],
    );
}

#[test]
fn a_chosen_cloud_gets_every_claude_name_and_never_falls_back() {
    let on = |more: &str| format!("ANTHROPIC_API_KEY=k;CLAUDE_CODE_USE_{more}");
    check(
        &[],
        &[
            (&on("BEDROCK=1"), None, "bedrock needs credentials"),
            (&on("VERTEX=1"), Some("haiku"), "ANTHROPIC_VERTEX_PROJECT_ID"),
            (&on("FOUNDRY=true"), Some("claude-opus-5"), "ANTHROPIC_FOUNDRY_RESOURCE"),
            (&on("ANTHROPIC_AWS=1"), None, "not built in"),
            (&on("BEDROCK=0"), None, "anthropic/"),
        ],
    );
    check(&[(USER, r#"{"model": "ollama/a"}"#)], &[(&on("BEDROCK=1"), Some("haiku"), "bedrock needs")]);
    check(&[(PERSONAL, r#"{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}"#)], &[("ANTHROPIC_API_KEY=k", None, "vertex needs")]);
    check(&[(CLAUDE, r#"{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}"#)], &[("ANTHROPIC_API_KEY=k", None, "keepon trust")]);
    let scratch = Scratch::new(&[]);
    let mut loaded = scratch.untrusted();
    loaded.settings.start_with(Some("foundry/opus"));
    assert!(resolved(&scratch, &loaded, "ANTHROPIC_API_KEY=k", Some("haiku")).contains("foundry needs"));
}

#[test]
fn bedrock_is_reached_from_the_variables_of_aws() {
    let config =
        "[default]\nregion = us-west-2\n[profile work] # mine\noutput = json\nregion=eu-north-1\n[profile x]\n";
    let files =
        [(PERSONAL, r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#), ("home/.aws/config", config), ("bin/aws", "")];
    let with = |more: &str| format!("AWS_BEARER_TOKEN_BEDROCK=k;{more}");
    check(
        &files,
        &[
            (
                &with(""),
                None,
                "/us.anthropic.claude-sonnet-5-6 https://bedrock-runtime.us-west-2.amazonaws.com AWS_BEARER",
            ),
            (
                &with("AWS_PROFILE=work"),
                Some("haiku"),
                "/eu.anthropic.claude-haiku-5-5 https://bedrock-runtime.eu-north-1.",
            ),
            (&with("AWS_PROFILE=x"), None, "us-east-1"),
            (&with("AWS_REGION=ap-south-1"), None, "/global.anthropic.claude"),
            (&with("AWS_REGION=a.test/"), None, "AWS_REGION must be a plain name"),
            (&with(""), Some("arn:aws:bedrock:r:1:profile/a"), "bedrock/arn:aws:bedrock:r:1:profile/a "),
            (
                &with("CLAUDE_CODE_USE_MANTLE=1"),
                Some("anthropic.claude-x"),
                "https://bedrock-mantle.us-west-2.api.aws/anthropic",
            ),
            ("AWS_ACCESS_KEY_ID=a;AWS_SECRET_ACCESS_KEY=b", None, "AWS_SECRET_ACCESS_KEY Usual Bedrock"),
            ("AWS_ACCESS_KEY_ID=a", None, "set both"),
            ("PATH=~/bin", None, r#"("AWS_EC2_METADATA_DISABLED", "true")"#),
            ("CLAUDE_CODE_SKIP_BEDROCK_AUTH=1;ANTHROPIC_BEDROCK_BASE_URL=http://g.test", None, "http://g.test no key"),
        ],
    );
}

#[test]
fn the_keys_of_aws_are_used_only_where_they_are_kept_from_commands() {
    let (scratch, keys) = (Scratch::new(&[]), "AWS_ACCESS_KEY_ID=a;AWS_SECRET_ACCESS_KEY=b");
    let mut loaded = scratch.untrusted();
    for (flag, is_used) in [(None, false), (Some("bedrock/opus"), true)] {
        loaded.settings.start_with(flag);
        assert_eq!(loaded.settings.key_variables().contains(&"AWS_SECRET_ACCESS_KEY".into()), is_used);
        assert_eq!(resolved(&scratch, &loaded, keys, Some("bedrock/opus")).starts_with("bedrock/"), is_used);
    }
}

#[test]
fn vertex_and_azure_are_reached_from_their_variables() {
    let files = [
        ("user.json", r#"{"quota_project_id": "payer"}"#),
        ("robot.json", r#"{"project_id": "own"}"#),
        ("bin/gcloud", ""),
        ("bin/az", ""),
        (USER, r#"{"models": {"azure/mine": {"same_as": "gpt-6.2-sol"}, "azure/odd": {"same_as": "x"}}}"#),
    ];
    let vertex =
        |more: &str| format!("PATH=~/bin;ANTHROPIC_VERTEX_PROJECT_ID=p;GOOGLE_APPLICATION_CREDENTIALS=~/{more}");
    let (haiku, azure) = (Some("vertex/claude-haiku-4-5@20251001"), "AZURE_OPENAI_ENDPOINT=https://r.test/");
    check(
        &files,
        &[
            (&vertex("user.json"), haiku, "https://us-east5-aiplatform.googleapis.com/v1 gcloud auth"),
            (&vertex("user.json"), haiku, r#"["x-goog-user-project=payer"] 200000 Some(1.0)"#),
            (&vertex("robot.json;CLOUD_ML_REGION=global"), haiku, r#"project: "own", region: "global""#),
            (
                &vertex("user.json;CLOUD_ML_REGION=global;VERTEX_REGION_CLAUDE_HAIKU_4_5=eu"),
                haiku,
                "aiplatform.eu.rep.",
            ),
            (&vertex("gone.json"), haiku, "it is not there"),
            ("PATH=~/bin;ANTHROPIC_VERTEX_PROJECT_ID=p", haiku, "application-default login"),
            (
                &format!("{azure};AZURE_OPENAI_API_KEY=k"),
                Some("azure/mine"),
                "https://r.test/openai/v1 AZURE_OPENAI_API_KEY",
            ),
            (&format!("{azure};PATH=~/bin"), Some("azure/mine"), "922000 Some(2.0)"),
            (azure, Some("azure/mine"), "install `az`"),
            (azure, Some("azure/odd"), "same_as"),
            (
                "ANTHROPIC_FOUNDRY_RESOURCE=r;PATH=~/bin",
                Some("foundry/opus"),
                "https://r.services.ai.azure.com/anthropic az ",
            ),
        ],
    );
}

#[test]
fn headers_go_only_to_the_provider_that_they_are_set_for() {
    let files = [(USER, r#"{"providers": {"ollama": {"headers": {"X-Team": "t ${TEAM}"}}}}"#)];
    let claude =
        "ANTHROPIC_API_KEY=k;MOONSHOT_API_KEY=k;ANTHROPIC_WORKSPACE_ID=w;ANTHROPIC_CUSTOM_HEADERS=A: 1\n\nB:2:3";
    check(
        &files,
        &[
            (claude, None, r#"["anthropic-workspace-id=w", "a=1", "b=2:3"]"#),
            (claude, Some("kimi/k"), "Direct []"),
            ("ANTHROPIC_API_KEY=k;ANTHROPIC_CUSTOM_HEADERS=oops", None, "`Name: value`"),
            ("OPENAI_API_KEY=k;OPENAI_ORG_ID=o", None, "openai-organization=o"),
            ("TEAM=red", Some("ollama/a"), r#"["x-team=t red"]"#),
            ("", Some("ollama/a"), "set the variable TEAM"),
        ],
    );
    assert!(Scratch::new(&files).untrusted().settings.key_variables().contains(&"TEAM".into()));
    let broken = Scratch::new(&[(USER, r#"{"providers": {"a": {"headers": {"X": "LEAK\n2"}}}}"#)]);
    let said = broken.load(Trust::All).unwrap_err().to_string();
    assert!(said.contains("providers.a.headers") && !said.contains("LEAK"), "{said}");
}

#[test]
fn a_projects_key_helper_needs_trust_and_earlier_trust_covers_the_rest() {
    let scratch = Scratch::new(&[(CLAUDE, r#"{"permissions": {"allow": ["Bash"]}}"#)]);
    let earlier = Trust::Digest(Some(scratch.untrusted().gated.digest));
    let file = r#"{"permissions": {"allow": ["Bash"]}, "apiKeyHelper": "vault", "env": {"ANTHROPIC_CUSTOM_HEADERS": "A: LEAK"}}"#;
    scratch.write(CLAUDE, file);
    let loaded = scratch.load(earlier).unwrap();
    assert!(resolved(&scratch, &loaded, "", None).contains("no model key") && loaded.rules.len() == 1);
    assert!(loaded.warnings[0].contains("apiKeyHelper") && !loaded.warnings[0].contains("permissions"));
    assert!(!loaded.gated.trusted && !loaded.gated.items.concat().contains("LEAK"));
    let loaded = scratch.load(Trust::Digest(Some(loaded.gated.digest))).unwrap();
    assert!(resolved(&scratch, &loaded, "", None).contains("vault UsualAndBearer"));
    assert!(resolved(&scratch, &loaded, "ANTHROPIC_API_KEY=k", None).contains("ANTHROPIC_API_KEY Usual"));
}

#[test]
fn the_model_of_subagents_comes_from_claude_codes_variable() {
    for (value, model) in [("haiku", Some("haiku")), ("inherit", None)] {
        let env = Env::from_iter([("CLAUDE_CODE_SUBAGENT_MODEL", value)]);
        assert_eq!(Settings::default().subagent_model(&env).as_deref(), model);
    }
}

#[test]
fn a_key_command_runs_in_the_project_only_if_the_project_is_trusted_with_one() {
    let helper = r#"{"apiKeyHelper": "./key"}"#;
    let scratch = Scratch::new(&[(PERSONAL, helper), (CLAUDE, helper)]);
    for (trust, folder) in [(Trust::Digest(None), "home"), (Trust::All, "project")] {
        assert_eq!(scratch.load(trust).unwrap().settings.ambient.folder, Some(scratch.path(folder)));
    }
}
