//! The client against the scripted server, in each API.

use std::cell::RefCell;

use keepon_script::{Answer, Break, Options, Reply as Script, Server, Status};

use super::*;
use crate::{Delta, Fault, FaultKind, Http, Provider, Quirk, Stop};

async fn fault_of(server: &Server, (api, dialect): (Api, Dialect), stall_timeout: Duration) -> Fault {
    let (model, history) = (model(api, &server.base_url(dialect)), [prompt("hi")]);
    Http::new().send(Request { stall_timeout, ..request(&model, &[], &history) }, &|_| {}).await.unwrap_err()
}

#[tokio::test]
async fn a_conversation_keeps_its_thinking_images_and_connection() {
    for (api, dialect) in APIS {
        let server = Server::start(|request| {
            let reply = Script::text("Voilà, ça va 🦀 bien").thinking("I should look first.");
            reply.and_call(&request.tools[0], json!({"path": "é\n\"x\""})).and_call("bash", json!({})).into()
        })
        .unwrap();
        let (http, model, tools) = (Http::new(), model(api, &server.base_url(dialect)), [tool("a.b"), tool("a_b")]);
        let mut history = vec![Message::user(vec![Block::text("look"), Block::Image(png())])];
        for _ in 0..4 {
            let shown = RefCell::new(String::new());
            let show = |delta: Delta| {
                let (Delta::Text(text) | Delta::Thinking(text)) = delta;
                shown.borrow_mut().push_str(text);
            };
            let reply = http.send(request(&model, &tools, &history), &show).await.unwrap();
            assert_eq!(shown.into_inner(), "I should look first.Voilà, ça va 🦀 bien");
            assert_eq!((&*reply.message.text(), &reply.stop), ("Voilà, ça va 🦀 bien", &Stop::Finished));
            assert_eq!(reply.usage.prompt(), server.requests().last().unwrap().tokens);
            let calls: Vec<_> = reply.message.calls().cloned().collect();
            assert_eq!((&*calls[0].name, &calls[0].input), ("a.b", &json!({"path": "é\n\"x\""})));
            let failed = ToolResult { is_error: true, ..result(&calls[1].id, "no") };
            let seen = ToolResult { images: vec![png()], ..result(&calls[0].id, "seen") };
            history.extend([reply.message, Message::user(vec![Block::Result(failed), Block::Result(seen)])]);
        }
        let last = server.requests().pop().unwrap();
        assert_eq!(
            (&*last.turns[5].thinking, last.turns[0].images, last.turns[6].images),
            ("I should look first.", 1, 1)
        );
        assert_eq!(last.new_results().iter().map(|result| result.is_error).collect::<Vec<_>>(), [false, true]);
        assert_eq!((last.agent(), last.max_tokens), ("lead", Some(8000)));
        assert_eq!(last.header("x-api-key"), (api == Api::Anthropic).then_some(SECRET));
        assert_eq!(last.header("authorization").is_some(), api != Api::Anthropic);
        assert!(server.wait_for(4, Duration::ZERO));
        assert_eq!(server.connections(), 1, "{api:?}");
        if api == Api::Anthropic {
            history[0] = prompt("changed");
            let fault = http.send(request(&model, &tools, &history), &|_| {}).await.unwrap_err();
            assert_eq!(fault.kind, FaultKind::Thinking);
        }
    }
}

#[tokio::test]
async fn a_cut_call_is_malformed() {
    let server = Server::start(|_| Script::call("a", json!({})).and_call("b", json!({})).truncated().into()).unwrap();
    for (api, dialect) in APIS {
        let (model, history) = (model(api, &server.base_url(dialect)), [prompt("hi")]);
        let reply = Http::new().send(request(&model, &[], &history), &|_| {}).await.unwrap();
        let malformed: Vec<_> = reply.message.calls().map(|call| call.malformed.is_some()).collect();
        assert_eq!((reply.stop, malformed), (Stop::Cut, vec![false, true]));
    }
}

#[tokio::test]
async fn broken_streams_can_be_retried() {
    for how in [Break::Cut, Break::Eof, Break::Error, Break::Stall] {
        let server = Server::start(move |_| Answer::Broken(how, Script::text("half of this arrives"))).unwrap();
        let stall = Duration::from_millis(if how == Break::Stall { 30 } else { 60_000 });
        for pair in APIS {
            let overloaded = how == Break::Error && pair.0 == Api::Anthropic;
            let expected = if overloaded { FaultKind::Overloaded } else { FaultKind::Transient };
            assert_eq!(fault_of(&server, pair, stall).await.kind, expected, "{how:?} {pair:?}");
        }
    }
}

#[tokio::test]
async fn silence_before_the_headers_is_a_stall() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let model = model(Api::Anthropic, &format!("http://{}", listener.local_addr().unwrap()));
    let request = Request { stall_timeout: Duration::from_millis(20), ..request(&model, &[], &[]) };
    assert!(Http::new().send(request, &|_| {}).await.unwrap_err().message.contains("sent nothing"));
}

#[tokio::test]
async fn statuses_and_overflows_are_classified() {
    let minute = Duration::from_secs(60);
    let elsewhere = Server::start(|_| Script::text("stolen").into()).unwrap();
    let moved = Status::new(307, "", "").header("location", &(elsewhere.url() + "/v1/messages"));
    for (status, kind, words, wait) in [
        (Status::rate_limited().header("retry-after", "1.5"), FaultKind::RateLimited, "429", Some(1500)),
        (Status::overloaded().header("request-id", "r1"), FaultKind::Overloaded, "[request r1]", None),
        (Status::overloaded().header("x-should-retry", "false"), FaultKind::Fatal, "will not help", None),
        (
            Status::new(401, "authentication_error", SECRET),
            FaultKind::Account,
            "[key]. Check the key in TEST_KEY",
            None,
        ),
        (Status::new(402, "", "In flight").header("retry-after", "2"), FaultKind::RateLimited, "402", Some(2000)),
        (moved, FaultKind::Fatal, "Redirects are not followed", None),
    ] {
        let server = Server::start(move |_| status.clone().into()).unwrap();
        for pair in APIS {
            let fault = fault_of(&server, pair, minute).await;
            assert_eq!((fault.kind, fault.retry_after), (kind, wait.map(Duration::from_millis)));
            assert!(fault.message.contains(words), "{fault}");
        }
    }
    assert_eq!(elsewhere.connections(), 0);
    let server = Server::start_with(Options { window: Some(5), forget: true }, |_| Script::default().into()).unwrap();
    for (pair, window) in APIS.into_iter().zip([Some(5), Some(5), None]) {
        assert_eq!(fault_of(&server, pair, minute).await.kind, FaultKind::Overflow { window });
    }
    assert_eq!((server.overflows(), server.count(), server.rejected().len()), (3, 0, 0));
}

#[tokio::test]
async fn an_unverified_organisation_goes_on_without_summaries() {
    let server = Server::start(|request| match request.body["reasoning"].get("summary") {
        Some(_) => {
            let words = "Your organization must be verified to generate reasoning summaries.";
            Status::new(400, "unsupported_value", words).into()
        }
        None => Script::text(request.body["reasoning"].to_string()).into(),
    })
    .unwrap();
    let model =
        Model { effort: Some("low".into()), ..model(Api::OpenaiResponses, &server.base_url(Dialect::Responses)) };
    let http = Http::new();
    let send = || http.send(request(&model, &[], &[]), &|_| {});
    assert_eq!(send().await.unwrap_err().kind, FaultKind::Amended(Quirk::NoSummaries));
    assert_eq!(send().await.unwrap().message.text(), r#"{"effort":"low"}"#);
}

#[tokio::test]
async fn the_retry_of_a_transient_fault_gets_a_new_connection() {
    for (status, connections) in [(Status::new(502, "api_error", ""), 2), (Status::rate_limited(), 1)] {
        let server = Server::start(move |_| status.clone().into()).unwrap();
        let (http, model) = (Http::new(), model(Api::Anthropic, &server.url()));
        for _ in 0..2 {
            http.send(request(&model, &[], &[]), &|_| {}).await.unwrap_err();
            tokio::task::yield_now().await;
        }
        assert_eq!(server.connections(), connections);
    }
}

#[tokio::test]
async fn a_change_that_does_not_help_is_not_tried_twice() {
    let server = Server::start(|_| Status::new(400, "bad", "Unknown field: stream_options").into()).unwrap();
    let (http, model) = (Http::new(), model(Api::OpenaiChat, &server.base_url(Dialect::Chat)));
    for kind in [FaultKind::Amended(Quirk::NoStreamOptions), FaultKind::Invalid] {
        assert_eq!(http.send(request(&model, &[], &[]), &|_| {}).await.unwrap_err().kind, kind);
    }
    let asked: Vec<_> = server.requests().iter().map(|request| request.body.get("stream_options").is_some()).collect();
    assert_eq!(asked, [true, false]);
}

#[tokio::test]
async fn a_broken_stream_says_what_it_has_used() {
    let server = Server::start(|_| Answer::Broken(Break::Cut, Script::text("word ".repeat(100)))).unwrap();
    for pair in APIS {
        let bill = fault_of(&server, pair, Duration::from_secs(60)).await.bill.unwrap();
        let counted = if pair.0 == Api::Anthropic { server.requests().last().unwrap().tokens } else { 0 };
        assert!(bill.usage.prompt() == counted && bill.output_bytes > 0, "{bill:?}");
    }
    let refusing = Server::start_with(Options { window: Some(5), forget: true }, |_| Script::default().into()).unwrap();
    assert_eq!(fault_of(&refusing, APIS[2], Duration::from_secs(60)).await.bill, None);
}
