//! One thing that can happen in a history.

use anyhow::Result;
use futures::future::LocalBoxFuture;

use crate::{setting::Setting, stage::Stage};

pub struct Step {
    pub name: &'static str,
    /// How often it is drawn, beside the others of its table.
    pub weight: usize,
    /// Whether a history with this setting can have it.
    pub suits: fn(&Setting) -> bool,
    pub take: fn(&mut Stage) -> LocalBoxFuture<'_, Result<()>>,
}

/// A table of steps, each written `function: weight`, or `function: weight if |setting| condition`.
macro_rules! steps {
    ($($function:ident: $weight:literal $(if |$setting:ident| $suits:expr)?,)*) => {
        &[$($crate::step::Step {
            name: stringify!($function),
            weight: $weight,
            suits: |_setting| true $(&& { let $setting = _setting; $suits })?,
            take: |stage| Box::pin($function(stage)),
        }),*]
    };
}

pub(crate) use steps;
