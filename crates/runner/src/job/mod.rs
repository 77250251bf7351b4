//! The work that is done in a slot. Each job is a function from commits and a prompt to commits and events.

mod adversary;
mod attempt;
mod call;
mod check;
mod gates;
mod inscription;
mod readers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;

pub use call::Casting;
pub use check::Draft;
pub use gates::outcome;
pub use inscription::{Inscription, NotesGo};
use ralph_core::gate::Gate;
use ralph_core::plan::{Plan, Task};
use ralph_core::prompt::{self, Brief};
use ralph_core::run::{Event, Oid, Record, Red, State, Work};
use ralph_core::text;

use crate::error::Result;
use crate::git::Objects;
use crate::prepare::template_error;
use crate::process::{Cancel, Env};
use crate::session::Message;
use crate::site::Site;
use crate::slot::Slot;
use crate::target::OwnFile;

/// What a job is told of the run's state, as it was when the job started.
#[derive(Debug, Clone, Default)]
pub struct Assignment {
    pub plan: Arc<Plan>,
    pub record: Record,
    pub tip: Oid,
    final_gate: Option<Gate>,
    hints: Vec<String>,
    answers: Vec<String>,
    base_red: Option<Red>,
    kept: BTreeMap<String, Oid>,
    notes_of_blocked: Vec<(String, String)>,
}

impl Assignment {
    pub fn new(state: &State, task: Option<&str>) -> Self {
        Self {
            plan: state.plan.clone(),
            record: task.and_then(|task| state.records.get(task)).cloned().unwrap_or_default(),
            tip: state.tip.clone(),
            final_gate: state.start.final_gate.clone(),
            hints: state.steering.hints.clone(),
            answers: task.and_then(|task| state.steering.answers.get(task)).cloned().unwrap_or_default(),
            base_red: state.base_red.clone(),
            kept: state.seen.iter().flat_map(|seen| seen.kept.clone()).collect(),
            notes_of_blocked: state.notes_of_blocked(),
        }
    }

    fn task(&self) -> &Task {
        self.plan.task(&self.record.task.id).expect("a job's task is in its plan")
    }

    /// The work so far, or none on the tip.
    fn work(&self) -> Work {
        self.record.work.clone().unwrap_or_else(|| Work { base: self.tip.clone(), commit: self.tip.clone() })
    }
}

/// A slot, and all that a job needs to work in it.
pub struct Bench<'a> {
    pub site: &'a Site,
    pub slot: &'a mut Slot,
    /// The number that the schedule knows the slot by.
    pub number: usize,
    log: String,
    cancel: &'a Cancel,
    sender: &'a Sender<Message>,
    task: Option<String>,
    attempt: u32,
    env: Env,
    /// What ralph has put among the slot's files.
    copied: Vec<String>,
    /// Gates that have been run, for the names of their logs.
    gates_run: u32,
}

impl<'a> Bench<'a> {
    pub fn new(
        site: &'a Site,
        slot: &'a mut Slot,
        number: usize,
        log: String,
        cancel: &'a Cancel,
        sender: &'a Sender<Message>,
    ) -> Self {
        Self {
            site,
            slot,
            number,
            log,
            cancel,
            sender,
            task: None,
            attempt: 1,
            env: Env::new(),
            copied: Vec::new(),
            gates_run: 0,
        }
    }

    fn objects(&self) -> &'a Objects {
        &self.site.repo.objects
    }

    pub fn emit(&self, event: Event) {
        self.sender.send(Message::Event(event)).ok();
    }

    fn warn_once(&self, text: String) {
        if self.site.is_news(&text) {
            self.emit(Event::warning(text));
        }
    }

    fn take_on(&mut self, job: &Assignment, attempt: u32) {
        (self.task, self.attempt) = (Some(job.record.task.id.clone()), attempt.max(1));
    }

    /// Makes the slot hold `tree` on top of `head`, with the copies that all who work there get.
    pub fn reset(&mut self, tree: &Oid, head: &Oid) -> Result<ralph_core::stack::Stack> {
        let (site, stack) = (self.site, self.site.stack(tree));
        self.slot.reset(tree, head, &site.branch)?;
        if let missing @ [_, ..] = self.slot.missing_submodules() {
            self.warn_once(format!(
                "slots lack the submodule {}; run `git submodule update --init --recursive`",
                text::list(missing)
            ));
        }
        self.env = site.environment.of(self.slot, &stack);
        self.env.extend(site.sandbox.env.clone());
        self.copied.clear();
        self.copy(
            site.copies
                .for_all
                .iter()
                .filter(|path| site.repo.blob(tree, path).is_ok_and(|blob| blob.is_none()))
                .cloned()
                .collect(),
        )?;
        Ok(stack)
    }

    fn copy(&mut self, paths: Vec<String>) -> Result<()> {
        if !self.slot.is_checkout() && !paths.is_empty() {
            self.slot.hand_over();
            self.site.copies.put(self.slot, &paths)?;
            self.copied.extend(paths);
        }
        Ok(())
    }

    /// Copies in the user's uncommitted instructions, and the uncommitted documents that `text` names.
    pub fn copy_for_agent(&mut self, text: &str, tree: &Oid) -> Result<()> {
        let site = self.site;
        let mut named = site.copies.named_in(&format!("{text}\n{}", site.config.rules.join("\n")), &site.repo, tree);
        named.retain(|path| {
            !site.target.is_record(path) && !site.copies.for_agents.contains(path) && !self.slot.is_checkout()
        });
        for news in named
            .iter()
            .map(|path| format!("slots get a copy of {path}, which is not committed"))
            .filter(|news| site.is_news(news))
        {
            self.emit(Event::notice(news));
        }
        self.copy([site.copies.for_agents.clone(), named].concat())
    }

    /// The run's version of one of the plan's own files: where the agent finds it, and its blob.
    fn own_file(&mut self, job: &Assignment, file: &OwnFile) -> Result<Option<(String, Oid)>> {
        let Some(blob) = job.kept.get(&file.name) else {
            return Ok(self.site.repo.blob(&job.tip, &file.name)?.map(|blob| (file.name.clone(), blob)));
        };
        let bytes = self.objects().read(&blob.0)?.unwrap_or_default();
        Ok(Some((
            self.slot.leave_file(&file.path.file_name().unwrap_or_default().to_string_lossy(), &bytes)?,
            blob.clone(),
        )))
    }

    /// Calls `render` with what every prompt is told, and the text of the progress file.
    pub fn with_project<T>(
        &mut self,
        job: &Assignment,
        render: impl FnOnce(&prompt::Project, &str) -> Result<T>,
    ) -> Result<T> {
        let target = &self.site.target;
        let (plan, progress, design) = (
            self.own_file(job, &target.plan)?,
            self.own_file(job, &target.progress)?,
            self.own_file(job, &target.design)?,
        );
        let notes = progress.as_ref().map(|(_, blob)| self.objects().text(&blob.0)).transpose()?.unwrap_or_default();
        let [plan, progress, design] = [plan, progress, design].map(|file| file.map(|(path, _)| path));
        let project = prompt::Project {
            config: &self.site.config,
            plan: &job.plan,
            gates: &self.site.gates(&job.plan, None, &job.tip, &job.tip)?,
            plan_path: plan.as_deref(),
            progress_path: progress.as_deref(),
            design_path: design.as_deref(),
            spec_path: Some(prompt::SPEC).filter(|spec| self.slot.path().join(spec).exists()),
            hints: &job.hints,
        };
        render(&project, &notes)
    }

    /// The prompt of a call about the job's task. `tree` is what the slot holds.
    fn prompt(&mut self, job: &Assignment, template: &str, tree: &Oid, brief: Brief) -> Result<String> {
        let (site, task) = (self.site, job.task());
        self.copy_for_agent(&format!("{}\n{}", task.text, job.plan.overview), tree)?;
        self.with_project(job, |project, progress| {
            let brief = Brief {
                record: Some(&job.record),
                progress,
                base_red: job.base_red.as_ref(),
                answers: &job.answers,
                ..brief
            };
            site.prompts.for_task(template, project, task, &brief).map_err(|fault| template_error(template, fault))
        })
    }

    /// As [`Self::prompt`], showing the change from one tree to another.
    fn prompt_with_diff(
        &mut self,
        job: &Assignment,
        template: &str,
        tree: &Oid,
        (old, new): (&Oid, &Oid),
    ) -> Result<String> {
        let diff = self.site.repo.objects.patch(old, new)?;
        let changed =
            self.objects().diff(old, new)?.iter().map(|delta| format!("{} {}", delta.verb(), delta.path)).collect();
        let diff_path = self.slot.leave_file("change.diff", diff.as_bytes())?;
        self.prompt(job, template, tree, Brief { diff: &diff, changed, diff_path: &diff_path, ..Brief::default() })
    }

    fn reference(&self) -> String {
        format!("{}/{}", self.site.run.refs(), self.log)
    }

    /// Keeps `tree` under a ref of the run's.
    fn save(&self, tree: &Oid, base: &Oid) -> Result<Work> {
        save(self.objects(), &self.reference(), tree, base)
    }
}

pub fn save(objects: &Objects, reference: &str, tree: &Oid, base: &Oid) -> Result<Work> {
    let commit = objects.write_commit(tree, base, &format!("Saved work: {}", ralph_core::paths::name(reference)))?;
    objects.set_ref(reference, Some(&commit))?;
    Ok(Work { base: base.clone(), commit })
}
