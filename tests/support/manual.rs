//! The docs' own examples, so that tests run what readers copy.

use super::read;

/// The fenced blocks of one language on a Markdown page.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let page = read(page);
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(Into::into)
        .collect()
}
