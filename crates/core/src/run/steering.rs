//! What the user has told a run. All but a pause outlasts the invocation.

use std::collections::{BTreeMap, BTreeSet};

use super::{Event, State};

#[derive(Debug, Clone, Default)]
pub struct Steering {
    pub paused: bool,
    pub hints: Vec<String>,
    /// The notes that came with retries, by task.
    pub answers: BTreeMap<String, Vec<String>>,
    pub skipped: BTreeSet<String>,
}

impl State {
    pub(super) fn steer(&mut self, event: &Event) {
        match event {
            Event::Paused => self.steering.paused = true,
            Event::Resumed => self.steering.paused = false,
            Event::Steered { text: Some(text) } => self.steering.hints.push(text.clone()),
            Event::Steered { text: None } => self.steering.hints.clear(),
            Event::Retried { task, note } => {
                self.steering.skipped.remove(task);
                self.steering.answers.entry(task.clone()).or_default().extend(note.clone());
                self.records.get_mut(task).into_iter().for_each(|record| record.give_new_attempts());
                self.blocked_running = 0;
            }
            Event::Skipped { task } => {
                self.steering.skipped.insert(task.clone());
                self.drop_check(task);
                self.leave_queue(task);
                self.records.get_mut(task).into_iter().for_each(|record| record.candidate = None);
            }
            _ => {}
        }
    }
}
