//! Finding and reading kubeconfigs.

use std::fs;

use serde_json::json;

use super::{Laptop, base64, site};
use crate::support::{Certificate, Cluster, Object, Ran, tool};

pub fn a_list_is_merged_and_may_name_missing_files(cluster: &Cluster) {
    let laptop = Laptop::new(cluster);
    let whole = &laptop.kubeconfig;
    let users = json!({"apiVersion": "v1", "kind": "Config", "current-context": "", "users": whole["users"]});
    let loser = json!({"users": [{"name": "test", "user": {"token": "wrong"}}]});
    laptop.home.write("users", users.to_string());
    laptop.home.write("rest", whole.clone().with(loser).to_string());
    laptop.with_variable("KUBECONFIG", "absent:users::gone/config:rest").both_work();

    // The kubeconfig at home is for another cluster, for all that podplacer knows.
    let none = Laptop::new(cluster).with_variable("KUBECONFIG", "absent:gone");
    none.podplacer().fails_with(&["there is no kubeconfig at absent or gone"]);
}

pub fn a_token_file_may_end_in_a_newline(cluster: &Cluster) {
    let laptop = Laptop::new(cluster);
    laptop.home.write(".kube/token", laptop.token() + "\n");
    laptop.with_user(json!({"tokenFile": "token"})).both_work();
}

pub fn a_token_file_wins_over_a_token(cluster: &Cluster) {
    let laptop = Laptop::new(cluster);
    let token = laptop.token();
    laptop.home.write(".kube/token", &token);
    let laptop = laptop.with_user(json!({"token": "stale", "tokenFile": "token"}));
    laptop.both_work();
    laptop.with_user(json!({"token": token, "tokenFile": "absent"})).both_work();
}

pub fn an_empty_field_is_not_set(cluster: &Cluster) {
    let mut laptop = Laptop::new(cluster);
    let fields = "client-certificate client-certificate-data client-key client-key-data tokenFile \
                  username password as as-uid";
    for field in fields.split(' ') {
        laptop.kubeconfig["users"][0]["user"][field] = "".into();
    }
    let authority = laptop.home.write("ca.crt", authority_of(&laptop));
    let changes = json!({"certificate-authority": authority, "certificate-authority-data": "", "proxy-url": ""});
    laptop.with_cluster(changes).both_work();
}

pub fn base64_may_be_wrapped(cluster: &Cluster, pair: &Certificate) {
    let wrapped =
        |pem: &str| pem.as_bytes().chunks(57).map(|line| base64(line) + "\r\n").collect::<String>();
    let laptop = Laptop::new(cluster);
    let authority = wrapped(&authority_of(&laptop));
    laptop
        .with_cluster(json!({"certificate-authority": "", "certificate-authority-data": authority}))
        .with_user(json!({"client-certificate-data": wrapped(&pair.pem), "client-key-data": wrapped(&pair.key_pem)}))
        .both_work();
}

fn authority_of(laptop: &Laptop) -> String {
    let path = laptop.kubeconfig.text("/clusters/0/cluster/certificate-authority");
    fs::read_to_string(path).expect("the cluster wrote it")
}

pub fn what_only_kubectl_overlooks_is_named(cluster: &Cluster) {
    for (oddity, cause) in [
        ("contexts:\n- {name: unused, context: {namespace: a}}", "missing field `cluster`"),
        ("preferences: {}\npreferences: {}", "duplicate mapping key `preferences`"),
        ("extensions:\n- name: a", "missing field `extension`"),
    ] {
        let laptop = Laptop::new(cluster).with_variable("KUBECONFIG", ".kube/config:odd");
        laptop.home.write("odd", format!("apiVersion: v1\nkind: Config\n{oddity}\n"));
        laptop.kubectl().exits(0);
        laptop.podplacer().fails_with(&["the kubeconfig odd is malformed", cause, "line 4"]);

        // The way out that the manual gives.
        let view = ["config", "view", "--minify", "--flatten"];
        let plain = Ran::from(laptop.at_home(tool("kubectl")).args(view)).exits(0);
        laptop.home.write("plain", plain.stdout);
        laptop.with_variable("KUBECONFIG", "plain").both_work();
    }
}

pub fn a_server_without_a_scheme_gets_no_credential(cluster: &Cluster) {
    let empty = json!({"metadata": {}, "items": []});
    let server = site::serve(None, move |call| {
        site::answer(if call.headers.contains("Bearer") { 400 } else { 200 }, "", &empty)
    });
    Laptop::new(cluster).with_cluster(json!({"server": server.to_string()})).both_work();
}

pub fn a_mistake_is_named_and_no_secret_is_quoted(cluster: &Cluster) {
    let laptop = Laptop::new(cluster);
    laptop.home.write(".kube/config", "users:\n- name: a\n  user: {token: s3cret, as-groups: 1}\n");
    laptop.fails_with(&[".kube/config is malformed", "line 3"], "s3cret");

    let mut laptop = Laptop::new(cluster);
    laptop.kubeconfig["current-context"] = "".into();
    laptop.saved().podplacer().fails_with(&["no current context"]);

    let laptop = Laptop::new(cluster).with_user(json!({"tokenFile": "absent"}));
    laptop.podplacer().fails_with(&["cannot read the token file", "absent"]);
}
