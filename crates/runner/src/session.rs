//! A live run's hold on its journal and slots. Jobs run on threads of their own, and report back with events.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ralph_core::run::{CheckOutcome, Ending, Entry, Event, JobKind};
use ralph_core::text;

use crate::disk::{self, Lock};
use crate::error::{Error, Result};
use crate::job::Bench;
use crate::ledger::{Ledger, Update, Watcher};
use crate::process::{Cancel, Process};
use crate::site::Site;
use crate::slot::{Pool, Slot};
use crate::{control, system};

/// How often the inbox is looked at.
const POLL: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub enum Message {
    Event(Event),
    /// A job is over, and gives its slot back with the event that says what came of it.
    Done(usize, Box<Slot>, Result<Event>),
}

/// Where signals go. With no session, a signal ends ralph at once.
static LISTENER: Mutex<Option<Sender<Message>>> = Mutex::new(None);

fn listen(listener: Option<Sender<Message>>) {
    static HANDLER: Once = Once::new();
    let current = || LISTENER.lock().unwrap_or_else(PoisonError::into_inner);
    *current() = listener;
    HANDLER.call_once(|| {
        let handle = move |number| match current().as_ref() {
            Some(listener) => _ = listener.send(Message::Event(Event::Stopping { ending: Ending::Signal { number } })),
            None => std::process::exit(128 + i32::from(number)),
        };
        // Without the handler a signal is a kill, which a run survives too.
        system::on_signal(handle).ok();
    });
}

/// The locks of a live run.
pub struct Hold {
    _live: Lock,
    /// Passed to git commands that write, which finish even if ralph is killed.
    pub git: Arc<Lock>,
}

impl Hold {
    /// `None` if the run is live.
    pub fn take(run: &crate::journal::RunFolder) -> Result<Option<Self>> {
        let Some(live) = Lock::take(&run.lock(), Lock::MOMENT)? else { return Ok(None) };
        let git = Lock::take(&run.path.join("git"), Duration::from_mins(5))?;
        let git = git.ok_or_else(|| {
            Error::refused("a git command of an earlier run is still at work", "end it, and run again")
        })?;
        Ok(Some(Self { _live: live, git: Arc::new(git) }))
    }
}

pub fn already_live(what: &str) -> Error {
    Error::refused(
        format!("a run of {what} is already live"),
        "see it with `ralph status`, or end it with `ralph stop`",
    )
}

pub struct Session {
    pub site: Arc<Site>,
    pub ledger: Ledger,
    pub pool: Pool,
    /// The slots that no job has, by the number that the schedule knows them by.
    pub idle: HashMap<usize, Slot>,
    pub sender: Sender<Message>,
    pub hold: Hold,
    running: HashMap<usize, Cancel>,
    receiver: Receiver<Message>,
    awake: Cancel,
    polled: Instant,
    published: Vec<u8>,
}

impl Session {
    pub fn open(site: Site, watcher: Option<Watcher>) -> Result<Self> {
        let hold = Hold::take(&site.run)?.ok_or_else(|| already_live(&site.target.plan.name))?;
        let (ledger, pool) =
            (Ledger::open(&site.run, watcher)?, Pool::open(site.repo.clone(), &site.run.name, hold.git.clone())?);
        // What was sent to an earlier invocation is not meant for this one.
        disk::remove(&site.run.inbox())?;
        let ((sender, receiver), awake) = (mpsc::channel(), Cancel::default());
        listen(Some(sender.clone()));
        if let Some(command) = system::keep_awake() {
            let (process, awake) = (Process::new(command, &site.repo.root, None), awake.clone());
            std::thread::spawn(move || process.output(&awake));
        }
        let (site, idle, running) = (Arc::new(site), HashMap::new(), HashMap::new());
        Ok(Self {
            site,
            ledger,
            pool,
            idle,
            sender,
            hold,
            running,
            receiver,
            awake,
            polled: Instant::now(),
            published: Vec::new(),
        })
    }

    /// How the names of the next job's logs start.
    pub fn next_log(&self, task: Option<&str>, what: impl std::fmt::Display) -> String {
        let task = task.map(|task| text::slug(task, 32) + "-").unwrap_or_default();
        format!("{:04}-{task}{what}", self.ledger.state.calls + self.ledger.state.checks + 1)
    }

    /// Runs `job` in a slot. The event that starts it has been recorded.
    pub fn start(
        &mut self,
        number: usize,
        log: String,
        job: impl FnOnce(&mut Bench) -> Result<Event> + Send + 'static,
    ) {
        let mut slot = match self
            .ledger
            .require_written()
            .and_then(|()| self.idle.remove(&number).map_or_else(|| self.pool.claim(), Ok))
        {
            Ok(slot) => slot,
            Err(error) => return self.abandon(number, &error),
        };
        let (site, sender, cancel) =
            (self.site.clone(), self.sender.clone(), self.running.entry(number).or_default().clone());
        std::thread::spawn(move || {
            let work = AssertUnwindSafe(|| job(&mut Bench::new(&site, &mut slot, number, log, &cancel, &sender)));
            let result = catch_unwind(work)
                .unwrap_or_else(|_| Err(Error::refused("ralph has met a fault of its own", "please report it")));
            sender.send(Message::Done(number, Box::new(slot), result)).ok()
        });
    }

    /// Runs one job to its end, and gives what it gave beside its event. `None` if it broke the run off.
    pub fn perform<T: Send + 'static>(
        &mut self,
        log: String,
        job: impl FnOnce(&mut Bench) -> Result<(Event, T)> + Send + 'static,
    ) -> Option<T> {
        let (sender, value) = mpsc::channel();
        self.start(0, log, move |bench| job(bench).map(|(event, value)| (sender.send(value), event).1));
        self.finish_jobs();
        value.try_recv().ok()
    }

    pub fn finish_jobs(&mut self) {
        while !self.running.is_empty() {
            self.wait(None);
        }
    }

    /// Frees the slot of a job that could not be done, and stops the run.
    fn abandon(&mut self, slot: usize, error: &Error) {
        self.ledger.break_off(error);
        let is_check = self.ledger.state.jobs.get(&slot).is_some_and(|job| matches!(job.kind, JobKind::Check { .. }));
        self.ledger.record(if is_check {
            Event::CheckEnded { slot, outcome: CheckOutcome::Cancelled }
        } else {
            Event::Interrupted { slot, error: None }
        });
    }

    /// Waits for something to happen, for a moment at most, and takes in all that has.
    pub fn wait(&mut self, until: Option<Timestamp>) {
        self.cancel_unwanted();
        let left = until.map_or(POLL, |until| Timestamp::now().duration_until(until).try_into().unwrap_or_default());
        if let Ok(message) = self.receiver.recv_timeout(left.min(POLL)) {
            self.handle(message);
        }
        self.take_in();
    }

    /// Takes in what has happened, without waiting.
    pub fn take_in(&mut self) {
        while let Ok(message) = self.receiver.try_recv() {
            self.handle(message);
        }
        if self.polled.elapsed() >= POLL / 2 {
            self.polled = Instant::now();
            let site = self.site.clone();
            control::receive(&site.run, |event| self.ledger.record(event));
            self.publish_activity();
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Event(event) => self.ledger.record(event),
            Message::Done(number, mut slot, result) => {
                self.running.remove(&number);
                // A slot whose work the journal does not know of stays marked, for the next run to save.
                match result
                    .map(|event| self.ledger.record(event))
                    .and_then(|()| self.ledger.require_written())
                    .and_then(|()| slot.set_pending(None))
                {
                    Ok(()) => {}
                    Err(error) => self.abandon(number, &error),
                }
                self.idle.insert(number, *slot);
            }
        }
    }

    fn cancel_unwanted(&self) {
        let state = &self.ledger.state;
        for (slot, job) in &state.jobs {
            let is_skipped = job.task.as_ref().is_some_and(|task| state.steering.skipped.contains(task));
            if is_skipped
                || matches!(job.kind, JobKind::Check { dropped: true, .. })
                || state.stopping.as_ref().is_some_and(Ending::is_urgent)
            {
                self.running.get(slot).into_iter().for_each(Cancel::cancel);
            }
        }
    }

    /// What is too fleeting for the journal, for views in other processes.
    fn publish_activity(&mut self) {
        let jobs: BTreeMap<_, _> =
            self.ledger.state.jobs.iter().map(|(slot, job)| (slot, (job.since, &job.activity, &job.log))).collect();
        let bytes = serde_json::to_vec(&jobs).expect("the activity is JSON");
        if bytes != self.published && disk::swap(&self.site.run.activity(), &bytes).is_ok() {
            self.published = bytes;
        }
    }

    pub fn close(mut self, ending: Ending) -> Ending {
        self.finish_jobs();
        self.take_in();
        self.ledger.record(Event::RunEnded { ending: ending.clone() });
        let (notifier, watcher) = (self.ledger.notifier.take(), self.ledger.watcher.take());
        let late = std::mem::replace(&mut self.receiver, mpsc::channel().1);
        drop(self);
        notifier.into_iter().for_each(crate::notify::Notifier::finish);
        for (message, watcher) in late.try_iter().zip(watcher.iter().cycle()) {
            if let Message::Event(event @ Event::Notice { .. }) = message {
                watcher.send(Update::Entry(Entry { event, at: Timestamp::now() })).ok();
            }
        }
        ending
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.awake.cancel();
        listen(None);
    }
}
