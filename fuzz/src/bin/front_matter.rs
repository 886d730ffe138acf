//! Any bytes as a command file and as a role: what reaches the prompt or a warning is one clean line.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use keepon_skills::Library;
use tempfile::TempDir;

static PROJECT: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let project = PROJECT.path();
    for folder in [".claude/commands", ".claude/agents"].map(|folder| project.join(folder)) {
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("a.md"), bytes).unwrap();
    }
    let (library, warnings) = Library::discover(keepon_skills::Sources::new(&project.join("home"), project));
    let said = || warnings.iter().chain(library.unused());
    for (loaded, file) in [(library.skills().len(), "commands/a.md"), (library.roles().len(), "agents/a.md")] {
        assert!(loaded == 1 || said().any(|line| line.contains(file)), "{file} is dropped in silence");
    }
    let skills = library.skills().iter().flat_map(|skill| [&skill.name, &skill.description]);
    let roles = library.roles().iter().flat_map(|role| [&role.name, &role.description]);
    assert!(skills.chain(roles).chain(said()).all(|line| !line.contains(char::is_control)));
    assert_eq!(library.expand("a", "é 'b c' $0").is_ok(), !library.skills().is_empty());
    library.prompt_section();
});
