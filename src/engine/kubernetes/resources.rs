//! Amounts of CPU, memory and the like, and what the scheduler counts a Pod as taking.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::engine::text::Text;

const SUFFIXES: [(&str, f64); 15] = [
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
    ("Pi", 1_125_899_906_842_624.0),
    ("Ei", 1_152_921_504_606_846_976.0),
];

/// Amounts by resource name, in whole thousandths, so that sums are exact.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Option<BTreeMap<Text, Value>>")]
pub struct Resources(Vec<(Text, f64)>);

/// Reads a map of quantities. An entry that is not a valid quantity is left out.
impl From<Option<BTreeMap<Text, Value>>> for Resources {
    fn from(written: Option<BTreeMap<Text, Value>>) -> Self {
        let amounts = written.into_iter().flatten().filter_map(|(name, amount)| {
            let amount = amount.as_f64().or_else(|| quantity(amount.as_str()?))?;
            Some((name, (amount * 1000.0).round()))
        });
        let mut amounts: Vec<_> = amounts.collect();
        amounts.shrink_to_fit();
        Self(amounts)
    }
}

pub(super) fn quantity(text: &str) -> Option<f64> {
    let suffixed =
        SUFFIXES.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)));
    let (number, unit) = suffixed.unwrap_or((text, 1.0));
    Some(number.parse::<f64>().ok()? * unit)
}

impl Resources {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, f64)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    /// The amount of the resource `wanted`, in thousandths. Zero if the resource is not listed.
    pub fn get(&self, wanted: &str) -> f64 {
        self.iter().find(|(name, _)| *name == wanted).map_or(0.0, |(_, amount)| amount)
    }

    /// What `used` leaves of each resource that is listed here.
    pub fn less(&self, used: &Self) -> Self {
        Self(self.iter().map(|(name, amount)| (name.clone(), amount - used.get(name))).collect())
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours + theirs);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours - theirs);
    }

    fn combine(&mut self, other: &Self, operation: fn(f64, f64) -> f64) {
        for (name, theirs) in other.iter() {
            match self.0.iter_mut().find(|(known, _)| known == name) {
                Some((_, ours)) => *ours = operation(*ours, theirs),
                None => self.0.push((name.clone(), operation(0.0, theirs))),
            }
        }
    }
}

/// The parts of a Pod's spec that request resources.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Requests {
    containers: Vec<ContainerRequests>,
    init_containers: Vec<ContainerRequests>,
    resources: Requirements,
    overhead: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerRequests {
    resources: Requirements,
    restart_policy: Text,
    ports: Vec<HostPort>,
}

/// A container's port, as far as it takes one of the node's. Its number is 0 if it takes none.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct HostPort {
    #[serde(rename = "hostPort")]
    number: u16,
    protocol: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    requests: Resources,
}

impl Requests {
    /// The node's ports that the Pod holds while it runs.
    pub fn host_ports(&self) -> impl Iterator<Item = HostPort> {
        let sidecars = self.init_containers.iter().filter(|init| init.restart_policy == "Always");
        let ports = self.containers.iter().chain(sidecars).flat_map(|container| &container.ports);
        ports.filter(|port| port.number != 0).cloned()
    }

    /// The most of each resource that the Pod needs at any time. This includes one of its node's
    /// `pods`.
    pub fn total(&self) -> Resources {
        // Init containers run in turn, each beside the sidecars that have started before it.
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            running.add(&container.resources.requests);
            peak.combine(&running, f64::max);
            if container.restart_policy != "Always" {
                running.subtract(&container.resources.requests);
            }
        }
        for container in &self.containers {
            running.add(&container.resources.requests);
        }
        peak.combine(&running, f64::max);
        peak.combine(&self.resources.requests, |_, of_whole_pod| of_whole_pod);
        peak.add(&self.overhead);
        peak.add(&Resources(vec![(Text::new_static("pods"), 1000.0)]));
        peak
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cpu_of(spec: Value) -> String {
        serde_json::from_value::<Requests>(spec).unwrap().total().get("cpu").to_string()
    }

    #[test]
    fn quantities_are_read_in_every_spelling() {
        for (written, thousandths) in [
            (json!("100m"), "100"),
            (json!(0.1), "100"),
            (json!("1.5Ki"), "1536000"),
            (json!("2e3"), "2000000"),
            (json!("2k"), "2000000"),
            (json!("many"), "0"),
        ] {
            assert_eq!(cpu_of(json!({"overhead": {"cpu": written}})), thousandths);
        }
    }

    #[test]
    fn a_pod_requests_its_peak() {
        let asking = |cpu: u32| json!({"resources": {"requests": {"cpu": cpu}}});
        let sidecar = json!({"resources": {"requests": {"cpu": 1}}, "restartPolicy": "Always"});
        let with_init = |init: Value| {
            cpu_of(json!({"containers": [asking(1), asking(2)], "initContainers": init}))
        };
        assert_eq!(with_init(json!([asking(2)])), "3000");
        assert_eq!(with_init(json!([asking(5), sidecar])), "5000");
        assert_eq!(with_init(json!([sidecar, asking(5)])), "6000");
        assert_eq!(with_init(json!([sidecar])), "4000");
        let whole = json!({"containers": [asking(1)], "resources": asking(4)["resources"]});
        assert_eq!(cpu_of(whole), "4000");
    }
}
