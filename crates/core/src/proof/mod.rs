//! Whether a proposal carries its own proof. Every rule leans one way: a doubt costs a verifier's call, never a landing.

mod definitions;
mod tests_in_source;

pub use definitions::Definitions;
use tests_in_source::{is_in_test_folder, is_named_like_a_test, is_source};

use crate::gate::{Gate, Origin};
use crate::plan::Task;
use crate::text;

/// One file of a proposal.
#[derive(Debug, Clone, Default)]
pub struct Change {
    pub path: String,
    /// `None` for a new file. Content that is binary or very large is given as empty.
    pub old: Option<String>,
    /// `None` for a deleted file.
    pub new: Option<String>,
}

impl Change {
    fn old(&self) -> &str {
        self.old.as_deref().unwrap_or_default()
    }

    fn new_text(&self) -> &str {
        self.new.as_deref().unwrap_or_default()
    }

    /// How many more lines that `is_it` holds for the file has now.
    fn gains(&self, is_it: impl Fn(&str) -> bool) -> bool {
        let count = |text: &str| text.lines().filter(|line| is_it(line)).count();
        let now = count(self.new_text());
        now > 0 && now > count(self.old())
    }

    pub fn adds_test(&self) -> bool {
        let is_test_file = self.old.is_none() && is_named_like_a_test(&self.path) && !self.new_text().trim().is_empty();
        is_source(&self.path) && (is_test_file || self.gains(|line| tests_in_source::starts_test(&self.path, line)))
    }

    /// Whether it changes tests and nothing else. A source file may hold its own tests, so it may gain lines.
    pub fn only_adds_to_tests(&self) -> bool {
        let mut new = self.new_text().lines();
        let keeps_all = self.old().lines().all(|line| new.any(|kept| kept == line));
        is_in_test_folder(&self.path) || is_named_like_a_test(&self.path) || self.adds_test() && keeps_all
    }

    /// Whether it changes only what a formatter would: spaces, quotes, commas and the like.
    pub fn is_cosmetic(&self) -> bool {
        let meaning =
            |text: &str| text.chars().filter(|c| !c.is_whitespace() && !"\"',;()".contains(*c)).collect::<String>();
        !self.old().is_empty() && meaning(self.old()) == meaning(self.new_text())
    }

    /// How the change weakens the checks, if it does.
    pub fn weakens(&self, definitions: &Definitions) -> Option<String> {
        let path = &self.path;
        let is_test_file = is_in_test_folder(path) || is_named_like_a_test(path);
        let intact = || match (&self.old, &self.new) {
            (None, _) => true,
            (Some(_), None) if is_test_file => false,
            (Some(old), _) if is_test_file && old.is_empty() => !self.new_text().is_empty(),
            (Some(old), _) => tests_in_source::tests_survive(path, old, self.new_text(), is_test_file),
        };
        if definitions.is_changed_by(self) {
            Some(format!("it edits {path}, which defines a gate"))
        } else if !intact() {
            Some(format!("it changes or removes an existing test in {path}"))
        } else if is_source(path) && self.gains(|line| tests_in_source::skips(line, is_test_file)) {
            Some(format!("it adds a skip mark in {path}"))
        } else {
            None
        }
    }

    /// Whether it adds a conflict marker. A lone `=======` is one only in a file that had a conflict.
    pub fn adds_conflict_markers(&self, had_conflict: bool) -> bool {
        let is_marker = |line: &str| {
            let bare = line.trim_end();
            ["<<<<<<< ", ">>>>>>> ", "||||||| "].iter().any(|marker| line.starts_with(marker))
                || had_conflict && ["=======", "<<<<<<<", ">>>>>>>"].contains(&bare)
        };
        self.gains(is_marker)
    }
}

/// What the files of a proposal show, gathered one at a time so that they need not all be in memory.
#[derive(Debug, Default)]
pub struct Evidence {
    files: usize,
    adds_test: bool,
    weakenings: Vec<String>,
}

impl Evidence {
    pub fn add(&mut self, change: &Change, definitions: &Definitions) {
        self.files += 1;
        self.adds_test = self.adds_test || change.adds_test();
        self.weakenings.extend(change.weakens(definitions));
    }

    /// Why green gates would not prove the task. `None` if they would.
    pub fn doubt(&self, task: &Task, gates: &[Gate]) -> Option<String> {
        let doubt = match () {
            _ if self.files == 0 => "it changes nothing",
            _ if !self.weakenings.is_empty() => {
                return Some(text::head(&self.weakenings.join("; "), 1000).into_owned());
            }
            _ if task.gates.iter().any(|gate| gate.origin == Origin::Task) => return None,
            _ if !self.adds_test => "it adds no test",
            _ if !gates.iter().any(Gate::runs_tests) => "no gate runs its tests",
            _ => return None,
        };
        Some(doubt.to_owned())
    }
}

#[cfg(test)]
mod tests;
