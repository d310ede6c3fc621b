//! What must hold: of every version that is stored, and of the cluster once the faults have stopped.

pub mod backlog;
pub mod order;
pub mod secrets;
pub mod versions;

pub mod view;

pub mod history;
pub mod progress;
