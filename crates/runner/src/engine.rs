//! The dispatcher: it asks the schedule what to do, and does it.

use jiff::Timestamp;
use ralph_core::agent::Role;
use ralph_core::document;
use ralph_core::run::{Action, CheckOutcome, Ending, Event, Oid, Seen, Stage, TaskRef, schedule};
use ralph_core::text;

use crate::branch::Branch;
use crate::checkout::{Checkout, move_ref};
use crate::disk::{self, Lock};
use crate::error::{Error, Result};
use crate::job::{Assignment, Casting, Draft, outcome};
use crate::ledger::Watcher;
use crate::notify::Notifier;
use crate::prepare::Prepared;
use crate::push::Pusher;
use crate::session::{Session, already_live};
use crate::site::Site;
use crate::{own, recover};

struct Engine {
    session: Session,
    checkout: Checkout,
    pusher: Option<Pusher>,
}

/// A commit that has passed the gates, and that merges the run's branch into `base`, whose tip is `from`.
struct Merge {
    base: String,
    from: Oid,
    commit: Oid,
}

impl Prepared {
    /// Runs the plan until it is complete, or has to stop.
    pub fn run(mut self, watcher: Watcher) -> Result<Ending> {
        let mut notices = Vec::from_iter(self.notice.take().map(Event::notice));
        if self.branch.is_none() {
            notices.push(Event::notice(self.project.make_first_commit()?));
            self = Self::look(&self.project, &self.request)?;
        }
        let (repo, branch) = (self.project.repo()?.clone(), self.branch.take().expect("there is a commit"));
        let lock = |what: &str| {
            Lock::take(&repo.store().join("locks").join(text::file_name(what)), Lock::MOMENT)?
                .ok_or_else(|| already_live(what))
        };
        let _locks = (lock(&self.target.plan.name)?, lock(&branch.reference)?);
        if self.is_new_task {
            disk::swap(&self.target.plan.path, self.plan.bytes())?;
        }
        let start = self.start(&branch);
        let site = Site::open(&self.project, branch.run.clone(), self.config, self.target, self.cast)?.on(&branch.name);
        let mut session = Session::open(site, Some(watcher))?;
        let (site, git_lock) = (session.site.clone(), session.hold.git.clone());
        let mut checkout = Checkout::new(site.clone(), &branch, git_lock.clone());
        if site.in_place() {
            checkout.require_free(&branch.tip)?;
        }
        // If a git command of a killed run has moved it since it was looked at, the first sync takes that up.
        if branch.anew {
            move_ref(&repo, &branch.reference, branch.found.as_ref(), &branch.tip, &git_lock)?;
        }
        let landing = session.ledger.state.landing.clone();
        session.ledger.notifier = Some(Notifier::new(
            site.config.notify.clone(),
            repo.root.clone(),
            site.run.clone(),
            session.sender.clone(),
        ));
        session.ledger.set_plan(self.plan);
        session.ledger.record(Event::RunStarted(Box::new(start)));
        notices.into_iter().chain(site.notices()).for_each(|notice| session.ledger.record(notice));
        let pusher = (site.config.settings.push == Some(true))
            .then(|| Pusher::start(repo.clone(), branch.name.clone(), session.sender.clone()));
        let mut engine = Engine { session, checkout, pusher };
        let ending = engine.begin(branch, landing).and_then(|()| engine.dispatch());
        let ending = engine.or_broken(ending);
        let ending = engine.finish(ending);
        let ending = engine.or_broken(ending);
        Ok(engine.session.close(ending))
    }
}

impl Engine {
    fn or_broken(&mut self, result: Result<Ending>) -> Ending {
        result.unwrap_or_else(|error| {
            self.session.ledger.break_off(&error);
            self.session.finish_jobs();
            self.session.ledger.state.stopping.clone().expect("the run was broken off")
        })
    }

    fn begin(&mut self, branch: Branch, landing: Option<(String, Oid)>) -> Result<()> {
        let Session { site, ledger, pool, idle, .. } = &mut self.session;
        let mut seen = branch.seen(&site.target);
        seen.delivered = seen.delivered.or((!site.config.settings.commits()).then(|| branch.tip.clone()));
        if seen != Seen::default() || ledger.state.seen.is_some() {
            ledger.record(Event::CheckoutSeen(seen));
        }
        let tip = site.repo.objects.resolve(&branch.reference)?.unwrap_or(branch.tip);
        if let Some((task, commit)) = landing.filter(|(_, commit)| site.repo.is_ancestor(commit, &tip).unwrap_or(false))
        {
            self.checkout.confirm(ledger, &task, &commit)?;
        }
        pool.claim_interrupted()?.iter_mut().try_for_each(|slot| recover::slot(&site.repo, ledger, slot, &site.run))?;
        self.checkout.sync(ledger, false)?;
        if site.in_place() {
            idle.insert(0, self.checkout.occupy(ledger, pool)?);
        } else if site.config.settings.commits()
            && !ledger.state.is_complete()
            && let Err(why) = self.checkout.attach(ledger)?
        {
            ledger.record(Event::notice(format!(
                "the checkout is left alone ({why}); the work goes to the branch {}",
                branch.name
            )));
        }
        Ok(())
    }

    fn dispatch(&mut self) -> Result<Ending> {
        let mut is_synced = true;
        loop {
            self.session.take_in();
            let ledger = &mut self.session.ledger;
            let action = schedule(&ledger.state, Timestamp::now());
            let needs_sync = match &action {
                Action::Call { role, .. } => role.attempts(),
                Action::End(ending) => !matches!(ending, Ending::Broken { .. }),
                other => matches!(other, Action::Land { .. }),
            };
            if needs_sync && !std::mem::replace(&mut is_synced, true) {
                self.checkout.sync(ledger, true)?;
                self.session.site = self.checkout.site.clone();
                continue;
            }
            is_synced = false;
            match action {
                Action::Record(event) => ledger.record(event),
                Action::Call { slot, role, task, agent, dollars } => {
                    self.call(slot, task, Casting { role, agent, dollars })
                }
                Action::Check { slot, task, parent, stage } => self.check(slot, task, parent, stage),
                Action::Land { task, commit } => {
                    if self.checkout.land(ledger, &task, &commit)? {
                        self.pusher.iter().for_each(Pusher::request);
                    }
                }
                Action::Wait(until) => self.session.wait(until),
                Action::End(ending) => return Ok(ending),
            }
        }
    }

    fn call(&mut self, slot: usize, task: Option<String>, casting: Casting) {
        let (log, ledger) = (self.session.next_log(task.as_deref(), casting.role), &mut self.session.ledger);
        let known = task.as_ref().and_then(|task| ledger.state.plan.task(task));
        let named = known.map(|task| TaskRef {
            id: task.id.clone(),
            title: task.title.clone(),
            fingerprint: task.fingerprint().to_owned(),
        });
        let attempt = known.and_then(|task| ledger.state.record_of(task)).map_or(0, |record| record.attempts)
            + u32::from(casting.role.attempts());
        ledger.record(Event::CallStarted {
            slot,
            role: casting.role,
            task: named,
            attempt,
            agent: casting.agent.clone(),
            log: log.clone(),
        });
        let job = Assignment::new(&ledger.state, task.as_deref());
        self.session.start(slot, log, move |bench| match casting.role {
            Role::Verify => bench.verify(&job, &casting),
            Role::Architect => bench.diagnose(&job, &casting),
            Role::Order => bench.order(&job, &casting),
            Role::Red => bench.challenge(&job, &casting),
            _ => bench.attempt(&job, &casting),
        });
    }

    fn check(&mut self, slot: usize, task: Option<String>, parent: Oid, stage: Stage) {
        let (log, ledger) = (self.session.next_log(task.as_deref(), "check"), &mut self.session.ledger);
        ledger.record(Event::CheckStarted { slot, task: task.clone(), parent: parent.clone(), stage: stage.clone() });
        let job = Assignment::new(&ledger.state, task.as_deref());
        self.session.start(slot, log, move |bench| {
            if task.is_some() { bench.check_task(&job, &parent, &stage) } else { bench.check_tip(&job, &stage) }
        });
    }

    fn finish(&mut self, mut ending: Ending) -> Result<Ending> {
        let settings = &self.session.site.config.settings;
        let merge =
            if ending == Ending::Complete && settings.merge == Some(true) { self.prove_merge() } else { Ok(Ok(None)) };
        let Session { ledger, idle, .. } = &mut self.session;
        // With unsaved work in it, the checkout stays as it is for the next run to save.
        if let Some(slot) = idle.get_mut(&0).filter(|slot| slot.is_checkout() && slot.pending().is_none()) {
            self.checkout.vacate(ledger, slot)?;
        }
        self.checkout.catch_up(ledger)?;
        let merged = match merge? {
            Ok(Some(Merge { base, from, commit })) => {
                let moved = self.checkout.advance_base(ledger, &base, &from, &commit)?;
                moved.map(|()| ledger.record(Event::notice(format!("merged into {base} as {}", commit.short()))))
            }
            other => other.map(drop),
        };
        if let Err(why) = merged.map_err(|why| format!("nothing was merged: {why}")).and(self.checkout.deliver(ledger)?)
        {
            match ending {
                Ending::Complete => {
                    ending =
                        ledger.state.stopping.clone().filter(Ending::is_urgent).unwrap_or(Ending::Undelivered { why })
                }
                _ => ledger.record(Event::warning(why)),
            }
        }
        if let Some(pusher) = self.pusher.take() {
            pusher.request();
            pusher.finish(|| {
                self.session.take_in();
                !self.session.ledger.state.stopping.as_ref().is_some_and(Ending::is_urgent)
            });
        }
        Ok(ending)
    }

    /// `None` if the base has the work already. The inner error says why there can be no merge.
    fn prove_merge(&mut self) -> Result<Result<Option<Merge>, String>> {
        let (site, state) = (self.session.site.clone(), &self.session.ledger.state);
        let (repo, tip, branch) = (&site.repo, state.tip.clone(), &state.start.branch);
        let review = own::read(repo, own::ours(repo, &site.target.review, Some(&tip), state.seen.as_ref())?.as_ref())?
            .unwrap_or_default();
        if let open @ [_, ..] = &document::open_critical(&text::lossy(&review))[..] {
            return Ok(Err(format!("a Critical finding is open ({}); run `ralph address`", text::list(open))));
        }
        let Some(base) = state.start.base.clone() else { return Ok(Err(format!("{branch} has no base branch"))) };
        let from = repo.branch(&base)?.ok_or_else(|| {
            Error::refused(format!("the base branch {base} is gone"), format!("merge {branch} by hand"))
        })?;
        if repo.is_ancestor(&tip, &from)? {
            return Ok(Ok(None));
        }
        let merged = repo.merge(&from, &tip)?;
        if !merged.conflicts.is_empty() {
            return Ok(Err(format!(
                "{branch} conflicts with {base} in {}; merge {base} into it, and then run `ralph merge`",
                text::list(&merged.conflicts)
            )));
        }
        let mut gates = site.gates(&state.plan, None, &tip, &merged.tree)?;
        gates.extend(
            state.start.final_gate.clone().filter(|_| repo.objects.tree_of(&tip).is_ok_and(|tree| tree != merged.tree)),
        );
        let draft = Draft {
            tree: merged.tree,
            parents: vec![from.clone(), tip],
            message: site.config.settings.merge_message.clone().unwrap_or(format!("Merge branch '{branch}'")) + "\n",
            gates,
        };
        Ok(self.session.prove(draft, Stage::Merge).map(|commit| Some(Merge { base, from, commit })))
    }
}

impl Session {
    /// Proves a commit that is no task's, or says why it could not.
    pub fn prove(&mut self, draft: Draft, stage: Stage) -> Result<Oid, String> {
        let log = self.next_log(None, "check");
        self.ledger.record(Event::CheckStarted { slot: 0, task: None, parent: draft.parents[0].clone(), stage });
        match self.perform(log, |bench| {
            outcome(bench.prove(draft))
                .map(|outcome| (Event::CheckEnded { slot: 0, outcome: outcome.clone() }, outcome))
        }) {
            Some(CheckOutcome::Green { commit }) => Ok(commit),
            Some(CheckOutcome::Red(red)) => {
                Err(format!("the {} gate (`{}`) is red on the result", red.gate.name, red.gate.command))
            }
            _ => Err(self.ledger.state.stopping.as_ref().map(Ending::to_string).unwrap_or_default()),
        }
    }
}
