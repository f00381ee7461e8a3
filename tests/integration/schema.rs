//! What podplacer says of itself: the schema, completions, help, and the manual's list of flags.

use std::{collections::BTreeSet, process::Command};

use crate::support::{binary, read, stdout_of, yaml};

fn podplacer(arguments: &[&str]) -> String {
    stdout_of(binary().args(arguments))
}

fn commands() -> Vec<String> {
    let help = podplacer(&["--help"]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(Into::into).collect()
}

#[test]
fn the_committed_schema_is_current() {
    assert!(podplacer(&["schema"]) == read("deploy/policy.schema.json"), "run `make schema`");
}

#[test]
fn the_schema_has_each_field_that_the_reference_lists() {
    let (schema, page) = (yaml(&podplacer(&["schema"])), read("docs/policy.md"));
    for (heading, definition, sample) in
        [("Rules", "Rule", "remove.tolerations"), ("Matching", "Match", "selectsNodes")]
    {
        let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
        let cells = section.lines().filter_map(|row| row.strip_prefix("| ")?.split('|').next());
        let fields: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        assert!(fields.contains(&sample), "{fields:?}");
        for field in fields {
            let (parent, key) = field.split_once('.').unwrap_or((definition, field));
            let parent = parent[..1].to_uppercase() + &parent[1..];
            assert!(schema["definitions"][parent]["properties"].get(key).is_some(), "{field}");
        }
    }
    for kind in ["podAffinity", "podAntiAffinity"] {
        assert!(schema["definitions"]["Affinity"]["properties"][kind].is_object(), "{kind}");
    }
}

#[test]
fn bash_completes_a_commands_flags() {
    let script = podplacer(&["completions", "bash"])
        + "COMP_WORDS=(podplacer check --str); COMP_CWORD=2; _podplacer podplacer --str check
           echo \"${COMPREPLY[@]}\"";
    assert_eq!(stdout_of(Command::new("bash").args(["-c", &script])), "--strict\n");
}

#[test]
fn each_shells_script_has_every_command() {
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let script = podplacer(&["completions", shell]);
        assert!(commands().iter().all(|command| script.contains(command)), "{shell}");
    }
}

#[test]
fn each_command_has_examples_and_a_line_in_the_manual() {
    let (commands, manual) = (commands(), read("docs/commands/README.md"));
    assert!(commands.contains(&"drift".into()));
    for command in commands {
        assert!(podplacer(&[&command, "--help"]).contains("Examples:"), "{command}");
        assert!(manual.contains(&format!("`{command}")), "{command}");
    }
}

#[test]
fn the_manual_lists_exactly_the_variables_that_serve_reads() {
    let variables = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        words.filter(|word| word.starts_with("PODPLACER_")).map(Into::into).collect()
    };
    let read_by_serve = variables(&podplacer(&["serve", "--help"]));
    assert!(read_by_serve.contains("PODPLACER_LISTEN"));
    assert_eq!(variables(&read("docs/commands/README.md")), read_by_serve);
}
