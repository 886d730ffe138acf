//! The keeper of a network: a detached copy of this program that makes the namespace, runs its proxy, and hands it to
//! each supervisor that connects to its socket. It ends when the last of them has gone, so it outlives a killed host
//! for as long as a job does.

use std::fs::{self, DirBuilder, File};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use rustix::process::{child_subreaper, getpid, set_child_subreaper, setsid};

use super::{namespaces, proxy};
use crate::{Host, Network};

const FLAG: &str = "--keep-network";

/// A supervisor's hold on a network.
pub struct Membership {
    pub user: OwnedFd,
    pub network: OwnedFd,
    pub proxy_port: u16,
    of: Network,
    connection: UnixStream,
}

impl Membership {
    /// Starts the keeper if there is none.
    pub fn join(network: &Network) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&network.folder)?;
        let folder = File::open(&network.folder)?;
        folder.lock()?;
        // A socket's path can have only about a hundred bytes.
        let socket = format!("/proc/self/fd/{}/socket", folder.as_raw_fd());
        UnixStream::connect(&socket).and_then(|connection| Self::receive(connection, network)).or_else(|_| {
            let _ = fs::remove_file(&socket);
            let listener = UnixListener::bind(&socket)?;
            let connection = UnixStream::connect(&socket)?;
            start(listener, &network.hosts)?;
            Self::receive(connection, network)
        })
    }

    /// The keeper sends nothing more, so something to read means that it has died.
    pub fn is_of(&self, network: &Network) -> bool {
        let mut connection = [PollFd::new(&self.connection, PollFlags::IN)];
        self.of == *network && poll(&mut connection, Some(&Timespec::default())) == Ok(0)
    }

    /// The keeper sends its namespaces with the proxy's port, or else why it has none.
    fn receive(connection: UnixStream, of: &Network) -> io::Result<Self> {
        let (mut text, mut space) = ([0; 1024], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let receive = || recvmsg(&connection, &mut [IoSliceMut::new(&mut text)], &mut control, RecvFlags::CMSG_CLOEXEC);
        let length = retry_on_intr(receive)?.bytes;
        let text = String::from_utf8_lossy(&text[..length]);
        if let Some(RecvAncillaryMessage::ScmRights(mut sent)) = control.drain().next()
            && let (Some(user), Some(network), Ok(proxy_port)) = (sent.next(), sent.next(), text.parse())
        {
            return Ok(Self { user, network, proxy_port, of: of.clone(), connection });
        }
        Err(io::Error::other(format!(
            "cannot make the commands' network: {}",
            if length == 0 { "its keeper died" } else { &text }
        )))
    }
}

fn start(listener: UnixListener, hosts: &[Host]) -> io::Result<()> {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("keepon").arg(FLAG).args(hosts.iter().map(Host::to_string)).current_dir("/");
    command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the process has one thread, and its first copy ends at once.
    unsafe {
        command.pre_exec(|| match libc::fork() {
            ..0 => Err(io::Error::last_os_error()),
            0 => Ok(setsid().map(drop)?),
            _ => libc::_exit(0),
        })
    };
    // Else the supervisor would adopt the keeper, and take it for a child that the job has left.
    let adopts = child_subreaper()?.is_some();
    set_child_subreaper(None)?;
    let started = command.spawn().and_then(|mut first| first.wait());
    set_child_subreaper(adopts.then(getpid))?;
    started.map(drop)
}

/// In a process that was started as a keeper, this never returns.
pub fn keep_network_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|argument| argument == FLAG) {
        // SAFETY: the name is a C string. Without one, `top` would show "exe".
        unsafe { libc::prctl(libc::PR_SET_NAME, c"keepon-network".as_ptr()) };
        let hosts = arguments.filter_map(|host| host.to_str()?.parse().ok()).collect();
        std::process::exit(keep(hosts).is_err().into());
    }
}

fn keep(hosts: Arc<[Host]>) -> io::Result<()> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (user, network, port) = match open(hosts) {
        Ok(opened) => opened,
        Err(error) => return listener.accept()?.0.write_all(error.to_string().as_bytes()),
    };
    let admit = || -> io::Result<UnixStream> {
        let (member, _) = listener.accept()?;
        let (sent, mut space) =
            ([user.as_fd(), network.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sent));
        sendmsg(&member, &[IoSlice::new(port.to_string().as_bytes())], &mut control, SendFlags::NOSIGNAL)?;
        Ok(member)
    };
    let mut members = vec![admit()?];
    while !members.is_empty() {
        let sockets = [listener.as_fd()].into_iter().chain(members.iter().map(AsFd::as_fd));
        let mut sockets = Vec::from_iter(sockets.map(|socket| PollFd::from_borrowed_fd(socket, PollFlags::IN)));
        retry_on_intr(|| poll(&mut sockets, None))?;
        let mut ready = Vec::from_iter(sockets.iter().map(|socket| !socket.revents().is_empty())).into_iter();
        let is_wanted = ready.next() == Some(true);
        members.retain_mut(|member| ready.next() != Some(true) || member.read(&mut [0]).is_ok_and(|length| length > 0));
        members.extend(is_wanted.then(admit).and_then(Result::ok));
    }
    Ok(())
}

/// Only one short-lived thread enters the new network, to listen in it. The others connect from the machine's.
fn open(hosts: Arc<[Host]>) -> io::Result<(OwnedFd, OwnedFd, u16)> {
    let user = namespaces::new_user()?;
    namespaces::enter(&user, None)?;
    let mut ports = Vec::from_iter(hosts.iter().filter_map(Host::local_port));
    ports.sort_unstable();
    ports.dedup();
    let listen = move || -> io::Result<_> {
        namespaces::new_network()?;
        let mut bridges = Vec::new();
        for port in ports {
            bridges.push((TcpListener::bind(("127.0.0.1", port))?, port));
            // The machine may have no IPv6.
            bridges.extend(TcpListener::bind(("::1", port)).map(|listener| (listener, port)));
        }
        Ok((File::open("/proc/thread-self/ns/net")?, TcpListener::bind("127.0.0.1:0")?, bridges))
    };
    let (network, listener, bridges) =
        thread::Builder::new().spawn(listen)?.join().map_err(|_| io::Error::other("a thread failed"))??;
    let port = listener.local_addr()?.port();
    for (listener, port) in bridges {
        proxy::serve(listener, move |client| proxy::bridge(client, port))?;
    }
    proxy::serve(listener, move |client| proxy::answer(client, &hosts, |name| std::env::var(name).ok()))?;
    Ok((user, network.into(), port))
}
