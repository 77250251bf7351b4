//! Showing a run as it happens. A view has its own thread and its own fold of the events, so it cannot hold the run up.

mod footer;
pub mod narration;
pub mod summary;

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use footer::Footer;
use ralph_core::agent::Usage;
use ralph_core::run::{Event, State};
use ralph_runner::{Update, Watcher};

use crate::output;

/// What all the runs and steps of this process have used.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    pub usage: Usage,
    pub calls: u32,
    pub attempts: u32,
}

static SPENT: LazyLock<Mutex<Spent>> = LazyLock::new(Mutex::default);

pub fn spent() -> Spent {
    *SPENT.lock().expect("no view has panicked")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    Lines,
    /// As `Lines`, for a run after which the command goes on.
    Step,
    Json,
    /// For `ralph start`, which waits to hear that the run has begun.
    Announcement,
}

impl View {
    pub fn has_lines(self) -> bool {
        matches!(self, Self::Lines | Self::Step)
    }

    /// Shows what `work` reports, and gives its result with the state that it ended in.
    pub fn show<T>(self, work: impl FnOnce(Watcher) -> T) -> (T, State) {
        let (watcher, updates) = mpsc::channel();
        let view = std::thread::spawn(move || self.follow(&updates));
        (work(watcher), view.join().unwrap_or_default())
    }

    fn follow(self, updates: &Receiver<Update>) -> State {
        let is_capable = std::io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
        let (mut state, mut footer, mut run) =
            (State::default(), (self.has_lines() && is_capable).then(Footer::new), None);
        loop {
            match updates.recv_timeout(Duration::from_millis(if footer.is_some() { 250 } else { 60_000 })) {
                Ok(Update::Opened(folder, earlier)) => (run, state) = (Some(folder), *earlier),
                Ok(Update::Plan(plan)) => state.set_plan(plan),
                Ok(Update::Entry(entry)) => {
                    match (self, &footer, &entry.event) {
                        (Self::Json, ..) => output::print_json(&entry),
                        (Self::Announcement, _, Event::RunStarted(start)) if !start.branch.is_empty() => {
                            complain!("");
                            run.iter().for_each(|run| output::print_json(&(&run.name, run.path.to_string_lossy())));
                        }
                        (Self::Announcement, ..) => {}
                        (_, Some(footer), event) => {
                            narration::tell(&state, event).into_iter().for_each(|line| footer.print_above(&line))
                        }
                        // With no footer to show it in, what an agent does gets lines of its own.
                        (_, None, Event::Activity { slot, text }) => {
                            say!("{}", narration::about(&state, *slot, &output::dim(text)))
                        }
                        (_, None, event) => narration::tell(&state, event).into_iter().for_each(|line| say!("{line}")),
                    }
                    let (before, mut spent) = (state.iteration, SPENT.lock().expect("no view has panicked"));
                    state.apply(entry.at, &entry.event);
                    match entry.event {
                        Event::CallEnded { usage, .. } => {
                            spent.usage += usage;
                            spent.calls += 1;
                        }
                        Event::RunStarted(_) => {}
                        _ => spent.attempts = (spent.attempts + state.iteration).saturating_sub(before),
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return state,
            }
            footer.iter_mut().for_each(|footer| footer.update(&state));
        }
    }
}
