//! Changes to a plan. Each is spliced in, read back, and kept only if nothing but the intended marks changed.

use std::collections::HashMap;

use super::markdown::findings;
use super::{Dialect, Mark, Plan, Task, phase_name};
use crate::Fault;
use crate::text::{self, Splice};

/// What a landing writes into the plan for one task.
#[derive(Debug, Clone, Copy)]
pub struct Landing<'a> {
    pub task: &'a Task,
    /// For a phase's Observations or a finding's resolution; other tasks have no place for notes.
    pub notes: &'a str,
    /// The finding needed no change.
    pub accepted: bool,
    /// Lines for a phased plan's Files Changed Summary.
    pub summary: &'a [String],
}

impl<'a> Landing<'a> {
    pub fn of(task: &'a Task, notes: &'a str) -> Self {
        Self { task, notes, accepted: false, summary: &[] }
    }
}

impl Task {
    /// The line of the Files Changed Summary for a file that this phase has changed.
    pub fn summary_line(&self, how: &str, path: &str) -> String {
        format!("- `{}`: {how} in {}", text::one_line(path).replace('`', "'"), phase_name(self))
    }
}

impl Plan {
    pub fn tick(&self, landings: &[Landing]) -> Result<Plan, Fault> {
        let mut splices = Vec::new();
        let fill = |place: &Option<super::NotesPlace>, text: &str| {
            let place = place.as_ref().filter(|_| !text.is_empty())?;
            Some((place.range.clone(), format!("{}{text}", place.lead).replace('\n', text::line_ending(&self.text))))
        };
        for Landing { task, notes, accepted, .. } in landings {
            splices.extend(task.tick.iter().filter(|_| !accepted).cloned());
            let resolution = task.severity.map(|_| findings::resolution(notes, *accepted));
            splices.extend(fill(&task.notes_place, resolution.as_deref().unwrap_or(notes)));
        }
        let lines = landings.iter().flat_map(|landing| landing.summary).filter(|line| !self.summary.contains(line));
        splices.extend(fill(&self.summary_place, &lines.map(String::as_str).collect::<Vec<_>>().join("\n")));
        self.edit(splices, landings.iter().map(|landing| landing.task), Mark::Done)
    }

    pub fn untick(&self, tasks: &[&Task]) -> Result<Plan, Fault> {
        let done = || tasks.iter().copied().filter(|task| task.mark == Mark::Done);
        if let Some(task) = done().find(|task| task.untick.is_empty()) {
            let fault = Fault::at(task.span.clone(), format!("{} has no box to untick", task.label()));
            return Err(fault.help("give it a `- [ ]` line"));
        }
        self.edit(done().flat_map(|task| task.untick.iter().cloned()).collect(), done(), Mark::Open)
    }

    fn edit<'a>(
        &self,
        mut splices: Vec<Splice>,
        tasks: impl Iterator<Item = &'a Task>,
        mark: Mark,
    ) -> Result<Plan, Fault> {
        let changed: HashMap<_, _> = tasks.map(|task| (task.id.as_str(), task)).collect();
        let mark_of = |task: &Task| if changed.contains_key(task.id.as_str()) { mark } else { task.mark };
        if self.dialect == Dialect::Phases && !changed.is_empty() {
            splices.extend(self.progress_lines(mark_of));
        }
        let bytes = self.encoding.encode(&text::splice(&self.text, splices));
        let edited = Plan::parse(&self.path, &bytes).ok();
        let as_intended = |edited: &Plan| {
            let same = |(old, new): (&Task, &Task)| {
                old.key() == new.key() && old.gates == new.gates && new.mark == mark_of(old)
            };
            edited.tasks.len() == self.tasks.len() && self.tasks.iter().zip(&edited.tasks).all(same)
        };
        edited.filter(as_intended).ok_or_else(|| {
            let span = changed.values().next().map_or(0..0, |task| task.span.clone());
            Fault::at(span, "this task cannot be ticked without changing others")
                .help("write it out in full, without an alias or an anchor on its state")
        })
    }

    /// The `Status` and `Current phase` lines of a phased plan.
    fn progress_lines(&self, mark_of: impl Fn(&Task) -> Mark) -> impl Iterator<Item = Splice> {
        let next = self.tasks.iter().find(|task| !mark_of(task).is_settled());
        let status = match next {
            None => "Complete",
            Some(_) if self.tasks.iter().any(|task| mark_of(task) == Mark::Done) => "In progress",
            Some(_) => "Not started",
        };
        let lines = [
            (&self.status_line, status.to_owned()),
            (&self.current_phase_line, next.map_or("Complete".to_owned(), phase_name)),
        ];
        lines.into_iter().filter_map(|(place, value)| Some((place.clone()?, value)))
    }
}

/// The user's copy, with the ticks and notes that landed between `base` and `tip` applied again.
pub fn merge(base: Option<&Plan>, user: &Plan, tip: &Plan) -> Result<Plan, Fault> {
    let landed = tip.tasks.iter().filter(|task| task.mark == Mark::Done).filter_map(|task| {
        let before = base.and_then(|base| base.counterpart(task));
        let theirs = user.counterpart(task).filter(|theirs| theirs.mark != Mark::Done)?;
        let notes = task.observations.strip_prefix(before.map_or("", |before| &before.observations));
        let notes = notes.unwrap_or(&task.observations).trim();
        let notes = if theirs.observations.contains(notes) { "" } else { notes };
        before.is_none_or(|before| before.mark != Mark::Done).then(|| match notes.strip_prefix(findings::ACCEPTED) {
            Some(reason) => Landing { accepted: task.severity.is_some(), ..Landing::of(theirs, reason) },
            None => Landing::of(theirs, notes),
        })
    });
    let summary: Vec<_> =
        tip.summary.iter().filter(|line| base.is_none_or(|base| !base.summary.contains(line))).cloned().collect();
    let mut landed: Vec<_> = landed.collect();
    landed.first_mut().into_iter().for_each(|first| first.summary = &summary);
    user.tick(&landed)
}
