//! What holds for every object that is written and every status that is stored.

use cmmc_shared::{
    api::{KeyState, MAX_ANNOTATION_BYTES, MAX_DATA_BYTES, MergeTargetStatus, Object, condition, name::is_valid_key},
    plan::{Plan, Write},
};

/// The API server would take it.
pub fn object(object: &Object) {
    let annotations = object.metadata.annotations.iter().flatten();
    assert!(annotations.map(|(name, value)| name.len() + value.len()).sum::<usize>() <= MAX_ANNOTATION_BYTES);
    assert!(object.size() <= MAX_DATA_BYTES, "{} bytes", object.size());
    assert!(object.data.keys().all(|key| is_valid_key(key)));
}

pub fn status(plan: &Plan, status: &MergeTargetStatus, generation: Option<i64>, go_crds: bool) {
    let find = |type_| condition::find(&status.conditions, type_);
    let holds = |type_| find(type_).unwrap().status == "True";
    let problems = plan.problems();
    let is_held = plan.keys.values().any(|key| key.status.state == Some(KeyState::Held));

    assert_eq!(holds(condition::VALIDATION), problems.is_empty());
    assert_eq!(holds(condition::DEGRADED), !problems.is_empty());
    assert_eq!(holds(condition::PROGRESSING), plan.write != Write::Nothing || !plan.waiting.is_empty());
    assert_eq!(holds(condition::UPGRADEABLE), !go_crds);
    assert!(!is_held || !problems.is_empty(), "a key is held, and nothing says why");
    if holds(condition::READY) {
        assert!(!is_held && plan.block.is_none() && plan.write == Write::Nothing);
        assert!(holds(condition::AVAILABLE) || plan.releasing, "ready, and not available");
        assert_eq!(find(condition::STALLED), None);
    }
    assert!(find(condition::STALLED).is_none_or(|stalled| stalled.status == "True"));
    for verdict in &plan.verdicts {
        assert_eq!(verdict.state.is_rejected(), verdict.problem.is_some(), "{verdict:?}");
    }

    if go_crds {
        assert!(status.observed_generation.is_none() && status.target.is_none() && status.problems.is_empty());
        assert!(status.data.values().all(|key| key.state.is_none() && key.adopted.is_none()));
    } else {
        assert_eq!(status.observed_generation, generation);
        assert_eq!(status.problem_count as usize, problems.len());
        assert_eq!(status.problems, problems[..problems.len().min(100)]);
    }
}
