//! The arrows between the crate's folders point one way.

use std::fs;
use std::path::Path;

/// The text of the Rust files at `path`, which is a module's file or its folder.
fn source(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source(&entry.expect("an entry").path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension != "rs") => String::new(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).expect("a module"),
    }
}

#[test]
fn a_module_imports_only_those_that_are_declared_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = source(&root.join("lib"));
    let declared = lib.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let modules: Vec<&str> = declared.map(|name| name.trim_end_matches(';')).collect();
    assert!(modules.len() > 10, "{modules:?}");
    for (at, module) in modules.iter().enumerate() {
        let text = source(&root.join(module));
        let imports = text.split("\nuse crate::").skip(1).filter_map(|rest| rest.split(';').next());
        let words: Vec<&str> =
            imports.flat_map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
        for later in &modules[at + 1..] {
            // A later module's types can also be reached through the crate's re-exports.
            let exports = lib.lines().filter_map(|line| line.strip_prefix(&format!("pub use {later}::")));
            let mut names = exports.flat_map(|names| names.split(['{', '}', ',', ' ', ';'])).chain([*later]);
            assert_eq!(names.find(|name| !name.is_empty() && words.contains(name)), None, "{module} imports {later}");
        }
    }
}
