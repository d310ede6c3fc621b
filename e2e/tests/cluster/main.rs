//! The tests that need a control plane. They are one program, so that they can share one.

mod fixture;
mod go_decoder;
mod lifecycle;
mod plane;
