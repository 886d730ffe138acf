//! Keys from commands, headers, and AWS's signature.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::keyring::Keyring;
use crate::{FaultKind, Header, KeyCommand, KeySource, Route, Secret, address, fault, key_command};

fn command(line: &str, folder: &Path) -> KeyCommand {
    KeyCommand { line: line.into(), folder: Some(folder.into()), env: vec![], lifetime: Duration::from_secs(300) }
}

fn noon() -> Timestamp {
    "2026-12-25T12:00:00Z".parse().unwrap()
}

fn signing_time() -> std::time::SystemTime {
    std::time::UNIX_EPOCH + Duration::from_secs(noon().as_second() as u64)
}

#[tokio::test]
async fn a_command_that_gives_no_key_is_told_by_its_cause_and_never_its_output() {
    for (line, cause) in [
        ("echo LEAK; echo LEAK >&2; exit 3", "failed with status 3"),
        ("no-such-program-LEAK", "not found"),
        ("echo ' '", "printed nothing"),
        ("echo LEAK; echo LEAK", "more than one line"),
        ("echo '{\"LEAK\": 1}'", "no AccessKeyId"),
        ("yes LEAK", "far more than a key"),
        ("echo LEAK; kill $$", "signal"),
    ] {
        let said = key_command::run(&command(line, Path::new("/"))).await.err().unwrap();
        assert!(said.contains(cause) && !said.contains("LEAK"), "{line}: {said}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_command_that_hangs_is_given_up() {
    let said = key_command::run(&command("sleep 600", Path::new("/"))).await.err().unwrap();
    assert_eq!(said, "was still running after 30 s");
}

#[tokio::test]
async fn one_run_serves_all_until_the_key_is_due_or_refused() {
    let (folder, model, ring) = (tempfile::tempdir().unwrap(), model(Api::Anthropic, ""), Keyring::default());
    let command = command("test ! -e down && echo >> runs && echo key-$(($(wc -l < runs)))", folder.path());
    let key = |number: u32| Secret::Token(format!("key-{number}"));
    let renew = |seconds| ring.renew(&model, &command, noon() + SignedDuration::from_secs(seconds));
    assert!(tokio::join!(renew(0), renew(0), renew(299)) == (Ok(Some(key(1))), Ok(None), Ok(None)));
    assert!(renew(300).await == Ok(Some(key(2))));
    ring.refused(&command, &key(1)).await;
    assert!(renew(301).await == Ok(None), "another agent's refusal was of a key that is gone");
    ring.refused(&command, &key(2)).await;
    assert!(renew(302).await == Ok(Some(key(3))));
    std::fs::write(folder.path().join("down"), "").unwrap();
    assert_eq!(renew(900).await.err().unwrap().kind, FaultKind::Transient);
    assert_eq!(Keyring::default().renew(&model, &command, noon()).await.err().unwrap().kind, FaultKind::Account);
}

#[tokio::test]
async fn temporary_credentials_are_used_until_five_minutes_before_their_end() {
    let (folder, model, ring) = (tempfile::tempdir().unwrap(), model(Api::Anthropic, ""), Keyring::default());
    let printed =
        json!({"Credentials": {"AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": "2026-12-25T13:00:00+00:00"}});
    let command = command(&format!("echo >> runs; echo '{printed}'"), folder.path());
    for (minutes, runs) in [(0, 1), (54, 1), (55, 2)] {
        ring.renew(&model, &command, noon() + SignedDuration::from_mins(minutes)).await.ok().unwrap();
        assert_eq!(std::fs::read(folder.path().join("runs")).unwrap().len(), runs);
    }
}

/// The signature is the one that botocore makes of the same request.
#[test]
fn a_request_to_bedrock_is_signed() {
    let secret = Secret::Aws { id: "AKIDEXAMPLE".into(), secret: "secret".into(), session: Some("session".into()) };
    let key = Key { variable: "AWS".into(), source: KeySource::Given(secret), sent_as: SentAs::Usual };
    let id = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/a";
    let plain = Model::new("bedrock", id, Api::Anthropic, "https://bedrock-runtime.eu-west-1.amazonaws.com");
    let mut model = Model { key: Some(key), route: Route::Bedrock { region: "eu-west-1".into() }, ..plain };
    let url = address::endpoint(&model).unwrap();
    assert_eq!(
        address::headers(&model, &url, b"{}", signing_time()).unwrap()["authorization"].to_str().unwrap(),
        "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20261225/eu-west-1/bedrock/aws4_request, \
         SignedHeaders=content-type;host;x-amz-date;x-amz-security-token, \
         Signature=d5eb26eadc357e95fcfcbb825c1710cd7046bc17ff953fbfea37a6643db1a9bb"
    );
    model.route = Route::Direct;
    assert!(
        address::headers(&model, &url, b"{}", signing_time())
            .unwrap_err()
            .message
            .contains("only a request to Bedrock")
    );
}

#[test]
fn a_header_replaces_keepons_own_and_is_hidden_like_a_key() {
    let headers = vec![Header::new("Authorization", "Basic c2hvcA", true).unwrap()];
    let model = Model { headers, ..model(Api::OpenaiChat, "http://h") };
    let sent = address::headers(&model, &address::endpoint(&model).unwrap(), b"", signing_time()).unwrap();
    assert_eq!(sent.get_all("authorization").iter().collect::<Vec<_>>(), ["Basic c2hvcA"]);
    assert_eq!(fault::one_line(&model, "no such user as c2hvcA"), "no such user as [key]");
    assert!(!format!("{model:?} {sent:?}").contains("c2hvcA"));
}
