//! Runs the client against scripted servers.

use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::net::{TcpListener, TcpStream};

use super::*;

/// Speaks the protocol era in `$ERA`; the old one dies of any request that it does not know.
const SERVER: &str = r#"
echo 'a banner, which is not JSON'
head -c 200000 /dev/zero >&2
reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$1}"; }
say() { reply "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
tool() { echo "{\"name\":\"$1\",\"inputSchema\":{},\"annotations\":{\"readOnlyHint\":${2:-false}}}"; }
while read -r line; do
  echo "$line" >>requests
  [[ $line =~ \"id\":([0-9]+) ]] && id=${BASH_REMATCH[1]} || continue
  case $ERA$line in
    new*'"initialize"'*) reply '"error":{"code":-32601,"message":"no"}' ;;
    new*server/discover*) reply '"result":{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"private"}' ;;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    endless*) reply '"result":{"tools":[],"nextCursor":"more"}' ;;
    *'"cursor":""'*) reply "\"result\":{\"tools\":[$(tool crash),$(tool hang),$(tool hold),$(tool refuse),$(tool linger)]}" ;;
    *tools/list*) reply "\"result\":{\"tools\":[$(tool who.is true)],\"nextCursor\":\"\"}" ;;
    *'"who.is"'*) say "$$ ${CARGO_MANIFEST_DIR:-hidden} $ERA"; [[ $held ]] && id=$held say released; held= ;;
    *'"hold"'*) held=$id ;;
    *'"hang"'*) ;;
    *'"refuse"'*) reply '"error":{"code":-32602,"message":"bad arguments"}' ;;
    *'"linger"'*) trap '' TERM; mkfifo alive; exec 3<>alive; sleep 60 & say ok; wait ;;
    *) sleep 60 & echo 'last words' >&2; exit 3 ;;
  esac
done
"#;

fn scripted(era: &str) -> Value {
    json!({"command": "bash", "args": ["server.sh"], "env": {"ERA": era}})
}

async fn start(entry: Value) -> (Servers, Vec<String>, TempDir) {
    let dir = TempDir::new().unwrap();
    std::fs::write(dir.path().join("server.sh"), SERVER).unwrap();
    let env = |name: &str| (name == "TOKEN").then(|| "hunter2 é".to_owned());
    let (configs, _) = configure(&[(PathBuf::new(), json!({"s": entry}))], &env);
    let (servers, failures) = Servers::start(configs, dir.path(), &["CARGO_MANIFEST_DIR".to_owned()]).await;
    (servers, failures, dir)
}

async fn call(servers: &Servers, tool: &str) -> Output {
    servers.call(&format!("mcp__s__{tool}"), json!({})).await
}

#[tokio::test]
async fn both_eras_list_and_call() {
    for (era, protocol) in [("old", "2024-11-05"), ("new", "2026-07-28")] {
        let (servers, failures, _dir) = start(scripted(era)).await;
        assert_eq!(failures, [""; 0]);
        let status = &servers.status()[0];
        assert_eq!(
            (status.state, status.protocol.as_deref(), status.tools.len()),
            (State::Connected, Some(protocol), 6)
        );
        assert!(servers.tools().iter().all(|tool| tool.read_only == (tool.original_name == "who.is")));
        let (held, who) = tokio::join!(biased; call(&servers, "hold"), call(&servers, "who_is"));
        assert_eq!(held.text, "released");
        assert!(who.text.ends_with(&format!(" hidden {era}")), "{who:?}");
        assert!(call(&servers, "refuse").await.text.contains("bad arguments"));
        assert_eq!(call(&servers, "who_is").await, who, "a refusal restarted the server");
        servers.shutdown().await;
        assert!(call(&servers, "who_is").await.is_error);
        assert_eq!(servers.status()[0].state, State::Stopped);
    }
}

#[tokio::test]
async fn a_crash_or_a_hang_costs_one_result() {
    for (tool, cause, cancellations) in [("crash", "last words", 0), ("hang", "did not answer", 1)] {
        let mut entry = scripted("old");
        entry["timeout"] = json!(1_000);
        let (servers, _, dir) = start(entry).await;
        let before = call(&servers, "who_is").await;
        let lost = call(&servers, tool).await;
        assert!(lost.is_error && lost.text.contains(cause), "{lost:?}");
        assert_eq!(servers.status()[0].state, State::Disconnected);
        let (after, again) = tokio::join!(call(&servers, "who_is"), call(&servers, "who_is"));
        assert!(!after.is_error && after != before && after == again, "{after:?} {again:?}");
        let requests = std::fs::read_to_string(dir.path().join("requests")).unwrap();
        assert_eq!(requests.matches(&format!("\"{tool}\"")).count(), 1);
        assert_eq!(requests.matches("notifications/cancelled").count(), cancellations);
        servers.shutdown().await;
    }
}

#[tokio::test]
async fn a_failed_start_is_one_line_without_secrets() {
    let url = serve_http().await;
    for (entry, cause) in [
        (json!({"command": "no-such-${TOKEN}"}), "cannot run `no-such-${TOKEN}`"),
        (
            json!({"command": "bash", "args": ["-c", "printf 'bad\\n%s' \"$0\" >&2; exit 7", "${TOKEN}"]}),
            "bad ${TOKEN}",
        ),
        (scripted("endless"), "200 pages"),
        (json!({"type": "http", "url": format!("{url}?key=${{TOKEN}}")}), "authorization"),
    ] {
        let (servers, failures, _dir) = start(entry).await;
        let [line] = &failures[..] else { panic!("{failures:?}") };
        assert!(line.contains("\"s\"") && line.contains(cause) && !line.contains("hunter2"), "{line}");
        assert!(!line.contains('\n'));
        assert_eq!(servers.status()[0].state, State::Failed);
    }
}

/// A runtime that is dropped runs no clean-up and only closes its pipes, like a host that is killed.
#[test]
fn a_stubborn_server_and_its_children_end_with_the_host() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for orderly in [true, false] {
        let (host, observer) = (runtime(), runtime());
        let (servers, _, dir) = host.block_on(start(scripted("old")));
        assert_eq!(host.block_on(call(&servers, "linger")).text, "ok");
        let mut alive = observer.block_on(async { pipe::OpenOptions::new().open_receiver(dir.path().join("alive")) });
        if orderly {
            host.block_on(servers.shutdown());
        } else {
            drop(host);
        }
        let ended = async {
            let limit = std::time::Duration::from_secs(30);
            tokio::time::timeout(limit, alive.as_mut().unwrap().read(&mut [0])).await
        };
        assert_eq!(observer.block_on(ended).unwrap().unwrap(), 0);
    }
}

#[tokio::test]
async fn http_sends_headers_and_connects_again_after_a_lost_call() {
    let (servers, failures, _dir) =
        start(json!({"type": "http", "url": serve_http().await, "headers": {"Authorization": "Bearer right"}})).await;
    assert_eq!(failures, [""; 0]);
    for tool in ["crash", "forget"] {
        let lost = call(&servers, tool).await;
        assert!(lost.is_error && lost.text.contains("failed") && lost.text.contains("not repeated"), "{lost:?}");
        assert_eq!(call(&servers, "greet").await.text, "hello");
    }
}

async fn serve_http() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer_http(BufReader::new(stream)));
        }
    });
    url
}

async fn answer_http(mut stream: BufReader<TcpStream>) -> Option<()> {
    let mut head = String::new();
    while stream.read_line(&mut head).await.ok()? > 2 {}
    let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?];
    stream.read_exact(&mut body).await.ok()?;
    let request: Value = serde_json::from_slice(&body).ok()?;
    let tool = |name| json!({"name": name, "inputSchema": {}});
    let (status, result) = match request["method"].as_str()? {
        _ if !head.contains("Bearer right") => ("401 No\r\nwww-authenticate: Bearer", Value::Null),
        "initialize" => {
            let info = json!({"name": "s", "version": "1"});
            ("200 OK", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}))
        }
        "tools/list" => ("200 OK", json!({"tools": [tool("greet"), tool("crash"), tool("forget")]})),
        "tools/call" if request["params"]["name"] == "crash" => return None,
        "tools/call" if request["params"]["name"] == "forget" => ("400 Bad", Value::Null),
        "server/discover" => ("400 Bad", Value::Null),
        "tools/call" => ("200 OK", json!({"content": [{"type": "text", "text": "hello"}]})),
        _ => ("202 Accepted", Value::Null),
    };
    let body = match result {
        Value::Null => json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "no session"}}),
        result => json!({"jsonrpc": "2.0", "id": request["id"], "result": result}),
    };
    let reply = format!("HTTP/1.1 {status}\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n{body}");
    stream.write_all(reply.as_bytes()).await.ok()
}
