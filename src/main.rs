//! The `podplacer` binary.

fn main() -> std::process::ExitCode {
    podplacer::run()
}
