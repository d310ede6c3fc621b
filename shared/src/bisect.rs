//! The search for the changes that make a value fail, when the failure does not show which they are.
//!
//! A [`Bisection`] names the next set of changes to try and is told the result, so a trial can be a function call, a
//! request or the run of a program. The caller limits the trials, and makes sure that the value passes with no change.
//!
//! Changes are applied in order, a group at a time. A group that passes stays applied, and one that fails is halved.
//! So when two changes only fail together, the later one is at fault.

/// Changes are numbered by the caller. `E` is what a failed trial says.
pub struct Bisection<E> {
    /// The changes that pass together.
    accepted: Vec<usize>,
    /// The groups that are still to be tried. The next one is last.
    groups: Vec<Vec<usize>>,
    /// Set while the next two groups are the halves of one that has just failed in this way.
    halved: Option<E>,
    shortcut: Shortcut,
    at_fault: Vec<(usize, E)>,
}

/// When to try all remaining groups at once.
#[derive(PartialEq)]
enum Shortcut {
    Never,
    AfterFirstFault,
    Now,
}

pub struct Findings<E> {
    /// In the order in which they were given.
    pub at_fault: Vec<(usize, E)>,
    /// The changes about which nothing is known, because the caller stopped early.
    pub untried: Vec<usize>,
}

impl<E> Bisection<E> {
    /// Each group is settled before the next one is applied.
    pub fn new(mut groups: Vec<Vec<usize>>) -> Self {
        groups.retain(|group| !group.is_empty());
        groups.reverse();
        Self { accepted: Vec::new(), groups, halved: None, shortcut: Shortcut::Never, at_fault: Vec::new() }
    }

    /// For slow trials: once one change is at fault, tries all others together. If they pass, they are accepted, even
    /// one that would have failed without a later one.
    pub fn expecting_one_fault(self) -> Self {
        Self { shortcut: Shortcut::AfterFirstFault, ..self }
    }

    /// The changes to apply in the next trial. None once every change is accepted or at fault.
    pub fn next_trial(&self) -> Option<Vec<usize>> {
        let next = self.groups.len().checked_sub(1)?;
        let groups = if self.shortcut == Shortcut::Now { &self.groups[..] } else { &self.groups[next..] };
        Some(self.accepted.iter().chain(groups.iter().rev().flatten()).copied().collect())
    }

    /// Takes the result of the trial that [`Self::next_trial`] has named.
    pub fn record(&mut self, result: Result<(), E>) {
        if self.shortcut == Shortcut::Now {
            self.shortcut = Shortcut::Never;
            if result.is_ok() {
                self.groups.clear();
            }
            return;
        }
        let Some(mut group) = self.groups.pop() else { return };
        let halved = self.halved.take();
        match result {
            Ok(()) => {
                self.accepted.extend(group);
                // Adding the second half would repeat the trial that has just failed.
                if let Some(failure) = halved {
                    self.record(Err(failure));
                }
            }
            Err(failure) if group.len() > 1 => {
                let later = group.split_off(group.len() / 2);
                self.groups.extend([later, group]);
                self.halved = Some(failure);
            }
            Err(failure) => {
                self.at_fault.push((group[0], failure));
                if self.shortcut == Shortcut::AfterFirstFault {
                    self.shortcut = if self.groups.len() > 1 { Shortcut::Now } else { Shortcut::Never };
                }
            }
        }
    }

    pub fn finish(self) -> Findings<E> {
        Findings { at_fault: self.at_fault, untried: self.groups.concat() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn among(count: usize) -> Bisection<()> {
        Bisection::new(vec![(0..count).collect()])
    }

    /// Returns the changes at fault, and the number of trials.
    fn run(mut search: Bisection<()>, fails: impl Fn(&[usize]) -> bool) -> (Vec<usize>, usize) {
        let mut trials = 0;
        while let Some(trial) = search.next_trial() {
            search.record(if fails(&trial) { Err(()) } else { Ok(()) });
            trials += 1;
        }
        (search.finish().at_fault.into_iter().map(|(change, ())| change).collect(), trials)
    }

    #[test]
    fn good_changes_cost_one_trial_and_no_change_costs_none() {
        assert_eq!(run(among(32), |_| false), (vec![], 1));
        assert_eq!(run(among(0), |_| true), (vec![], 0));
    }

    #[test]
    fn one_bad_change_among_32_costs_at_most_seven_slow_trials() {
        for bad in 0..32 {
            let (at_fault, trials) = run(among(32).expecting_one_fault(), |trial| trial.contains(&bad));
            assert!(at_fault == [bad] && trials <= 7, "{bad}: {at_fault:?} in {trials} trials");
        }
    }

    #[test]
    fn two_bad_changes_among_5000_cost_fewer_than_50_trials() {
        for bad in [[0, 1], [0, 2500], [1234, 4321], [4998, 4999]] {
            for search in [among(5000), among(5000).expecting_one_fault()] {
                let (at_fault, trials) = run(search, |trial| bad.iter().any(|change| trial.contains(change)));
                assert!(at_fault == bad && trials < 50, "{bad:?}: {at_fault:?} in {trials} trials");
            }
        }
    }

    #[test]
    fn of_changes_that_only_fail_together_the_later_are_at_fault() {
        assert_eq!(run(among(8), |trial| trial.contains(&2) && trial.contains(&6)).0, [6]);
        assert_eq!(run(among(8), |trial| trial.len() > 5).0, [5, 6, 7]);
        assert_eq!(run(Bisection::new(vec![vec![6], vec![], vec![2]]), |trial| trial.len() > 1).0, [2]);
    }

    #[test]
    fn a_search_that_is_stopped_says_what_is_untried() {
        let mut search = among(4);
        for trial in [vec![0, 1, 2, 3], vec![0, 1], vec![0]] {
            assert_eq!(search.next_trial(), Some(trial));
            search.record(Err(()));
        }
        let mut findings = search.finish();
        findings.untried.sort_unstable();
        assert_eq!((findings.at_fault, findings.untried), (vec![(0, ())], vec![1, 2, 3]));
    }
}
