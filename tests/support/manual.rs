//! The docs' own examples, so that tests run what readers copy.

use super::{Ran, Scratch, binary, read};

/// The fenced blocks of one language on a Markdown page.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let page = read(page);
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(Into::into)
        .collect()
}

/// Saves each YAML block that starts with `# NAME` under that name, and then checks that each
/// `$ podplacer …` in a console block prints what follows it.
pub fn run_console_examples(page: &str) {
    let files = Scratch::new();
    for block in code_blocks(page, "yaml") {
        if let Some(name) = block.strip_prefix("# ").and_then(|rest| rest.lines().next()) {
            files.write(name, &block);
        }
    }
    let examples = code_blocks(page, "console");
    assert!(!examples.is_empty(), "{page} has no example");
    for example in examples {
        let parts = example.strip_prefix("$ podplacer ").and_then(|rest| rest.split_once('\n'));
        let (arguments, shown) = parts.expect("a command, and then its output");
        let ran = Ran::from(binary().current_dir(files.path()).args(arguments.split(' ')));
        assert_eq!(ran.stderr + &ran.stdout, shown, "{page}");
    }
}
