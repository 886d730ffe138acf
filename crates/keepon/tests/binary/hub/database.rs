//! A PostgreSQL server of a test's own, on loopback.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::rig::{installed, until};

pub const PASSWORD: &str = "hub-password-0123";

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Database {
    pub port: u16,
    programs: PathBuf,
    folder: TempDir,
    server: Option<Child>,
}

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

impl Database {
    pub fn new() -> Option<Self> {
        let programs = installed("initdb")?.canonicalize().unwrap().parent().unwrap().into();
        let mut database = Self { port: free_port(), programs, folder: tempfile::tempdir().unwrap(), server: None };
        if geteuid().is_root() {
            std::os::unix::fs::chown(database.folder(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        fs::write(database.folder().join("password"), PASSWORD).unwrap();
        let options =
            ["-D", "data", "-U", "keepon", "-A", "scram-sha-256", "--pwfile=password", "--no-sync", "-E", "UTF8"];
        database.run(Path::new("initdb"), &options);
        database.configure(
            "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\nshared_buffers = 16MB",
        );
        database.start();
        Some(database)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn url(&self, port: u16) -> String {
        format!("postgres://keepon:{PASSWORD}@127.0.0.1:{port}/postgres")
    }

    /// A program in its folder, as its user.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().current_dir(self.folder()).stdin(Stdio::null());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    #[track_caller]
    pub fn run(&self, program: &Path, args: &[&str]) -> String {
        let output = self.command(program).args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// It holds from the next start.
    pub fn configure(&self, lines: &str) {
        let mut file = fs::OpenOptions::new().append(true).open(self.folder().join("data/postgresql.conf")).unwrap();
        writeln!(file, "{lines}").unwrap();
    }

    pub fn start(&mut self) {
        let (port, log) = (self.port.to_string(), fs::File::create(self.folder().join("log")).unwrap());
        until("PostgreSQL to start", || {
            // After a crash, it refuses to while any of the old processes is left.
            if self.server.as_mut().is_none_or(|server| server.try_wait().unwrap().is_some()) {
                let mut server = self.command(Path::new("postgres"));
                self.server =
                    Some(server.args(["-D", "data", "-p", &port]).stderr(log.try_clone().unwrap()).spawn().unwrap());
            }
            let mut ask = self.command(Path::new("pg_isready"));
            ask.args(["-q", "-h", "127.0.0.1", "-U", "keepon", "-d", "postgres", "-p", &port])
                .status()
                .unwrap()
                .success()
        });
    }

    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            kill_process(Pid::from_child(&server), Signal::QUIT).unwrap();
            server.wait().unwrap();
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder().join("log")).unwrap()
    }

    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        self.run(Path::new("psql"), &["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement, &self.url(self.port)])
    }

    /// Stands in for the passing of a lease's time: it runs out now, and the hosts look.
    pub fn let_leases_run_out(&self, machine: &str) {
        self.sql(&format!(
            "UPDATE keepon.hosts SET lease = '0' WHERE session IN (
                 SELECT key FROM keepon.records WHERE kind = 'host' AND body::json ->> 'machine' = '{machine}'
             ); NOTIFY keepon, 'look shop'"
        ));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.crash();
    }
}
