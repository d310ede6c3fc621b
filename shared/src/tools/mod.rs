//! What the plugin's commands work out from a snapshot. No plan depends on any of it.

pub mod adopt;
pub mod blame;
pub mod near_miss;
pub mod split;
