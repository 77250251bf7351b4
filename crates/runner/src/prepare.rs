//! Everything that is checked before a run starts. Nothing here changes the project.

use std::sync::Arc;

use ralph_core::agent::Confinement;
use ralph_core::config::{Choices, Config, Settings};
use ralph_core::gate::{self, Gate};
use ralph_core::plan::{Mark, Plan};
use ralph_core::prompt::{self, Brief, Prompts};
use ralph_core::run::{Ending, FORMAT, Start};
use ralph_core::stack::{self, Stack};
use ralph_core::{Fault, document, text};
use serde_json::json;

use crate::branch::Branch;
use crate::cast::Cast;
use crate::error::{Error, Faults, Result};
use crate::project::{DiskFiles, Project};
use crate::sandbox::Sandbox;
use crate::sight::Sight;
use crate::target::Target;
use crate::{disk, find, git, recover};

#[derive(Debug, Clone)]
pub enum Source {
    /// A file or a project's name, or else the first in the usual places.
    Plan(Option<String>),
    /// The text of one task, and the plan that it has been broken into.
    Task { text: String, plan: Option<String> },
    /// The findings in the review of a plan.
    Review(Option<String>),
}

#[derive(Debug, Clone)]
pub struct Request {
    pub source: Source,
    pub flags: Settings,
    pub no_sandbox: bool,
}

#[derive(Debug)]
pub struct Prepared {
    pub project: Project,
    /// With the settings of this invocation.
    pub config: Config,
    pub target: Target,
    pub plan: Arc<Plan>,
    pub branch_name: String,
    pub cast: Cast,
    pub stack: Stack,
    pub gates: Vec<Gate>,
    pub confinement: Confinement,
    pub warnings: Vec<Faults>,
    /// Other files that could have been meant as the plan.
    pub others: Vec<String>,
    /// The plan of a `--task` has yet to be written.
    pub is_new_task: bool,
    /// `None` until the project has a commit.
    pub(crate) branch: Option<Branch>,
    /// What had to be done first.
    pub notice: Option<String>,
    pub(crate) request: Request,
    prompts: Prompts,
    configured: Choices,
}

impl Prepared {
    /// As [`Self::look`], once the checkout is back from a run that was killed while it worked there.
    pub fn new(project: &Project, request: &Request) -> Result<Self> {
        let notice = project.repo.as_ref().map(recover::checkout).transpose()?.flatten();
        let prepared = Self { notice, ..Self::look(project, request)? };
        git::require_identity(&project.root)?;
        Ok(prepared)
    }

    pub fn look(project: &Project, request: &Request) -> Result<Self> {
        git::require_version()?;
        let (mut config, config_warnings) = project.config()?;
        let (configured, prompts) = (config.settings.clone(), project.prompts()?);
        let mut flags = request.flags.clone();
        let (mut target, users, others, is_new_task) = read_source(project, &request.source, &mut flags)?;
        let mut given = configured.layer(None, &flags);
        let mut branch_name = target.branch(given.branch.clone(), &users);
        // A run with commits would take its ticks for the user's, and lack its code.
        if given.commits()
            && project
                .repo
                .as_ref()
                .is_some_and(|repo| Branch::has_uncommitted_work(repo, &branch_name, &target).unwrap_or(false))
        {
            (given.auto_commit, flags.auto_commit) = (Some(false), Some(false));
        }
        refuse_clashes(&given)?;
        let (mut branch, mut plan) = (None, users.clone());
        if let Some(repo) = project.repo.as_ref().filter(|_| project.has_commit().unwrap_or(false)) {
            target.settle(repo, given.commits())?;
            let (chosen, found) = Branch::choose(repo, &branch_name, &target, &users, given.commits())?;
            (branch_name, branch, plan) = (chosen.name.clone(), Some(chosen), if is_new_task { plan } else { found });
        }
        let resumed = branch
            .as_ref()
            .map(|branch| &branch.state)
            .filter(|state| state.start.format > 0 && (!state.has_completed() || plan.is_complete()));
        config.settings =
            configured.layer(resumed.map(|state| (&state.start.settings, &state.start.configured)), &flags);
        config.sandbox.enabled = if request.no_sandbox { Some(false) } else { config.sandbox.enabled };
        let cast = Cast::choose(&config, &project.folder)
            .or_else(|error| if plan.is_complete() { Ok(Cast::default()) } else { Err(error) })?;
        let stack = match project.repo.as_ref().zip(branch.as_ref()) {
            Some((repo, branch)) => stack::detect(&repo.objects.snapshot(&branch.tip), &target.folder),
            None => stack::detect(&DiskFiles(&project.root), &target.folder),
        };
        let gates = gate::choose(&config, target.checks(&plan), None, || Ok::<_, Error>(stack.gates.clone()))?;
        let of_plan = Faults::new(&target.plan.name, &users.bytes(), [&users.warnings[..], &users.left_out].concat());
        let (confinement, warnings) = (Sandbox::confinement(&config.sandbox), vec![config_warnings, of_plan]);
        let (project, plan, configured) = (project.clone(), Arc::new(plan), configured.choices());
        let prepared = Self {
            project,
            config,
            target,
            plan,
            branch_name,
            cast,
            stack,
            gates,
            confinement,
            warnings,
            others,
            is_new_task,
            branch,
            notice: None,
            request: request.clone(),
            prompts,
            configured,
        };
        prepared.first_prompt()?;
        Ok(prepared)
    }

    pub fn setup(&self) -> Option<&str> {
        self.config.commands.get("setup").or(self.stack.setup.as_deref())
    }

    /// Whether a run would have nothing to do.
    pub fn is_finished(&self) -> bool {
        let settings = &self.config.settings;
        let has_work_left = |branch: &Branch| {
            let (state, final_gate) = (&branch.state, self.config.commands.final_gate());
            let has_unwritten = state
                .seen
                .as_ref()
                .is_some_and(|seen| seen.kept.iter().any(|(name, blob)| seen.files.get(name) != Some(blob)));
            let is_unfinished = has_unwritten
                || state.ending != Some(Ending::Complete)
                || final_gate.is_some() && final_gate != state.final_green;
            !branch.anew
                && (state.start.format > 0 && is_unfinished
                    || settings.merge == Some(true)
                    || settings.push == Some(true))
        };
        self.plan.is_complete() && !self.branch.as_ref().is_some_and(has_work_left)
    }

    /// The prompt of the first attempt, as far as it can be known without a slot.
    pub fn first_prompt(&self) -> Result<Option<String>> {
        let Some(task) = self.plan.order().into_iter().find(|task| task.mark == Mark::Open) else { return Ok(None) };
        let (target, state) = (&self.target, self.branch.as_ref().map(|branch| &branch.state));
        let progress = disk::read_input(&target.progress.path)?.unwrap_or_default();
        let project = prompt::Project {
            config: &self.config,
            plan: &self.plan,
            gates: &self.gates,
            plan_path: Some(target.plan.name.as_str()).filter(|_| !self.is_new_task),
            progress_path: Some(&target.progress.name),
            design_path: target.design.path.exists().then_some(&target.design.name),
            spec_path: Some(prompt::SPEC).filter(|spec| self.project.root.join(spec).exists()),
            hints: state.map_or(&[], |state| &state.steering.hints),
        };
        let brief = Brief {
            record: state.and_then(|state| state.record_of(task)),
            progress: &text::lossy(&progress),
            ..Brief::default()
        };
        let render = |template: &str| {
            self.prompts.for_task(template, &project, task, &brief).map_err(|fault| template_error(template, fault))
        };
        ["verify", "architect"].into_iter().try_for_each(|template| render(template).map(drop))?;
        render(if task.severity.is_some() { "address" } else { "implement" }).map(Some)
    }

    pub(crate) fn start(&self, branch: &Branch) -> Start {
        Start {
            format: FORMAT,
            fresh: branch.state.has_completed() && !self.plan.is_complete(),
            plan: self.target.plan.name.clone(),
            branch: branch.name.clone(),
            base: branch.base.clone(),
            tip: branch.tip.clone(),
            settings: self.config.settings.clone(),
            configured: self.configured.clone(),
            agents: self.cast.names(),
            gates: self.gates.clone(),
            setup: self.setup().map(str::to_owned),
            final_gate: self.config.commands.final_gate(),
            reviewed: self.target.reviewed.as_ref().map(|(file, _)| file.name.clone()),
        }
    }
}

pub(crate) fn template_error(template: &str, fault: Fault) -> Error {
    Error::refused(format!("{}/{template}.md: {fault}", prompt::FOLDER), fault.help.clone().unwrap_or_default())
}

/// The target, the user's version of its plan, other plans that were found, and whether it is a new `--task`.
fn read_source(project: &Project, source: &Source, flags: &mut Settings) -> Result<(Target, Plan, Vec<String>, bool)> {
    match source {
        Source::Plan(named) => {
            let found = find::find(project, named.as_deref())?;
            let (target, plan) = Target::read(project, &found.path)?;
            Ok((target, plan, found.others, false))
        }
        Source::Task { text: task, plan } => {
            let title = task
                .lines()
                .map(str::trim)
                .find(|line| !line.is_empty())
                .ok_or_else(|| Error::refused("the task is empty", "say what is to be done"))?;
            let path = Target::path_of_task(project, task);
            // The same command resumes, until its run has ended well. After that it is a new request.
            let is_open =
                || Sight::of_plan(project, &path).is_ok_and(|sight| sight.state.ending != Some(Ending::Complete));
            let is_new = !(path.exists() && is_open());
            let mut entry = json!({"title": text::head(title, 100), "passes": false});
            if entry["title"] != task.trim() {
                entry["description"] = task.trim().into();
            }
            let bytes = plan.clone().unwrap_or_else(|| format!("{:#}\n", json!({"tasks": [entry]}))).into_bytes();
            let plan = if is_new {
                Plan::parse("task.json", &bytes).map_err(|faults| Error::input("--task", &bytes, faults))?
            } else {
                Target::read(project, &path)?.1
            };
            Ok((Target::at(project, &path, None), plan, Vec::new(), is_new))
        }
        Source::Review(named) => {
            let sight = Sight::reviewed(project, named.as_deref())?;
            let review = sight.read(&sight.target.review)?.ok_or_else(|| {
                Error::refused(
                    format!("there is no review at {}", sight.target.review.name),
                    "write one with `ralph review`",
                )
            })?;
            let plan = match document::findings(&text::lossy(&review)).is_empty() {
                true => Plan::default(),
                false => Plan::parse(&sight.target.review.name, &review)
                    .map_err(|faults| Error::input(&sight.target.review.name, &review, faults))?,
            };
            *flags = flags.clone().after(sight.state.settings(), &sight.branch);
            (flags.jobs, flags.team) = (std::num::NonZeroU32::new(1), None);
            Ok((sight.target.of_review(Plan::clone(&sight.state.plan)), plan, Vec::new(), false))
        }
    }
}

fn refuse_clashes(settings: &Settings) -> Result<()> {
    let on = |setting: Option<bool>| setting == Some(true);
    let clashes = [
        (
            on(settings.in_place) && (settings.jobs() > 1 || on(settings.team)),
            "--in-place has one slot, so it cannot go with --jobs or --team",
        ),
        (
            !settings.commits() && (on(settings.push) || on(settings.merge)),
            "a run with --no-commit moves no branch, so there is nothing for --push or --merge",
        ),
        (settings.jobs() > 64, "more than 64 slots are not supported"),
    ];
    clashes.into_iter().find(|(clashes, _)| *clashes).map_or(Ok(()), |(_, message)| {
        Err(Error::refused(message, "change the flag, or its setting in .ralph/config.yaml"))
    })
}
