//! The hub's URL, as libpq reads it and as hosted services hand it out.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use crate::error::{Error, explain};
use crate::tls::{Tls, Verify};

/// These are meant for other clients, such as Prisma, and change nothing about the server that is reached.
const FOR_OTHERS: [&str; 8] = [
    "pgbouncer",
    "connection_limit",
    "pool_timeout",
    "schema",
    "supa",
    "workaround",
    "uselibpqcompat",
    "statement_cache_size",
];

#[derive(Clone)]
pub struct Address {
    /// The name of the variable that held it.
    pub(crate) variable: String,
    pub(crate) config: Config,
    pub(crate) tls: Tls,
}

impl Address {
    pub fn parse(variable: &str, url: Option<&str>) -> Result<Self, Error> {
        let wrong = |problem: String| Error::Address { variable: variable.into(), problem };
        let url = url.map(str::trim).filter(|url| !url.is_empty()).ok_or_else(|| wrong("it is not set".into()))?;
        let (config, tls) = read(url).map_err(wrong)?;
        Ok(Self { variable: variable.into(), config, tls })
    }

    pub fn password(&self) -> Option<String> {
        self.config.get_password().map(|password| String::from_utf8_lossy(password).into())
    }

    /// How the connection is protected.
    pub fn protection(&self) -> &'static str {
        match (self.config.get_ssl_mode(), self.tls.verify) {
            (SslMode::Disable, _) => "no TLS",
            (SslMode::Prefer, _) => "TLS if the server offers it, unverified",
            (_, Verify::Nothing) => "TLS, unverified",
            (_, Verify::Issuer) => "TLS, with the certificate's issuer verified",
            (_, Verify::All) => "TLS, verified",
        }
    }
}

fn read(url: &str) -> Result<(Config, Tls), String> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err("it does not begin with postgres:// or postgresql://".into());
    }
    let (start, query) = url.split_once('?').unwrap_or((url, ""));
    let after_host = start.splitn(4, '/').nth(3).unwrap_or_default();
    let names_have_one = query.split('&').any(|pair| pair.split('=').next().is_some_and(|name| name.contains('@')));
    // Else a part of the password would be taken for a name, and shown in a message.
    if start.matches('@').count() > 1 || after_host.contains('@') || names_have_one {
        return Err("its password has an @, / or ?, which must be written %40, %2F and %3F".into());
    }
    let (mut tls, mut mode, mut rest) = (Tls::default(), None, Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
        match name {
            "sslmode" => mode = Some(value),
            "ssl" if value == "true" => mode = mode.or(Some("require".into())),
            "sslrootcert" if value == "system" => tls.verify = Verify::All,
            "sslrootcert" => (tls.roots, tls.verify) = (Some(PathBuf::from(value)), Verify::Issuer),
            "sslcert" => tls.certificate = Some(value.into()),
            "sslkey" => tls.key = Some(value.into()),
            _ if FOR_OTHERS.contains(&name) => {}
            _ => rest.push(pair),
        }
    }
    let (mode, verify) = match mode.as_deref() {
        Some("disable") => (SslMode::Disable, Verify::Nothing),
        None | Some("allow" | "prefer") if tls.verify == Verify::Nothing => (SslMode::Prefer, Verify::Nothing),
        None | Some("allow" | "prefer" | "require") => (SslMode::Require, tls.verify),
        Some("no-verify") => (SslMode::Require, Verify::Nothing),
        // Anybody can get a certificate from the system's issuers, so with those the name must be checked too.
        Some("verify-ca") if tls.roots.is_some() => (SslMode::Require, Verify::Issuer),
        Some("verify-ca" | "verify-full") => (SslMode::Require, Verify::All),
        Some(_) => return Err("its sslmode is none of disable, prefer, require, verify-ca and verify-full".into()),
    };
    let mut config: Config = format!("{start}?{}", rest.join("&")).parse().map_err(|error| explain(&error))?;
    config.ssl_mode(mode);
    if config.get_application_name().is_none() {
        config.application_name("keepon");
    }
    // The default is two hours, in which a listener would not notice that it hears nothing.
    config.keepalives_idle(config.get_keepalives_idle().min(Duration::from_secs(60)));
    Ok((config, Tls { verify, ..tls }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address, String> {
        Address::parse("HUB", Some(url)).map_err(|error| error.to_string())
    }

    #[test]
    fn urls_of_hosted_services_are_read_with_the_protection_that_they_ask_for() {
        for (query, protection) in [
            ("", "TLS if the server offers it, unverified"),
            ("?sslmode=disable", "no TLS"),
            ("?sslmode=require&channel_binding=require&options=endpoint%3Dep-1", "TLS, unverified"),
            ("?pgbouncer=true&connection_limit=1&sslmode=require&supa=base-pooler.x", "TLS, unverified"),
            ("?sslmode=require&sslrootcert=ca.pem", "TLS, with the certificate's issuer verified"),
            ("?sslmode=verify-ca", "TLS, verified"),
            ("?sslrootcert=ca.pem&sslmode=verify-full", "TLS, verified"),
            ("?sslrootcert=system", "TLS, verified"),
        ] {
            let address =
                parse(&format!(" postgresql://user.ref:p%40ss@db.example:6543/shop{query}\r\n")).expect(query);
            assert_eq!((address.protection(), address.password().as_deref()), (protection, Some("p@ss")), "{query}");
        }
    }

    #[test]
    fn a_wrong_url_is_named_by_its_variable_and_shows_nothing_of_the_password() {
        for (url, cause) in [
            ("", "it is not set"),
            ("mysql://u:SECRET@h/d", "does not begin with postgres://"),
            ("postgres://u:a@SECRET@h/d", "%40"),
            ("postgres://u:a/SECRET@h/d", "%2F"),
            ("postgres://u:a?SECRET@h/d", "%3F"),
            ("postgres://u:SECRET@h/d?sslmode=strict", "verify-full"),
            ("postgres://u:SECRET@h/d?sslmod=require", "sslmod"),
            ("postgres://u:SECRET@h:port/d", "port"),
        ] {
            let words = parse(url).err().expect(url);
            assert!(words.starts_with("HUB ") && words.contains(cause) && !words.contains("SECRET"), "{words}");
        }
    }
}
