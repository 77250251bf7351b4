//! The state of a run: the fold of its events, beside the plan at the branch's tip. The plan alone says what is done.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::health::Trouble;
use super::queue::Candidate;
use super::record::{Adversary, Job, JobKind, Record, Tally, TaskState};
use super::{CheckOutcome, Ending, Event, Oid, Ordering, Red, Seen, Setback, Start, Steering, TaskRef, order};
use crate::agent::{AgentError, ErrorClass, Role, Usage};
use crate::config::{OnFailure, Settings};
use crate::gate::Gate;
use crate::plan::{Dialect, Mark, Plan, REPAIR, Task};

/// A task that has lost this many races gets to land next.
pub(super) const RACES: u32 = 2;
const TEAM: usize = 4;
/// The slots from this number on are for adversaries, which work beside the implementers and take none of theirs.
pub const ADVERSARY_SLOTS: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct State {
    pub start: Start,
    pub plan: Arc<Plan>,
    pub tip: Oid,
    /// What each slot is doing.
    pub jobs: BTreeMap<usize, Job>,
    /// The tasks that have been started and have not landed.
    pub records: BTreeMap<String, Record>,
    pub tallies: HashMap<String, Tally>,
    /// Attempts in this invocation, those in flight included.
    pub iteration: u32,
    /// Calls in the whole run.
    pub calls: u32,
    pub usage: Usage,
    pub seen: Option<Seen>,
    /// The gate that is red on the base, until something lands.
    pub base_red: Option<Red>,
    /// The final gate's red, until its repair lands.
    pub final_red: Option<Red>,
    /// The final gate that has passed since the last landing.
    pub final_green: Option<Gate>,
    pub steering: Steering,
    /// Checks in the whole run.
    pub checks: u32,
    /// A landing that was announced and not confirmed.
    pub landing: Option<(String, Oid)>,
    pub order: Option<Vec<Ordering>>,
    pub waiting: Option<Timestamp>,
    pub stopping: Option<Ending>,
    /// How the last invocation ended, unless it is live or was killed.
    pub ending: Option<Ending>,
    pub started_at: Timestamp,
    pub last_event_at: Timestamp,
    earlier_time: Duration,
    /// Tasks whose proposals wait to land, in order.
    pub(super) queue: Vec<String>,
    pub(super) favoured: Option<String>,
    pub(super) troubles: BTreeMap<String, Trouble>,
    pub(super) base_checked: bool,
    pub(super) order_failed: bool,
    pub(super) needs_order: bool,
    /// Calls that reported what they used.
    pub(super) metered_calls: u32,
    /// What each task of the plan still waits for.
    pub(super) needs: Vec<Vec<usize>>,
    /// The open tasks, most urgent first.
    pub(super) urgency: Vec<usize>,
    team_size: usize,
    /// The last commit that passed, and the gates that it passed.
    green: Option<(Oid, Vec<Gate>)>,
    pub(super) blocked_running: u32,
}

impl State {
    pub fn settings(&self) -> &Settings {
        &self.start.settings
    }

    /// Takes the plan as it is at the tip.
    pub fn set_plan(&mut self, plan: Arc<Plan>) {
        self.tallies
            .retain(|task, tally| !tally.is_earlier || plan.task(task).is_some_and(|task| task.mark == Mark::Done));
        self.plan = plan;
        self.read_graph();
    }

    /// The role of the calls that work on tasks.
    pub fn worker(&self) -> Role {
        if self.plan.dialect == Dialect::Findings { Role::Address } else { Role::Implement }
    }

    /// Whether every task is done, and the final gate has passed if there is one.
    pub fn is_complete(&self) -> bool {
        self.plan.is_complete() && (self.start.final_gate.is_none() || self.start.final_gate == self.final_green)
    }

    /// Whether the last invocation ended with nothing left to do. A merge that was refused leaves the branch complete.
    pub fn has_completed(&self) -> bool {
        self.ending == Some(Ending::Complete)
            || matches!(self.ending, Some(Ending::Undelivered { .. })) && self.settings().commits()
    }

    fn read_graph(&mut self) {
        if let Some(red) = self.final_red.as_ref().filter(|_| self.plan.is_complete()) {
            self.plan = Arc::new(self.plan.with_repair(&red.gate, &red.output));
        }
        let (plan, settings) = (&self.plan, &self.start.settings);
        let parallel = settings.jobs() > 1 || settings.jobs.is_none() && settings.team == Some(true);
        self.needs = plan.open_needs();
        let order = self.order.as_deref().filter(|order| parallel && !plan.states_order && order::covers(order, plan));
        for entry in order.unwrap_or_default() {
            let needs = entry
                .depends_on
                .iter()
                .filter_map(|id| plan.position(id))
                .filter(|&at| !plan.tasks[at].mark.is_settled());
            plan.position(&entry.id).into_iter().for_each(|at| self.needs[at].extend(needs.clone()));
        }
        self.urgency = plan.by_urgency(&self.needs, parallel);
        self.needs_order = parallel && !plan.states_order && order.is_none() && self.urgency.len() > 1;
        if settings.team == Some(true) && !self.needs_order {
            self.team_size = self.team_size.max(plan.width(&self.needs).min(TEAM));
        }
    }

    /// How many slots may be in use.
    pub fn slots(&self) -> usize {
        match self.settings() {
            _ if self.needs_order => 1,
            Settings { jobs: None, team: Some(true), .. } => self.team_size.max(1),
            settings => settings.jobs(),
        }
    }

    /// The time that the run has been live, over all its invocations.
    pub fn elapsed(&self, now: Timestamp) -> Duration {
        self.earlier_time + self.started_at.duration_until(now).try_into().unwrap_or_default()
    }

    pub fn job_of(&self, task: &str) -> Option<(usize, &Job)> {
        self.jobs
            .range(..ADVERSARY_SLOTS)
            .find(|(_, job)| job.task.as_deref() == Some(task))
            .map(|(slot, job)| (*slot, job))
    }

    /// The task that an event is about, if it is the next to be applied.
    pub fn task_of<'a>(&'a self, event: &'a Event) -> Option<&'a str> {
        use Event::*;
        match event {
            CallStarted { task, .. } => task.as_ref().map(|task| task.id.as_str()),
            CheckStarted { task, .. } | GateEnded { task, .. } => task.as_deref(),
            CallEnded { slot, .. } | Interrupted { slot, .. } | CheckEnded { slot, .. } => {
                self.jobs.get(slot)?.task.as_deref()
            }
            WorkSaved { task, .. }
            | Proposed { task, .. }
            | SentBack { task, .. }
            | Blocked { task, .. }
            | Withdrawn { task }
            | Judged { task, .. }
            | Diagnosed { task, .. }
            | Drafted { task, .. }
            | Fitted { task, .. }
            | CheckDropped { task }
            | Suspected { task }
            | Landing { task, .. }
            | Landed { task, .. }
            | Retried { task, .. }
            | Skipped { task }
            | Undone { task, .. } => Some(task),
            _ => None,
        }
    }

    pub fn record_of(&self, task: &Task) -> Option<&Record> {
        self.records.get(&task.id).filter(|record| record.task.title == task.title)
    }

    /// `live` says whether the run is: the journal of a killed one still has jobs in it.
    pub fn task_state(&self, task: &Task, live: bool) -> TaskState {
        match (task.mark, self.record_of(task)) {
            (Mark::Done, _) => TaskState::Done,
            (Mark::Skipped, _) => TaskState::Skipped,
            _ if self.steering.skipped.contains(&task.id) => TaskState::Skipped,
            (Mark::Held, _) => TaskState::Blocked,
            (_, Some(record)) if record.blocked.is_some() => TaskState::Blocked,
            (_, Some(record)) if live && (record.candidate.is_some() || self.job_of(&task.id).is_some()) => {
                TaskState::Running
            }
            _ => TaskState::Pending,
        }
    }

    /// The labels and notes of blocked tasks, which the next landing carries to the progress file.
    pub fn notes_of_blocked(&self) -> Vec<(String, String)> {
        let blocked = self.records.values().filter(|record| record.blocked.is_some() && !record.notes.is_empty());
        blocked
            .filter_map(|record| Some((self.plan.task(&record.task.id)?.label(), record.notes.join("\n\n"))))
            .collect()
    }

    pub fn apply(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::RunStarted(start) => self.restart(start, at),
            Event::BranchMoved { tip } => self.tip = tip.clone(),
            Event::CheckoutSeen(seen) => self.seen = Some(seen.clone()),
            Event::CallStarted { slot, role, task, agent, log, .. } => {
                let kind = JobKind::Call { role: *role, agent: agent.clone(), ended: false };
                let id = task.as_ref().map(|task| task.id.clone());
                self.jobs.insert(
                    *slot,
                    Job { task: id, kind, since: at, activity: String::new(), log: format!("{log}.log") },
                );
                self.start_call(*slot, *role, task.as_ref());
            }
            Event::Wrote { slot, .. } => {
                self.jobs.remove(slot);
                self.troubles.retain(|_, trouble| trouble.until > at && trouble.error.class != ErrorClass::Other);
            }
            Event::CallEnded { slot, millis, usage } => self.end_call(*slot, *millis, *usage),
            Event::WorkSaved { task, work, unchanged, notes } => {
                if let Some(record) = self.records.get_mut(task) {
                    (record.work, record.unchanged) = (work.clone(), *unchanged);
                    record.last_work = work.clone().or(record.last_work.take());
                    record.notes.extend(notes.clone().filter(|notes| !record.notes.contains(notes)));
                }
            }
            Event::Proposed { task, proposal } => {
                let always = self.settings().verifies_always();
                if let Some(record) = self.finish_call(task) {
                    record.candidate = Some(Candidate::new(proposal.clone(), always || record.objection.is_some()));
                }
                self.enqueue(task);
            }
            Event::Drafted { task, draft } => {
                self.jobs.retain(|slot, job| *slot < ADVERSARY_SLOTS || job.task.as_ref() != Some(task));
                self.records.entry(task.clone()).and_modify(|record| {
                    record.adversary = draft.clone().map_or(Adversary::Done(None), Adversary::Drafted)
                });
                self.enqueue(task);
            }
            Event::Fitted { task, work } => {
                self.finish_call(task).into_iter().for_each(|record| record.adversary = Adversary::Done(work.clone()));
                if let Some(record) = self.records.get_mut(task).filter(|_| work.is_some()) {
                    (record.work, record.last_work, record.unchanged) = (work.clone(), work.clone(), false);
                    self.drop_check(task);
                }
                self.enqueue(task);
            }
            Event::Paused | Event::Resumed | Event::Steered { .. } | Event::Retried { .. } | Event::Skipped { .. } => {
                self.steer(event)
            }
            Event::Undone { task, .. } => {
                self.final_green = None;
                self.tallies.entry(task.clone()).or_default().commit = None;
            }
            Event::Interrupted { slot, error } => self.interrupt(*slot, error.as_ref(), at),
            Event::SentBack { task, setback } => self.send_back(task, setback),
            Event::Blocked { task, reason } => self.block(task, reason),
            Event::Withdrawn { task } => {
                self.leave_queue(task);
                self.records.remove(task);
            }
            Event::Judged { task, verdict, words } => {
                let candidate = self.finish_call(task).and_then(|record| record.candidate.as_mut());
                candidate.into_iter().for_each(|candidate| candidate.judge(*verdict, words));
                self.enqueue(task);
            }
            Event::Diagnosed { task, diagnosis } => {
                self.finish_call(task).into_iter().for_each(|record| record.diagnosis = Some(diagnosis.clone()))
            }
            Event::Ordered { order } => {
                self.jobs.retain(|_, job| !matches!(job.kind, JobKind::Call { role: Role::Order, .. }));
                (self.order, self.order_failed) = (order.clone(), order.is_none());
                self.read_graph();
            }
            Event::CheckStarted { slot, task, parent, stage } => {
                self.start_check(*slot, task.as_deref(), parent, stage, at)
            }
            Event::Built { slot, commit } => {
                self.check_in(*slot).into_iter().for_each(|check| check.commit = Some(commit.clone()))
            }
            Event::CheckEnded { slot, outcome } => self.end_check(*slot, outcome),
            Event::CheckDropped { task } => self.drop_check(task),
            Event::Suspected { task } => self.suspect(task),
            Event::Landing { task, commit } => self.landing = Some((task.clone(), commit.clone())),
            Event::Landed { task, commit } => {
                self.leave_queue(task);
                self.records.remove(task);
                self.tallies.entry(task.clone()).or_default().commit = Some(commit.clone());
                self.steering.answers.remove(task);
                self.final_green = self.final_red.take().filter(|_| task == REPAIR).map(|red| red.gate);
                self.green = Some((commit.clone(), self.start.gates.clone()));
                (self.tip, self.landing, self.base_red, self.blocked_running) = (commit.clone(), None, None, 0);
            }
            Event::Waiting { until, .. } => self.waiting = Some(*until),
            Event::Stopping { ending } => self.stop(ending.clone()),
            Event::RunEnded { ending } => {
                (self.ending, self.waiting) = (Some(ending.clone()), None);
                self.jobs.clear();
            }
            Event::GateStarted { slot, gate, log } => {
                let is_check = |job: &&mut Job| matches!(job.kind, JobKind::Check { .. });
                self.jobs.get_mut(slot).filter(is_check).into_iter().for_each(|job| job.log = log.clone());
                self.describe(*slot, &gate.command);
            }
            Event::Activity { slot, text } => self.describe(*slot, text),
            Event::GateEnded { .. } | Event::Notice { .. } => {}
        }
        if !event.is_steering() {
            self.last_event_at = at;
        }
    }

    fn describe(&mut self, slot: usize, activity: &str) {
        self.jobs.entry(slot).and_modify(|job| job.activity = activity.to_owned());
    }

    fn stop(&mut self, ending: Ending) {
        if self.stopping.as_ref().is_none_or(|earlier| ending.is_urgent() && !earlier.is_urgent()) {
            self.stopping = Some(ending);
        }
    }

    /// Keeps what the next invocation needs, and forgets what belonged to the last one.
    fn restart(&mut self, start: &Start, at: Timestamp) {
        let old = std::mem::take(self);
        let base_checked =
            old.green.as_ref().is_some_and(|(commit, gates)| *commit == start.tip && *gates == start.gates);
        (self.start, self.tip, self.started_at, self.base_checked) =
            (start.clone(), start.tip.clone(), at, base_checked);
        if start.fresh {
            let landed = old.tallies.into_iter().filter(|(_, tally)| tally.commit.is_some());
            self.tallies = landed.map(|(task, tally)| (task, Tally { is_earlier: true, ..tally })).collect();
        } else {
            self.earlier_time = old.elapsed(old.last_event_at);
            (self.records, self.tallies, self.order, self.usage) = (old.records, old.tallies, old.order, old.usage);
            (self.metered_calls, self.final_green) = (old.metered_calls, old.final_green);
            self.final_red =
                old.final_red.filter(|red| old.tip == start.tip && Some(&red.gate) == start.final_gate.as_ref());
        }
        (self.steering, self.checks) = (Steering { paused: false, ..old.steering }, old.checks);
        (self.plan, self.seen, self.green, self.calls) = (old.plan, old.seen, old.green, old.calls);
        let always = start.settings.verifies_always();
        for record in self.records.values_mut() {
            if record.blocked.is_some() {
                record.give_new_attempts();
            }
            if let Some(candidate) = &mut record.candidate {
                candidate.resume(always, old.start.gates == start.gates);
            }
        }
        self.records.keys().cloned().collect::<Vec<_>>().iter().for_each(|task| self.enqueue(task));
        self.read_graph();
    }

    fn start_call(&mut self, slot: usize, role: Role, task: Option<&TaskRef>) {
        self.calls += 1;
        self.waiting = None;
        let Some(task) = task.filter(|_| slot < ADVERSARY_SLOTS) else { return };
        let record = self.records.entry(task.id.clone()).or_default();
        record.slot = slot;
        if self.tallies.get(&task.id).is_some_and(|tally| tally.is_earlier) {
            self.tallies.remove(&task.id);
        }
        if role.attempts() {
            record.task = task.clone();
            self.iteration += 1;
            self.favoured = self.favoured.take().or((record.races >= RACES).then(|| task.id.clone()));
        }
    }

    fn end_call(&mut self, slot: usize, millis: u64, usage: Usage) {
        self.usage += usage;
        self.metered_calls += u32::from(usage != Usage::default());
        let Some(Job { task, kind: JobKind::Call { ended, .. }, .. }) = self.jobs.get_mut(&slot) else { return };
        *ended = true;
        if let Some(task) = task {
            let tally = self.tallies.entry(task.clone()).or_default();
            tally.usage += usage;
            tally.millis += millis;
        }
    }

    /// Frees the slot of the task's call, if it has one, which has gone well enough to give a result.
    fn finish_call(&mut self, task: &str) -> Option<&mut Record> {
        let call = self.job_of(task).map(|(slot, job)| (slot, job.kind.clone()));
        if let Some((slot, JobKind::Call { role, agent, .. })) = call {
            let since = self.jobs.remove(&slot).map(|job| job.since);
            // A call that began before a limit was met does not show that the limit is over.
            self.troubles.retain(|name, trouble| {
                *name != agent || Some(trouble.until) > since && trouble.error.class != ErrorClass::Other
            });
            if role.attempts() {
                self.tallies.entry(task.to_owned()).or_default().attempts += 1;
                self.records.get_mut(task).into_iter().for_each(|record| record.attempts += 1);
            }
        }
        self.records.get_mut(task)
    }

    fn interrupt(&mut self, slot: usize, error: Option<&AgentError>, at: Timestamp) {
        let Some(Job { task, kind: JobKind::Call { role, agent, .. }, .. }) = self.jobs.remove(&slot) else { return };
        self.iteration -= u32::from(role.attempts());
        self.favoured.take_if(|favoured| Some(&*favoured) == task.as_ref());
        let Some(error) = error.cloned() else { return };
        match error.class {
            ErrorClass::Login | ErrorClass::Credit | ErrorClass::Model => self.stop(Ending::Agent { agent, error }),
            ErrorClass::Budget => self.stop(Ending::Budget { flag: "--max-cost".to_owned() }),
            _ => {
                let trouble = Trouble::after(self.troubles.remove(&agent), error, at, self.settings());
                self.troubles.insert(agent, trouble);
            }
        }
    }

    fn send_back(&mut self, task: &str, setback: &Setback) {
        self.leave_queue(task);
        let reverts = self.settings().on_failure == Some(OnFailure::Revert);
        let current = self.plan.task(task).map(|task| task.fingerprint().to_owned());
        let Some(record) = self.finish_call(task) else { return };
        let candidate = record.candidate.take();
        match setback {
            Setback::Refused { words } => {
                record.objection = Some(words.clone());
                record.refused.extend(candidate.map(|candidate| candidate.proposal.code));
            }
            Setback::Reworded => {
                record.task.fingerprint = current.unwrap_or_default();
                record.give_new_attempts();
            }
            _ => {}
        }
        record.races = if setback.is_race() { record.races + 1 } else { 0 };
        if setback.is_charged() {
            record.failures.push(setback.clone());
            // A clean start loses the adversary's tests, so it has to write them again.
            if record.work.take_if(|_| record.unchanged || reverts).is_some()
                && matches!(record.adversary, Adversary::Done(Some(_)))
            {
                record.adversary = Adversary::Due;
            }
        }
        record.setback = Some(setback.clone());
    }

    fn block(&mut self, task: &str, reason: &str) {
        self.leave_queue(task);
        let asked = self.job_of(task).is_some();
        let Some(record) = self.finish_call(task) else { return };
        record.blocked = Some(reason.to_owned());
        let gate = record.setback.as_ref().and_then(Setback::red).map(|red| red.gate.clone()).filter(|_| !asked);
        self.blocked_running += 1;
        match gate.filter(|gate| self.base_red.as_ref().is_some_and(|base| base.gate.command == gate.command)) {
            Some(gate) => self.stop(Ending::BaseRed { gate }),
            None if self.blocked_running >= 3 => self.stop(Ending::ThreeBlocked),
            None => {}
        }
    }

    pub(super) fn end_final_check(&mut self, outcome: &CheckOutcome) {
        match outcome {
            CheckOutcome::Green { .. } => self.final_green = self.start.final_gate.clone(),
            CheckOutcome::Red(red) => {
                let gate = self.start.final_gate.clone().unwrap_or_else(|| red.gate.clone());
                self.final_red = Some(Red { gate, ..red.clone() });
            }
            _ => {}
        }
        self.read_graph();
    }

    pub(super) fn end_base_check(&mut self, outcome: &CheckOutcome) {
        self.base_checked = *outcome != CheckOutcome::Cancelled;
        match outcome {
            CheckOutcome::Green { commit } => self.green = Some((commit.clone(), self.start.gates.clone())),
            CheckOutcome::Red(red) => self.base_red = Some(red.clone()),
            _ => {}
        }
    }
}
