//! The tests that need a control plane. They are one program, so that they can share one.

mod go_decoder;
mod plane;
