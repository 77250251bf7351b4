//! The way from a proposal to a landing.
//!
//! A proven proposal joins the queue, and is gated on top of those ahead of it without waiting for them. Its result
//! counts only once what it was built on is the tip. A proposal that needs the verifier is gated and judged on its own
//! base first, outside the queue, so that it holds nobody up.

use jiff::Timestamp;

use super::record::{Adversary, Job, JobKind, Record};
use super::state::State;
use super::{CheckOutcome, Event, Oid, Proposal, Red, Setback, Stage};
use crate::agent::Role;
use crate::message::Verdict;

#[derive(Debug, Clone)]
pub struct Candidate {
    pub proposal: Proposal,
    pub(super) check: Option<Check>,
    needs_verdict: bool,
    passed: bool,
    refusal: Option<String>,
    silences: u8,
    /// A red on the tip that may not be this task's own.
    suspicion: Option<Suspicion>,
    /// It has been seen green on its own base.
    green_alone: bool,
    /// Its gates run with no others beside them.
    exclusive: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Check {
    parent: Oid,
    pub commit: Option<Oid>,
    outcome: Option<CheckOutcome>,
    /// Another slot's gates ran beside these.
    overlapped: bool,
    /// Only the gates before the verifier were run.
    partial: bool,
}

#[derive(Debug, Clone)]
struct Suspicion {
    red: Red,
    overlapped: bool,
}

/// What a candidate needs next.
#[derive(Debug)]
pub(super) enum Step {
    Record(Event),
    Check {
        task: String,
        parent: Oid,
        exclusive: bool,
        stage: Stage,
    },
    /// It will need a slot in a moment, when the commit ahead of it has been built.
    Reserve {
        task: String,
    },
    Call {
        task: String,
        role: Role,
    },
    Land {
        task: String,
        commit: Oid,
    },
}

impl Candidate {
    pub(super) fn new(proposal: Proposal, must_verify: bool) -> Self {
        let needs_verdict = must_verify && !proposal.accepts || proposal.doubt.is_some();
        Self {
            proposal,
            check: None,
            needs_verdict,
            passed: false,
            refusal: None,
            silences: 0,
            suspicion: None,
            green_alone: false,
            exclusive: false,
        }
    }

    pub(super) fn is_proven(&self) -> bool {
        self.passed || !self.needs_verdict
    }

    /// The commit that passed the gates.
    pub fn green(&self) -> Option<&Oid> {
        if let Some(CheckOutcome::Green { commit }) = &self.check.as_ref()?.outcome { Some(commit) } else { None }
    }

    pub(super) fn judge(&mut self, verdict: Option<Verdict>, words: &str) {
        match verdict {
            Some(Verdict::Pass) => self.passed = true,
            Some(Verdict::Fail) => self.refusal = Some(words.to_owned()),
            None => self.silences += 1,
        }
    }

    pub(super) fn resume(&mut self, must_verify: bool, same_gates: bool) {
        // With other gates, its tests may no longer be run.
        self.needs_verdict |= (must_verify || !same_gates) && !self.proposal.accepts;
        self.suspicion = None;
        if !same_gates || self.green().is_none() {
            self.check = None;
        }
    }
}

impl State {
    fn candidate(&mut self, task: &str) -> Option<&mut Candidate> {
        self.records.get_mut(task)?.candidate.as_mut()
    }

    fn awaits_adversary(&self, record: &Record) -> bool {
        self.settings().red == Some(true) && !matches!(record.adversary, Adversary::Done(_))
    }

    /// Puts the task's candidate in the queue, if nothing but the gates stands between it and the branch.
    pub(super) fn enqueue(&mut self, task: &str) {
        let is_ready = |record: &Record| {
            let is_proven = |candidate: &Candidate| candidate.is_proven() && candidate.suspicion.is_none();
            record.candidate.as_ref().is_some_and(is_proven) && !self.awaits_adversary(record)
        };
        if self.records.get(task).is_some_and(is_ready) && self.queue.iter().all(|queued| queued != task) {
            self.queue.push(task.to_owned());
        }
    }

    /// The check that runs in `slot`, unless it was dropped.
    pub(super) fn check_in(&mut self, slot: usize) -> Option<&mut Check> {
        let job = self.jobs.get(&slot).filter(|job| matches!(job.kind, JobKind::Check { dropped: false, .. }))?;
        self.records.get_mut(job.task.as_ref()?)?.candidate.as_mut()?.check.as_mut()
    }

    pub(super) fn checking_slots(&self) -> impl Iterator<Item = usize> {
        self.jobs.iter().filter(|(_, job)| matches!(job.kind, JobKind::Check { .. })).map(|(slot, _)| *slot)
    }

    pub(super) fn start_check(&mut self, slot: usize, task: Option<&str>, parent: &Oid, stage: &Stage, at: Timestamp) {
        self.checks += 1;
        let beside: Vec<_> = self.checking_slots().collect();
        beside.iter().for_each(|&slot| self.check_in(slot).into_iter().for_each(|check| check.overlapped = true));
        let mut exclusive = false;
        if let Some(Record { candidate: Some(candidate), slot: last_slot, .. }) =
            task.and_then(|task| self.records.get_mut(task))
        {
            candidate.check = Some(Check {
                parent: parent.clone(),
                commit: None,
                outcome: None,
                overlapped: !beside.is_empty(),
                partial: *stage == Stage::BeforeVerdict,
            });
            (exclusive, *last_slot) = (candidate.exclusive, slot);
        }
        let kind = JobKind::Check { dropped: false, exclusive, stage: stage.clone() };
        self.jobs.insert(
            slot,
            Job { task: task.map(str::to_owned), kind, since: at, activity: String::new(), log: String::new() },
        );
    }

    pub(super) fn end_check(&mut self, slot: usize, outcome: &CheckOutcome) {
        let Some(job) = self.jobs.remove(&slot) else { return };
        let Some(task) = job.task else {
            return match job.kind {
                JobKind::Check { stage: Stage::Final, .. } => self.end_final_check(outcome),
                JobKind::Check { stage: Stage::All, .. } => self.end_base_check(outcome),
                _ => {}
            };
        };
        let base = self.records.get(&task).and_then(|record| Some(record.work.as_ref()?.base.clone()));
        let is_wanted = matches!(job.kind, JobKind::Check { dropped: false, .. });
        let Some(candidate) = self.candidate(&task).filter(|_| is_wanted) else { return };
        candidate.check.take_if(|_| *outcome == CheckOutcome::Cancelled);
        let Some(check) = &mut candidate.check else { return };
        check.outcome = Some(outcome.clone());
        if let CheckOutcome::Green { commit } = outcome {
            check.commit = Some(commit.clone());
            candidate.green_alone |= Some(&check.parent) == base.as_ref() && !check.partial;
            // The red may have come from the gates beside it: it gets another turn, with none there.
            if candidate.suspicion.take_if(|suspicion| suspicion.overlapped).is_some() {
                self.enqueue(&task);
            }
        }
    }

    pub(super) fn drop_check(&mut self, task: &str) {
        self.candidate(task).into_iter().for_each(|candidate| candidate.check = None);
        for job in self.jobs.values_mut().filter(|job| job.task.as_deref() == Some(task)) {
            if let JobKind::Check { dropped, .. } = &mut job.kind {
                *dropped = true;
            }
        }
    }

    pub(super) fn suspect(&mut self, task: &str) {
        self.queue.retain(|queued| queued != task);
        if let Some(candidate) = self.candidate(task)
            && let Some(Check { outcome: Some(CheckOutcome::Red(red)), overlapped, .. }) = candidate.check.take()
        {
            (candidate.suspicion, candidate.exclusive) = (Some(Suspicion { red, overlapped }), true);
        }
    }

    pub(super) fn leave_queue(&mut self, task: &str) {
        self.queue.retain(|queued| queued != task);
        self.favoured.take_if(|favoured| favoured == task);
    }

    /// The next step of every candidate that has one, those in the queue first.
    pub(super) fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        // `None` while the commit ahead is being built.
        let mut parent = Some(self.tip.clone());
        for task in self.queue.iter().filter(|task| self.favoured.as_ref().is_none_or(|favoured| favoured == *task)) {
            let record = &self.records[task];
            let candidate = record.candidate.as_ref().expect("a queued task has a candidate");
            let (task, is_busy) = (task.clone(), self.job_of(task).is_some());
            match (&candidate.check, parent.clone()) {
                (None, Some(parent)) if !is_busy => {
                    steps.push(Step::Check { task, parent, exclusive: candidate.exclusive, stage: Stage::All })
                }
                (None, None) if !is_busy => steps.push(Step::Reserve { task }),
                (Some(check), Some(parent)) if check.parent != parent => {
                    steps.push(Step::Record(Event::CheckDropped { task }))
                }
                (Some(Check { partial: true, .. }), Some(parent)) if !is_busy => {
                    let stage = candidate.green().cloned().map_or(Stage::All, Stage::AfterVerdict);
                    steps.push(Step::Check { task, parent, exclusive: candidate.exclusive, stage });
                }
                (Some(check), Some(parent)) if parent == self.tip => match &check.outcome {
                    Some(CheckOutcome::Green { commit }) => steps.push(Step::Land { task, commit: commit.clone() }),
                    _ => steps.extend(judge_failure(&task, record, candidate).map(Step::Record)),
                },
                _ => {}
            }
            parent = match &candidate.check {
                Some(check) if Some(&check.parent) == parent.as_ref() => match check.outcome {
                    // Those behind a red are gated without it.
                    Some(CheckOutcome::Red(_) | CheckOutcome::Conflict { .. }) => parent,
                    _ => check.commit.clone(),
                },
                _ => None,
            };
        }
        let outside =
            self.records.iter().filter(|(task, record)| record.candidate.is_some() && !self.queue.contains(task));
        steps.extend(
            outside
                .filter(|(task, _)| self.job_of(task).is_none())
                .filter_map(|(task, record)| step_alone(self, task, record)),
        );
        steps
    }
}

/// The next step of a candidate that is outside the queue: it awaits its adversary or verdict, or is under suspicion.
fn step_alone(state: &State, task: &str, record: &Record) -> Option<Step> {
    let (candidate, task) = (record.candidate.as_ref()?, task.to_owned());
    let back = |setback| Some(Step::Record(Event::SentBack { task: task.clone(), setback }));
    match (&candidate.refusal, &candidate.check, &candidate.suspicion) {
        (Some(words), ..) => back(Setback::Refused { words: words.clone() }),
        _ if candidate.silences >= 2 => back(Setback::NoVerdict),
        _ if record.refused.contains(&candidate.proposal.code) => back(Setback::RefusedBefore),
        (_, None, _) => {
            let stops_early = !candidate.is_proven() && state.settings().place_of("verify").is_some();
            let stage = if stops_early { Stage::BeforeVerdict } else { Stage::All };
            Some(Step::Check {
                task,
                parent: record.work.as_ref()?.base.clone(),
                exclusive: candidate.exclusive,
                stage,
            })
        }
        _ if candidate.green().is_none() => judge_failure(&task, record, candidate).map(Step::Record),
        (.., Some(suspicion)) => back(Setback::RedTogether(suspicion.red.clone())),
        _ if state.awaits_adversary(record) => {
            (record.adversary != Adversary::Due).then_some(Step::Call { task, role: Role::Red })
        }
        _ => Some(Step::Call { task, role: Role::Verify }),
    }
}

/// What follows from a red or a conflict on a parent that has landed.
fn judge_failure(task: &str, record: &Record, candidate: &Candidate) -> Option<Event> {
    let (check, task) = (candidate.check.as_ref()?, task.to_owned());
    let is_alone = record.work.as_ref().is_some_and(|work| work.base == check.parent);
    let setback = match check.outcome.clone()? {
        CheckOutcome::Conflict { files } => Setback::Conflict { files },
        CheckOutcome::Red(red) if !check.overlapped && is_alone => Setback::Red(red),
        CheckOutcome::Red(red) if !check.overlapped && candidate.green_alone => Setback::RedTogether(red),
        CheckOutcome::Red(_) => return Some(Event::Suspected { task }),
        CheckOutcome::Green { .. } | CheckOutcome::Cancelled => return None,
    };
    Some(Event::SentBack { task, setback })
}
