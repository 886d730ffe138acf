//! What a build leaves that no result depends on.

use std::path::Path;

/// Folders that a build tool keeps in step with the sources by itself, as `.gitignore` patterns. A stale
/// `__pycache__` is taken for current if a file changes within a second and keeps its size.
pub const CACHES: &[&str] = &[
    "*[Cc]ache*/",
    "!__pycache__/",
    "target/",
    "node_modules/",
    ".venv/",
    ".tox/",
    ".nox/",
    ".gradle/",
    ".turbo/",
    ".nx/",
    ".build/",
    "_build/",
    "deps/",
    ".stack-work/",
    "dist-newstyle/",
];

/// Whether the path is such a folder or Python's byte code, which a checkout makes again if it lacks them.
pub fn is_cache(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.to_lowercase().contains("cache") || CACHES.contains(&format!("{name}/").as_str())
}
