//! Just enough HTTP/1.1 over a blocking socket.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

const MAX_HEAD: u64 = 64 << 10;
/// As the Messages API has it.
const MAX_BODY: u64 = 32 << 20;

pub(crate) struct Incoming {
    pub path: String,
    pub headers: Vec<(String, String)>,
    /// `None` if it was too large.
    pub body: Option<Vec<u8>>,
}

/// Fails when the client has hung up, too.
pub(crate) fn receive(reader: &mut BufReader<&TcpStream>) -> io::Result<Incoming> {
    let mut head = Vec::new();
    let mut limited = reader.by_ref().take(MAX_HEAD);
    while !head.ends_with(b"\r\n\r\n") {
        if limited.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut slots);
    request.parse(&head).map_err(io::Error::other)?;
    let headers: Vec<(String, String)> = request
        .headers
        .iter()
        .map(|header| (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into()))
        .collect();
    let length = headers.iter().find(|(name, _)| name == "content-length").map_or(Ok(0), |(_, value)| value.parse());
    let length: u64 = length.map_err(io::Error::other)?;
    let body = if length > MAX_BODY {
        io::copy(&mut reader.take(length), &mut io::sink())?;
        None
    } else {
        let mut body = vec![0; length as usize];
        reader.read_exact(&mut body)?;
        Some(body)
    };
    Ok(Incoming { path: request.path.unwrap_or_default().into(), headers, body })
}

pub(crate) fn send_json(mut socket: &TcpStream, code: u16, headers: &[(String, String)], body: &str) -> io::Result<()> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {code} Error\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    socket.write_all(format!("{head}\r\n{headers}\r\n{body}").as_bytes())
}

/// Without `end`, the body is left open.
pub(crate) fn send_events(socket: &TcpStream, kind: &str, events: &[impl AsRef<[u8]>], end: bool) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, socket);
    write!(out, "HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n")?;
    for event in events.iter().map(AsRef::as_ref) {
        write!(out, "{:x}\r\n", event.len())?;
        out.write_all(event)?;
        out.write_all(b"\r\n")?;
    }
    if end {
        out.write_all(b"0\r\n\r\n")?;
    }
    out.flush()
}
