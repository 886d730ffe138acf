//! An entry of `permissions.hosts`.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// `example.com`, `*.example.com` or an address, each with or without a port.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Host {
    name: url::Host,
    /// It stands for the names below this one.
    wild: bool,
    port: Option<u16>,
}

impl Host {
    /// `name` is as in a URL.
    pub fn matches(&self, name: &str, port: u16) -> bool {
        let Ok(name) = url::Host::parse(name.trim_end_matches('.')) else { return false };
        self.port.is_none_or(|own| own == port)
            && match (&self.name, &name) {
                (url::Host::Domain(own), url::Host::Domain(name)) if self.wild => {
                    name.strip_suffix(own).is_some_and(|rest| rest.ends_with('.'))
                }
                _ if self.wild => false,
                (own, name) => own == name || (is_localhost(own) && is_localhost(name)),
            }
    }

    /// Whoever owns a name below a wildcard chooses its address, so that must not be the machine's own.
    pub fn may_lead_to(&self, address: IpAddr) -> bool {
        let is_near = match address.to_canonical() {
            IpAddr::V4(address) => address.is_loopback() || address.is_link_local() || address.is_unspecified(),
            IpAddr::V6(address) => address.is_loopback() || address.is_unicast_link_local() || address.is_unspecified(),
        };
        !(self.wild && is_near)
    }

    /// The port, if this names one on the machine's own loopback.
    pub fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| !self.wild && is_localhost(&self.name))
    }
}

fn is_localhost(name: &url::Host) -> bool {
    matches!(name.to_string().as_str(), "localhost" | "127.0.0.1" | "[::1]")
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || {
            format!(
                "{text:?} is not a host. Write example.com, *.example.com or localhost:5432, with no scheme or path; \
                 to reach every host, leave `hosts` out"
            )
        };
        let (name, port) = match text.trim().rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().ok().filter(|port| *port != 0).ok_or_else(wrong)?)),
            None => (text.trim(), None),
        };
        let below = name.strip_prefix("*.");
        let name = url::Host::parse(below.unwrap_or(name).trim_end_matches('.')).map_err(|_| wrong())?;
        let is_label =
            |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        match &name {
            url::Host::Domain(domain) if !domain.split('.').all(is_label) => Err(wrong()),
            url::Host::Ipv4(_) | url::Host::Ipv6(_) if below.is_some() => Err(wrong()),
            _ => Ok(Self { name, wild: below.is_some(), port }),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.wild { "*." } else { "" }, self.name)?;
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}

impl TryFrom<String> for Host {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Host> for String {
    fn from(host: Host) -> Self {
        host.to_string()
    }
}
