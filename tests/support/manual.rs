//! The docs' own examples, so that tests run what readers copy.

use super::{Ran, read};

/// The fenced blocks of one language on a Markdown page.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    fenced(&read(page), language)
}

/// The first of them after a heading.
#[track_caller]
pub fn code_block_under(page: &str, heading: &str, language: &str) -> String {
    let text = read(page);
    let (_, section) = text.split_once(&format!("# {heading}\n")).unwrap_or_default();
    let first = fenced(section, language).into_iter().next();
    first.unwrap_or_else(|| panic!("{page} has no {language} under {heading:?}"))
}

fn fenced(markdown: &str, language: &str) -> Vec<String> {
    let blocks = markdown.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(Into::into)
        .collect()
}

/// Runs one `console` block of a page among `files`, and checks that it prints what is shown.
#[track_caller]
pub fn run_console_example(page: &str, block: usize, files: &[(&str, impl AsRef<[u8]>)]) -> Ran {
    let block = &code_blocks(page, "console")[block];
    let parts = block.strip_prefix("$ podplacer ").and_then(|rest| rest.split_once('\n'));
    let (line, shown) = parts.expect("a command, and then its output");
    let ran = Ran::with_files(line, files);
    assert_eq!(format!("{}{}", ran.stderr, ran.stdout), shown, "{page}");
    ran
}

/// Runs them all, with each YAML block that starts with `# NAME` saved under that name.
pub fn run_console_examples(page: &str) {
    let blocks = code_blocks(page, "yaml");
    let named =
        blocks.iter().filter_map(|block| Some((block.strip_prefix("# ")?.lines().next()?, block)));
    let (files, count) = (named.collect::<Vec<_>>(), code_blocks(page, "console").len());
    assert!(count > 0, "{page} has no example");
    for block in 0..count {
        run_console_example(page, block, &files);
    }
}
