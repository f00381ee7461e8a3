//! The two HTTP ports: their connections and their routes.

pub mod listener;
mod offload;
pub mod routes;
