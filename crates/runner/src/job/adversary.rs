//! The adversary of `--red`: it drafts tests from the criteria alone, and later fits them to the proposal.

use ralph_core::proof::Definitions;
use ralph_core::run::{Adversary, Event, Oid, Work};

use super::{Assignment, Bench, Casting};
use crate::error::Result;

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
        if let Some(event) = self.call(casting, &prompt)?.interruption(self.number, false) {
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
        let (deltas, mut kept) = (objects.diff(given, files)?, Vec::new());
        for delta in &deltas {
            let change = objects.change(delta)?;
            let is_allowed = !site.is_protected(&delta.path) && site.forbidden(delta, &change)?.is_none();
            if is_allowed
                && change.only_adds_to_tests()
                && change.weakens(&definitions).is_none()
                && !change.adds_conflict_markers(false)
            {
                kept.push((&delta.raw[..], delta.new.clone()));
            }
        }
        (!kept.is_empty()).then(|| objects.edit(given, &kept)).transpose()
    }
}
