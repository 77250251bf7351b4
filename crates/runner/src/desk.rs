//! Having an agent write one document. It goes back with its faults until it has none, and nothing else is kept from the call.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use ralph_core::config::Settings;
use ralph_core::document::Kind;
use ralph_core::run::{Action, Ending, Event, FORMAT, Oid, Start, schedule_call};
use ralph_core::text;

use crate::cast::Cast;
use crate::error::Result;
use crate::job::{Assignment, Bench, Casting};
use crate::journal::RunFolder;
use crate::ledger::Watcher;
use crate::prepare::template_error;
use crate::project::Project;
use crate::session::Session;
use crate::site::Site;
use crate::target::Target;
use crate::{disk, git, recover};

/// The first version, and three more.
const ROUNDS: usize = 4;

type Check = Box<dyn Fn(&str) -> Vec<String> + Send + Sync>;

pub struct Commission {
    pub kind: Kind,
    /// Where the agent writes it, from the root.
    pub path: String,
    /// The version to revise.
    pub draft: Option<String>,
    /// The commit whose files the agent sees. Default: HEAD.
    pub commit: Option<Oid>,
    /// What it is made from, by heading.
    pub given: Vec<(&'static str, String)>,
    /// More files for the agent to read, by their paths from the root.
    pub files: Vec<(String, String)>,
    pub check: Check,
    /// Choices of an earlier run, which the flags go before.
    pub inherited: Settings,
}

impl Commission {
    pub fn new(kind: Kind, path: &str, check: impl Fn(&str) -> Vec<String> + Send + Sync + 'static) -> Self {
        Self {
            kind,
            path: path.to_owned(),
            draft: None,
            commit: None,
            given: Vec::new(),
            files: Vec::new(),
            check: Box::new(check),
            inherited: Settings::default(),
        }
    }
}

#[derive(Debug)]
pub enum Written {
    Document(String),
    /// The last version, if there is one, is kept at `draft`.
    Failed {
        ending: Option<Ending>,
        faults: Vec<String>,
        draft: Option<PathBuf>,
    },
}

pub fn write(
    project: &mut Project,
    flags: &Settings,
    no_sandbox: bool,
    commission: Commission,
    watcher: Watcher,
) -> Result<Written> {
    git::require_version()?;
    let recovered = project.repo.as_ref().map(recover::checkout).transpose()?.flatten();
    let mut config = project.config()?.0;
    config.settings =
        Settings { in_place: None, ..config.settings.layer(None, &commission.inherited.layer(None, flags)) };
    config.sandbox.enabled = if no_sandbox { Some(false) } else { config.sandbox.enabled };
    let cast = Cast::choose(&config, &project.folder)?;
    let first = (!project.has_commit()?)
        .then(|| git::require_identity(&project.root).and_then(|()| project.make_first_commit()))
        .transpose()?;
    let repo = project.repo()?;
    let tip = commission.commit.clone().or(repo.head_commit()?).unwrap_or_default();
    let (run, target) =
        (RunFolder::of_step(repo, &commission.path), Target::at(project, &project.root.join(&commission.path), None));
    let (settings, agents) = (config.settings.clone(), cast.names());
    let mut session = Session::open(Site::open(project, run, config, target, cast)?, Some(watcher))?;
    let (site, plan) = (session.site.clone(), commission.path.clone());
    session.ledger.record(Event::RunStarted(Box::new(Start {
        format: FORMAT,
        fresh: true,
        plan,
        tip,
        settings,
        agents,
        ..Start::default()
    })));
    first
        .or(recovered)
        .map(Event::notice)
        .into_iter()
        .chain(site.notices())
        .for_each(|notice| session.ledger.record(notice));

    let commission = Arc::new(commission);
    let (mut draft, mut faults, mut rounds) = (commission.draft.clone(), Vec::new(), 0);
    let ending = loop {
        session.take_in();
        match schedule_call(&session.ledger.state, commission.kind.role(), Timestamp::now()) {
            Action::Call { slot, role, agent, dollars, .. } => {
                let log = session.next_log(None, role);
                session.ledger.record(Event::CallStarted {
                    slot,
                    role,
                    task: None,
                    attempt: rounds as u32 + 1,
                    agent: agent.clone(),
                    log: log.clone(),
                });
                let (job, commission, given) =
                    (Assignment::new(&session.ledger.state, None), commission.clone(), (draft.clone(), faults.clone()));
                let Some((written, judged)) = session.perform(log, move |bench| {
                    round(bench, &job, &commission, &Casting { role, agent, dollars }, given)
                }) else {
                    continue;
                };
                draft = written.or(draft);
                let Some(found) = judged else { continue };
                (faults, rounds) = (found, rounds + 1);
                if faults.is_empty() || rounds == ROUNDS {
                    break None;
                }
            }
            Action::Record(event) => session.ledger.record(event),
            Action::Wait(until) => session.wait(until),
            Action::End(ending) => break Some(ending),
            Action::Check { .. } | Action::Land { .. } => unreachable!("a document has no gates"),
        }
    };
    session.close(ending.clone().unwrap_or(Ending::Complete));
    match draft {
        Some(text) if ending.is_none() && faults.is_empty() => Ok(Written::Document(text)),
        draft => {
            let kept = site.run.path.join(ralph_core::paths::name(&commission.path));
            let draft = draft
                .filter(|draft| Some(draft) != commission.draft.as_ref())
                .map(|draft| disk::write(&kept, draft).map(|()| kept))
                .transpose()?;
            Ok(Written::Failed { ending, faults, draft })
        }
    }
}

/// The document as the call left it, and its faults unless the call was interrupted.
type Round = (Option<String>, Option<Vec<String>>);

fn round(
    bench: &mut Bench,
    job: &Assignment,
    commission: &Commission,
    casting: &Casting,
    (draft, faults): (Option<String>, Vec<String>),
) -> Result<(Event, Round)> {
    let (site, path) = (bench.site, &commission.path);
    bench.reset(&job.tip, &job.tip)?;
    bench.copy_for_agent(
        &commission.given.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n"),
        &job.tip,
    )?;
    let file = bench.slot.path().join(path);
    disk::remove(&file)?;
    for (name, text) in commission.files.iter().cloned().chain(draft.clone().map(|draft| (path.clone(), draft))) {
        let name = bench.slot.path().join(name);
        disk::remove(&name).and_then(|()| disk::write(&name, text))?;
    }
    disk::make_parent(&file)?;
    let prompt = bench.with_project(job, |project, _| {
        let project = ralph_core::prompt::Project { plan_path: None, design_path: None, ..*project };
        site.prompts
            .for_document(commission.kind.guide(), &project, path, &commission.given, &faults)
            .map_err(|fault| template_error("document", fault))
    })?;
    let answer = bench.call(casting, &prompt)?;
    let written = disk::read_input(&file)?.map(|bytes| site.mask(&text::lossy(&bytes)));
    if let Some(event) = answer.interruption(bench.number, written != draft) {
        return Ok((event, (written, None)));
    }
    let faults = written.as_deref().map_or_else(|| vec![format!("There is no file at {path}.")], &commission.check);
    Ok((Event::Wrote { slot: bench.number, path: path.clone(), faults: faults.clone() }, (written, Some(faults))))
}
