//! The `runtimeClassName` field. Kubernetes adds the class's selector, tolerations and overhead to
//! the Pod, so podplacer must add and remove those together with the name.

use std::collections::HashSet;

use super::edit::Edit;
use super::name::NameField;
use super::{Blocker, Merge, Offer, Record, Setting, Stage, Update};
use crate::engine::kubernetes::{
    Class, ClassAdditions, ClassKind, Labels, NodeSet, PatchWriter, Scheduling, names_of,
    os_selected_by,
};
use crate::engine::text::Text;

pub struct RuntimeClass;

impl NameField for RuntimeClass {
    const KEY: &'static str = "runtimeClassName";
    const CLASS: Option<ClassKind> = Some(ClassKind::Runtime);
    const MERGED_IN: Stage = Stage::RuntimeClass;
    const SETTING: fn(Text) -> Setting = Setting::RuntimeClass;

    fn name(pod: &Scheduling) -> Option<&Text> {
        pod.runtime_class_name.as_ref()
    }

    fn hold(merge: &Merge, offer: &Offer<Text>) -> Option<Blocker> {
        let class = merge.input.facts.added_by(Some(offer.value))?;
        merge.flavor_blocker(offer).filter(|_| !class.node_selector.is_empty())
    }

    fn name_mut(pod: &mut Scheduling) -> &mut Option<Text> {
        &mut pod.runtime_class_name
    }

    fn edit(record: &Record) -> Option<&Edit<Text>> {
        record.scalars.runtime_class_name.as_ref()
    }

    fn edit_mut(record: &mut Record) -> &mut Option<Edit<Text>> {
        &mut record.scalars.runtime_class_name
    }

    fn make_way(merge: &mut Merge, offer: &Offer<Text>) -> bool {
        let wins = settle_selector(merge, offer);
        if wins {
            merge.record.overhead = merge.result.overhead.take();
        }
        wins
    }

    fn merge_copies(merge: &mut Merge) {
        let arrived = merge.input.arrived;
        if merge.result.runtime_class_name == arrived.runtime_class_name {
            // The Pod came with this class, so its overhead is the one that Kubernetes filled in.
            merge.result.overhead.clone_from(&arrived.overhead);
        } else if merge.class().is_some() {
            // A recorded overhead may be out of date, and Kubernetes works out an absent one again.
            merge.result.overhead = None;
        }
    }

    fn undo_copies(record: &Record, pod: &mut Scheduling) {
        pod.overhead.clone_from(&record.overhead);
    }

    fn restore_copies(update: &mut Update) {
        update.result.overhead.clone_from(&update.stored.overhead);
    }

    fn patch_copies(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.value(&["spec", "overhead"], from.overhead.as_ref(), to.overhead.as_ref());
    }
}

/// Settles the conflicts between the offered class's selector and the workload, and returns whether
/// the class wins. If it wins, this removes the selector entries that contradict it, and all that
/// Kubernetes had added for the workload's own class.
fn settle_selector(merge: &mut Merge, offer: &Offer<Text>) -> bool {
    let facts = merge.input.facts;
    let nothing = ClassAdditions::default();
    let outgoing = facts.added_by(merge.input.own.runtime_class_name.as_ref()).unwrap_or(&nothing);
    let wanted = &facts.added_by(Some(offer.value)).unwrap_or(&nothing).node_selector;

    let mut selector = merge.result.node_selector.clone();
    selector.retain(|key, value| outgoing.node_selector.get(key) != Some(value));
    let contradicts = |key: &Text, value: &mut Text| {
        names_of(key).filter_map(|name| wanted.get(name)).any(|ours| ours != value)
    };
    let contradicting: Labels = selector.extract_if(.., contradicts).collect();
    let by_value = contradicting.into_iter().map(|label| Blocker::Value(Setting::Selector(label)));
    let mut blockers: Vec<_> = by_value.collect();
    if blockers.is_empty() {
        blockers.extend(other_os(merge.input.declared_os.or(os_selected_by(&selector)), wanted));
    }
    if let Some(required) = &merge.input.own.required
        && NodeSet::new(selector.clone(), Some(required))
            .is_emptied_by(&NodeSet::new(wanted.clone(), None))
    {
        blockers.push(Blocker::RulesOut(vec![Setting::Required(required.clone())]));
    }
    if let Some(node) = merge.result.pinned_to().filter(|_| !wanted.is_empty()) {
        blockers.push(Blocker::Pinned { node: node.clone(), is_set: true });
    }
    let wins = blockers.into_iter().all(|blocker| merge.overcomes(offer, blocker));
    if wins {
        merge.remove_selectors(|key, _| !selector.contains_key(key));
        merge.unwanted_tolerations.extend(outgoing.tolerations.iter().cloned());
    }
    wins
}

fn other_os(declared: Option<&str>, wanted: &Labels) -> Option<Blocker> {
    let (declared, wanted) = declared.zip(os_selected_by(wanted))?;
    (declared != wanted).then(|| Blocker::OtherOs(declared.into()))
}

impl Record {
    /// The name of the runtime class that this record set, if `pod` still has that class.
    pub fn runtime_class_on<'a>(&self, pod: &'a Scheduling) -> Option<&'a Text> {
        let edit = self.scalars.runtime_class_name.as_ref()?;
        pod.runtime_class_name.as_ref().filter(|name| **name == edit.set)
    }

    /// Counts what Kubernetes adds for `class` as podplacer's edits, where the record lacks them.
    /// The first release did not record those additions, and a class can change after a record is
    /// written.
    pub fn adopt(&mut self, class: &Class) {
        let Some(class) = class.found() else { return };
        for (key, value) in &class.adds.node_selector {
            self.node_selector.entry(key.clone()).or_insert_with(|| Edit::new(value, None));
        }
        let mut known: HashSet<_> = self.tolerations.iter().map(|edit| edit.set.clone()).collect();
        let unknown = class.adds.tolerations.iter().filter(|added| known.insert((*added).clone()));
        self.tolerations.extend(unknown.map(|added| Edit::new(added, None)));
    }
}
