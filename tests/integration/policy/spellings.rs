//! A policy as people really save it gives the same result as a clean one.

use serde_json::json;

use crate::support::{Webhook, pod, yaml};

const CLEAN: &str = r#"version: 1
rules:
  - name: infra
    match: {namespace: "apps"}
    onConflict: override
    nodeSelector: {kernel: "1.10", rack: "010", spot: "true"}
    tolerations:
      - {key: dedicated, operator: Equal, value: "no", effect: NoSchedule}
"#;

fn in_config_map(name: &str, policy: &str) -> String {
    let indented = policy.replace('\n', "\n    ");
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  policy.yaml: |\n    {indented}\n"
    )
}

#[test]
fn every_spelling_places_alike() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [b"# f\xfcr die Builds\n", CLEAN.as_bytes()].concat();
    let unused = "    except:\n    affinity: {nodeAffinity: {}}\n    schedulerName: ''\n    replace: []\n    inheritFrom: {}\n    mode: ~\ncontrollers:\n";
    let merged = CLEAN.replace("{key: dedicated,", "{<<: &shared {key: dedicated, value: other},");
    let listed =
        json!({"apiVersion": "v1", "kind": "List", "items": [yaml(&in_config_map("p", CLEAN))]});
    let texts = [
        yaml(CLEAN).to_string(),
        format!("{:#}", yaml(CLEAN)).replace("  ", "\t"),
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}--- # café ✓\n{CLEAN}---\n"),
        format!("# é\n{}", CLEAN.replace('"', "")),
        CLEAN.replace('"', "'").replace("version: 1", "version: '1'"),
        CLEAN
            .replace("NoSchedule", "noschedule")
            .replace("Equal", "EQUAL")
            .replace("override", "Override"),
        format!("{CLEAN}{unused}"),
        merged,
        format!(
            "{CLEAN}  - {{name: none, skip: true, match: {{namespace: other}}, nodeSelector: [], tolerations: {{}}, affinity: []}}"
        ),
        in_config_map("p", CLEAN).replace('\n', "\r\n"),
        format!("kind: Namespace\n---\n{}", in_config_map("p", CLEAN)),
        listed.to_string(),
    ];
    let pod = pod("apps", "web");
    let expected = Webhook::serving(CLEAN).admit(&pod);
    assert_eq!(
        expected["spec"]["nodeSelector"],
        json!({"kernel": "1.10", "rack": "010", "spot": "true"})
    );
    for spelling in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        let shown = String::from_utf8_lossy(&spelling).into_owned();
        assert_eq!(Webhook::serving(spelling).admit(&pod), expected, "{shown}");
    }
}

#[test]
fn config_maps_in_one_file_are_taken_in_name_order() {
    let pool = |name| {
        in_config_map(
            name,
            &format!("version: 1\nrules: [{{name: r, nodeSelector: {{pool: {name}}}}}]"),
        )
    };
    let webhook = Webhook::serving(format!("{}---\n{}", pool("b"), pool("a")));
    assert_eq!(webhook.admit(&pod("apps", "web"))["spec"]["nodeSelector"]["pool"], "b");
}
