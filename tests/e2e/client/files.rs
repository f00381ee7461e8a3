//! Finding and reading kubeconfigs.

use serde_json::json;

use super::{Laptop, site};
use crate::support::{Cluster, Object};

pub fn a_list_is_merged_and_may_name_missing_files(cluster: &Cluster) {
    let laptop = Laptop::new(cluster);
    let whole = &laptop.kubeconfig;
    let users = json!({"apiVersion": "v1", "kind": "Config", "current-context": "", "users": whole["users"]});
    let loser = json!({"users": [{"name": "test", "user": {"token": "wrong"}}]});
    laptop.home.write("users", users.to_string());
    laptop.home.write("rest", whole.clone().with(loser).to_string());
    laptop.with_variable("KUBECONFIG", "absent:users::gone/config:rest").both_work();

    // The one at home is for another cluster, for all that podplacer knows.
    let none = Laptop::new(cluster).with_variable("KUBECONFIG", "absent:gone");
    none.podplacer().fails_with(&["there is no kubeconfig at absent or gone"]);
}

pub fn a_token_file_may_end_in_a_newline(cluster: &Cluster) {
    let laptop = Laptop::new(cluster);
    laptop.home.write(".kube/token", laptop.token() + "\n");
    laptop.with_user(json!({"tokenFile": "token"})).both_work();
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
