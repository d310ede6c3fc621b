//! One suite of API behaviours, run against kube-apiserver and against the simulation's model of it.

mod reads;
mod refusals;
mod subject;
mod writes;

/// Makes two tests of each behaviour: `real::NAME` and `model::NAME`.
macro_rules! on_both {
    ($($behaviour:ident),* $(,)?) => {
        mod real {
            $(#[test]
            fn $behaviour() {
                crate::conformance::subject::on_the_real_server(super::$behaviour);
            })*
        }

        mod model {
            $(#[test]
            fn $behaviour() {
                crate::conformance::subject::on_the_model(super::$behaviour);
            })*
        }
    };
}

use on_both;
