//! Reads on after a mistake. A deserializer stops at the first, so each one is noted and mended in a
//! copy, which is then read again. The items of the top-level lists are mended one by one, so that a
//! mistake in every rule costs no more than a few readings of the file.

mod part;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, Error};

use super::tree::Node;
use super::{Allowance, Diagnostic, MAX_ERRORS, Nature, Source, Span, errors};
use part::{Kind, MADE_UP, Part};

/// How much text may be read in vain. One huge rule with a thousand mistakes would take minutes.
const MAX_REREAD_BYTES: usize = 8 << 20;

/// A document without its mistakes.
pub struct Mended<T> {
    pub value: T,
    /// The copy, which the spans in `value` point into.
    pub source: Arc<Source>,
    original: Arc<Source>,
    root: Part,
}

impl<T> Mended<T> {
    /// Points an error about the copy at the original. `None` if the mending may have caused it.
    pub fn trace(&self, error: Diagnostic) -> Option<Diagnostic> {
        let path = self.root.path_to(error.span()?.start());
        let around = (0..=path.len()).map(|depth| self.root.at(&path[..depth]));
        let mut maps = around.filter(|part| part.kind == Kind::Map);
        let is_echo = match error.nature() {
            Nature::Omission => maps.next_back().is_some_and(|map| map.has_gap),
            Nature::RestsOn(keys) => maps.any(|map| keys.iter().any(|key| map.has_mended(key))),
            Nature::Ordinary | Nature::Excess => false,
        };
        let origin = self
            .root
            .at(&path)
            .origin
            .filter(|_| !is_echo && !error.message().contains(MADE_UP))?;
        Some(error.moved_to(&self.original, origin))
    }
}

#[derive(Default)]
pub struct Mender {
    pub mistakes: Vec<Diagnostic>,
    reread_bytes: usize,
}

impl Mender {
    pub fn is_at_limit(&self) -> bool {
        self.mistakes.len() >= MAX_ERRORS || self.reread_bytes >= MAX_REREAD_BYTES
    }

    /// `None` if it is beyond mending, or a limit is reached.
    pub fn mend<T: DeserializeOwned>(
        &mut self,
        source: &Arc<Source>,
        document: &Node,
    ) -> Option<Mended<T>> {
        let mut root = Part::from(document);
        let copy = root.print();
        if let Ok(mut documents) = parse(&copy) {
            return Some(Mended {
                value: documents.pop()?,
                source: copy,
                original: Arc::clone(source),
                root,
            });
        }
        let is_list = |part: &&mut Part| part.kind == Kind::List;
        let lists = root.children.iter_mut().filter(is_list);
        let lists: Vec<_> = lists.map(|it| (it.origin, std::mem::take(&mut it.children))).collect();
        self.read::<T>(source, &mut root)?;

        let mut mended = Vec::new();
        for (origin, items) in lists {
            let Some(place) = root.children.iter().position(|it| it.origin == origin) else {
                continue;
            };
            for item in items {
                root.children[place].children.push(item);
                self.read::<T>(source, &mut root)?;
                mended.extend(root.children.get_mut(place)?.children.pop().map(|it| (place, it)));
            }
        }
        for (place, item) in mended {
            root.children.get_mut(place)?.children.push(item);
        }
        let (value, copy) = self.read(source, &mut root)?;
        Some(Mended { value, source: copy, original: Arc::clone(source), root })
    }

    /// Mends `root` until it can be read.
    fn read<T: DeserializeOwned>(
        &mut self,
        source: &Arc<Source>,
        root: &mut Part,
    ) -> Option<(T, Arc<Source>)> {
        while !self.is_at_limit() {
            let copy = root.print();
            match parse(&copy) {
                Ok(mut documents) => return Some((documents.pop()?, copy)),
                Err(error) => self.note_and_mend(source, root, error.without_snippet())?,
            }
            self.reread_bytes += copy.text().len();
        }
        None
    }

    fn note_and_mend(
        &mut self,
        source: &Arc<Source>,
        root: &mut Part,
        error: &Error,
    ) -> Option<()> {
        let mut path = root.path_to(Span::from(error.location()?).start());
        let mut note = |origin: Option<Span>| {
            self.mistakes.extend(origin.map(|span| errors::explain_at(source, error, Some(span))));
        };
        if let Error::SerdeMissingField { field, .. } = error {
            // It is reported at the map's last key, if there is one.
            if root.at(&path).kind != Kind::Map {
                path.pop();
            }
            let map = root.at_mut(&path);
            if !map.has_lost(field) {
                note(map.children.first().and_then(|key| key.origin).or(map.origin));
            }
            map.make_up(field);
            return Some(());
        }
        let part = root.at(&path);
        note(part.origin);
        if part.origin.is_none() {
            // What was made up for a missing field will not do, so the map around it must go.
            path.pop();
        } else if let Error::SerdeUnknownField { field, expected, .. } = error
            && let Some(meant) = expected.iter().find(|it| is_slip(field, it))
            && !root.at(path.split_last()?.1).has(meant)
        {
            root.at_mut(&path).respell(meant);
            return Some(());
        }
        root.remove(&path)
    }
}

fn parse<T: DeserializeOwned>(copy: &Source) -> Result<Vec<T>, Error> {
    super::parse(copy, DuplicateKeyPolicy::Error, &mut Allowance::default())
}

/// So close that what stands under the key can be judged as the `meant` field's.
fn is_slip(typed: &str, meant: &str) -> bool {
    let (typed, meant) = (typed.to_lowercase(), meant.to_lowercase());
    typed.len().abs_diff(meant.len()) <= 2
        && strsim::damerau_levenshtein(&typed, &meant) <= (meant.len() / 4).clamp(1, 2)
}
