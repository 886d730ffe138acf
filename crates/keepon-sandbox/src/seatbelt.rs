//! A profile for macOS's `sandbox-exec`. Paths are passed beside it as parameters, so none is ever read as code.

use std::ffi::OsString;
use std::path::Path;

use crate::layout::{Cover, Layout};

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty sysctl-read user-preference-read ipc-posix-sem ipc-posix-shm system-socket)
(allow signal)
(allow process-info* (target same-sandbox))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper" "com.apple.PowerManagement.control" "com.apple.FSEvents"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper")
  (subpath "/dev/fd")
  (regex #"^/dev/ttys[0-9]+$"))
(allow network-bind network-inbound (local unix-socket))
(allow network-outbound (remote unix-socket))
"#;

/// With the services that resolve names and verify certificates.
const NETWORK: &str = r#"(allow network*)
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd" "com.apple.trustd.agent" "com.apple.ocspd" "com.apple.SecurityServer"))
"#;

#[derive(Debug, Default)]
pub(crate) struct Profile {
    pub text: String,
    /// Each is `NAME=PATH`, for `-D`.
    pub parameters: Vec<OsString>,
}

impl Profile {
    /// In a profile the last rule that matches wins.
    pub fn new(layout: &Layout, network: bool) -> Self {
        let mut profile = Self { text: [BASE, if network { NETWORK } else { "" }].concat(), ..Self::default() };
        for path in &layout.writable {
            profile.add(path, "(allow file-write* (subpath PATH))");
        }
        for (path, cover) in &layout.covers {
            match cover {
                Cover::Hidden => profile.add(
                    path,
                    "(deny file-read-data file-read-xattr file-write* file-link (subpath PATH))\n\
                     (deny network-outbound (remote unix-socket (subpath PATH)))",
                ),
                Cover::ReadOnly => profile.add(
                    path,
                    "(allow file-read-data file-read-xattr (subpath PATH))\n(deny file-write* file-link (subpath PATH))",
                ),
                Cover::Open => {
                    profile.add(
                        path,
                        "(allow file-read-data file-read-xattr (subpath PATH))\n\
                         (allow network-outbound (remote unix-socket (subpath PATH)))",
                    );
                    let inner = layout.writable.iter().filter(|open| open.starts_with(path));
                    let whole = layout.writable.iter().any(|open| path.starts_with(open)).then_some(path);
                    for open in inner.chain(whole) {
                        profile.add(open, "(allow file-write* file-link (subpath PATH))");
                    }
                }
            }
        }
        for path in &layout.pinned {
            profile.add(path, "(deny file-write-unlink (literal PATH))");
        }
        profile
    }

    fn add(&mut self, path: &Path, rules: &str) {
        let name = format!("P{}", self.parameters.len());
        self.text += &(rules.replace("PATH", &format!("(param \"{name}\")")) + "\n");
        let mut parameter = OsString::from(name + "=");
        parameter.push(path);
        self.parameters.push(parameter);
    }
}
