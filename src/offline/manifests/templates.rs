//! Where an object keeps its pod templates.

use std::collections::HashMap;

use serde_json::Value;

/// The keys under which no template is looked for. What stands there only looks like a template: a
/// policy engine's pattern, a patch, a schema's default, or a copy of the spec.
const NOT_SEARCHED: [&str; 5] =
    ["rules", "patches", "patchesStrategicMerge", "openAPIV3Schema", "status"];

/// The paths of one object's pod templates. They are indexed by name, because a test file may ask
/// for each of thousands.
pub struct TemplatePaths {
    /// The paths, in the order in which the templates are written.
    pub all: Vec<TemplatePath>,
    by_name: HashMap<String, usize>,
}

impl TemplatePaths {
    pub(super) fn new(all: Vec<TemplatePath>) -> Self {
        Self {
            by_name: all
                .iter()
                .enumerate()
                .rev()
                .map(|(at, template)| (template.name.clone(), at))
                .collect(),
            all,
        }
    }

    pub fn named(&self, name: &str) -> Option<&TemplatePath> {
        self.by_name.get(name).map(|at| &self.all[*at])
    }
}

/// Where one pod template is within its object.
#[derive(Clone, Default)]
pub struct TemplatePath {
    pub pointer: String,
    /// The path as it is shown to people, as in `spec.workerGroupSpecs[gpu].template`.
    pub name: String,
}

impl TemplatePath {
    pub fn at(pointer: &str) -> Self {
        pointer.split('/').skip(1).fold(Self::default(), |template, key| template.field(key))
    }

    /// Finds the pod templates anywhere in `object`, in the order in which they are written.
    pub fn all_in(object: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().search_under(object, &mut found);
        found
    }

    fn search_under(&self, value: &Value, found: &mut Vec<Self>) {
        let fields = value.as_object().into_iter().flatten();
        for (key, field) in fields.filter(|(key, field)| may_hold_one(field) && !is_left_out(key)) {
            self.field(key).search(field, found);
        }
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let mut uses = HashMap::<_, usize>::new();
        items.iter().filter_map(name_of).for_each(|name| *uses.entry(name).or_default() += 1);
        for (index, item) in items.iter().enumerate().filter(|(_, item)| may_hold_one(item)) {
            self.item(index, name_of(item).filter(|name| uses[name] == 1)).search(item, found);
        }
    }

    fn search(self, value: &Value, found: &mut Vec<Self>) {
        // A `podTemplate` may lack containers, because some operators add those themselves.
        let is_called_one = self.name.ends_with("podTemplate") && value["spec"].is_object();
        if is_called_one || value["spec"]["containers"].is_array() {
            found.push(self);
        } else {
            self.search_under(value, found);
        }
    }

    fn field(&self, key: &str) -> Self {
        Self {
            pointer: format!("{}/{}", self.pointer, key.replace('~', "~0").replace('/', "~1")),
            name: if self.name.is_empty() { key.into() } else { format!("{}.{key}", self.name) },
        }
    }

    fn item(&self, index: usize, name: Option<&str>) -> Self {
        let name = name.map_or_else(|| index.to_string(), str::to_owned);
        Self {
            pointer: format!("{}/{index}", self.pointer),
            name: format!("{}[{name}]", self.name),
        }
    }

    /// The map or list that is `levels` above the template in `object`. Level 0 is the template
    /// itself.
    pub fn above<'a>(&self, levels: usize, object: &'a Value) -> &'a Value {
        let pointer = self.pointer.rsplitn(levels + 1, '/').last().unwrap_or_default();
        object.pointer(pointer).unwrap_or(&Value::Null)
    }
}

fn may_hold_one(value: &Value) -> bool {
    value.is_object() || value.is_array()
}

pub(super) fn is_left_out(key: &str) -> bool {
    NOT_SEARCHED.contains(&key)
}

fn name_of(item: &Value) -> Option<&str> {
    item["name"].as_str().or(item["groupName"].as_str())
}
