//! Which branch a run lands on, and where that starts.

use std::sync::Arc;

use ralph_core::plan::{Mark, Plan};
use ralph_core::run::{Oid, Seen, State};

use crate::error::{Error, Result};
use crate::git::Repo;
use crate::journal::RunFolder;
use crate::own::Comparison;
use crate::target::Target;

#[derive(Debug)]
pub struct Branch {
    pub name: String,
    /// Without commits, a ref of ralph's own stands in for the branch.
    pub reference: String,
    pub run: RunFolder,
    /// What its journal holds so far.
    pub state: State,
    /// Where the ref is now, and where the run starts from.
    pub found: Option<Oid>,
    pub tip: Oid,
    pub base: Option<String>,
    /// It is new, or has moved up to HEAD.
    pub anew: bool,
    /// The branches of other runs.
    pub foreign: Vec<String>,
}

impl Branch {
    /// `users` is the user's version of the plan. Also gives the plan as the run will find it. Changes no ref.
    pub fn choose(
        repo: &Arc<Repo>,
        wanted: &str,
        target: &Target,
        users: &Plan,
        commits: bool,
    ) -> Result<(Self, Plan)> {
        let is_valid = repo.git().arg("check-ref-format").arg(format!("refs/heads/{wanted}")).succeeds()?;
        if !is_valid || wanted.starts_with('-') || wanted == "HEAD" {
            return Err(Error::refused(
                format!("`{wanted}` cannot be the name of a branch"),
                "choose another with --branch",
            ));
        }
        let numbered = |number: usize| if number == 1 { wanted.to_owned() } else { format!("{wanted}-{number}") };
        let has_run =
            |number: &usize| RunFolder::of(repo, &target.plan.name, &numbered(*number), commits).journal().exists();
        let mut number = (2..).take_while(has_run).last().unwrap_or(1);
        loop {
            let branch = Self::look_at(repo, numbered(number), target, commits)?;
            let plan = branch.plan(repo, target, users)?;
            if users.is_complete() || target.reviewed.is_some() || !commits || !branch.was_squashed(repo, users)? {
                return Ok((branch, plan));
            }
            number += 1;
        }
    }

    fn look_at(repo: &Repo, name: String, target: &Target, commits: bool) -> Result<Self> {
        let run = RunFolder::of(repo, &target.plan.name, &name, commits);
        let (state, runs) = (run.state()?, RunFolder::all(repo));
        let reference = run.reference(&name, commits);
        let (found, mut head) = (repo.objects.resolve(&reference)?, repo.head()?);
        let is_on_it = head.as_ref() == Some(&name);
        // The checkout follows another run, or is its slot.
        let holds = |start: &ralph_core::run::Start| {
            start.settings.commits()
                && head.as_ref().map_or(start.settings.in_place == Some(true), |head| *head == start.branch)
        };
        if let Some((_, first)) = runs.iter().find(|(other, start)| !is_on_it && other.is_live() && holds(start)) {
            head = first.base.clone().or(head);
        }
        let from = head.as_ref().map_or_else(|| repo.head_commit(), |head| repo.branch(head))?;
        let from = from.ok_or_else(|| Error::refused("the checkout has no commit", "commit something first"))?;
        let tip = match &found {
            None => from.clone(),
            Some(tip) if !commits => with_delivered(repo, &from, tip, &state)?,
            Some(tip)
                if !is_on_it
                    && *tip != from
                    && repo.is_ancestor(tip, &from)?
                    && repo.default_branch().as_ref() != Some(&name) =>
            {
                from.clone()
            }
            Some(tip) => tip.clone(),
        };
        let anew = found.as_ref() != Some(&tip);
        let remembered = || {
            Some(&state.start)
                .into_iter()
                .chain(runs.iter().map(|(_, start)| start))
                .filter(|start| start.branch == name)
                .find_map(|start| start.base.clone())
        };
        let base = remembered()
            .filter(|_| !anew)
            .or(head.filter(|_| !is_on_it))
            .or_else(|| repo.default_branch())
            .filter(|base| *base != name);
        let foreign = runs
            .iter()
            .map(|(_, start)| start.branch.clone())
            .filter(|other| *other != name && Some(other) != base.as_ref())
            .collect();
        Ok(Self { name, reference, run, state, found, tip, base, anew, foreign })
    }

    /// Whether a run of this plan without commits has left work in the checkout, and the user has committed nothing since.
    pub fn has_uncommitted_work(repo: &Repo, wanted: &str, target: &Target) -> Result<bool> {
        if !RunFolder::of(repo, &target.plan.name, wanted, false).journal().exists() {
            return Ok(false);
        }
        let (branch, head) =
            (Self::look_at(repo, wanted.to_owned(), target, false)?, repo.head_commit()?.unwrap_or_default());
        Ok(branch.tip != head && branch.found.map(|found| repo.is_ancestor(&head, &found)).transpose()? == Some(true))
    }

    /// What ralph last saw in the checkout, as far as it still holds.
    pub fn seen(&self, target: &Target) -> Seen {
        let mut seen = self.state.seen.clone().unwrap_or_default();
        let is_kept = |name: &String| target.own_files().any(|file| file.kept && file.name == *name);
        seen.kept.retain(|name, _| is_kept(name));
        if self.anew {
            seen.files.retain(|name, _| is_kept(name));
            (seen.taken, seen.delivered) = (Vec::new(), None);
        }
        seen
    }

    fn plan(&self, repo: &Repo, target: &Target, users: &Plan) -> Result<Plan> {
        let (head, seen) = (repo.place()?, self.seen(target));
        let head_is_foreign = head.as_ref().is_some_and(|head| self.foreign.contains(head));
        let comparison = Comparison {
            repo,
            tip: Some(&self.tip),
            seen: &seen,
            head: head.as_deref(),
            head_is_foreign,
            live: false,
            stores: false,
        };
        match comparison.preview(&target.plan)?.filter(|bytes| *bytes != users.bytes()) {
            Some(bytes) => Plan::parse(&target.plan.name, &bytes)
                .map_err(|faults| Error::input(&format!("{}:{}", self.name, target.plan.name), &bytes, faults)),
            None => Ok(users.clone()),
        }
    }

    /// Whether its run is complete and has reached HEAD by some other way than a merge.
    fn was_squashed(&self, repo: &Repo, users: &Plan) -> Result<bool> {
        if !self.state.has_completed()
            || self.anew
            || repo.head()?.as_ref() == Some(&self.name)
            || repo.head_commit()?.as_ref() == Some(&self.tip)
        {
            return Ok(false);
        }
        let name = &self.state.start.plan;
        let plan_at = |commit: &str| {
            Ok::<_, Error>(
                repo.objects
                    .read(&format!("{commit}:{name}"))?
                    .and_then(|bytes| Plan::parse(name, &bytes).ok())
                    .unwrap_or_default(),
            )
        };
        let (at_tip, at_head) = (plan_at(&self.tip.0)?, plan_at("HEAD")?);
        let landed = self
            .state
            .tallies
            .iter()
            .filter(|(_, tally)| tally.commit.is_some())
            .filter_map(|(id, _)| users.counterpart(at_tip.task(id)?));
        let in_head: Vec<_> =
            landed.map(|task| at_head.counterpart(task).is_some_and(|task| task.mark == Mark::Done)).collect();
        // If the plan still has its tasks and HEAD has none of their ticks, it is simply not merged yet.
        Ok(in_head.is_empty() || in_head.contains(&true))
    }
}

/// Where a run without commits goes on from: HEAD, with the user's present version of every file that it has delivered.
fn with_delivered(repo: &Repo, head: &Oid, tip: &Oid, state: &State) -> Result<Oid> {
    let is_delivered =
        state.seen.as_ref().and_then(|seen| seen.delivered.as_ref()) == Some(tip) && state.landing.is_none();
    let Some(fork) = repo.merge_base(head, tip).filter(|_| is_delivered) else { return Ok(tip.clone()) };
    let deltas = repo.objects.diff(&fork, tip)?;
    let edits = deltas.iter().map(|delta| Ok((&delta.raw[..], repo.on_disk(delta)?))).collect::<Result<Vec<_>>>()?;
    match repo.objects.edit(head, &edits)? {
        tree if tree == repo.objects.tree_of(head)? => Ok(head.clone()),
        tree if tree == repo.objects.tree_of(tip)? && fork == *head => Ok(tip.clone()),
        tree => repo.objects.write_commit(&tree, head, "The work so far"),
    }
}
