//! Taking a task back: a gated revert commit that reopens it. A live run sees the branch move, as after any commit of the user's.

use ralph_core::plan::{Mark, Task};
use ralph_core::run::{Ending, Event, FORMAT, Oid, Stage, Start};
use ralph_core::text;

use crate::cast::Cast;
use crate::checkout::{fast_forward, move_ref};
use crate::error::{Error, Result};
use crate::job::Draft;
use crate::journal::RunFolder;
use crate::ledger::Watcher;
use crate::session::Session;
use crate::sight::Sight;
use crate::site::Site;
use crate::{control, disk, housekeeping};

/// How often the revert is built again when a live run lands something first.
const RACES: usize = 5;

#[derive(Debug)]
pub struct Undone {
    pub commit: Oid,
    /// The tasks that are done and depend on it.
    pub dependents: Vec<String>,
}

/// The inner error says why nothing was changed.
pub fn undo(sight: &Sight, task: &Task, watcher: Watcher) -> Result<Result<Undone, String>> {
    control::refuse_agents()?;
    let (run, repo, settings) = (sight.run()?, sight.project.repo()?, sight.state.settings());
    if !settings.commits() || sight.live && settings.in_place == Some(true) {
        return Err(Error::refused(
            "a task cannot be undone without commits, or while a run works in the checkout",
            "take its changes back by hand, and untick it",
        ));
    }
    let landed = sight.commit_of(task)?.ok_or_else(|| {
        Error::refused(
            format!("{} has no commit on {}", task.label(), sight.branch),
            "to reopen it, untick it in the plan",
        )
    })?;
    let (mut config, mut target) = (sight.project.config()?.0, sight.target.clone());
    config.settings = ralph_core::config::Settings { in_place: None, ..settings.clone() };
    target.settle(repo, true)?;
    let is_kept = target.plan.kept;
    let mut session = Session::open(
        Site::open(&sight.project, RunFolder::of_step(repo, "undo"), config, target, Cast::default())?
            .on(&sight.branch),
        Some(watcher),
    )?;
    session.ledger.record(Event::RunStarted(Box::new(Start { format: FORMAT, fresh: true, ..Start::default() })));
    let result = (0..RACES).find_map(|_| revert(&mut session, sight, task, &landed).transpose());
    session.close(Ending::Complete);
    let commit = match result.transpose()? {
        Some(Ok(commit)) => commit,
        other => {
            return Ok(Err(other
                .and_then(Result::err)
                .unwrap_or_else(|| "the branch keeps moving; pause the run first".to_owned())));
        }
    };
    if is_kept {
        housekeeping::reopen(sight, &[task])?;
    }
    control::send(run, Event::Undone { task: task.id.clone(), commit: commit.clone() })?;
    let plan = &sight.state.plan;
    let needs_it =
        |other: &&Task| other.mark == Mark::Done && other.depends_on.iter().any(|&at| plan.tasks[at].id == task.id);
    Ok(Ok(Undone { commit, dependents: plan.tasks.iter().filter(needs_it).map(Task::label).collect() }))
}

/// `None` if the branch moved first.
fn revert(session: &mut Session, sight: &Sight, task: &Task, landed: &Oid) -> Result<Option<Result<Oid, String>>> {
    let site = session.site.clone();
    let (repo, objects, file) = (&site.repo, &site.repo.objects, &site.target.plan);
    let (Some(tip), Some(parent)) = (repo.branch(&sight.branch)?, repo.parent(landed)?) else {
        return Ok(Some(Err(format!("{} is gone", sight.branch))));
    };
    // The notes stay, as what was learnt still holds.
    let code = objects
        .diff(&parent, landed)?
        .into_iter()
        .filter(|delta| !site.target.is_record(&delta.path))
        .collect::<Vec<_>>();
    let merged = repo.replay(landed, &objects.write_commit(&objects.undo(landed, &code)?, landed, "Revert")?, &tip)?;
    if !merged.conflicts.is_empty() {
        return Ok(Some(Err(format!("later work has changed the same lines in {}", text::list(&merged.conflicts)))));
    }
    let mut tree = merged.tree;
    // An edit of the user's that no run has taken up yet goes in too, as it would be in the way.
    let (users, is_on_branch) = (disk::read_input(&file.path)?, repo.head()?.as_ref() == Some(&sight.branch));
    let is_edited = is_on_branch && !file.kept && repo.modified()?.contains(&file.name);
    let blob = users
        .as_ref()
        .filter(|_| is_edited)
        .map(|bytes| objects.write_blob(bytes))
        .transpose()?
        .or(repo.blob(&tip, &file.name)?);
    if let Some(plan) = blob.filter(|_| !file.kept).map(|blob| site.plan(&blob)).transpose()? {
        let reopened = plan
            .untick(&plan.counterpart(task).into_iter().collect::<Vec<_>>())
            .map_err(|fault| Error::input(&file.name, &plan.bytes(), fault))?;
        tree = objects.put(&tree, &[(&file.name, objects.write_blob(&reopened.bytes())?)])?;
    }
    let message = format!(
        "Revert \"{}\"\n\nThis reverts commit {landed}.\n\nRalph-Undo: {}\n",
        sight.state.plan.subject(task),
        text::one_line(&task.id)
    );
    let gates = site.gates(&sight.state.plan, None, &tree, &tree)?;
    let commit = match session.prove(Draft { tree, parents: vec![tip.clone()], message, gates }, Stage::Undo) {
        Ok(commit) => commit,
        refused => return Ok(Some(refused)),
    };
    if repo.head()?.as_ref() != Some(&sight.branch) {
        return Ok(move_ref(repo, &format!("refs/heads/{}", sight.branch), Some(&tip), &commit, &session.hold.git)?
            .then_some(Ok(commit)));
    }
    if repo.branch(&sight.branch)?.as_ref() != Some(&tip) || disk::read_input(&file.path)? != users {
        return Ok(None);
    }
    if is_edited {
        repo.git().args(["checkout", "-q", &commit.0, "--", &format!(":(literal){}", file.name)]).run()?;
    }
    let moved = fast_forward(&repo.root, &commit, &session.hold.git)?;
    users.filter(|_| is_edited && moved.is_err()).map(|bytes| disk::replace(&file.path, bytes)).transpose()?;
    Ok((moved.is_ok() || repo.branch(&sight.branch)? == Some(tip)).then(|| moved.map(|()| commit)))
}
