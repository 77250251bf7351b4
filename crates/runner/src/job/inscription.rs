//! What a landing writes beside the code: the tick and the notes.

use ralph_core::notes;
use ralph_core::plan::{Dialect, Landing, Mark, REPAIR};
use ralph_core::run::Oid;
use ralph_core::text;

use super::Assignment;
use crate::error::{Error, Result};
use crate::own;
use crate::site::Site;

/// The form of a note never fails a task: where a linter rejects it, it goes to the next place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotesGo {
    IntoPlan,
    IntoProgress,
    /// They stay in the journal.
    Nowhere,
}

pub struct Inscription<'a> {
    site: &'a Site,
    job: &'a Assignment,
    pub notes: String,
    pub place: NotesGo,
}

impl<'a> Inscription<'a> {
    pub fn new(site: &'a Site, job: &'a Assignment) -> Self {
        let place = if job.plan.holds_notes() && job.record.task.id != REPAIR {
            NotesGo::IntoPlan
        } else {
            NotesGo::IntoProgress
        };
        Self { site, job, notes: text::head(&job.record.landing_notes(), notes::MAX_NOTE).into_owned(), place }
    }

    /// The plan in `blob` with the task ticked, unless it has no such open task. The code changes from `base` to `tree`.
    pub fn plan(&self, blob: Option<&Oid>, base: &Oid, tree: &Oid) -> Result<Option<Oid>> {
        let (site, objects, wanted) = (self.site, &self.site.repo.objects, &self.job.record.task);
        let Some(plan) = blob.map(|blob| site.plan(blob)).transpose()? else { return Ok(None) };
        let Some(task) = plan.task(&wanted.id).filter(|task| task.title == wanted.title && task.mark != Mark::Done)
        else {
            return Ok(None);
        };
        let deltas = if plan.dialect == Dialect::Phases { objects.diff(base, tree)? } else { Vec::new() };
        let summary: Vec<_> = deltas
            .iter()
            .filter(|delta| !site.target.is_record(&delta.path))
            .take(200)
            .map(|delta| task.summary_line(delta.verb(), &delta.path))
            .collect();
        let accepted = self.job.record.candidate.as_ref().is_some_and(|candidate| candidate.proposal.accepts);
        let tick = |notes: &str| plan.tick(&[Landing { task, notes, accepted, summary: &summary }]);
        let ticked = if self.place == NotesGo::IntoPlan {
            tick(&notes::inert(&self.notes)).or_else(|_| tick(""))
        } else {
            tick("")
        };
        let ticked = ticked.map_err(|fault| Error::input(&site.target.plan.name, &plan.bytes(), fault))?;
        let blob = objects.write_blob(&ticked.bytes())?;
        site.remember(&blob, ticked);
        Ok(Some(blob))
    }

    /// The progress file in `blob` with the notes, unless there are none for it.
    pub fn progress(&self, blob: Option<&Oid>) -> Result<Option<Oid>> {
        let label = self.job.plan.task(&self.job.record.task.id).map(|task| task.label());
        let own = label
            .filter(|_| self.place == NotesGo::IntoProgress && !self.notes.is_empty())
            .map(|label| (label, self.notes.clone()));
        let entries: Vec<_> = self.job.notes_of_blocked.iter().cloned().chain(own).collect();
        if entries.is_empty() || self.place == NotesGo::Nowhere {
            return Ok(None);
        }
        let file = own::read(&self.site.repo, blob)?.unwrap_or_default();
        let file = entries
            .iter()
            .fold(file, |file, (label, note)| notes::append(&file, label, &text::head(note, notes::MAX_NOTE)));
        self.site.repo.objects.write_blob(&file).map(Some)
    }
}
