//! What each slot did when. Time between invocations is left out.

use std::collections::BTreeMap;

use ralph_core::plan::Plan;
use ralph_core::run::{ADVERSARY_SLOTS, CheckOutcome, Event, JobKind, State};
use ralph_core::units::Time;
use serde::Serialize;

#[derive(Debug)]
struct Span {
    task: Option<String>,
    kind: &'static str,
    doing: String,
    start: f64,
    end: Option<f64>,
}

#[derive(Debug, Default)]
pub struct Timeline {
    slots: BTreeMap<usize, Vec<Span>>,
    now: f64,
}

#[derive(Debug, Serialize)]
pub struct Lane {
    name: String,
    bars: Vec<Bar>,
}

#[derive(Debug, Serialize)]
struct Bar {
    kind: &'static str,
    /// In percent of the run.
    left: f64,
    width: f64,
    task: Option<usize>,
    id: String,
    title: String,
}

impl Timeline {
    /// `state` has the event in it.
    pub fn take(&mut self, state: &State, event: &Event, task: Option<&str>) {
        self.now = state.elapsed(state.last_event_at).as_secs_f64();
        for (_, span) in self
            .slots
            .iter_mut()
            .filter_map(|(slot, spans)| Some((slot, spans.last_mut()?)))
            .filter(|(slot, span)| span.end.is_none() && !state.jobs.contains_key(slot))
        {
            span.end = Some(self.now);
            if matches!(event, Event::CheckEnded { outcome: CheckOutcome::Red(_) | CheckOutcome::Conflict { .. }, .. })
            {
                span.kind = "red";
            }
        }
        let (Event::CallStarted { slot, .. } | Event::CheckStarted { slot, .. }) = event else { return };
        let (kind, doing) = match state.jobs.get(slot).map(|job| &job.kind) {
            Some(JobKind::Call { role, .. }) => (if role.attempts() { "work" } else { "judge" }, role.to_string()),
            _ => ("green", "gates".to_owned()),
        };
        self.slots.entry(*slot).or_default().push(Span {
            task: task.map(str::to_owned),
            kind,
            doing,
            start: self.now,
            end: None,
        });
    }

    pub fn lanes(&self, plan: &Plan) -> Vec<Lane> {
        let percent = |seconds: f64| (seconds / self.now.max(0.001) * 100_000.0).round() / 1000.0;
        let bar = |span: &Span| {
            let (length, task) = (
                (span.end.unwrap_or(self.now) - span.start).max(0.0),
                span.task.as_ref().and_then(|task| plan.position(task)),
            );
            let label = task.map(|at| plan.tasks[at].label() + ": ").unwrap_or_default();
            let (id, title) = (
                span.task.clone().filter(|_| span.kind == "work" && percent(length) > 6.0).unwrap_or_default(),
                format!("{label}{}, {}", span.doing, Time::from_millis((length * 1000.0) as u64)),
            );
            Bar { kind: span.kind, left: percent(span.start), width: percent(length), task, id, title }
        };
        let name = |slot: usize| {
            slot.checked_sub(ADVERSARY_SLOTS).map_or(format!("Slot {slot}"), |slot| format!("Red {slot}"))
        };
        self.slots
            .iter()
            .map(|(slot, spans)| Lane { name: name(*slot), bars: spans.iter().map(bar).collect() })
            .collect()
    }
}
