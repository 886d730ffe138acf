//! Fetches from scripted servers on loopback.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

/// Answers one request with `head` and `body`, and then repeats `endless` for as long as it is read.
async fn fetch_scripted(head: &str, body: &[u8], endless: &[u8]) -> Result<Fetched, Error> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/docs/page", listener.local_addr().unwrap());
    let serve = async {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        while stream.read_line(&mut String::new()).await.unwrap() > 2 {}
        let mut sent = stream.write_all(&[format!("HTTP/1.1 {head}\r\n\r\n").as_bytes(), body].concat()).await;
        while sent.is_ok() && !endless.is_empty() {
            sent = stream.write_all(endless).await;
        }
    };
    tokio::join!(fetch(&url), serve).0
}

async fn page(media_type: &str, body: &[u8]) -> String {
    match fetch_scripted(&format!("200 OK\r\ncontent-type: {media_type}"), body, b"").await {
        Ok(Fetched::Page(text)) => text,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn pages_become_text() {
    let table =
        b"<table>\n<tr> <th>a</th> <th>b</th></tr>\n<tr><td>1</td><td><p>long one</p></td></tr><tr><td><td>2</table>";
    let cases: [(&str, &[u8], &str); _] = [
        ("text/html", b"<style>p{}</style><h1>Hi</h1><script>x()</script><a href=/b>b</a>", "# Hi\n\n[b](/b)"),
        ("text/html", b"<ul><li>a<img alt=b src='data:image/png;base64,AA'></ul>", "- ab"),
        ("text/html", table, "| a | b |\n| --- | --- |\n| 1 | long one |\n| | 2 |"),
        ("Text/HTML; Charset=\"ISO-8859-1\"", b"<meta charset=utf-8>caf\xe9", "café"),
        ("text/html", b"<meta charset=shift_jis>\x93\xfa\x96\x7b", "日本"),
        ("text/html", b"<script>app()</script>", "[The page has no text. It may need JavaScript, which is not run.]"),
        ("text/plain", b"\xff\xfeh\0i\0", "hi"),
        ("application/json", b"\xef\xbb\xbf{\"a\":  \"<b>\"}\n", "{\"a\":  \"<b>\"}\n"),
        ("application/x-sh", b"echo hi", "echo hi"),
    ];
    for (media_type, body, expected) in cases {
        assert_eq!(page(media_type, body).await, expected);
    }
}

#[tokio::test]
async fn redirects_are_returned_whole_and_not_followed() {
    let fetched = fetch_scripted("302 Found\r\nlocation: ../next?a=1", b"", b"").await.unwrap();
    let Fetched::Redirect(url) = fetched else { panic!("{fetched:?}") };
    assert!(url.starts_with("http://127.0.0.1:") && url.ends_with("/next?a=1") && !url.contains("docs"), "{url}");
}

#[tokio::test]
async fn failures_name_their_cause() {
    for (head, body, cause) in [
        ("404 Not Found", "", "404 Not Found. Check the address"),
        ("302 Found", "", "redirects"),
        ("302 Found\r\nlocation: about:blank", "", "redirects"),
        ("200 OK\r\ncontent-type: image/png", "x", "(image/png) is binary"),
        ("200 OK", "PK\0\0", "is binary"),
        ("200 OK\r\ncontent-length: 9", "short", "The request failed"),
    ] {
        let error = fetch_scripted(head, body.as_bytes(), b"").await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(matches!(fetch("page.html").await, Err(Error::NotAUrl(_))));
    assert!(matches!(fetch("about:blank").await, Err(Error::Scheme)));
    assert!(matches!(allowed("http://me:secret@localhost/".parse().unwrap()), Err(Error::Credentials)));
}

#[tokio::test]
async fn an_endless_body_is_cut() {
    let fetched = fetch_scripted("200 OK", b"", "é".repeat(50_000).as_bytes()).await.unwrap();
    let start = "é".repeat(body::MAX_CHARS) + "\n\n[The page is cut here";
    assert!(matches!(fetched, Fetched::Page(text) if text.starts_with(&start)));
}

#[tokio::test]
async fn nesting_is_converted_up_to_a_limit_and_refused_beyond() {
    assert_eq!(page("text/html", ("<div>".repeat(500) + "deep").as_bytes()).await, "deep");
    for tag in ["<div>", "<blockquote>", "<template>", "<table><td>"] {
        let fetched = fetch_scripted("200 OK\r\ncontent-type: text/html", tag.repeat(200_000).as_bytes(), b"").await;
        assert!(matches!(fetched, Err(Error::TooDeep)), "{tag}");
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let fetched = fetch_within(&format!("http://{}/", listener.local_addr().unwrap()), Duration::from_millis(10)).await;
    assert!(matches!(fetched, Err(Error::TimedOut)), "{fetched:?}");
}
