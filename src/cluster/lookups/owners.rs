//! The cache of Pods' owners, which is limited in age and in bytes.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::kubernetes::{OwnerFacts, OwnerRef};
use crate::engine::text::Text;

/// How long a Pod's owner stays cached, which is enough for a burst of Pods. Owners are not
/// watched, so a change of their labels takes this long to be seen.
const OWNER_LIFETIME: Duration = Duration::from_secs(10);
const OWNER_CACHE_BYTES: u64 = 4 << 20;

/// Owners by namespace and reference, with `None` for an owner that does not exist.
pub type OwnerCache = moka::future::Cache<(Text, OwnerRef), Option<Arc<OwnerFacts>>>;

pub fn cache() -> OwnerCache {
    moka::future::Cache::builder()
        .time_to_live(OWNER_LIFETIME)
        .max_capacity(OWNER_CACHE_BYTES)
        .eviction_policy(moka::policy::EvictionPolicy::lru())
        .weigher(|(_, reference), owner: &Option<Arc<_>>| {
            estimated_bytes(reference, owner.as_deref())
        })
        .build()
}

/// Roughly how much memory one entry of the owner cache takes. Nothing limits the length of a
/// reference's fields, so they are counted too.
fn estimated_bytes(reference: &OwnerRef, owner: Option<&OwnerFacts>) -> u32 {
    const PER_OWNER: usize = 1536;
    const PER_LABEL: usize = 96;
    let references = owner.iter().flat_map(|owner| &owner.owner).chain([reference]);
    let texts =
        references.flat_map(|owner| [&owner.api_version, &owner.kind, &owner.name, &owner.uid]);
    let labels = owner.iter().flat_map(|owner| &owner.labels);
    let labels = labels.map(|(key, value)| PER_LABEL + key.len() + value.len());
    let bytes: usize = texts.map(Text::len).chain(labels).sum();
    u32::try_from(PER_OWNER + bytes).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_huge_reference_weighs_its_size_as_a_key_and_as_an_owners_owner() {
        let huge = OwnerRef { uid: "u".repeat(1 << 20).into(), ..OwnerRef::default() };
        assert!(estimated_bytes(&huge, None) > 1 << 20);
        let owner = OwnerFacts { labels: BTreeMap::new(), owner: Some(huge) };
        assert!(estimated_bytes(&OwnerRef::default(), Some(&owner)) > 1 << 20);
    }
}
