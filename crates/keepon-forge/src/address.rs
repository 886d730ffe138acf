//! Which repository a git remote leads to.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Repository {
    /// From `https://HOST/OWNER/NAME`, `ssh://git@HOST:PORT/OWNER/NAME.git` or `git@HOST:OWNER/NAME.git`.
    pub fn of_remote(address: &str) -> Option<Self> {
        let (authority, path) = match address.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => address.split_once(':')?,
        };
        let host = authority.rsplit('@').next()?.split(':').next()?;
        let path = path.trim_matches('/');
        let (owner, name) = path.strip_suffix(".git").unwrap_or(path).split_once('/')?;
        Self::new(host, owner, name)
    }

    /// From `[HOST/]OWNER/NAME`, as `GH_REPO` has it.
    pub fn named(name: &str, default_host: Option<&str>) -> Option<Self> {
        match name.split('/').collect::<Vec<_>>()[..] {
            [owner, name] => Self::new(default_host.unwrap_or("github.com"), owner, name),
            [host, owner, name] => Self::new(host, owner, name),
            _ => Self::of_remote(name),
        }
    }

    /// No part can pass for an option, or lead to another path of the API.
    fn new(host: &str, owner: &str, name: &str) -> Option<Self> {
        let is_a_name = |part: &str| {
            part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) && part.contains(|c| c != '.')
        };
        let host = host.to_ascii_lowercase();
        let host = if host.ends_with(".github.com") { "github.com".into() } else { host };
        ([&host, owner, name].into_iter().all(is_a_name) && !host.starts_with('-')).then(|| Self {
            host,
            owner: owner.into(),
            name: name.into(),
        })
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.owner, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_address_names_the_same_repository() {
        for address in [
            "https://github.com/ada/shop",
            "https://token@GitHub.com/ada/shop.git/",
            "git@github.com:ada/shop.git",
            "ssh://git@ssh.github.com:443/ada/shop.git",
        ] {
            assert_eq!(Repository::of_remote(address), Repository::named("ada/shop", None), "{address}");
        }
        assert_eq!(Repository::named("forge.test/a/b", None).unwrap().to_string(), "forge.test/a/b");
    }

    #[test]
    fn a_folder_or_an_odd_path_names_none() {
        for address in ["/srv/shop.git", "../shop", "file:///srv/shop.git", "https://h/a/b/c", "h:../b", "-x:a/b"] {
            assert_eq!(Repository::of_remote(address), None, "{address}");
        }
    }
}
