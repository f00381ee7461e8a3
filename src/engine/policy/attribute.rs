//! The facts about a workload that are matched by a pattern.

/// Something about a workload that a pattern can match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Controller,
    Component,
    Shard,
    Build,
    Run,
    Namespace,
    ServiceAccount,
    Name,
    PriorityClass,
    Container,
    Image,
    Resource,
    Os,
}

impl Attribute {
    pub fn field(self) -> &'static str {
        match self {
            Self::Controller => "controller",
            Self::Component => "component",
            Self::Shard => "shard",
            Self::Build => "build",
            Self::Run => "run",
            Self::Namespace => "namespace",
            Self::ServiceAccount => "serviceAccount",
            Self::Name => "name",
            Self::PriorityClass => "priorityClassName",
            Self::Container => "container",
            Self::Image => "image",
            Self::Resource => "resource",
            Self::Os => "os",
        }
    }

    pub fn is_identity(self) -> bool {
        matches!(self, Self::Controller | Self::Component | Self::Shard | Self::Build | Self::Run)
    }
}
