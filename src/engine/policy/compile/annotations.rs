//! Compiles a rule's annotations.

use super::Compiler;
use crate::engine::fields::{MAX_ANNOTATION_BYTES, OUR_PREFIX, Setting};
use crate::engine::kubernetes::Syntax;
use crate::engine::text::quoted;
use crate::engine::yaml::Entries;

/// The prefixes of the annotations that the API server checks against the rest of the Pod. A rule
/// may not set them, so each comes with advice on what to do instead.
const CHECKED: [(&str, &str); 5] = [
    ("kubernetes.io/config.mirror", "only a kubelet may set it"),
    ("scheduler.alpha.kubernetes.io/tolerations", "use `tolerations`"),
    ("seccomp.security.alpha.kubernetes.io/pod", "set `securityContext` in the workload"),
    ("container.seccomp.security.alpha.kubernetes.io/", "set `securityContext` in the workload"),
    ("container.apparmor.security.beta.kubernetes.io/", "set `securityContext` in the workload"),
];

impl Compiler<'_> {
    pub(super) fn annotations(&mut self, written: Option<&Entries>) -> Vec<Setting> {
        let (mut settings, mut bytes) = (Vec::new(), 0);
        for (key, value) in self.entries(written) {
            bytes += key.len() + value.len();
            if key.to_ascii_lowercase().starts_with(OUR_PREFIX) {
                self.error(
                    key.span,
                    format!("{} is podplacer's own", quoted(key)),
                    "use a prefix of your own",
                );
            } else if let Some((_, help)) = CHECKED.iter().find(|(start, _)| key.starts_with(start))
            {
                self.error(
                    key.span,
                    format!("the API server could refuse a Pod with {}", quoted(key)),
                    *help,
                );
            } else if bytes > MAX_ANNOTATION_BYTES {
                self.error(
                    key.span,
                    "the annotations are over Kubernetes' limit of 256 KiB",
                    "shorten them",
                );
            }
            let value = self.value(value, Syntax::of_annotation(key));
            settings.push(Setting::Annotation((self.name(key, Syntax::AnnotationKey), value)));
        }
        settings
    }
}
