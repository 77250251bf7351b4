//! The calls that only read: the verifier, the architect and the one that orders a plan. What they write is thrown away.

use ralph_core::run::{Event, read_order};

use super::{Assignment, Bench, Casting};
use crate::error::Result;
use crate::prepare::template_error;

impl Bench<'_> {
    pub fn verify(&mut self, job: &Assignment, casting: &Casting) -> Result<Event> {
        let (site, work) = (self.site, job.work());
        self.take_on(job, job.record.attempts);
        // The commit that passed, since hooks and gates may have changed the work.
        let commit = job.record.candidate.as_ref().and_then(|candidate| candidate.green()).unwrap_or(&work.commit);
        let base = site.repo.parent(commit)?.unwrap_or(work.base);
        let tree = site.target.without_records(&site.repo, &base, commit)?;
        self.reset(&tree, &base)?;
        let prompt = self.prompt_with_diff(job, "verify", &tree, (&base, &tree))?;
        let answer = self.call(casting, &prompt)?;
        let verdict = answer.message.verdict.filter(|_| answer.error.is_none());
        Ok(answer.interruption(self.number, false).unwrap_or(Event::Judged {
            task: job.record.task.id.clone(),
            verdict,
            words: answer.message.words(),
        }))
    }

    pub fn diagnose(&mut self, job: &Assignment, casting: &Casting) -> Result<Event> {
        let work = job.record.last_work.clone().unwrap_or_else(|| job.work());
        self.take_on(job, job.record.attempts);
        self.reset(&work.commit, &work.base)?;
        let prompt = self.prompt_with_diff(job, "architect", &work.commit, (&work.base, &work.commit))?;
        let answer = self.call(casting, &prompt)?;
        Ok(answer
            .interruption(self.number, false)
            .unwrap_or(Event::Diagnosed { task: job.record.task.id.clone(), diagnosis: answer.message.words() }))
    }

    pub fn order(&mut self, job: &Assignment, casting: &Casting) -> Result<Event> {
        let site = self.site;
        self.reset(&job.tip, &job.tip)?;
        self.copy_for_agent(&job.plan.overview, &job.tip)?;
        let prompt = self.with_project(job, |project, _| {
            site.prompts.for_order(project).map_err(|fault| template_error("order", fault))
        })?;
        let answer = self.call(casting, &prompt)?;
        if let Some(event) = answer.interruption(self.number, true) {
            return Ok(event);
        }
        let order = answer.error.map_or_else(|| read_order(&answer.text, &job.plan), |error| Err(error.message));
        let warn = |why: &String| {
            self.emit(Event::warning(format!("the order call failed, so the tasks run one at a time: {why}")))
        };
        Ok(Event::Ordered { order: order.inspect_err(warn).ok() })
    }
}
