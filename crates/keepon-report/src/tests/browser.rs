//! The page in headless Chromium.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use super::sessions::{MARKUP, Play, task};

/// The report allows no script, so this one measures it from a page around it.
const MEASURE: &str = "onload = () => {
    const page = frames[0].document;
    const sizes = (selector) => [...page.querySelectorAll(selector)]
        .map((element) => element.getBoundingClientRect()).map((box) => [box.width, box.height]);
    document.title = JSON.stringify({
        graph: sizes('#graph'), nodes: sizes('#graph .task rect'),
        timeline: sizes('#timeline'), bars: sizes('#timeline .task rect'),
        leaks: page.querySelectorAll('#leak, img').length,
        subject: [...page.querySelector('#landed .grow').innerText].map((letter) => letter.codePointAt(0)),
    });
}";

fn chromium() -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let mut candidates = env::split_paths(&folders).flat_map(|folder| names.map(|name| folder.join(name)));
    env::var_os("CHROMIUM").map(PathBuf::from).or_else(|| candidates.find(|path| path.is_file()))
}

fn measure(chromium: PathBuf, play: &Play) -> Value {
    let page = crate::html(&play.store, &play.id).unwrap().replace('&', "&amp;").replace('"', "&quot;");
    let file = play.home.path().join("frame.html");
    let frame = format!("<meta charset=utf-8><iframe width=1200 srcdoc=\"{page}\"></iframe><script>{MEASURE}</script>");
    fs::write(&file, frame).unwrap();
    let output = Command::new(chromium)
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", play.home.path().join("profile").display()))
        .arg(&file)
        .output()
        .expect("Chromium should start");
    let dom = String::from_utf8_lossy(&output.stdout);
    let title = dom.split_once("<title>{").and_then(|(_, rest)| rest.split_once("</title>"));
    let (json, _) =
        title.unwrap_or_else(|| panic!("nothing was measured: {}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_str(&format!("{{{json}")).unwrap()
}

#[test]
fn the_page_draws_its_graph_and_timeline_and_shows_markup_as_text() {
    let Some(chromium) = chromium() else {
        let missing = "there is no Chromium: install it, or set CHROMIUM to its path";
        assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{missing}");
        // Straight to the stream, since the test runner hides what a passing test prints.
        return writeln!(std::io::stderr(), "The browser test was skipped, as {missing}").unwrap();
    };
    let play = Play::new(MARKUP, vec![task("a", MARKUP, &[]), task("b", "Second", &["a"])]);
    play.claim(&play.lead, "a");
    play.land(&play.lead, "a", 1, true);
    let seen = measure(chromium, &play);
    for (what, count, least) in [
        ("graph", 1, [300.0, 40.0]),
        ("nodes", 2, [100.0, 40.0]),
        ("timeline", 1, [800.0, 50.0]),
        ("bars", 1, [500.0, 15.0]),
    ] {
        let sizes: Vec<[f64; 2]> = serde_json::from_value(seen[what].clone()).unwrap();
        assert!(
            sizes.len() == count && sizes.iter().all(|size| size[0] >= least[0] && size[1] >= least[1]),
            "{what}: {seen}"
        );
    }
    assert_eq!(seen["leaks"], 0);
    assert_eq!(seen["subject"], Value::from_iter(MARKUP.chars().map(u32::from)));
}
