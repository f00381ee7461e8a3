//! Running podplacer in a directory of its own, as a user would.

use super::{Ran, Scratch, binary, code_blocks};

impl Ran {
    /// Runs `podplacer LINE`, split at spaces, in a directory that holds `files`. A file named `-`
    /// is its standard input, and one named `kubeconfig` is what `KUBECONFIG` points at.
    pub fn with_files(line: &str, files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let directory = Scratch::new();
        for (name, contents) in files {
            directory.write(name, contents);
        }
        let input = files.iter().find(|(name, _)| *name == "-");
        let mut command = binary();
        command.args(line.split_whitespace()).env("KUBECONFIG", "kubeconfig");
        command.current_dir(directory.path());
        Self::with_input(&mut command, input.map_or(&[][..], |(_, it)| it.as_ref()))
    }

    /// Runs one `console` block of a page among `files`, and checks that it prints what is shown.
    #[track_caller]
    pub fn as_documented(page: &str, block: usize, files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let block = &code_blocks(page, "console")[block];
        let (line, shown) = block.split_once('\n').expect("a command, then its output");
        let ran = Self::with_files(line.trim_start_matches("$ podplacer "), files);
        assert_eq!(format!("{}{}", ran.stderr, ran.stdout), shown, "{page}");
        ran
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stderr, self.stdout);
        self
    }

    /// It could not run, and its one error has each of `words`.
    #[track_caller]
    pub fn fails_with(&self, words: &[&str]) {
        for word in words {
            self.assert_could_not_run(word);
        }
    }

    /// The first line of each warning.
    pub fn warnings(&self) -> Vec<&str> {
        self.stderr.lines().filter_map(|line| line.strip_prefix("warning: ")).collect()
    }
}
