//! Pushing the branch: never by force, and never in the run's way.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use ralph_core::run::Event;
use ralph_core::text;

use crate::git::{Git, Repo};
use crate::process::Cancel;
use crate::session::Message;

const TIMEOUT: Duration = Duration::from_mins(10);

/// Gives the remote, or `None` if there is none. The user's `pre-push` hook applies.
pub fn push(repo: &Repo, branch: &str, cancel: &Cancel) -> Result<Option<String>, String> {
    let Some(remote) = repo.remote_of(branch) else { return Ok(None) };
    let git = Git::as_configured(&repo.root).args([
        "push",
        "-q",
        "--",
        &remote,
        &format!("refs/heads/{branch}:refs/heads/{branch}"),
    ]);
    git.env("GIT_TERMINAL_PROMPT", "0")
        .kept(Some(TIMEOUT))
        .output(cancel)
        .map(|_| Some(remote))
        .map_err(|why| format!("{branch} could not be pushed: {}", text::head(&text::one_line(&why), 500)))
}

pub struct Pusher {
    requests: Sender<()>,
    thread: JoinHandle<()>,
    pub cancel: Cancel,
}

impl Pusher {
    pub fn start(repo: Arc<Repo>, branch: String, warnings: Sender<Message>) -> Self {
        let ((requests, wanted), cancel) = (mpsc::channel(), Cancel::default());
        let leash = cancel.clone();
        let thread = std::thread::spawn(move || {
            while wanted.recv().is_ok() {
                // One push serves all the landings so far.
                wanted.try_iter().for_each(drop);
                let failure = push(&repo, &branch, &leash).err().filter(|_| !leash.is_cancelled());
                failure.map(|why| warnings.send(Message::Event(Event::warning(why))).ok());
            }
        });
        Self { requests, thread, cancel }
    }

    pub fn request(&self) {
        self.requests.send(()).ok();
    }

    /// Waits for the last push, for as long as `is_wanted` says.
    pub fn finish(self, mut is_wanted: impl FnMut() -> bool) {
        drop(self.requests);
        while !self.thread.is_finished() && is_wanted() {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.cancel.cancel();
        self.thread.join().ok();
    }
}
