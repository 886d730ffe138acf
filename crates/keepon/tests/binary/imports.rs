//! Among a crate's files, imports point one way.
//!
//! A file imports another when a path in it, outside tests, names something that the other defines. A name that is
//! passed on by `pub use` leads to the file that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::iter::Peekable;
use std::path::Path;

use proc_macro2::token_stream::IntoIter;
use proc_macro2::{TokenStream, TokenTree};

/// Such as `["crate", "board", "Task"]`. A module's own starts at `crate`.
type Names = Vec<String>;
type Tokens = Peekable<IntoIter>;

#[derive(Default)]
struct Module {
    /// All that it mentions.
    paths: Vec<Names>,
    /// What its `use` items bring in, by name.
    used: BTreeMap<String, Names>,
    /// What it declares with `mod x;`, and the files that `#[path]` gives for each.
    children: Vec<(String, Vec<String>)>,
    macros: Vec<String>,
}

impl Module {
    fn read(&mut self, stream: TokenStream) {
        let (mut tokens, mut files) = (stream.into_iter().peekable(), Vec::new());
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == '#' => {
                    let attribute = tokens.next().unwrap().to_string().replace(' ', "");
                    if attribute == "[cfg(test)]" {
                        tokens.find(|token| token.to_string().ends_with([';', '}']));
                    }
                    let file = attribute.split_once("path=\"").and_then(|(_, rest)| rest.split('"').next());
                    files.extend(file.filter(|_| !attribute.starts_with("[doc")).map(String::from));
                }
                TokenTree::Ident(word) if word == "mod" => {
                    let name = tokens.next().unwrap().to_string();
                    assert!(skip(&mut tokens, ";"), "`mod {name}` needs a file of its own");
                    self.children.push((name, std::mem::take(&mut files)));
                }
                TokenTree::Ident(word) if word == "macro_rules" => self.macros.push(tokens.nth(1).unwrap().to_string()),
                TokenTree::Ident(word) if word == "use" => {
                    for (name, path) in paths_from(tokens.next().unwrap(), &mut tokens, Vec::new()) {
                        self.paths.push(path.clone());
                        self.used.insert(name, path);
                    }
                }
                TokenTree::Ident(_) => {
                    let paths = paths_from(token, &mut tokens, Vec::new()).into_iter().map(|(_, path)| path);
                    self.paths.extend(paths.filter(|path| path.len() > 1));
                }
                TokenTree::Group(group) => self.read(group.stream()),
                _ => {}
            }
        }
    }
}

fn skip(tokens: &mut Tokens, text: &str) -> bool {
    tokens.next_if(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text).is_some()
}

/// The paths that go on from `start` with `first`, each with the name that a `use` would give it.
fn paths_from(first: TokenTree, tokens: &mut Tokens, mut start: Names) -> Vec<(String, Names)> {
    if let TokenTree::Group(list) = first {
        let (mut inner, mut paths) = (list.stream().into_iter().peekable(), Vec::new());
        while let Some(first) = inner.next() {
            paths.extend(paths_from(first, &mut inner, start.clone()));
            skip(&mut inner, ",");
        }
        return paths;
    }
    if first.to_string() != "self" || start.is_empty() {
        start.push(first.to_string());
    }
    if skip(tokens, ":") && skip(tokens, ":") {
        return paths_from(tokens.next().unwrap(), tokens, start);
    }
    let name = if skip(tokens, "as") { tokens.peek().unwrap().to_string() } else { start.last().unwrap().clone() };
    vec![(name, start)]
}

#[derive(Default)]
struct Crate(BTreeMap<Names, Module>);

impl Crate {
    fn load(src: &Path) -> Self {
        let root = ["lib.rs", "main.rs"].map(|name| src.join(name)).into_iter().find(|file| file.exists()).unwrap();
        let mut loaded = Self::default();
        loaded.add(vec!["crate".into()], &root);
        loaded
    }

    fn add(&mut self, name: Names, file: &Path) {
        let module = self.0.entry(name.clone()).or_default();
        module.read(fs::read_to_string(file).unwrap().parse().unwrap());
        let beside = file.parent().unwrap();
        let below = if name.len() == 1 || file.ends_with("mod.rs") { beside.into() } else { file.with_extension("") };
        for (child, given) in std::mem::take(&mut module.children) {
            let usual = [below.join(format!("{child}.rs")), below.join(&child).join("mod.rs")];
            let files = given.iter().map(|file| beside.join(file)).chain(usual).filter(|file| file.exists());
            assert!(files.clone().next().is_some(), "no file for `mod {child}` in {}", file.display());
            files.for_each(|file| self.add([&name[..], std::slice::from_ref(&child)].concat(), &file));
        }
    }

    /// The module that defines what `path` names in the module `from`, if it is of this crate.
    fn home(&self, from: &Names, path: &[String]) -> Option<Names> {
        let mut here = from.clone();
        for (place, name) in path.iter().enumerate() {
            let child = [&here[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => here.truncate(1),
                "super" => drop(here.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => here = child,
                _ if place == 0 => return None,
                _ => {
                    let exporter = self.0.iter().find(|(_, module)| here.len() == 1 && module.macros.contains(name));
                    return match self.0[&here].used.get(name) {
                        Some(passed_on) => self.home(&here, passed_on),
                        None => Some(exporter.map_or(here, |(exporter, _)| exporter.clone())),
                    };
                }
            }
        }
        Some(here)
    }

    /// One circle, such as `a > b > a`.
    fn circle(&self) -> Option<String> {
        let imports = |(name, module): (&Names, &Module)| {
            let homes = module.paths.iter().filter_map(|path| self.home(name, path));
            (name.clone(), homes.filter(|home| home != name).collect())
        };
        let mut left: BTreeMap<Names, BTreeSet<Names>> = self.0.iter().map(imports).collect();
        while let Some(leaf) = left.iter().find(|(_, imported)| imported.is_empty()).map(|(name, _)| name.clone()) {
            left.remove(&leaf);
            left.values_mut().for_each(|imported| _ = imported.remove(&leaf));
        }
        // Each that is left imports another that is left, so any walk comes round.
        let mut walk = vec![left.keys().next()?];
        loop {
            let next = left[*walk.last()?].first()?;
            let seen = walk.iter().position(|name| *name == next);
            walk.push(next);
            if let Some(start) = seen {
                return Some(walk[start..].iter().map(|name| name.join("::")).collect::<Vec<_>>().join(" > "));
            }
        }
    }
}

#[test]
fn no_crate_has_an_import_circle() {
    let crates = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
    let sources: Vec<_> = crates.map(|entry| entry.unwrap().path().join("src")).filter(|src| src.exists()).collect();
    assert!(sources.len() > 1);
    let circles: Vec<_> = sources.iter().filter_map(|src| Some((src, Crate::load(src).circle()?))).collect();
    assert!(circles.is_empty(), "move what these files share to a file that imports none of them: {circles:#?}");
}

#[test]
fn a_planted_circle_is_found_however_it_is_written() {
    let circle_with = |inner: &str| {
        let src = tempfile::tempdir().unwrap();
        fs::create_dir(src.path().join("b")).unwrap();
        for (file, text) in [
            ("lib.rs", "mod a; mod b; pub use a::{A, A as Alias};"),
            ("a.rs", "use crate::b::Inner; pub struct A; #[macro_export] macro_rules! shout { () => {} }"),
            ("b.rs", "mod inner; pub use self::inner::Inner;"),
            ("b/inner.rs", inner),
        ] {
            fs::write(src.path().join(file), text).unwrap();
        }
        Crate::load(src.path()).circle()
    };
    for planted in [
        "use crate::a::A;",
        "use crate::{Alias};",
        "use crate::{a::{self}};",
        "use crate::shout;",
        "fn f() { vec![super::super::A]; }",
    ] {
        assert_eq!(circle_with(planted).as_deref(), Some("crate::a > crate::b::inner > crate::a"), "{planted}");
    }
    for harmless in ["// crate::A", "const TEXT: &str = \"crate::A\";", "#[cfg(test)] mod tests { use crate::A; }"] {
        assert_eq!(circle_with(harmless), None, "{harmless}");
    }
}
