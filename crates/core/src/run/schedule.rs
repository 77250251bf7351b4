//! What to do next. Every action is followed by an event that changes the state, so the caller asks again until it is
//! told to wait or to end.

use std::collections::HashSet;

use jiff::Timestamp;

use super::queue::Step;
use super::record::{Adversary, JobKind, Record};
use super::state::{ADVERSARY_SLOTS, RACES, State};
use super::{Ending, Event, Oid, Setback, Stage};
use crate::agent::Role;
use crate::paths;
use crate::plan::{Mark, Task};

/// How many ready tasks are looked at for one that names other files than those in flight.
const LOOK_AHEAD: usize = 16;
/// The dollars and the tokens that a call in flight is taken to use, until one has reported. They are on the high side.
const LARGE_CALL: (f64, f64) = (5.0, 5e6);

#[derive(Debug)]
pub enum Action {
    Record(Event),
    Call {
        slot: usize,
        role: Role,
        task: Option<String>,
        agent: String,
        /// What is left of the budget.
        dollars: Option<f64>,
    },
    Check {
        slot: usize,
        task: Option<String>,
        parent: Oid,
        stage: Stage,
    },
    Land {
        task: String,
        commit: Oid,
    },
    /// For an event, or at the latest until this time.
    Wait(Option<Timestamp>),
    End(Ending),
}

pub fn schedule(state: &State, now: Timestamp) -> Action {
    let mut pass = Pass::new(state, now);
    pass.next().unwrap_or_else(|| pass.idle())
}

/// The way to one call that is about no task, such as one that writes a document.
pub fn schedule_call(state: &State, role: Role, now: Timestamp) -> Action {
    let mut pass = Pass::new(state, now);
    match state.stopping.is_none().then(|| pass.call(role, None)).flatten() {
        Some(call) => call,
        None if pass.held.is_some() => pass.idle(),
        None => Action::End(state.stopping.clone().or(pass.obstacle).unwrap_or(Ending::Blocked)),
    }
}

struct Pass<'s> {
    state: &'s State,
    now: Timestamp,
    free: Vec<usize>,
    /// The agent that a call is waiting for, and that comes back soonest.
    held: Option<&'s str>,
    /// Why a call that was due could not be made.
    obstacle: Option<Ending>,
    /// A call that was due waits for the user to resume.
    paused: bool,
}

impl<'s> Pass<'s> {
    fn new(state: &'s State, now: Timestamp) -> Self {
        let room = state.slots().saturating_sub(state.jobs.range(..ADVERSARY_SLOTS).count());
        let free = (0..state.slots()).filter(|slot| !state.jobs.contains_key(slot)).take(room).collect();
        Self { state, now, free, held: None, obstacle: None, paused: false }
    }

    fn next(&mut self) -> Option<Action> {
        let state = self.state;
        if state.stopping.as_ref().is_some_and(Ending::is_urgent) {
            return None;
        }
        if self.deadline().is_some_and(|deadline| deadline <= self.now) && !state.is_complete() {
            return Some(Action::Record(Event::Stopping { ending: Ending::Budget { flag: "--max-time".to_owned() } }));
        }
        if let Some(event) = state.records.iter().find_map(|(id, record)| self.tidy(id, record)) {
            return Some(Action::Record(event));
        }
        if let Some(action) = self.advance_candidates().or_else(|| self.start_adversary()) {
            return Some(action);
        }
        if state.plan.is_complete() && !state.is_complete() && state.jobs.is_empty() && state.stopping.is_none() {
            return Some(Action::Check { slot: 0, task: None, parent: state.tip.clone(), stage: Stage::Final });
        }
        let task = self.pick()?;
        if !state.base_checked {
            let is_due = state.jobs.is_empty() && self.agent_for(state.worker()).is_some();
            return is_due.then(|| Action::Check { slot: 0, task: None, parent: state.tip.clone(), stage: Stage::All });
        }
        if state.needs_order && !state.order_failed {
            return self.call(Role::Order, None);
        }
        let needs_architect = state
            .records
            .get(&task.id)
            .is_some_and(|record| record.failures.len() > self.retries() && record.diagnosis.is_none());
        self.call(if needs_architect { Role::Architect } else { state.worker() }, Some(&task.id))
    }

    /// The adversary of a task that is being worked on, in a slot beside the others.
    fn start_adversary(&mut self) -> Option<Action> {
        let state = self.state;
        let drafting = || state.jobs.range(ADVERSARY_SLOTS..);
        let is_due = |(id, record): &(&String, &Record)| {
            let is_active = record.candidate.is_some() || state.job_of(id).is_some();
            is_active && record.adversary == Adversary::Due && drafting().all(|(_, job)| job.task.as_ref() != Some(id))
        };
        let (task, _) = state.records.iter().find(is_due).filter(|_| state.settings().red == Some(true))?;
        let slot = (ADVERSARY_SLOTS..ADVERSARY_SLOTS + state.slots()).find(|slot| !state.jobs.contains_key(slot))?;
        self.call_in(slot, Role::Red, Some(task))
    }

    fn retries(&self) -> usize {
        self.state.settings().max_retries.unwrap_or(3) as usize
    }

    fn deadline(&self) -> Option<Timestamp> {
        let left = self.state.settings().max_time?.0.saturating_sub(self.state.elapsed(self.now));
        self.now.checked_add(left).ok()
    }

    /// Brings a record into line with the plan and with its own failures.
    fn tidy(&self, id: &str, record: &Record) -> Option<Event> {
        let task = id.to_owned();
        let in_plan = self.state.plan.task(id).filter(|now| now.mark == Mark::Open && now.title == record.task.title);
        let is_current = in_plan.is_some_and(|now| now.fingerprint() == record.task.fingerprint);
        match self.state.job_of(id).map(|(_, job)| &job.kind) {
            Some(JobKind::Check { dropped: false, .. }) if !is_current => Some(Event::CheckDropped { task }),
            Some(_) => None,
            None if in_plan.is_none() => Some(Event::Withdrawn { task }),
            None if record.candidate.is_some() && self.state.steering.skipped.contains(id) => {
                Some(Event::Skipped { task })
            }
            None if !is_current => Some(Event::SentBack { task, setback: Setback::Reworded }),
            None if record.blocked.is_none() && record.failures.len() > self.retries() + 1 => {
                let last = record.failures.last()?;
                Some(Event::Blocked {
                    task,
                    reason: format!("{} attempts failed; in the last, {last}", record.failures.len()),
                })
            }
            None => None,
        }
    }

    fn advance_candidates(&mut self) -> Option<Action> {
        let state = self.state;
        let running = state.checking_slots().count();
        let mut room =
            state.settings().gate_jobs.map_or(usize::MAX, |most| most.get() as usize).saturating_sub(running);
        let steps = state.steps();
        let wants_quiet = steps.iter().any(|step| matches!(step, Step::Check { exclusive: true, .. }));
        if wants_quiet || state.jobs.values().any(|job| matches!(job.kind, JobKind::Check { exclusive: true, .. })) {
            room = 0;
        }
        let (mut start, mut reserved) = (None, Vec::new());
        for step in steps {
            match step {
                Step::Record(event) => return Some(Action::Record(event)),
                Step::Land { task, commit } => return Some(Action::Land { task, commit }),
                Step::Check { task, parent, exclusive, stage }
                    if start.is_none() && if exclusive { running == 0 } else { room > 0 } =>
                {
                    start =
                        self.slot_for(Some(&task)).map(|slot| Action::Check { slot, task: Some(task), parent, stage });
                }
                Step::Call { task, role } if start.is_none() => start = self.call(role, Some(&task)),
                Step::Reserve { task } if reserved.len() < room => reserved.push(task),
                _ => {}
            }
        }
        for task in reserved {
            let slot = self.slot_for(Some(&task));
            self.free.retain(|free| Some(*free) != slot);
        }
        start
    }

    /// A free slot: if it can be, the one that has the task's files and build already.
    fn slot_for(&self, task: Option<&str>) -> Option<usize> {
        let last = task.and_then(|task| self.state.records.get(task)).map(|record| record.slot);
        last.filter(|slot| self.free.contains(slot)).or(self.free.first().copied())
    }

    /// The task whose turn it is.
    fn pick(&mut self) -> Option<&'s Task> {
        let state = self.state;
        if self.free.is_empty() || state.stopping.is_some() {
            return None;
        }
        let is_ready = |at: &&usize| {
            let is_idle = |record: &Record| {
                let must_wait = record.races >= RACES && state.favoured.is_some();
                record.blocked.is_none()
                    && record.candidate.is_none()
                    && !must_wait
                    && state.job_of(&record.task.id).is_none()
            };
            let id = &state.plan.tasks[**at].id;
            state.needs[**at].is_empty()
                && state.records.get(id).is_none_or(is_idle)
                && !state.steering.skipped.contains(id)
        };
        let mut ready =
            state.urgency.iter().filter(is_ready).map(|&at| &state.plan.tasks[at]).take(LOOK_AHEAD).peekable();
        let first = *ready.peek()?;
        let unlanded = state
            .records
            .values()
            .filter(|record| record.candidate.is_some() || state.job_of(&record.task.id).is_some());
        let unlanded: Vec<_> = unlanded.filter_map(|record| state.plan.task(&record.task.id)).collect();
        if state.slots() == 1 && !unlanded.is_empty() {
            return None;
        }
        if state.settings().max_iterations().is_some_and(|cap| state.iteration >= cap) {
            self.obstacle.get_or_insert(Ending::Cap);
            return None;
        }
        let busy: HashSet<_> = unlanded.into_iter().flat_map(|task| self.files(task)).collect();
        Some(ready.find(|task| busy.is_empty() || !self.files(task).any(|file| busy.contains(file))).unwrap_or(first))
    }

    fn files(&self, task: &'s Task) -> impl Iterator<Item = &'s str> + use<'s> {
        let likely =
            self.state.order.iter().flatten().filter(|entry| entry.id == task.id).flat_map(|entry| &entry.files);
        paths::named_in(&task.text).chain(likely.map(String::as_str))
    }

    fn call(&mut self, role: Role, task: Option<&str>) -> Option<Action> {
        self.call_in(self.slot_for(task)?, role, task)
    }

    fn call_in(&mut self, slot: usize, role: Role, task: Option<&str>) -> Option<Action> {
        // A verdict is still fetched for an attempt that was let finish, but not from an agent that cannot give one.
        if matches!(self.state.stopping, Some(Ending::Agent { .. } | Ending::Budget { .. })) {
            return None;
        }
        if self.state.steering.paused && self.state.stopping.is_none() {
            self.paused = true;
            return None;
        }
        let agent = self.agent_for(role)?;
        let spent = self.state.usage.cost_usd.unwrap_or(0.0);
        let dollars =
            self.state.settings().max_cost.map(|most| most.0 - spent - self.in_flight_share(spent, LARGE_CALL.0));
        Some(Action::Call { slot, role, task: task.map(str::to_owned), agent: agent.to_owned(), dollars })
    }

    /// What the calls in flight are likely to add to `spent`.
    fn in_flight_share(&self, spent: f64, guess: f64) -> f64 {
        let in_flight =
            self.state.jobs.values().filter(|job| matches!(job.kind, JobKind::Call { ended: false, .. })).count();
        match self.state.metered_calls {
            0 => in_flight as f64 * guess,
            calls => in_flight as f64 * spent / f64::from(calls),
        }
    }

    /// The first agent of the role that can be called now, if the budgets allow a call.
    fn agent_for(&mut self, role: Role) -> Option<&'s str> {
        let (state, settings) = (self.state, self.state.settings());
        let budgets = [
            ("--max-cost", settings.max_cost.map(|most| most.0), state.usage.cost_usd.unwrap_or(0.0), LARGE_CALL.0),
            (
                "--max-tokens",
                settings.max_tokens.map(|most| most.0 as f64),
                state.usage.tokens.unwrap_or(0) as f64,
                LARGE_CALL.1,
            ),
        ];
        if let Some((flag, ..)) = budgets.iter().find(|(_, most, spent, guess)| {
            most.is_some_and(|most| spent + self.in_flight_share(*spent, *guess) >= most)
        }) {
            self.obstacle = Some(Ending::Budget { flag: (*flag).to_owned() });
            return None;
        }
        let agents = state.start.agents.get(&role)?;
        let usable =
            agents.iter().find(|agent| state.troubles.get(*agent).is_none_or(|trouble| !trouble.holds(self.now)));
        if usable.is_none() {
            let hopeless = |agent: &String| state.troubles[agent].hopeless(agent, settings);
            let worth_waiting = agents.iter().filter(|agent| hopeless(agent).is_none()).map(String::as_str);
            self.held = worth_waiting.chain(self.held).min_by_key(|agent| state.troubles[*agent].until);
            self.obstacle = agents.iter().find_map(hopeless).or(self.obstacle.take());
        }
        usable.map(String::as_str)
    }

    fn idle(&self) -> Action {
        let state = self.state;
        let held = self.held.filter(|_| state.stopping.is_none()).map(|agent| (agent, &state.troubles[agent]));
        match held {
            Some((agent, trouble)) if state.waiting != Some(trouble.until) => Action::Record(Event::Waiting {
                until: trouble.until,
                agent: agent.to_owned(),
                class: trouble.error.class,
            }),
            _ if held.is_some() || self.paused || !state.jobs.is_empty() => {
                let deadline = self.deadline().filter(|deadline| *deadline > self.now);
                Action::Wait(held.map(|(_, trouble)| trouble.until).into_iter().chain(deadline).min())
            }
            _ => Action::End(match state.stopping.clone() {
                Some(ending @ (Ending::Signal { .. } | Ending::Broken { .. })) => ending,
                _ if state.is_complete() => Ending::Complete,
                stopping => stopping.or(self.obstacle.clone()).unwrap_or(Ending::Blocked),
            }),
        }
    }
}
