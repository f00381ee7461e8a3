//! The controller definitions that come with podplacer, in `controllers.yaml`.

use std::sync::LazyLock;

use super::{Controller, compile};
use crate::engine::yaml::{self, Source};

/// The built-in controllers, in the order that they are tried.
pub fn built_in() -> &'static [Controller] {
    static BUILT_IN: LazyLock<Vec<Controller>> = LazyLock::new(|| {
        let source = Source::new("built-in controllers", include_bytes!("controllers.yaml"));
        let mut documents = yaml::read(&source).expect("every test loads these definitions");
        let compiled = compile::controllers(&source, &documents.remove(0));
        let controllers = compiled.expect("every test compiles these definitions").into_iter();
        controllers.map(|controller| Controller { is_built_in: true, ..controller }).collect()
    });
    &BUILT_IN
}
