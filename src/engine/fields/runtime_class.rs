//! `runtimeClassName`. Kubernetes adds the class's selector, tolerations and overhead to the Pod,
//! so those come and go with the name.

use std::collections::HashSet;
use std::fmt;

use super::edit::{Edit, undo_value};
use super::name::Name;
use super::{
    Constraint, Field, Merge, Obstacle, Offer, Precision, Record, Setting, Update, VisitText,
};
use crate::engine::kubernetes::{
    Class, ClassAdditions, ClassKind, Labels, NodeSet, PatchWriter, Scheduling, Syntax,
    os_selected_by,
};
use crate::engine::text::Text;

const CLASS: Name = Name { unset: "", setting: Setting::RuntimeClass };

pub struct RuntimeClass;

impl Field for RuntimeClass {
    type Value = Text;
    type Slot = ();

    const NAME: &'static str = "runtimeClassName";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Text> {
        CLASS.chosen(pod.runtime_class_name.as_ref()).cloned().into_iter()
    }

    fn describe(name: &Text, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "runtimeClassName {name}")
    }

    fn visit_texts(name: &mut Text, visit: VisitText) {
        visit(name, Syntax::DnsSubdomain);
    }

    fn slot(_: &Text, _: Precision) -> Option<()> {
        Some(())
    }

    fn constraint(_: &Text) -> Option<Constraint<'_>> {
        None
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Text>]) {
        let own = merge.input.own.runtime_class_name.as_ref();
        let edit = offers.last().and_then(|offer| {
            let exists = own == Some(offer.value) || merge.require_class(offer, ClassKind::Runtime);
            let edit = exists.then(|| CLASS.merge(merge, offer, own))??;
            settle_selector(merge, offer).then_some(edit)
        });
        if let Some(edit) = edit {
            merge.result.runtime_class_name = Some(edit.set.clone());
            merge.record.scalars.runtime_class_name = Some(edit);
            merge.record.overhead = merge.result.overhead.take();
        }
        let arrived = merge.input.arrived;
        if merge.result.runtime_class_name == arrived.runtime_class_name {
            // Kubernetes filled it in from that class, after we chose it.
            merge.result.overhead.clone_from(&arrived.overhead);
        } else if merge.class().is_some() {
            // A recorded one may be out of date, and Kubernetes works it out again.
            merge.result.overhead = None;
        }
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        if undo_value(record.scalars.runtime_class_name.as_ref(), &mut pod.runtime_class_name) {
            pod.overhead.clone_from(&record.overhead);
        }
    }

    fn restore(update: &mut Update) {
        let known = [update.stored, &update.original].map(|it| it.runtime_class_name.as_ref());
        if CLASS.restore(known, &mut update.result.runtime_class_name) {
            update.result.overhead.clone_from(&update.stored.overhead);
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        let [from_name, to_name] = [from, to].map(|pod| pod.runtime_class_name.as_ref());
        patch.value(&["spec", Self::NAME], from_name, to_name);
        patch.value(&["spec", "overhead"], from.overhead.as_ref(), to.overhead.as_ref());
    }
}

/// Settles the conflicts between the offered class's selector and the workload. If the class wins,
/// takes out what contradicts it, and what the workload's own class had added.
fn settle_selector(merge: &mut Merge, offer: &Offer<Text>) -> bool {
    let facts = merge.input.facts;
    let nothing = ClassAdditions::default();
    let outgoing = facts.added_by(merge.input.own.runtime_class_name.as_ref()).unwrap_or(&nothing);
    let wanted = &facts.added_by(Some(offer.value)).unwrap_or(&nothing).node_selector;

    let mut selector = merge.result.node_selector.clone();
    selector.retain(|key, value| outgoing.node_selector.get(key) != Some(value));
    let contradicts = |key: &Text, value: &mut Text| wanted.get(key).is_some_and(|it| it != value);
    let contradicting: Labels = selector.extract_if(.., contradicts).collect();
    let by_value = contradicting.into_iter().map(|it| Obstacle::Value(Setting::Selector(it)));
    let mut obstacles: Vec<_> = by_value.collect();
    if obstacles.is_empty() {
        obstacles.extend(other_os(merge.input.declared_os.or(os_selected_by(&selector)), wanted));
    }
    if let Some(required) = &merge.input.own.required
        && NodeSet::new(selector.clone(), Some(required))
            .is_emptied_by(&NodeSet::new(wanted.clone(), None))
    {
        obstacles.push(Obstacle::RulesOut(vec![Setting::Required(required.clone())]));
    }
    if let Some(node) = merge.result.pinned_to().filter(|_| !wanted.is_empty()) {
        obstacles.push(Obstacle::Pinned { node: node.clone(), is_set: true });
    }
    let wins = obstacles.into_iter().all(|obstacle| merge.overcomes(offer, obstacle));
    if wins {
        merge.remove_selectors(|key, _| !selector.contains_key(key));
        merge.unwanted_tolerations.extend(outgoing.tolerations.iter().cloned());
    }
    wins
}

fn other_os(declared: Option<&str>, wanted: &Labels) -> Option<Obstacle> {
    let (declared, wanted) = declared.zip(os_selected_by(wanted))?;
    (declared != wanted).then(|| Obstacle::OtherOs(declared.into()))
}

impl Record {
    /// The name of the runtime class that it set, if `pod` still has it.
    pub fn runtime_class_on<'a>(&self, pod: &'a Scheduling) -> Option<&'a Text> {
        let edit = self.scalars.runtime_class_name.as_ref()?;
        pod.runtime_class_name.as_ref().filter(|name| **name == edit.set)
    }

    /// Counts what Kubernetes added for that class as ours, where the record does not say. The first
    /// release did not record it, and a class can change.
    pub fn adopt(&mut self, class: &Class) {
        let Some(class) = class.found() else { return };
        for (key, value) in &class.adds.node_selector {
            self.node_selector.entry(key.clone()).or_insert_with(|| Edit::new(value, None));
        }
        let mut known: HashSet<_> = self.tolerations.iter().map(|it| it.set.clone()).collect();
        let unknown = class.adds.tolerations.iter().filter(|it| known.insert((*it).clone()));
        self.tolerations.extend(unknown.map(|it| Edit::new(it, None)));
    }
}
