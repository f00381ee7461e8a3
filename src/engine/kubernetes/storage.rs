//! How much an object may still grow before etcd refuses it.

/// The most bytes that a stored object may have: etcd's default limit for one request, less a little
/// for the object's key and for the status that it will get.
pub const MAX_STORED_BYTES: usize = (3 << 19) - (8 << 10);

/// The bytes that can safely be added to the object in `json`. etcd stores the object as protobuf,
/// which has no field names and no escapes, so the length of the JSON errs on the safe side.
pub(super) fn room(json: &str) -> usize {
    MAX_STORED_BYTES.saturating_sub(json.len())
}
