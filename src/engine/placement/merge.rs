//! The rules against the workload.

use super::conflict::{Conflict, Obstacle};
use super::layer::Supplied;
use super::record::{Change, Record};
use crate::engine::kubernetes::{Preference, Required, Scalar, Scheduling, Setting, Toleration};
use crate::engine::text::Text;

pub struct Merge<'a, 'p> {
    own: &'a Scheduling,
    pub result: Scheduling,
    pub record: Record,
    pub conflicts: Vec<Conflict<'p>>,
}

impl<'a, 'p> Merge<'a, 'p> {
    pub fn of(own: &'a Scheduling, supplies: &[Supplied<'p>]) -> Self {
        let mut merge =
            Self { own, result: own.clone(), record: Record::default(), conflicts: vec![] };
        for supplied in supplies {
            match &supplied.setting {
                Setting::Selector(key, value) => merge.selector(supplied, key, value),
                Setting::Toleration(toleration) => merge.toleration(supplied, toleration),
                Setting::Preferred(preference) => merge.preferred(preference),
                Setting::Scalar(field, value) => merge.scalar(supplied, *field, value),
                Setting::Required(_) => {}
            }
        }
        // Last, since it is judged against the selector as that ends up.
        for supplied in supplies {
            if let Setting::Required(required) = &supplied.setting {
                merge.required(supplied, required);
            }
        }
        merge
    }

    /// Notes a conflict, and says whether the rule has its way.
    fn overrides(&mut self, supplied: &Supplied<'p>, obstacle: Obstacle) -> bool {
        let conflict = Conflict { rule: supplied.rule, wanted: supplied.setting.clone(), obstacle };
        let overrides = conflict.overrides();
        self.conflicts.push(conflict);
        overrides
    }

    fn selector(&mut self, supplied: &Supplied<'p>, key: &Text, value: &Text) {
        let was = self.own.node_selector.get(key);
        if was == Some(value) {
            return;
        }
        if let Some(own) = was
            && !self
                .overrides(supplied, Obstacle::Value(Setting::Selector(key.clone(), own.clone())))
        {
            return;
        }
        if let Some(own) = self.own.required.as_ref().filter(|own| own.rules_out(key, value))
            && !self.overrides(supplied, Obstacle::affinity(own))
        {
            return;
        }
        self.result.node_selector.insert(key.clone(), value.clone());
        self.record.node_selector.insert(key.clone(), Change::new(value, was));
    }

    fn scalar(&mut self, supplied: &Supplied<'p>, field: Scalar, value: &Text) {
        let was = field.of(self.own);
        let own = was.filter(|own| !own.is_empty() && *own != field.unset());
        if own.map_or(field.unset(), Text::as_str) == value {
            return;
        }
        if let Some(own) = own
            && !self.overrides(supplied, Obstacle::Value(Setting::Scalar(field, own.clone())))
        {
            return;
        }
        field.set(&mut self.result, Some(value.clone()));
        self.record.scalars.insert(field, Change::new(value, was));
        if field == Scalar::RuntimeClassName {
            self.record.overhead = self.result.overhead.take();
        }
    }

    /// The first `NoExecute` toleration that matches a taint decides eviction. One that is appended
    /// behind it does nothing, so a rule's must take its place.
    fn toleration(&mut self, supplied: &Supplied<'p>, wanted: &Toleration) {
        let shadows = |it: &Toleration| {
            let same_taint = it.key == wanted.key && it.value == wanted.value;
            (it.is_kubernetes_default() && wanted.tolerates(&it.key, "", &it.effect))
                || (it.is_no_execute() && wanted.is_no_execute() && same_taint)
        };
        let present = &self.result.tolerations;
        let in_the_way = present.iter().position(shadows).filter(|&position| {
            // Not one that we put there, nor one behind a toleration that already does the job.
            self.own.tolerations.get(position) == Some(&present[position])
                && present[position].seconds != wanted.seconds
                && !present[..position].contains(wanted)
        });
        if let Some(position) = in_the_way {
            let own = &self.own.tolerations[position];
            if own.is_kubernetes_default()
                || self.overrides(supplied, Obstacle::Value(Setting::Toleration(own.clone())))
            {
                self.result.tolerations[position] = wanted.clone();
                self.record.tolerations.push(Change::new(wanted, Some(own)));
            }
        } else if !present.iter().any(|present| present.covers(wanted)) {
            self.result.tolerations.push(wanted.clone());
            self.record.tolerations.push(Change::new(wanted, None));
        }
    }

    fn preferred(&mut self, preference: &Preference) {
        if !self.result.preferred.contains(preference) {
            self.result.preferred.push(preference.clone());
            self.record.preferred.push(Change::new(preference, None));
        }
    }

    fn required(&mut self, supplied: &Supplied<'p>, wanted: &Required) {
        let present = self.result.required.as_ref();
        let Some(both) = present.map_or_else(|| Some(wanted.clone()), |it| it.and(wanted)) else {
            self.overrides(supplied, Obstacle::TooManyTerms);
            return;
        };
        if present == Some(&both) {
            return;
        }
        if wanted.contradicts(present, &self.result.node_selector)
            && !self.overrides(supplied, self.what_rules_out(wanted))
        {
            return;
        }
        self.record.required = Some(Change::new(&both, self.own.required.as_ref()));
        self.result.required = Some(both);
    }

    fn what_rules_out(&self, wanted: &Required) -> Obstacle {
        let requirements = || wanted.terms.iter().flat_map(|term| &term.match_expressions);
        let named = self.result.node_selector.iter().filter(|(key, value)| {
            requirements().any(|it| it.key == **key && !it.admits(Some(value)))
        });
        let selector = named.map(|(key, value)| Setting::Selector(key.clone(), value.clone()));
        Obstacle::RulesOut(
            selector.chain(self.own.required.clone().map(Setting::Required)).collect(),
        )
    }
}
