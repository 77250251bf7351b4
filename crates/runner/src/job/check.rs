//! Building the commit that would land, and proving it.

use ralph_core::gate::{Gate, Origin};
use ralph_core::paths;
use ralph_core::plan::Plan;
use ralph_core::proof::{Change, Definitions};
use ralph_core::run::{Event, Oid, Stage};
use ralph_core::text;

use super::gates::{Halt, Step, outcome};
use super::{Assignment, Bench, Inscription, NotesGo};
use crate::disk;
use crate::error::Result;

/// A commit that is yet to be made.
pub struct Draft {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub message: String,
    pub gates: Vec<Gate>,
}

impl Bench<'_> {
    /// Runs the gates on the tip as it is.
    pub fn check_tip(&mut self, job: &Assignment, stage: &Stage) -> Result<Event> {
        let gates = match stage {
            Stage::Final => job.final_gate.iter().cloned().collect(),
            _ => self.site.gates(&job.plan, None, &job.tip, &job.tip)?,
        };
        let result = self.pass_gates(&job.tip, &gates);
        if let Ok(after) = &result {
            self.site
                .changed_by_gates
                .set(self.objects().diff(&job.tip, after)?.into_iter().map(|delta| delta.path).collect())
                .ok();
        }
        let result = result.map(|_| job.tip.clone());
        if let (Err(Halt::Red(_)), Stage::All, left_out @ [_, ..], false) =
            (&result, stage, &self.site.copies.left_out[..], self.slot.is_checkout())
        {
            self.emit(Event::warning(format!(
                "git ignores {}, so slots lack them; list any that the gates need in .worktreeinclude",
                text::list(left_out)
            )));
        }
        Ok(Event::CheckEnded { slot: self.number, outcome: outcome(result)? })
    }

    pub fn check_task(&mut self, job: &Assignment, parent: &Oid, stage: &Stage) -> Result<Event> {
        self.take_on(job, job.record.attempts);
        let mut result = self.build(job, parent, stage);
        if let Err(Halt::Red(red)) = &mut result {
            red.set_aside =
                disk::files_under(&self.site.aside(&job.record.task.id)?, &|_| false).into_iter().take(50).collect();
        }
        Ok(Event::CheckEnded { slot: self.number, outcome: outcome(result)? })
    }

    fn build(&mut self, job: &Assignment, parent: &Oid, stage: &Stage) -> Step<Oid> {
        let (site, target, task, work) = (self.site, &self.site.target, job.task(), job.work());
        let code = site.repo.replay(&work.base, &work.commit, parent)?;
        if !code.conflicts.is_empty() {
            return Err(Halt::Conflict(code.conflicts));
        }
        let all = site.gates(&job.plan, Some(task), parent, &code.tree)?;
        let place = |name: &str| site.config.settings.place_of(name).unwrap_or(usize::MAX);
        let (before, after): (Vec<_>, Vec<_>) =
            all.iter().cloned().partition(|gate| place(&gate.name) < place("verify"));
        if let Stage::AfterVerdict(commit) = stage
            && site.repo.parent(commit)?.as_ref() == Some(parent)
        {
            self.emit(Event::Built { slot: self.number, commit: commit.clone() });
            match self.pass_gates(commit, &after) {
                Ok(tree) if tree == self.objects().tree_of(commit)? => return Ok(commit.clone()),
                Err(Halt::Red(red))
                    if !job.plan.holds_notes() && !red.output.contains(paths::name(&target.progress.name)) =>
                {
                    return Err(Halt::Red(red));
                }
                // The commit has to change, so it starts again.
                Ok(_) | Err(Halt::Red(_)) => {}
                Err(other) => return Err(other),
            }
        }
        let gates = if *stage == Stage::BeforeVerdict { before } else { all };
        let message = format!("{}\n\nRalph-Task: {}\n", job.plan.subject(task), text::one_line(&task.id));
        let mut inscription = Inscription::new(site, job);
        loop {
            let blob = |name: &str| site.repo.blob(parent, name);
            let plan = if target.plan.kept {
                None
            } else {
                inscription.plan(blob(&target.plan.name)?.as_ref(), parent, &code.tree)?
            };
            let progress = if target.progress.kept {
                None
            } else {
                inscription.progress(blob(&target.progress.name)?.as_ref())?
            };
            let (in_plan, in_progress) = (
                plan.is_some() && inscription.place == NotesGo::IntoPlan && !inscription.notes.is_empty(),
                progress.is_some(),
            );
            let files: Vec<_> = [(target.plan.name.as_str(), plan), (&target.progress.name, progress)]
                .into_iter()
                .filter_map(|(name, blob)| Some((name, blob?)))
                .collect();
            let draft = Draft {
                tree: self.objects().put(&code.tree, &files)?,
                parents: vec![parent.clone()],
                message: message.clone(),
                gates: gates.clone(),
            };
            inscription.place = match self.prove(draft) {
                Err(Halt::Red(_)) if in_plan => NotesGo::IntoProgress,
                Err(Halt::Red(red)) if in_progress && red.output.contains(paths::name(&target.progress.name)) => {
                    NotesGo::Nowhere
                }
                result => return result,
            };
        }
    }

    /// Makes the commit, with what the hooks and gates make of it, and gives it if that very commit is green.
    pub fn prove(&mut self, draft: Draft) -> Step<Oid> {
        let (mut tree, message) = self.pass_hooks(draft.tree.clone(), &draft.parents[0], draft.message.clone())?;
        self.vet(&draft, &tree, &Gate::new("pre-commit", "git hook run pre-commit", Origin::Hook))?;
        let mut has_joined = false;
        loop {
            let commit = self.site.repo.commit(&tree, &draft.parents.iter().collect::<Vec<_>>(), &message, self.cancel);
            let commit =
                commit.map_err(|error| if self.cancel.is_cancelled() { Halt::Cancelled } else { error.into() })?;
            self.emit(Event::Built { slot: self.number, commit: commit.clone() });
            let after = self.pass_gates(&commit, &draft.gates)?;
            let Some(last) = draft.gates.last().filter(|_| after != tree) else {
                return self.after_commit(&commit).map(|()| commit);
            };
            self.vet(&draft, &after, last)?;
            if std::mem::replace(&mut has_joined, true) {
                let paths: Vec<_> = self.objects().diff(&tree, &after)?.into_iter().map(|delta| delta.path).collect();
                return Err(Halt::red(
                    last,
                    format!(
                        "The gates pass, but change these tracked files each time they run: {}",
                        text::list(&paths)
                    ),
                    String::new(),
                ));
            }
            tree = after;
        }
    }

    /// A gate runs the agent's code, so what it changes is held to the agent's rules.
    fn vet(&self, draft: &Draft, tree: &Oid, gate: &Gate) -> Step<()> {
        if *tree == draft.tree {
            return Ok(());
        }
        let (site, objects) = (self.site, self.objects());
        let definitions =
            Definitions::of(&draft.gates, &objects.snapshot(&draft.tree), &site.stack(&draft.tree).folder);
        let marks = |text: &Option<String>| {
            Plan::parse(&site.target.plan.name, text.as_ref()?.as_bytes())
                .ok()
                .map(|plan| plan.tasks.iter().map(|task| task.mark).collect::<Vec<_>>())
        };
        let mut faults = Vec::new();
        for delta in objects.diff(&draft.tree, tree)? {
            let change = objects.change(&delta)?;
            let is_tooling = change.is_cosmetic()
                || paths::is_lock_file(&delta.path)
                || site.changed_by_gates.get().is_some_and(|paths| paths.contains(&delta.path));
            // What the proposal itself weakens is before the verifier, which sees the commit. A hook is the user's own.
            let old = site.repo.blob(&draft.parents[0], &delta.path)?.map(|blob| objects.text(&blob.0)).transpose()?;
            let weakens = |new: &Option<String>| {
                *new != old
                    && Change { path: delta.path.clone(), old: old.clone(), new: new.clone() }
                        .weakens(&definitions)
                        .is_some()
            };
            let is_off_limits = !is_tooling
                && (site.is_protected(&delta.path)
                    || gate.origin != Origin::Hook && weakens(&change.new) && !weakens(&change.old));
            let changes_ticks = delta.path == site.target.plan.name && marks(&change.old) != marks(&change.new);
            faults.extend(site.forbidden(&delta, &change)?.or((is_off_limits || changes_ticks).then_some(delta.path)));
        }
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Halt::red(
                gate,
                format!("Running the gates changed what they must not: {}", text::list(&faults)),
                String::new(),
            ))
        }
    }
}
