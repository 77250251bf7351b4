//! A plan and its latest run, as any other process can see them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use ralph_core::guard::Secrets;
use ralph_core::plan::{Plan, REPAIR, Task};
use ralph_core::run::{Ending, Oid, Start, State, TaskState};
use ralph_core::text;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::journal::RunFolder;
use crate::own::{self, Comparison};
use crate::project::Project;
use crate::target::{OwnFile, Target};
use crate::{disk, find};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Idle,
    Running,
    Paused,
    Waiting,
    Complete,
    Stopped,
    Failed,
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug)]
pub struct Sight {
    pub project: Project,
    pub target: Target,
    pub run: Option<RunFolder>,
    pub live: bool,
    /// With the plan as a run would find it now.
    pub state: State,
    pub branch: String,
    pub tip: Option<Oid>,
    secrets: OnceLock<Secrets>,
}

impl Sight {
    /// `named` is a plan, a project or a run. With none: the latest run, a live one first; or else the plan that a run would take.
    pub fn new(project: &Project, named: Option<&str>) -> Result<Self> {
        let mut runs = project.repo.iter().flat_map(|repo| RunFolder::all(repo)).collect::<Vec<_>>();
        runs.sort_by_cached_key(|(run, _)| !run.is_live());
        let mut meant = runs.into_iter().filter(|(run, _)| named.is_none_or(|named| named == run.name));
        match meant.next().map(|(run, start)| Self::of_run(project, run, &start)) {
            Some(Ok(Self { state: State { plan, start: Start { reviewed: Some(reviewed), .. }, .. }, .. }))
                if plan.tasks.is_empty() =>
            {
                Self::of_plan(project, &project.root.join(reviewed))
            }
            Some(Ok(sight)) if named.is_some() || !sight.is_superseded() => Ok(sight),
            Some(Err(error)) if named.is_some() || !matches!(error, Error::Refused { .. }) => Err(error),
            _ => Self::of_plan(project, &find::find(project, named)?.path),
        }
    }

    /// As [`Self::new`], but if that is a review which lacks the task, the plan that was reviewed.
    pub fn having(project: &Project, named: Option<&str>, task: &str) -> Result<Self> {
        let sight = Self::new(project, named)?;
        if sight.task(task).is_ok() || sight.state.start.reviewed.is_none() {
            Ok(sight)
        } else {
            Self::reviewed(project, named)
        }
    }

    /// As [`Self::new`], but a run of a review stands for the plan that was reviewed.
    pub fn reviewed(project: &Project, named: Option<&str>) -> Result<Self> {
        let sight = Self::new(project, named)?;
        sight
            .state
            .start
            .reviewed
            .as_ref()
            .map(|plan| project.root.join(plan))
            .map_or(Ok(sight), |path| Self::of_plan(project, &path))
    }

    pub fn of_plan(project: &Project, path: &Path) -> Result<Self> {
        let latest = project
            .repo
            .iter()
            .flat_map(|repo| RunFolder::all(repo))
            .find(|(_, start)| start.plan == project.name_of(path));
        if let Some(sight) = latest
            .map(|(run, start)| Self::of_run(project, run, &start))
            .transpose()?
            .filter(|sight| !sight.is_superseded())
        {
            return Ok(sight);
        }
        let (target, plan) = Target::read(project, path)?;
        let configured = project.config().ok().and_then(|(config, _)| config.settings.branch);
        let branch = target.branch(configured, &plan);
        let tip = project.repo.as_ref().map(|repo| repo.branch(&branch)).transpose()?.flatten();
        let mut sight = Self {
            project: project.clone(),
            target,
            run: None,
            live: false,
            state: State::default(),
            branch,
            tip,
            secrets: OnceLock::new(),
        };
        sight.state.steering = sight.next_run().map_or(Ok(State::default()), |run| run.state())?.steering;
        if sight.tip.is_some() {
            sight.read_plan()?
        } else {
            sight.state.set_plan(Arc::new(plan))
        }
        Ok(sight)
    }

    pub fn of_run(project: &Project, run: RunFolder, start: &Start) -> Result<Self> {
        let path = project.root.join(&start.plan);
        let (was_live, mut sight) = (run.is_live(), Self::unread(project, &path, run.clone(), start));
        // While the journal is read, git starts, and the user's copy is read in the hope that it is current.
        let (state, users) = std::thread::scope(|scope| {
            let users = scope.spawn(|| {
                project.repo.as_ref().map(|repo| repo.head_commit());
                Plan::parse(&start.plan, &disk::read_input(&path).ok()??).ok()
            });
            (run.state(), users.join().ok().flatten())
        });
        sight.state = state?;
        sight.state.plan = Arc::new(users.unwrap_or_default());
        sight.live = sight.state.ending.is_none() && (was_live || run.is_live());
        sight.refresh()?;
        Ok(sight)
    }

    fn unread(project: &Project, path: &Path, run: RunFolder, start: &Start) -> Self {
        Self {
            project: project.clone(),
            target: Target::at(project, path, None),
            run: Some(run),
            live: false,
            state: State::default(),
            branch: start.branch.clone(),
            tip: None,
            secrets: OnceLock::new(),
        }
    }

    /// Looks again at what the journal does not hold: the branch, the plan, and what each slot is doing.
    pub fn refresh(&mut self) -> Result<()> {
        let Some(run) = &self.run else { return self.read_plan() };
        let reference = run.reference(&self.branch, self.state.settings().commits());
        self.tip = self.project.repo()?.objects.resolve(&reference)?;
        self.read_activity();
        self.read_plan()
    }

    pub fn read_activity(&mut self) {
        let file = self.run.as_ref().filter(|_| self.live).and_then(|run| disk::read(&run.activity()).ok()?);
        let activity: BTreeMap<usize, (jiff::Timestamp, String, String)> =
            file.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        for (slot, (since, activity, log)) in activity {
            self.state
                .jobs
                .get_mut(&slot)
                .filter(|job| job.since == since)
                .into_iter()
                .for_each(|job| (job.activity, job.log) = (activity.clone(), log.clone()));
        }
    }

    fn read_plan(&mut self) -> Result<()> {
        let file = self.target.plan.clone();
        let parse = |bytes: Option<Vec<u8>>| {
            let bytes =
                bytes.ok_or_else(|| Error::refused(format!("there is no plan at {}", file.name), "name another"))?;
            if !bytes.is_empty() && bytes == self.state.plan.bytes() && self.state.plan.task(REPAIR).is_none() {
                return Ok(self.state.plan.clone());
            }
            Plan::parse(&file.name, &bytes).map(Arc::new).map_err(|faults| Error::input(&file.name, &bytes, faults))
        };
        let plan = match self.read(&file).and_then(parse) {
            // A live run keeps its last good reading too.
            Err(Error::Input(_)) if self.live => parse(self.ours(&file)?)?,
            plan => plan?,
        };
        self.target = Target::at(&self.project, &file.path, Some(&plan));
        self.state.set_plan(plan);
        Ok(())
    }

    fn ours(&self, file: &OwnFile) -> Result<Option<Vec<u8>>> {
        let repo = self.project.repo()?;
        own::read(repo, own::ours(repo, file, self.tip.as_ref(), self.state.seen.as_ref())?.as_ref())
    }

    /// One of the plan's own files, with the user's edits and all that has landed.
    pub fn read(&self, file: &OwnFile) -> Result<Option<Vec<u8>>> {
        let Some(repo) = self.project.repo.as_ref().filter(|_| self.tip.is_some()) else {
            return disk::read_input(&file.path);
        };
        if self.state.settings().in_place == Some(true) && self.state.ending.is_none() && repo.head()?.is_none() {
            // The copy in the checkout is the agent's.
            return self.ours(file);
        }
        let (head, seen) = (repo.place()?, self.state.seen.clone().unwrap_or_default());
        let head_is_foreign = head.as_ref().is_some_and(|head| {
            *head != self.branch && head.starts_with("ralph/") && self.state.start.base.as_ref() != Some(head)
        });
        Comparison {
            repo,
            tip: self.tip.as_ref(),
            seen: &seen,
            head: head.as_deref(),
            head_is_foreign,
            live: false,
            stores: false,
        }
        .preview(file)
    }

    pub fn text(&self, file: &OwnFile) -> Result<String> {
        Ok(text::lossy(&self.read(file)?.unwrap_or_default()).into_owned())
    }

    /// Whether the file now holds another plan, for another branch.
    fn is_superseded(&self) -> bool {
        let wanted = self.state.plan.branch.as_ref().filter(|_| self.state.settings().branch.is_none());
        !self.live && wanted.is_some_and(|wanted| !self.branch.starts_with(wanted))
    }

    pub fn run(&self) -> Result<&RunFolder> {
        self.run.as_ref().ok_or_else(|| {
            Error::refused(format!("{} has not been run yet", self.target.plan.name), "start it with `ralph run`")
        })
    }

    /// The run that the plan has, or would have. Steering can wait there for it.
    pub fn next_run(&self) -> Result<RunFolder> {
        let commits = || self.project.config().map_or(true, |(config, _)| config.settings.commits());
        self.run.clone().map_or_else(
            || Ok(RunFolder::of(self.project.repo()?, &self.target.plan.name, &self.branch, commits())),
            Ok,
        )
    }

    pub fn condition(&self) -> Condition {
        let state = &self.state;
        match &state.ending {
            _ if self.live && state.steering.paused => Condition::Paused,
            _ if self.live && state.waiting.is_some() => Condition::Waiting,
            _ if self.live => Condition::Running,
            None if self.run.is_some() => Condition::Failed,
            Some(Ending::Undelivered { .. }) => Condition::Stopped,
            _ if state.is_complete() => Condition::Complete,
            None | Some(Ending::Complete) => Condition::Idle,
            Some(Ending::Agent { .. } | Ending::Broken { .. }) => Condition::Failed,
            Some(_) => Condition::Stopped,
        }
    }

    pub fn task_state(&self, task: &Task) -> TaskState {
        self.state.task_state(task, self.live)
    }

    /// The task that a person means: by its id, its title, or the start of either.
    pub fn task(&self, named: &str) -> Result<&Task> {
        let (plan, lower) = (&self.state.plan, named.to_lowercase());
        let fitting = |fits: &dyn Fn(&str) -> bool| {
            plan.tasks
                .iter()
                .filter(|task| fits(&task.id.to_lowercase()) || fits(&task.title.to_lowercase()))
                .collect::<Vec<_>>()
        };
        let only = [fitting(&|name| name == lower), fitting(&|name| name.starts_with(&lower))]
            .into_iter()
            .find(|found| found.len() == 1);
        plan.task(named).or(only.map(|found| found[0])).ok_or_else(|| {
            let close = text::closest(named, plan.tasks.iter().map(|task| task.id.as_str()));
            Error::refused(
                format!("`{named}` does not name one task of {}", self.target.plan.name),
                close.map_or("`ralph status` lists them".to_owned(), |id| format!("did you mean `{id}`?")),
            )
        })
    }

    /// The commit with which a task landed. Its trailer finds it again after a rebase.
    pub fn commit_of(&self, task: &Task) -> Result<Option<Oid>> {
        // Its branch may have been merged and deleted.
        let tip = self.tip.clone().or_else(|| self.project.repo.as_ref()?.head_commit().ok()?);
        let Some((repo, tip)) =
            self.project.repo.as_ref().zip(tip.as_ref()).filter(|_| self.task_state(task) == TaskState::Done)
        else {
            return Ok(None);
        };
        if let Some(commit) = self.state.tallies.get(&task.id).and_then(|tally| tally.commit.as_ref())
            && repo.is_ancestor(commit, tip)?
        {
            return Ok(Some(commit.clone()));
        }
        let log = repo
            .git()
            .args([
                "rev-list",
                "--no-commit-header",
                "--format=%H %(trailers:key=Ralph-Task,valueonly,separator=%x20)",
                "--grep=^Ralph-Task:",
            ])
            .arg(tip)
            .text()?;
        Ok(log
            .lines()
            .filter_map(|line| line.split_once(' '))
            .find(|(_, id)| *id == task.id)
            .map(|(commit, _)| Oid(commit.to_owned())))
    }

    /// The change of a task that has landed, or of its latest attempt, less the plan's own files. `commit` is the landing, if known.
    pub fn patch_of(&self, task: &Task, commit: Option<&Oid>) -> Result<Option<String>> {
        let repo = self.project.repo()?;
        let latest = self.state.record_of(task).and_then(|record| record.last_work.as_ref()).map(|work| &work.commit);
        let Some(commit) = commit.or(latest) else { return Ok(None) };
        let patch = repo
            .parent(commit)?
            .map(|parent| repo.objects.patch(&parent, &self.target.without_records(repo, &parent, commit)?));
        Ok(patch.transpose()?.map(|patch| self.mask(&patch)))
    }

    /// Text of a run's, fit to be shown.
    pub fn mask(&self, text: &str) -> String {
        self.secrets.get_or_init(|| self.project.secrets().unwrap_or_default()).mask(text).into_owned()
    }
}
