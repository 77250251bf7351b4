//! Showing a run as it happens. A view has its own thread and its own fold of the events, so it cannot hold the run up.

mod footer;
pub mod narration;
pub mod summary;

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use footer::Footer;
use ralph_core::run::{Event, State};
use ralph_runner::{Update, Watcher};

use crate::output;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    Lines,
    Json,
    /// For `ralph start`, which waits to hear that the run has begun.
    Announcement,
}

impl View {
    /// Shows what `work` reports, and gives its result with the state that it ended in.
    pub fn show<T>(self, work: impl FnOnce(Watcher) -> T) -> (T, State) {
        let (watcher, updates) = mpsc::channel();
        let view = std::thread::spawn(move || self.follow(&updates));
        (work(watcher), view.join().unwrap_or_default())
    }

    fn follow(self, updates: &Receiver<Update>) -> State {
        let is_capable = std::io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
        let (mut state, mut footer, mut run) =
            (State::default(), (self == Self::Lines && is_capable).then(Footer::new), None);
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
                        (Self::Lines, Some(footer), event) => {
                            narration::tell(&state, event).into_iter().for_each(|line| footer.print_above(&line))
                        }
                        // With no footer to show it in, what an agent does gets lines of its own.
                        (Self::Lines, None, Event::Activity { slot, text }) => {
                            say!("{}", narration::about(&state, *slot, &output::dim(text)))
                        }
                        (Self::Lines, None, event) => {
                            narration::tell(&state, event).into_iter().for_each(|line| say!("{line}"))
                        }
                    }
                    state.apply(entry.at, &entry.event);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return state,
            }
            footer.iter_mut().for_each(|footer| footer.update(&state));
        }
    }
}
