//! One attempt at a task: the call, and what its files amount to.

use std::collections::BTreeSet;

use ralph_core::message::Message;
use ralph_core::notes;
use ralph_core::paths::{self, Matcher};
use ralph_core::plan::Plan;
use ralph_core::prompt::Brief;
use ralph_core::proof::{Change, Definitions, Evidence};
use ralph_core::run::{Adversary, Event, Findings, Oid, Outcome, Setback, decide};
use ralph_core::text;

use super::{Assignment, Bench, Casting};
use crate::disk;
use crate::error::Result;
use crate::git::Delta;
use crate::slot::{Capture, Pending};

impl Bench<'_> {
    pub fn attempt(&mut self, job: &Assignment, casting: &Casting) -> Result<Event> {
        let (site, objects, tip, id) = (self.site, self.objects(), &job.tip, job.record.task.id.clone());
        self.take_on(job, job.record.attempts + 1);
        let work = job.work();
        let start = site.repo.replay(&work.base, &work.commit, tip)?;
        self.set_up_for_agent(&start.tree, tip)?;
        let aside = site.aside(&id)?;
        if job.record.work.is_some() {
            self.slot.bring_back(&aside)?;
        }
        disk::remove(&aside)?;
        let prompt = self.attempt_prompt(job, casting, &start.tree, &start.conflicts)?;
        let not_work: Vec<_> = site.target.records().map(str::to_owned).chain(self.copied.clone()).collect();
        self.slot.set_pending(Some(Pending {
            run: site.run.name.clone(),
            task: id.clone(),
            base: tip.clone(),
            reference: self.reference(),
            copied: not_work.clone(),
        }))?;
        let records_before = self.read_records();

        let mut answer = self.call(casting, &prompt)?;

        self.find_notes(job, &mut answer.message, records_before);
        let (capture, unwanted) = self.capture(job, casting)?;
        let (protected, deltas): (Vec<_>, Vec<_>) =
            objects.diff(tip, &capture.tree)?.into_iter().partition(|delta| site.is_protected(&delta.path));
        let tree = objects.undo(&capture.tree, &protected)?;
        let unchanged = tree == start.tree;
        let notes = answer
            .message
            .notes
            .as_deref()
            .filter(|notes| !notes.is_empty())
            .map(|notes| text::head(notes, notes::MAX_NOTE).into_owned());
        let mut found = Findings {
            message: answer.message,
            error: answer.error,
            cancelled: answer.cancelled,
            timed_out: answer.timed_out,
            unchanged,
            protected: protected.into_iter().map(|delta| delta.path).chain(capture.submodules.clone()).collect(),
            ..self.examine(job, &tree, &deltas, &start.conflicts)?
        };
        found.forbidden.extend(unwanted.into_iter().map(|folder| format!("{folder} is a dependency folder")));
        found.protected.extend(self.slot.restore_users_files(&aside)?);
        let outcome = decide(found);
        // Even an empty proposal is checked on its base.
        let work = (!deltas.is_empty() || matches!(outcome, Outcome::ToGates(_)))
            .then(|| self.save(&tree, tip))
            .transpose()?;
        self.emit(Event::WorkSaved { task: id.clone(), work, unchanged, notes });
        self.slot.set_aside(&capture, &aside, &not_work)?;
        Ok(match outcome {
            Outcome::NotJudged(error) => Event::Interrupted { slot: self.number, error },
            Outcome::Blocked { question } => Event::Blocked { task: id, reason: question },
            Outcome::Failed(setback) => Event::SentBack { task: id, setback },
            Outcome::ToGates(proposal) => Event::Proposed { task: id, proposal },
        })
    }

    fn attempt_prompt(
        &mut self,
        job: &Assignment,
        casting: &Casting,
        tree: &Oid,
        conflicts: &[String],
    ) -> Result<String> {
        let site = self.site;
        let log = job
            .record
            .setback
            .as_ref()
            .and_then(Setback::red)
            .filter(|red| !red.log.is_empty())
            .map(|red| disk::tail(&site.run.logs().join(&red.log), 4 << 20));
        let log_path = log.map(|log| self.slot.leave_file("gate.log", site.mask(&log).as_bytes())).transpose()?;
        let since = job.record.work.as_ref().map(|work| &work.base).filter(|base| **base != job.tip);
        let landed = since
            .map(|base| {
                site.repo
                    .git()
                    .args(["rev-list", "-20", "--no-commit-header", "--format=%s", &format!("{base}..{}", job.tip)])
                    .text()
            })
            .transpose()?;
        let brief = Brief {
            landed: landed.iter().flat_map(|subjects| subjects.lines()).map(str::to_owned).collect(),
            conflicts: conflicts.to_vec(),
            log_path,
            ..Brief::default()
        };
        self.prompt(job, &casting.role.to_string(), tree, brief)
    }

    /// The slot's files after a call, less what is never an agent's work; and the dependency folders that were left out.
    pub(super) fn capture(&mut self, job: &Assignment, casting: &Casting) -> Result<(Capture, BTreeSet<String>)> {
        let (site, slot) = (self.site, self.slot.path().to_owned());
        let leaves =
            Matcher::new(site.cast.player(casting.role, &casting.agent).definition.leaves.iter().map(String::as_str));
        let is_copy = |path: &str| {
            self.copied.iter().any(|copy| copy == path)
                && (site.copies.for_all.iter().any(|copy| copy == path) || !site.copies.is_rewritten(&slot, path))
        };
        // A file that was taken for a gate's output is the agent's after all, if a gate then missed it.
        let red = job.record.setback.as_ref().and_then(Setback::red);
        let missed =
            red.into_iter().flat_map(|red| red.set_aside.iter().filter(|path| red.output.contains(paths::name(path))));
        let wanted: Vec<_> = paths::named_in(&job.task().text).chain(missed.map(String::as_str)).collect();
        let mut unwanted = BTreeSet::new();
        let mut is_unwanted = |path: &str| {
            site.unwanted_folder(&job.tip, path).map(|folder| unwanted.insert(folder.to_owned())).is_some()
        };
        let capture = self.slot.capture(&wanted, &mut |path| {
            site.target.is_record(path) || is_copy(path) || leaves.matches(path) || is_unwanted(path)
        })?;
        Ok((capture, unwanted))
    }

    /// The slot's copies of the plan and the progress file.
    fn read_records(&self) -> [Vec<u8>; 2] {
        let read = |name: &str| disk::read_input(&self.slot.path().join(name)).ok().flatten().unwrap_or_default();
        [read(&self.site.target.plan.name), read(&self.site.target.progress.name)]
    }

    /// Without `<notes>`, takes what the agent added to its Observations or to the progress file.
    fn find_notes(&self, job: &Assignment, message: &mut Message, [old_plan, old_progress]: [Vec<u8>; 2]) {
        if message.notes.is_some() {
            return;
        }
        let ([plan, progress], task) = (self.read_records(), job.task());
        let edited = (job.plan.holds_notes() && plan != old_plan)
            .then(|| Plan::parse(&self.site.target.plan.name, &plan).ok())
            .flatten();
        let observed = edited
            .as_ref()
            .and_then(|plan| plan.task(&task.id))
            .map(|edited| notes::added(&task.observations, &edited.observations));
        let appended =
            (progress != old_progress).then(|| notes::added(&text::lossy(&old_progress), &text::lossy(&progress)));
        message.notes =
            observed.into_iter().chain(appended).find(|notes| !notes.is_empty()).map(|notes| self.site.mask(&notes));
    }

    /// What the proposal's files show.
    fn examine(&self, job: &Assignment, tree: &Oid, deltas: &[Delta], conflicts: &[String]) -> Result<Findings> {
        let (site, objects, tip, task) = (self.site, self.objects(), &job.tip, job.task());
        let gates = site.gates(&job.plan, Some(task), tip, tree)?;
        let definitions = Definitions::of(&gates, &objects.snapshot(tip), &site.stack(tip).folder);
        let earlier = if let Some(Setback::Conflict { files } | Setback::Markers { files }) = &job.record.setback {
            &files[..]
        } else {
            &[]
        };
        let (mut found, mut evidence, mut code) = (
            Findings { empty: deltas.is_empty(), severity: task.severity, ..Findings::default() },
            Evidence::default(),
            String::new(),
        );
        for delta in deltas {
            let change = objects.change(delta)?;
            evidence.add(&change, &definitions);
            code += &format!("{} {:?}\n", delta.path, delta.new);
            found.with_markers.extend(
                change
                    .adds_conflict_markers(conflicts.contains(&delta.path) || earlier.contains(&delta.path))
                    .then(|| delta.path.clone()),
            );
            found.forbidden.extend(site.forbidden(delta, &change)?);
        }
        (found.code, found.doubt) = (text::digest(code), evidence.doubt(task, &gates));
        if let Adversary::Done(Some(tests)) = &job.record.adversary {
            for delta in objects.diff(&tests.base, &tests.commit)? {
                let now = site.repo.blob(tree, &delta.path)?.map(|blob| objects.text(&blob.0)).transpose()?;
                let since = Change { old: objects.change(&delta)?.new, new: now, path: delta.path };
                found.doubt = found.doubt.or((since.old != since.new).then(|| since.weakens(&definitions)).flatten());
            }
        }
        Ok(found)
    }
}
