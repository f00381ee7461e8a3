//! The fields of a Pod that decide where it runs, and Kubernetes' own logic for them.

pub mod affinity;
mod node;
mod setting;
mod toleration;

use serde::{Deserialize, Serialize};

pub use affinity::{Preference, Required, Term};
pub use node::Node;
pub use setting::{Field, Setting};
pub use toleration::{EFFECTS, OPERATORS, Toleration, TolerationPart};

use crate::engine::kubernetes::Labels;
use crate::engine::text::{Text, joined};

const OS_LABELS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];

/// Everything in a Pod's spec that podplacer may change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scheduling {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    pub required: Option<Required>,
    pub preferred: Vec<Preference>,
    pub scheduler_name: Option<Text>,
    pub runtime_class_name: Option<Text>,
    /// Kubernetes copies it from the runtime class, and refuses a Pod where the two disagree.
    pub overhead: Option<serde_json::Value>,
}

impl Scheduling {
    /// The OS that the selector, or else the required affinity, insists on.
    pub fn os(&self) -> Option<&Text> {
        let selected = OS_LABELS.iter().find_map(|key| self.node_selector.get(*key));
        selected.or_else(|| self.required.as_ref()?.os())
    }

    /// Each value that is set.
    pub fn settings(&self) -> Vec<Setting> {
        let mut settings = Setting::all_of(self.node_selector.clone(), self.tolerations.clone());
        settings.extend(self.required.clone().map(Setting::Required));
        settings.extend(self.preferred.iter().map(|it| Setting::Preferred(Box::new(it.clone()))));
        settings.extend(Scalar::ALL.into_iter().filter_map(|field| {
            let name = field.of(self).filter(|name| !name.is_empty() && *name != field.unset())?;
            Some(Setting::Scalar(field, name.clone()))
        }));
        settings
    }

    /// The values that it has and `other` lacks.
    pub fn settings_not_in(&self, other: &Self) -> Vec<Setting> {
        // A workload can have thousands of values, nearly all of them in the same place in both.
        fn lacking<T: Clone + PartialEq>(ours: &[T], theirs: &[T]) -> Vec<T> {
            let moved =
                ours.iter().enumerate().filter(|(place, it)| theirs.get(*place) != Some(it));
            moved.map(|(_, it)| it).filter(|it| !theirs.contains(it)).cloned().collect()
        }
        let mut rest = self.clone();
        rest.node_selector.retain(|key, value| other.node_selector.get(key) != Some(value));
        rest.tolerations = lacking(&self.tolerations, &other.tolerations);
        rest.preferred = lacking(&self.preferred, &other.preferred);
        rest.required.take_if(|_| self.required == other.required);
        for field in Scalar::ALL.into_iter().filter(|field| field.of(self) == field.of(other)) {
            field.set(&mut rest, None);
        }
        rest.settings()
    }

    /// How it would become `other`, in words. `None` if the two have the same values.
    pub fn change_to(&self, other: &Self) -> Option<String> {
        let steps = [("set", other.settings_not_in(self)), ("drop", self.settings_not_in(other))];
        let steps = steps.iter().filter(|(_, settings)| !settings.is_empty());
        let steps: Vec<_> =
            steps.map(|(verb, it)| format!("{verb} {}", joined(it, ", "))).collect();
        (!steps.is_empty()).then(|| steps.join(" and "))
    }
}

/// A field that can hold one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Scalar {
    SchedulerName,
    RuntimeClassName,
}

impl Scalar {
    pub const ALL: [Self; 2] = [Self::SchedulerName, Self::RuntimeClassName];

    pub fn name(self) -> &'static str {
        match self {
            Self::SchedulerName => "schedulerName",
            Self::RuntimeClassName => "runtimeClassName",
        }
    }

    pub fn of(self, scheduling: &Scheduling) -> Option<&Text> {
        match self {
            Self::SchedulerName => scheduling.scheduler_name.as_ref(),
            Self::RuntimeClassName => scheduling.runtime_class_name.as_ref(),
        }
    }

    pub fn set(self, scheduling: &mut Scheduling, value: Option<Text>) {
        match self {
            Self::SchedulerName => scheduling.scheduler_name = value,
            Self::RuntimeClassName => scheduling.runtime_class_name = value,
        }
    }

    /// What the field holds when nobody set it. The API server fills this in before it asks us.
    pub fn unset(self) -> &'static str {
        match self {
            Self::SchedulerName => "default-scheduler",
            Self::RuntimeClassName => "",
        }
    }
}
