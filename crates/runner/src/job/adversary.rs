//! The adversary of `--red`: it drafts tests from the criteria alone, and later fits them to the proposal.

use ralph_core::paths::ordinary_path;
use ralph_core::proof::Definitions;
use ralph_core::run::{Adversary, Event, Oid, Work};

use super::{Assignment, Bench, Casting};
use crate::error::Result;
use crate::git::TreeEntry;

impl Bench<'_> {
    pub fn challenge(&mut self, job: &Assignment, casting: &Casting) -> Result<Event> {
        let task = job.record.task.id.clone();
        self.take_on(job, job.record.attempts);
        let draft = if let Adversary::Drafted(draft) = &job.record.adversary { Some(draft) } else { None };
        let given = if draft.is_some() { job.work() } else { Work { base: job.tip.clone(), commit: job.tip.clone() } };
        self.set_up_for_agent(&given.commit, &given.base)?;
        let prompt = match draft {
            Some(draft) => self.prompt_with_diff(job, "red-fit", &given.commit, (&draft.base, &draft.commit))?,
            None => self.prompt(job, "red-draft", &given.commit, Default::default())?,
        };
        if let Some(event) = self.call(casting, &prompt)?.interruption(self.number, true) {
            return Ok(event);
        }
        let files = self.capture(job, casting)?.0.tree;
        let work =
            self.only_new_tests(job, &given.commit, &files)?.map(|tree| self.save(&tree, &given.base)).transpose()?;
        Ok(if draft.is_some() { Event::Fitted { task, work } } else { Event::Drafted { task, draft: work } })
    }

    /// `given` with the tests that `files` adds to it, if there are any.
    fn only_new_tests(&self, job: &Assignment, given: &Oid, files: &Oid) -> Result<Option<Oid>> {
        let (site, objects) = (self.site, self.objects());
        let definitions = Definitions::of(
            &site.gates(&job.plan, None, given, given)?,
            &objects.snapshot(given),
            &site.stack(given).folder,
        );
        let (deltas, mut kept) = (objects.diff(given, files)?, Vec::<(String, TreeEntry)>::new());
        for delta in &deltas {
            let change = objects.change(delta)?;
            let is_allowed = !site.is_protected(&delta.path) && site.forbidden(delta, &change)?.is_none();
            if is_allowed
                && change.only_adds_to_tests()
                && change.weakens(&definitions).is_none()
                && !change.adds_conflict_markers(false)
            {
                let path =
                    if delta.old.is_none() { ordinary_path(&delta.path, &job.task().text) } else { delta.path.clone() };
                let there = site
                    .repo
                    .blob(files, &path)?
                    .filter(|_| path != delta.path)
                    .map(|blob| objects.text(&blob.0))
                    .transpose()?;
                let joined = there
                    .map(|tests| objects.write_blob(format!("{tests}\n{}", change.new.unwrap_or_default()).as_bytes()))
                    .transpose()?;
                kept.retain(|(other, _)| *other != path);
                kept.extend(
                    delta
                        .new
                        .clone()
                        .filter(|_| !site.is_protected(&path))
                        .map(|new| (path, TreeEntry { oid: joined.unwrap_or(new.oid), ..new })),
                );
            }
        }
        let edits: Vec<_> = kept.iter().map(|(path, entry)| (path.as_bytes(), Some(entry.clone()))).collect();
        (!edits.is_empty()).then(|| objects.edit(given, &edits)).transpose()
    }
}
