//! What must hold: of every version that is stored, and of the cluster once the faults have stopped.

pub mod history;
pub mod progress;
pub mod secrets;
pub mod versions;
