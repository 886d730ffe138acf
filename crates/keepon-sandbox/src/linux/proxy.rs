//! The only way out of a command's own network: an HTTP proxy to the listed hosts, and bridges to local ports.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::Host;

const MAX_HEAD: u64 = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Gives each connection a thread.
pub fn serve(
    listener: TcpListener,
    handle: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static,
) -> io::Result<()> {
    let accept = move || {
        for client in listener.incoming() {
            let handle = handle.clone();
            if client.and_then(|client| thread::Builder::new().spawn(move || handle(client))).is_err() {
                // Descriptors or threads have run out, until some connection ends.
                thread::sleep(Duration::from_millis(50));
            }
        }
    };
    thread::Builder::new().spawn(accept).map(drop)
}

pub fn bridge(client: TcpStream, port: u16) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", port)).or_else(|_| TcpStream::connect(("::1", port)))?;
    relay(BufReader::new(client), BufReader::new(server))
}

struct Request {
    url: Url,
    /// For plain HTTP, the method and the headers. A tunnel has none.
    plain: Option<(String, Vec<u8>)>,
}

pub fn answer(client: TcpStream, hosts: &[Host], env: impl Fn(&str) -> Option<String>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let Some(request) = parse(&read_head(&mut client)?) else {
        return refuse(client, "400 The sandbox's proxy takes only CONNECT and http:// requests");
    };
    let (name, port) = (request.url.host_str().unwrap_or_default(), request.url.port_or_known_default().unwrap_or(80));
    let listed = Vec::from_iter(hosts.iter().filter(|host| host.matches(name, port)));
    if listed.is_empty() {
        return refuse(client, &format!("403 Refused by the sandbox: {name}:{port} is not in permissions.hosts"));
    }
    match connect(&request, &listed, outer_proxy(&request, env)) {
        Ok(server) => {
            if request.plain.is_none() {
                client.get_mut().write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
            }
            relay(client, server)
        }
        Err(error) => refuse(client, &format!("502 The sandbox's proxy cannot reach {name}:{port}: {error}")),
    }
}

fn read_head(from: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let (mut head, mut from) = (Vec::new(), from.take(MAX_HEAD));
    while from.read_until(b'\n', &mut head)? > b"\r\n".len() {}
    Ok(head)
}

fn parse(head: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; 200];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(head).ok().filter(httparse::Status::is_complete)?;
    let (method, target) = (request.method?, request.path?);
    if method == "CONNECT" {
        return Some(Request { url: Url::parse(&format!("https://{target}")).ok()?, plain: None });
    }
    let url = Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
    // One request to a connection, since the next may be for another host.
    let mut kept =
        format!("Host: {}\r\nConnection: close\r\n", &url[Position::BeforeHost..Position::AfterPort]).into_bytes();
    for header in request.headers {
        let name = header.name.to_ascii_lowercase();
        if !["host", "connection", "keep-alive"].contains(&name.as_str()) && !name.starts_with("proxy-") {
            kept.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    Some(Request { url, plain: Some((method.into(), kept)) })
}

/// The proxy through which the machine itself reaches this host, if there is one.
fn outer_proxy(request: &Request, env: impl Fn(&str) -> Option<String>) -> Option<String> {
    let var = |name: &str| env(name).or_else(|| env(&name.to_uppercase())).filter(|value| !value.is_empty());
    let name = request.url.host_str()?;
    let direct = format!("localhost,127.0.0.1,[::1],{}", var("no_proxy").unwrap_or_default());
    let mut direct = direct.split(',').map(|entry| entry.trim().trim_start_matches("*.").trim_start_matches('.'));
    let is_direct = direct.any(|entry| entry == "*" || entry == name || name.ends_with(&format!(".{entry}")));
    var(&format!("{}_proxy", request.url.scheme())).or_else(|| var("all_proxy")).filter(|_| !is_direct)
}

fn connect(
    Request { url, plain }: &Request,
    listed: &[&Host],
    outer: Option<String>,
) -> io::Result<BufReader<TcpStream>> {
    let authority = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(80));
    let (mut server, login, start) = match &outer {
        Some(outer) => {
            let (server, login) = dial_proxy(outer)?;
            (server, login, Position::BeforeScheme)
        }
        // The name is resolved once, so the address that is judged is the one that is used.
        None => {
            let addresses = authority.to_socket_addrs()?;
            let allowed = addresses.filter(|address| listed.iter().any(|host| host.may_lead_to(address.ip())));
            (dial(allowed)?, String::new(), Position::BeforePath)
        }
    };
    if let Some((method, headers)) = plain {
        let line = format!("{method} {} HTTP/1.1\r\n{login}", &url[start..Position::AfterQuery]);
        server.write_all(&[line.as_bytes(), headers, b"\r\n"].concat())?;
    }
    let mut server = BufReader::new(server);
    if plain.is_none() && outer.is_some() {
        server
            .get_mut()
            .write_all(format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{login}\r\n").as_bytes())?;
        let head = read_head(&mut server)?;
        match String::from_utf8_lossy(&head).split(' ').nth(1).and_then(|status| status.parse::<u16>().ok()) {
            Some(200..300) => {}
            status => return Err(io::Error::other(format!("the machine's proxy answered {}", status.unwrap_or(0)))),
        }
    }
    Ok(server)
}

/// The connection, and the header that logs in to it.
fn dial_proxy(address: &str) -> io::Result<(TcpStream, String)> {
    let url = if address.contains("://") { Url::parse(address) } else { Url::parse(&format!("http://{address}")) };
    let url = url.ok().filter(|url| url.scheme() == "http");
    let url = url.ok_or_else(|| io::Error::other("the machine's own proxy must be an http:// one"))?;
    let login = url.password().map(|password| {
        let pair: Vec<u8> = percent_decode_str(&format!("{}:{password}", url.username())).collect();
        format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(pair))
    });
    Ok((dial(url.socket_addrs(|| None)?.into_iter())?, login.unwrap_or_default()))
}

fn dial(addresses: impl Iterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("it leads to this machine, so permissions.hosts must give its whole name"));
    for address in addresses {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    outcome
}

/// The reason is in the status line too, since that is all that most clients show of a refused tunnel.
fn refuse(mut client: BufReader<TcpStream>, status: &str) -> io::Result<()> {
    let body = format!("{status}\n");
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    client.get_mut().write_all((head + &body).as_bytes())?;
    client.get_ref().shutdown(Shutdown::Write)?;
    // To close with something unread would reset the connection, and lose the answer.
    io::copy(&mut client, &mut io::sink()).map(drop)
}

fn relay(client: BufReader<TcpStream>, server: BufReader<TcpStream>) -> io::Result<()> {
    let pump = |mut from: BufReader<TcpStream>, mut to: TcpStream| {
        let _ = to.set_nodelay(true);
        let copied = io::copy(&mut from, &mut to);
        let _ = to.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both });
    };
    let (to_client, to_server) = (client.get_ref().try_clone()?, server.get_ref().try_clone()?);
    thread::Builder::new().spawn(move || pump(client, to_server))?;
    pump(server, to_client);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listen(handle: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        serve(listener, handle).unwrap();
        address
    }

    #[test]
    fn only_listed_hosts_are_passed_on_to_the_machines_own_proxy() {
        let echo = listen(|client| {
            let mut client = BufReader::new(client);
            let head = read_head(&mut client)?;
            client.get_mut().write_all(&[b"HTTP/1.1 200 OK\r\n\r\n", &head[..]].concat())
        });
        let outer = move |name: &str| name.starts_with("http").then(|| format!("http://a:b@{echo}"));
        let proxy = listen(move |client| answer(client, &["a.invalid".parse().unwrap()], outer));
        for (request, part) in [
            (
                "CONNECT a.invalid:443",
                "CONNECT a.invalid:443 HTTP/1.1\r\nHost: a.invalid:443\r\nProxy-Authorization: Basic YTpi",
            ),
            (
                "GET http://a.invalid/x?y",
                "GET http://a.invalid/x?y HTTP/1.1\r\nProxy-Authorization: Basic YTpi\r\nHost: a.invalid",
            ),
            ("GET http://a.invalid@b.invalid/", "403 Refused by the sandbox: b.invalid:80"),
            ("CONNECT b.invalid:443", "403 Refused"),
            ("GET /", "400"),
        ] {
            let (mut client, mut answered) = (TcpStream::connect(proxy).unwrap(), String::new());
            client.write_all(format!("{request} HTTP/1.1\r\nHost: other\r\n\r\n").as_bytes()).unwrap();
            client.read_to_string(&mut answered).unwrap();
            assert!(answered.contains(part) && !answered.contains("other"), "{request}: {answered}");
        }
    }
}
