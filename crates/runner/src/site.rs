//! What all the jobs of a run share, and none changes.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ralph_core::agent::Confinement;
use ralph_core::config::{self, Config};
use ralph_core::gate::{self, Gate, Origin};
use ralph_core::guard::{self, Secrets};
use ralph_core::paths::{self, Matcher};
use ralph_core::plan::{Plan, Task};
use ralph_core::prompt::Prompts;
use ralph_core::proof::Change;
use ralph_core::run::{Event, Oid};
use ralph_core::stack::{self, Stack};
use ralph_core::text;

use crate::cast::Cast;
use crate::disk;
use crate::error::{Error, Result};
use crate::git::{Delta, Git, Repo};
use crate::journal::RunFolder;
use crate::project::Project;
use crate::sandbox::Sandbox;
use crate::slot::{Copies, Environment, Pool};
use crate::target::Target;

pub struct Site {
    pub repo: Arc<Repo>,
    pub run: RunFolder,
    /// What the branch in a slot is called.
    pub branch: String,
    project: Project,
    pub config: Config,
    pub target: Target,
    pub cast: Cast,
    pub prompts: Prompts,
    pub copies: Copies,
    pub secrets: Secrets,
    pub environment: Environment,
    pub sandbox: Sandbox,
    /// Husky's is a folder that git ignores, so it is looked up in the checkout.
    pub hooks: PathBuf,
    /// The tracked files that had uncommitted changes at the start.
    pub modified: Vec<String>,
    never_touch: Matcher,
    allowed: Matcher,
    needs_no_gates: Matcher,
    /// The latest versions of the plan, by blob, so that each is read once.
    plans: Mutex<VecDeque<(Oid, Arc<Plan>)>>,
    said: Mutex<HashSet<String>>,
    /// The tracked files that the gates change even on the base, which so is no agent's doing.
    pub changed_by_gates: OnceLock<Vec<String>>,
}

impl Site {
    pub fn open(project: &Project, run: RunFolder, config: Config, target: Target, cast: Cast) -> Result<Self> {
        let repo = project.repo()?.clone();
        disk::make_private_folder(&repo.store())?;
        let modified = repo.modified()?;
        let copies = Copies::find(&repo, &modified, config.settings.agent_cmd.as_deref())?;
        let secrets = copies.secrets()?;
        let hooks = match repo.config().get("core.hookspath") {
            Some(_) => {
                repo.root.join(Git::as_configured(&repo.root).args(["rev-parse", "--git-path", "hooks"]).text()?)
            }
            None => repo.common_dir.join("hooks"),
        };
        Ok(Self {
            environment: Environment::new(&repo, &target.folder),
            sandbox: Sandbox::open(&config.sandbox, &repo.root, config.settings.in_place == Some(true))?,
            prompts: project.prompts()?,
            never_touch: config::matcher(&config.boundaries.never_touch),
            allowed: config::matcher(&config.boundaries.allow),
            needs_no_gates: config::matcher(config.settings.skip_gates_for.as_deref().unwrap_or_default()),
            plans: Mutex::default(),
            said: Mutex::default(),
            changed_by_gates: OnceLock::new(),
            branch: "ralph/work".to_owned(),
            project: project.clone(),
            repo,
            run,
            config,
            target,
            cast,
            copies,
            secrets,
            hooks,
            modified,
        })
    }

    pub fn on(self, branch: &str) -> Self {
        Self { branch: branch.to_owned(), ..self }
    }

    /// With the commands, rules, boundaries and writable paths of an edited config. The settings hold for the whole invocation.
    pub fn with_config(&self, edited: Config) -> Result<Self> {
        let mut config = self.config.clone();
        (config.commands, config.rules, config.boundaries, config.sandbox.writable) =
            (edited.commands, edited.rules, edited.boundaries, edited.sandbox.writable);
        Ok(Self::open(&self.project, self.run.clone(), config, self.target.clone(), self.cast.clone())?
            .on(&self.branch))
    }

    pub fn in_place(&self) -> bool {
        self.config.settings.in_place == Some(true)
    }

    /// What the user should know before the first call.
    pub fn notices(&self) -> Vec<Event> {
        let copied = [&self.copies.for_all[..], &self.copies.for_agents].concat();
        let copied = (!copied.is_empty() && !self.in_place())
            .then(|| Event::notice(format!("slots get copies of {}", text::list(&copied))));
        let unconfined = (self.sandbox.confinement == Confinement::Unavailable)
            .then(|| "this system has no sandbox that ralph can use; an agent that has its own uses that".to_owned());
        let exposed = self.sandbox.exposes(&self.repo.root).map(|folder| {
            format!(
                "the sandbox cannot protect this checkout: it lies in {}, which agents may write to",
                folder.display()
            )
        });
        copied.into_iter().chain(unconfined.or(exposed).map(Event::warning)).collect()
    }

    /// Whether this is the first time that the run would say so.
    pub fn is_news(&self, text: &str) -> bool {
        self.said.lock().unwrap_or_else(PoisonError::into_inner).insert(text.to_owned())
    }

    pub fn plan(&self, blob: &Oid) -> Result<Arc<Plan>> {
        let known = self
            .plans
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .find(|(known, _)| known == blob)
            .map(|(_, plan)| plan.clone());
        known.map_or_else(
            || {
                let (name, bytes) = (&self.target.plan.name, self.repo.objects.read(&blob.0)?.unwrap_or_default());
                Ok(self.remember(blob, Plan::parse(name, &bytes).map_err(|faults| Error::input(name, &bytes, faults))?))
            },
            Ok,
        )
    }

    pub fn remember(&self, blob: &Oid, plan: Plan) -> Arc<Plan> {
        let (mut plans, plan) = (self.plans.lock().unwrap_or_else(PoisonError::into_inner), Arc::new(plan));
        plans.push_front((blob.clone(), plan.clone()));
        plans.truncate(self.config.settings.jobs().min(4) + 1);
        plan
    }

    pub fn stack(&self, tree: &Oid) -> Stack {
        stack::detect(&self.repo.objects.snapshot(tree), &self.target.folder)
    }

    /// The gates for a change from `base` to `tree`.
    pub fn gates(&self, plan: &Plan, task: Option<&Task>, base: &Oid, tree: &Oid) -> Result<Vec<Gate>> {
        let found = || Ok::<_, Error>(gate::carry_over(self.stack(base).gates, self.stack(tree).gates));
        let mut gates = gate::choose(&self.config, self.target.checks(plan), task, found)?;
        if self.config.settings.skip_gates_for.is_some() && task.is_some() {
            let code: Vec<_> = self
                .repo
                .objects
                .diff(base, tree)?
                .into_iter()
                .filter(|delta| !self.target.is_record(&delta.path))
                .collect();
            let needs_none = !code.is_empty() && code.iter().all(|delta| self.needs_no_gates.matches(&delta.path));
            gates.retain(|gate| !needs_none || gate.origin == Origin::Task);
        }
        Ok(gates)
    }

    pub fn is_protected(&self, path: &str) -> bool {
        let is_design = path == self.target.design.name
            || path.contains(crate::target::PROJECTS) && paths::name(path) == "design.md";
        let is_ralphs =
            paths::ancestors(path).any(|folder| paths::name(folder) == ".ralph") || path == self.target.config.name;
        !self.target.is_record(path) && (is_design || is_ralphs || self.never_touch.matches(path))
    }

    /// What a change to one file adds that must not be committed.
    pub fn forbidden(&self, delta: &Delta, change: &Change) -> Result<Option<String>> {
        let Some(new) = delta.new.as_ref().filter(|_| !self.allowed.matches(&delta.path)) else { return Ok(None) };
        let size = |blob: &Oid| self.repo.objects.size(blob);
        let was_large =
            delta.old.as_ref().map(|old| size(&old.oid)).transpose()?.is_some_and(|size| size > guard::MAX_FILE);
        Ok(self.secrets.fault(change, if was_large { 0 } else { size(&new.oid)? }))
    }

    /// The dependency folder that `path` lies in, unless it may be committed.
    pub fn unwanted_folder<'p>(&self, base: &Oid, path: &'p str) -> Option<&'p str> {
        self.repo.untracked_dependencies(base, path).filter(|_| !self.allowed.matches(path))
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.mask(text).into_owned()
    }

    /// Where the ignored files that a task's attempts made are kept.
    pub fn aside(&self, task: &str) -> Result<PathBuf> {
        Ok(Pool::aside(&self.repo, &self.run.name, self.in_place())?.join(text::file_name(task)))
    }
}
