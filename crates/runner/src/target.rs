//! A plan, and the files that belong to it.

use std::path::{Path, PathBuf};

use ralph_core::plan::Plan;
use ralph_core::run::Oid;
use ralph_core::{notes, paths, text};

use crate::disk;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::journal::RunFolder;
use crate::project::Project;

pub const PROJECTS: &str = "ralph/projects";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Plan,
    Progress,
    Design,
    Review,
    Config,
}

/// One of the few uncommitted files that a run takes up and writes.
#[derive(Debug, Clone)]
pub struct OwnFile {
    pub(crate) part: Part,
    /// From the root, or else absolute.
    pub name: String,
    pub path: PathBuf,
    /// It is never committed, and is written where it lies.
    pub(crate) kept: bool,
}

#[derive(Debug, Clone)]
pub struct Target {
    /// For the branch and the project's folder.
    pub name: String,
    pub plan: OwnFile,
    pub progress: OwnFile,
    pub design: OwnFile,
    pub review: OwnFile,
    pub(crate) config: OwnFile,
    /// The plan that was reviewed, if this one is its review.
    pub reviewed: Option<(OwnFile, Plan)>,
    /// The folder whose manifests give the gates.
    pub folder: String,
}

impl Target {
    pub fn at(project: &Project, path: &Path, plan: Option<&Plan>) -> Self {
        let own = |part, path: PathBuf| {
            let path = disk::resolve(&path);
            OwnFile { part, name: project.name_of(&path), path, kept: false }
        };
        let plan_file = own(Part::Plan, path.to_owned());
        let words = |path: Option<&std::ffi::OsStr>| path.unwrap_or_default().to_string_lossy().into_owned();
        let (stem, above) = (words(path.file_stem()), words(path.parent().and_then(Path::file_name)));
        let is_project = path.parent().and_then(Path::parent).is_some_and(|folder| folder.ends_with(PROJECTS));
        let is_generic =
            ["plan", "tasks", "prd", "todo"].contains(&stem.to_lowercase().as_str()) && plan_file.name.contains('/');
        let of_task = path
            .parent()
            .and_then(Path::parent)
            .is_some_and(|folder| folder.ends_with("ralph/tasks"))
            .then(|| above.rsplit_once('-').map_or(&*above, |(words, _)| words).to_owned());
        let names = [
            of_task.as_ref(),
            is_project.then_some(&above),
            plan.and_then(|plan| plan.name.as_ref()),
            is_generic.then_some(&above),
            Some(&stem),
        ];
        let name = names
            .into_iter()
            .flatten()
            .map(|name| text::slug(name, 40))
            .find(|name| !name.is_empty())
            .unwrap_or_else(|| text::file_name(&stem));
        let documents = if is_project { path.with_file_name("") } else { project.root.join(PROJECTS).join(&name) };
        let is_inside =
            !Path::new(&plan_file.name).is_absolute() && !plan_file.name.starts_with(".git/") && !is_project;
        let folder = if is_inside { plan_file.name.clone() } else { project.name_of(&project.folder.join("plan")) };
        Self {
            progress: own(Part::Progress, path.with_file_name(notes::FILE)),
            design: own(Part::Design, documents.join("design.md")),
            review: own(Part::Review, documents.join("review.md")),
            config: own(Part::Config, project.config_path()),
            folder: paths::folder(&folder).to_owned(),
            plan: plan_file,
            reviewed: None,
            name,
        }
    }

    /// The target and the user's version of its plan: the checkout's, or if that has none, the latest run's.
    pub fn read(project: &Project, path: &Path) -> Result<(Self, Plan)> {
        let name = project.name_of(path);
        let mut bytes = disk::read_input(path)?;
        if let Some(repo) = project.repo.as_ref().filter(|_| bytes.is_none()) {
            let branch = RunFolder::all(repo)
                .into_iter()
                .map(|(_, start)| start)
                .find(|start| start.plan == name)
                .map(|start| start.branch);
            bytes =
                branch.map(|branch| repo.objects.read(&format!("refs/heads/{branch}:{name}"))).transpose()?.flatten();
        }
        let bytes = bytes.ok_or_else(|| {
            Error::refused(format!("there is no plan at {name}"), "name another, as in `ralph run PLAN`")
        })?;
        let plan = Plan::parse(&name, &bytes).map_err(|faults| Error::input(&name, &bytes, faults))?;
        Ok((Self::at(project, path, Some(&plan)), plan))
    }

    /// Where the plan of a `--task` lives.
    pub fn path_of_task(project: &Project, task: &str) -> PathBuf {
        let store = project.repo.as_ref().map_or(project.root.join(".git/ralph"), |repo| repo.store());
        store.join("tasks").join(text::file_name(task)).join("task.json")
    }

    /// The target whose tasks are the findings in this one's review.
    pub fn of_review(self, reviewed: Plan) -> Self {
        Self {
            plan: OwnFile { part: Part::Plan, ..self.review.clone() },
            reviewed: Some((self.plan, reviewed)),
            ..self
        }
    }

    /// The branch that is asked for, else the plan's, else one of the target's name.
    pub(crate) fn branch(&self, chosen: Option<String>, plan: &Plan) -> String {
        chosen.or(plan.branch.clone()).unwrap_or_else(|| format!("ralph/{}", self.name))
    }

    /// The Quality Checks that apply to `plan`: a review has those of the plan that it is about.
    pub fn checks<'a>(&'a self, plan: &'a Plan) -> &'a [ralph_core::gate::Gate] {
        &self.reviewed.as_ref().map_or(plan, |(_, reviewed)| reviewed).gates
    }

    /// Works out which files are never committed.
    pub(crate) fn settle(&mut self, repo: &Repo, commits: bool) -> Result<()> {
        let shunned = repo.shunned(self.own_files().map(|file| file.name.as_str()))?;
        for file in [&mut self.plan, &mut self.progress, &mut self.design, &mut self.review, &mut self.config] {
            file.kept = !commits || shunned.contains(&file.name);
        }
        Ok(())
    }

    pub(crate) fn own_files(&self) -> impl Iterator<Item = &OwnFile> {
        let review = Some(&self.review).filter(|review| review.name != self.plan.name);
        [&self.plan, &self.progress, &self.design, &self.config].into_iter().chain(review)
    }

    /// The files that only ralph writes: an agent's edits to them are dropped.
    pub(crate) fn records(&self) -> impl Iterator<Item = &str> {
        [&self.plan, &self.progress, &self.review]
            .into_iter()
            .chain(self.reviewed.as_ref().map(|(file, _)| file))
            .map(|file| file.name.as_str())
    }

    /// The tree of `commit`, with the files that only ralph writes as they are in `base`.
    pub fn without_records(&self, repo: &Repo, base: &Oid, commit: &Oid) -> Result<Oid> {
        let inside = self.records().filter(|name| !Path::new(name).is_absolute() && !name.starts_with(".git/"));
        repo.objects.edit(
            commit,
            &inside.map(|name| Ok((name.as_bytes(), repo.objects.entry(base, name)?))).collect::<Result<Vec<_>>>()?,
        )
    }

    pub fn is_record(&self, path: &str) -> bool {
        self.records().any(|record| record == path)
    }
}
