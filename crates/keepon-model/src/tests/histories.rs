//! Any history, cut anywhere, gives a valid request, which later requests only extend.

use fastrand::Rng;

use super::*;
use crate::quirks::{Quirk, Quirks};
use crate::{Written, body, request_body};

fn block(rng: &mut Rng) -> Block {
    let long = "x".repeat(70);
    let id = rng.choice(["a", "a", "b", "a_1", "", "unnamed", "fn.bash:0", "é", &long]).unwrap();
    let text = rng.choice(["", " \n", "\u{1c}", "hi", "\"é\"\0"]).unwrap();
    match rng.u8(..10) {
        0..3 => Block::text(text),
        3..6 => {
            let input = rng.choice([json!({"a": 1}), json!(null), json!("text")]).unwrap();
            Block::Call(Call { input, ..call(id, rng.choice(["bash", "", "a.b", &long]).unwrap()) })
        }
        6..8 => {
            Block::Result(ToolResult { is_error: rng.bool(), images: vec![png(); rng.usize(..2)], ..result(id, text) })
        }
        8 => Block::Image(Image { media_type: rng.choice(["image/png", "image/bmp"]).unwrap().into(), ..png() }),
        _ => Block::Thinking { text: text.into(), data: json!({"type": "redacted_thinking", "data": "x"}) },
    }
}

fn message(rng: &mut Rng) -> Message {
    let blocks = (0..rng.usize(..5)).map(|_| block(rng)).collect();
    if rng.bool() { Message::user(blocks) } else { assistant(rng.choice(["test/main", "other/x"]).unwrap(), blocks) }
}

#[test]
fn every_prefix_of_any_history_is_valid_and_stable() {
    let odd = ToolSpec { schema: json!({"anyOf": [{"properties": {"a": {}}}]}), ..tool("") };
    let tools = [tool("a.b"), tool("a_b"), tool("a_b"), tool(&"x".repeat(70)), tool(&"x".repeat(71)), odd];
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let history: Vec<_> = (0..10).map(|_| message(&mut rng)).collect();
        for (api, dialect) in APIS {
            let model = model(api, "");
            let mut before = Vec::new();
            for cut in 0..=history.len() {
                let body = request_body(&request(&model, &tools, &history[..cut]));
                let turns = keepon_script::parse(dialect, &body)
                    .unwrap_or_else(|why| panic!("seed {seed}, {api:?}: {why}"))
                    .turns;
                // A user message may add to the last turn; a reply leaves all of them alone.
                let fixed = before.len() - usize::from(cut > 0 && history[cut - 1].role == Role::User);
                assert_eq!(turns[..fixed], before[..fixed], "seed {seed}, {api:?}, cut {cut}");
                before = turns;
            }
        }
    }
}

#[test]
fn what_was_written_before_never_changes_a_request() {
    let (mut rng, written, mut history) = (Rng::with_seed(0), Written::default(), Vec::new());
    let (mut model, mut quirks) = (model(Api::Anthropic, ""), Quirks::default());
    for round in 0..3000 {
        let place = rng.usize(..=history.len());
        match rng.u8(..20) {
            0 => history.truncate(place),
            1 => drop(history.drain(..place)),
            2 => history.get_mut(place).into_iter().for_each(|old| *old = message(&mut rng)),
            3 => model.api = rng.choice(APIS).unwrap().0,
            4 => model.provider = rng.choice(["test", "other"]).unwrap().into(),
            5 => {
                let quirk = [Quirk::WordedErrors, Quirk::NoCacheMarks, Quirk::SignedCalls, Quirk::CacheKey];
                quirks = Quirks::default().and(rng.choice(quirk).unwrap());
            }
            _ => history.push(message(&mut rng)),
        }
        let request = request(&model, &[], &history);
        let [kept, fresh] =
            [&written, request.written].map(|written| body::write(&Request { written, ..request }, quirks));
        assert_eq!(String::from_utf8(kept), String::from_utf8(fresh), "round {round}");
    }
}

#[test]
fn results_are_put_first_and_in_order() {
    let calls = ["a", "a", "b", "c"].map(|id| Block::Call(call(id, "bash")));
    let results =
        [("b", "3"), ("a", "1"), ("z", "orphan"), ("a", "2")].map(|(id, text)| Block::Result(result(id, text)));
    let history = [prompt("go"), assistant("test/main", calls.into()), prompt("news"), Message::user(results.into())];
    let body = request_body(&request(&model(Api::Anthropic, ""), &[], &history));
    let sent = keepon_script::parse(Dialect::Messages, &body).unwrap();
    let texts: Vec<_> = sent.new_results().iter().map(|result| &result.text).collect();
    assert_eq!(texts[..3], ["1", "2", "3"]);
    assert!(texts[3].contains("interrupted") && texts.len() == 4 && sent.news() == "news");
}
