//! The branch and the user's checkout: taking up the user's edits, and bringing landings to them.

mod follow;
mod in_place;

use std::sync::Arc;

pub use follow::{fast_forward, move_ref};
pub use in_place::{hand_back, take_back};
use ralph_core::config::Config;
use ralph_core::run::{Event, Oid, Seen};
use ralph_core::text;

use crate::branch::Branch;
use crate::disk::{self, Lock};
use crate::error::{Error, Result};
use crate::git::{Delta, Repo};
use crate::job::{Assignment, Inscription};
use crate::ledger::Ledger;
use crate::own::{self, Comparison};
use crate::process::Cancel;
use crate::site::Site;

/// How many versions of the user's are remembered as taken up.
const TAKEN: usize = 8;

pub struct Checkout {
    /// It is replaced when the user edits the config.
    pub site: Arc<Site>,
    branch: String,
    reference: String,
    foreign: Vec<String>,
    git_lock: Arc<Lock>,
    /// Keeps other runs from switching the checkout.
    claim: Option<Lock>,
    /// Where ralph detached the checkout. While it stays there, ralph tries to bring it back.
    parked: Option<Oid>,
    /// The checkout is the slot, so nothing in it is the user's edit.
    occupied: bool,
    /// The blob of the plan that the state has.
    plan: Option<Oid>,
    /// The blob of the config that the site has.
    config: Option<Oid>,
}

fn seen(ledger: &Ledger) -> Seen {
    ledger.state.seen.clone().unwrap_or_default()
}

fn note(ledger: &mut Ledger, seen: Seen) {
    if ledger.state.seen.as_ref() != Some(&seen) {
        ledger.record(Event::CheckoutSeen(seen));
    }
}

impl Checkout {
    pub fn new(site: Arc<Site>, branch: &Branch, git_lock: Arc<Lock>) -> Self {
        let (reference, foreign) = (branch.reference.clone(), branch.foreign.clone());
        Self {
            site,
            branch: branch.name.clone(),
            reference,
            foreign,
            git_lock,
            claim: None,
            parked: None,
            occupied: false,
            plan: None,
            config: None,
        }
    }

    fn commits(&self) -> bool {
        self.site.config.settings.commits()
    }

    /// Takes up what has happened to the branch and to the plan's own files. `live` is false the first time.
    pub fn sync(&mut self, ledger: &mut Ledger, live: bool) -> Result<()> {
        loop {
            self.look_at_branch(ledger)?;
            if self.occupied || self.take_edits(ledger, live)? {
                break;
            }
        }
        self.try_to_deliver(ledger)?;
        self.load_config(ledger, live)?;
        self.load_plan(ledger)
    }

    fn load_config(&mut self, ledger: &Ledger, live: bool) -> Result<()> {
        let blob =
            own::ours(&self.site.repo, &self.site.target.config, Some(&ledger.state.tip), ledger.state.seen.as_ref())?;
        if std::mem::replace(&mut self.config, blob.clone()) != blob
            && let Some(Ok((config, _))) =
                own::read(&self.site.repo, blob.as_ref())?.filter(|_| live).map(|bytes| Config::parse(&bytes))
        {
            self.site = Arc::new(self.site.with_config(config)?);
        }
        Ok(())
    }

    fn look_at_branch(&mut self, ledger: &mut Ledger) -> Result<()> {
        let (repo, tip) = (&self.site.repo, ledger.state.tip.clone());
        if let Some(base) = ledger.state.start.base.as_ref().filter(|_| self.occupied) {
            take_back(repo, base, &self.git_lock)?;
        }
        match repo.objects.resolve(&self.reference)? {
            Some(now) if now == tip => {}
            // There the agent has the user's repository, and what it does with git lands nothing.
            now if self.occupied => _ = move_ref(repo, &self.reference, now.as_ref(), &tip, &self.git_lock)?,
            Some(tip) => ledger.record(Event::BranchMoved { tip }),
            None => {
                return Err(Error::refused(
                    format!("the branch {} is gone", self.branch),
                    format!("`git branch {} {tip}` brings it back", self.branch),
                ));
            }
        }
        Ok(())
    }

    /// False if the branch moved meanwhile.
    fn take_edits(&mut self, ledger: &mut Ledger, live: bool) -> Result<bool> {
        let (site, tip, before) = (self.site.clone(), ledger.state.tip.clone(), seen(ledger));
        let (repo, head) = (&*site.repo, site.repo.place()?);
        let head_is_foreign = head.as_ref().is_some_and(|head| self.is_foreign(head, ledger));
        let comparison = Comparison {
            repo,
            tip: Some(&tip),
            seen: &before,
            head: head.as_deref(),
            head_is_foreign,
            live,
            stores: true,
        };
        let (mut now, mut edits) = (Seen { head: head.clone(), ..before.clone() }, Vec::new());
        for file in site.target.own_files() {
            let compared = match comparison.compare(file) {
                Err(Error::Input(broken)) => {
                    let line = broken.faults[0]
                        .span
                        .as_ref()
                        .map(|span| format!(":{}", text::line_number(&broken.text, span.start)))
                        .unwrap_or_default();
                    let warning =
                        format!("{}{line}: {}; going on with its last good reading", broken.path, broken.faults[0]);
                    site.is_news(&warning).then(|| ledger.record(Event::warning(warning)));
                    continue;
                }
                compared => compared?,
            };
            now.files.extend(compared.users.clone().map(|users| (file.name.clone(), users)));
            let Some(blob) = compared.edited.map(|bytes| repo.objects.write_blob(&bytes)).transpose()? else {
                continue;
            };
            now.taken.extend(compared.users.filter(|_| !file.kept));
            live.then(|| ledger.record(Event::notice(format!("took up your edit of {}", file.name))));
            if file.kept {
                _ = now.kept.insert(file.name.clone(), blob)
            } else {
                edits.push((file.name.as_str(), blob))
            }
        }
        now.taken.drain(..now.taken.len().saturating_sub(TAKEN));
        if !edits.is_empty() {
            let names: Vec<_> = edits.iter().map(|(name, _)| text::one_line(name)).collect();
            let commit = repo.commit(
                &repo.objects.put(&tip, &edits)?,
                &[&tip],
                &format!("chore: update {}\n", names.join(", ")),
                &Cancel::default(),
            )?;
            // The edit counts as seen only once it is on the branch.
            if !self.advance(ledger, &commit, &mut now)? {
                return Ok(false);
            }
            ledger.record(Event::BranchMoved { tip: commit });
        }
        note(ledger, now);
        Ok(true)
    }

    fn is_foreign(&self, head: &String, ledger: &Ledger) -> bool {
        // Another run may have started since this one.
        let has_run = || {
            crate::journal::RunFolder::all(&self.site.repo)
                .iter()
                .any(|(run, start)| start.branch == *head && run.is_live())
        };
        *head != self.branch
            && ledger.state.start.base.as_ref() != Some(head)
            && (self.foreign.contains(head) || has_run())
    }

    fn load_plan(&mut self, ledger: &mut Ledger) -> Result<()> {
        let (site, state) = (&self.site, &ledger.state);
        let blob = own::ours(&site.repo, &site.target.plan, Some(&state.tip), state.seen.as_ref())?;
        let blob = blob.ok_or_else(|| {
            Error::refused(format!("{} is not on {}", site.target.plan.name, self.branch), "put it back, and run again")
        })?;
        if self.plan.as_ref() != Some(&blob) {
            ledger.set_plan(site.plan(&blob)?);
            self.plan = Some(blob);
        }
        Ok(())
    }

    /// Moves the branch to a commit that has passed. False if the branch has moved, so that it has to be built again.
    pub fn land(&mut self, ledger: &mut Ledger, task: &str, commit: &Oid) -> Result<bool> {
        ledger.record(Event::Landing { task: task.to_owned(), commit: commit.clone() });
        ledger.require_written()?;
        let mut now = seen(ledger);
        let has_moved = self.advance(ledger, commit, &mut now)?;
        note(ledger, now);
        if has_moved {
            self.confirm(ledger, task, commit)?;
            self.try_to_deliver(ledger)?;
            // A repair task is in no file, so the plan may change though its blob does not.
            self.plan = None;
            self.load_plan(ledger)?;
        }
        Ok(has_moved)
    }

    /// The second half of a landing, which can be done again: the files that are never committed get the tick and the notes.
    pub fn confirm(&mut self, ledger: &mut Ledger, task: &str, commit: &Oid) -> Result<()> {
        let (site, target, mut now) = (&self.site, &self.site.target, seen(ledger));
        if target.plan.kept || target.progress.kept {
            let job = Assignment::new(&ledger.state, Some(task));
            let (inscription, parent) =
                (Inscription::new(site, &job), site.repo.parent(commit)?.unwrap_or_else(|| commit.clone()));
            let plan = inscription.plan(now.kept.get(&target.plan.name), &parent, commit)?;
            let progress =
                if target.progress.kept { inscription.progress(now.kept.get(&target.progress.name))? } else { None };
            now.kept.extend(
                [(&target.plan, plan), (&target.progress, progress)]
                    .into_iter()
                    .filter_map(|(file, blob)| Some((file.name.clone(), blob?))),
            );
            note(ledger, now);
        }
        ledger.record(Event::Landed { task: task.to_owned(), commit: commit.clone() });
        Ok(())
    }

    fn try_to_deliver(&mut self, ledger: &mut Ledger) -> Result<()> {
        self.deliver(ledger)?
            .err()
            .filter(|why| self.site.is_news(why))
            .into_iter()
            .for_each(|why| ledger.record(Event::warning(why)));
        Ok(())
    }

    /// Brings the checkout what no branch carries, or says why it cannot: without commits the code, and then the ticks.
    pub fn deliver(&mut self, ledger: &mut Ledger) -> Result<Result<(), String>> {
        let (repo, tip, now) = (&self.site.repo, ledger.state.tip.clone(), seen(ledger));
        let Some(from) = now.delivered.clone().filter(|from| *from != tip && !self.commits() && !self.occupied) else {
            return write_kept(repo, ledger, self.occupied).map(Ok);
        };
        // A run that was killed may have delivered some of it already.
        let deltas = repo.objects.diff(&from, &tip)?;
        let is_there = |delta: &&Delta| {
            delta.old.as_ref().map(|old| &old.oid) != delta.new.as_ref().map(|new| &new.oid)
                && repo.on_disk(delta).is_ok_and(|entry| entry == delta.new)
        };
        let wanted = repo.objects.undo(&tip, deltas.iter().filter(is_there))?;
        let patch = self.site.run.path.join("delivery.patch");
        disk::write(
            &patch,
            repo.git().args(["diff-tree", "-r", "-p", "--binary", "--full-index"]).args([&from, &wanted]).run()?,
        )?;
        if let Err(Error::Git { stderr, .. }) = repo
            .git()
            .args(["apply", "--allow-empty", "--whitespace=nowarn"])
            .arg(&patch)
            .holding(Some(&self.git_lock))
            .run()
        {
            let clash = stderr.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
            return Ok(Err(format!(
                "the work cannot go into the checkout without touching yours ({clash}); `git diff {} {}` shows it",
                from.short(),
                self.reference
            )));
        }
        note(ledger, Seen { delivered: Some(tip), ..now });
        write_kept(repo, ledger, false).map(Ok)
    }
}

/// Writes the run's version of each file that is never committed, unless the user has changed it since it was last seen.
fn write_kept(repo: &Repo, ledger: &mut Ledger, force: bool) -> Result<()> {
    let mut now = seen(ledger);
    for (name, blob) in now
        .kept
        .clone()
        .into_iter()
        .filter(|(name, blob)| force || now.files.get(name) != Some(blob))
        .collect::<Vec<_>>()
    {
        let path = repo.root.join(&name);
        let (users, Some(ours)) = (disk::read_input(&path)?, own::read(repo, Some(&blob))?) else { continue };
        if force || users == own::read(repo, now.files.get(&name))? {
            (users.as_ref() != Some(&ours)).then(|| disk::replace(&path, ours)).transpose()?;
            now.files.insert(name, blob);
        }
    }
    note(ledger, now);
    Ok(())
}
