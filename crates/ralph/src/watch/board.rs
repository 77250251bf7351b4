//! What the dashboard shows, and what its keys do.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use ralph_core::plan::Task;
use ralph_core::run::{Event, State, TaskState};
use ralph_core::text;
use ralph_runner::journal::{Reader, RunFolder};
use ralph_runner::{Result, Sight, disk, system};
use ratatui::crossterm::event::{self, KeyCode, KeyEventKind, KeyModifiers};
use ratatui::widgets::ListState;

use crate::commands::steer::colour_patch;
use crate::output::{self, bold, dim, red};
use crate::view::{narration, summary};

pub const TABS: [&str; 4] = ["Output", "Task", "Diff", "Events"];
const EVENTS_KEPT: usize = 300;
/// A log is shown from its end, and a diff from its start.
const SHOWN: usize = 64 << 10;
const REFRESH: Duration = Duration::from_millis(200);

pub enum Input {
    Terminal(event::Event),
    /// The last line of a command that a key started.
    Said(String),
    Leave(u8),
}

/// A command that waits for a text, or for a yes.
pub struct Question {
    pub prompt: String,
    pub typed: Option<String>,
    words: Vec<String>,
}

pub struct Board {
    pub sight: Sight,
    run: RunFolder,
    reader: Reader,
    pub list: ListState,
    /// The selection goes to the task that is being worked on, until the user moves it.
    pub follows: bool,
    pub tab: usize,
    /// Lines from where the tab starts.
    pub scroll: usize,
    pub help: bool,
    pub question: Option<Question>,
    pub message: String,
    events: VecDeque<String>,
    /// The latest log of each task.
    logs: HashMap<String, String>,
    /// The detail's text, and the task and tab that it is for.
    detail: Option<((usize, usize), String)>,
    polled: Instant,
}

impl Board {
    pub fn new(mut sight: Sight) -> Result<Self> {
        let (run, plan) = (sight.run()?.clone(), sight.state.plan.clone());
        sight.state = State::default();
        sight.state.plan = plan;
        let (reader, list, polled) = (run.reader(), ListState::default().with_selected(Some(0)), Instant::now());
        let mut board = Self {
            sight,
            run,
            reader,
            list,
            follows: true,
            tab: 0,
            scroll: 0,
            help: false,
            question: None,
            message: String::new(),
            events: VecDeque::new(),
            logs: HashMap::new(),
            detail: None,
            polled,
        };
        board.read()?;
        Ok(board)
    }

    /// Says whether there is anything new to show.
    pub fn poll(&mut self) -> Result<bool> {
        if self.polled.elapsed() < REFRESH { Ok(false) } else { self.read() }
    }

    fn read(&mut self) -> Result<bool> {
        let (is_live, state, mut is_news, mut has_moved) = (self.run.is_live(), &mut self.sight.state, false, false);
        self.reader.read(|entry| {
            let line = if let Event::Landed { task, commit } = &entry.event {
                Some(narration::landed(state, task, commit))
            } else {
                narration::tell(state, &entry.event)
            };
            self.events.extend(line.map(|line| format!("{} {line}", dim(output::local_time(entry.at, "%T")))));
            self.events.drain(..self.events.len().saturating_sub(EVENTS_KEPT));
            match &entry.event {
                Event::CallStarted { task: Some(task), log, .. } => {
                    _ = self.logs.insert(task.id.clone(), format!("{log}.log"))
                }
                Event::GateEnded { task: Some(task), result, .. } => {
                    _ = self.logs.insert(task.clone(), result.log.clone())
                }
                Event::Landed { .. }
                | Event::BranchMoved { .. }
                | Event::RunStarted(_)
                | Event::CheckoutSeen(_)
                | Event::Undone { .. } => has_moved = true,
                _ => {}
            }
            state.apply(entry.at, &entry.event);
            is_news = true;
        })?;
        let was_live = std::mem::replace(&mut self.sight.live, is_live && self.sight.state.ending.is_none());
        if let Some(Err(error)) = has_moved.then(|| self.sight.refresh()) {
            self.message = error.to_string();
        }
        self.sight.read_activity();
        let (sight, tasks) = (&self.sight, &self.sight.state.plan.tasks);
        let first = |wanted| tasks.iter().position(|task| sight.task_state(task) == wanted);
        if self.follows && self.selected().is_none_or(|task| sight.task_state(task) != TaskState::Running) {
            self.list.select(
                first(TaskState::Running)
                    .or(first(TaskState::Blocked).filter(|_| !sight.live))
                    .or(self.list.selected()),
            );
        }
        self.detail.take_if(|_| is_news || sight.live && self.tab == 0);
        self.polled = Instant::now();
        Ok(is_news || was_live || sight.live)
    }

    pub fn selected(&self) -> Option<&Task> {
        self.sight.state.plan.tasks.get(self.list.selected()?)
    }

    pub fn detail(&mut self) -> &str {
        let key = (self.list.selected().unwrap_or(0), self.tab);
        if self.detail.as_ref().is_none_or(|(shown, _)| *shown != key) {
            self.detail = Some((
                key,
                text::printable(&self.selected().map(|task| self.describe(task)).unwrap_or_default())
                    .replace('\t', "    "),
            ));
        }
        self.detail.as_ref().map_or("", |(_, text)| text)
    }

    fn describe(&self, task: &Task) -> String {
        let (sight, state) = (&self.sight, &self.sight.state);
        let record = state.record_of(task);
        let part =
            |title: &str, body: String| if body.is_empty() { body } else { format!("{}\n{body}\n\n", bold(title)) };
        match TABS[self.tab] {
            "Output" => {
                let log = state
                    .job_of(&task.id)
                    .filter(|(_, job)| sight.live && !job.log.is_empty())
                    .map(|(_, job)| &job.log)
                    .or(self.logs.get(&task.id));
                let output = log.map_or(dim("Nothing has been run for this task."), |log| {
                    format!("{}\n{}", dim(log), sight.mask(&disk::tail(&self.run.logs().join(log), SHOWN as u64)))
                });
                summary::obstacle(state, task).map_or(output.clone(), |why| {
                    format!("{output}\n{}\n{why}", red("Blocked. Press r to retry it with a note."))
                })
            }
            "Task" => {
                let needs =
                    task.depends_on.iter().map(|&at| &state.plan.tasks[at]).map(|need| {
                        format!("{} {}", crate::commands::status::mark(sight.task_state(need)), need.label())
                    });
                let criteria = task.criteria.iter().map(|criterion| format!("• {criterion}"));
                let parts = [
                    part(
                        &task.label(),
                        Some(task.description.clone()).filter(|text| !text.is_empty()).unwrap_or(" ".to_owned()),
                    )
                    .replace("\n \n", "\n"),
                    part("Blocked", summary::obstacle(state, task).unwrap_or_default()),
                    part("Criteria", criteria.collect::<Vec<_>>().join("\n")),
                    part("Depends on", needs.collect::<Vec<_>>().join("\n")),
                    part("Spent", summary::spent(state, task)),
                    part(
                        "Last sent back because",
                        record
                            .and_then(|record| record.setback.as_ref())
                            .map(|why| format!("{why}\n{}", why.quote()))
                            .unwrap_or_default(),
                    ),
                    part("Notes", record.map_or(task.observations.clone(), |record| record.notes.join("\n\n"))),
                ];
                parts.concat()
            }
            "Diff" => match sight.commit_of(task).and_then(|commit| sight.patch_of(task, commit.as_ref())) {
                Ok(Some(patch)) if !patch.is_empty() => colour_patch(&text::head(&patch, SHOWN)),
                Ok(_) => dim("It has no change yet."),
                Err(error) => error.to_string(),
            },
            _ => self.events.iter().map(|line| format!("{line}\n")).collect(),
        }
    }

    /// Gives the exit code if the dashboard is to close.
    pub fn take(&mut self, input: Input, results: &Sender<Input>) -> Option<u8> {
        match input {
            Input::Leave(code) => return Some(code),
            Input::Said(line) => self.message = line,
            Input::Terminal(event::Event::Key(key)) if key.kind != KeyEventKind::Release => {
                match self.question.take() {
                    _ if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) => {
                        return Some(0);
                    }
                    Some(question) => self.answer(question, key.code, results),
                    None if self.help => self.help = false,
                    None if matches!(key.code, KeyCode::Char('q') | KeyCode::Esc) => return Some(0),
                    None => self.press(key.code, results),
                }
            }
            Input::Terminal(_) => {}
        }
        None
    }

    fn press(&mut self, key: KeyCode, results: &Sender<Input>) {
        let (id, at) =
            (self.selected().map(|task| task.id.clone()).unwrap_or_default(), self.list.selected().unwrap_or(0));
        let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
        let ask = |prompt: String, is_typed: bool, command: &[&str]| {
            Some(Question { prompt, typed: is_typed.then(String::new), words: words(command) })
        };
        // Output and events start at their end, so there scrolling counts upwards.
        let is_forward = (key == KeyCode::PageDown || key == KeyCode::Char('J')) != self.starts_at_end();
        self.message.clear();
        match key {
            KeyCode::Up | KeyCode::Char('k') => self.select(at.saturating_sub(1)),
            KeyCode::Down | KeyCode::Char('j') => self.select(at + 1),
            KeyCode::Home | KeyCode::Char('g') => self.select(0),
            KeyCode::End | KeyCode::Char('G') => self.select(usize::MAX),
            KeyCode::Tab | KeyCode::Right | KeyCode::Char('l') => {
                (self.tab, self.scroll) = ((self.tab + 1) % TABS.len(), 0)
            }
            KeyCode::BackTab | KeyCode::Left | KeyCode::Char('h') => {
                (self.tab, self.scroll) = ((self.tab + TABS.len() - 1) % TABS.len(), 0)
            }
            KeyCode::PageDown | KeyCode::PageUp | KeyCode::Char('J' | 'K') => {
                self.scroll = if is_forward { self.scroll + 10 } else { self.scroll.saturating_sub(10) }
            }
            KeyCode::Char('f') => (self.follows, self.scroll) = (true, 0),
            KeyCode::Char('?') => self.help = true,
            KeyCode::Char('p') => {
                self.command(words(&[if self.sight.state.steering.paused { "resume" } else { "pause" }]), results)
            }
            KeyCode::Char('c') => self.question = ask("Clear all hints?".to_owned(), false, &["steer", "--clear"]),
            KeyCode::Char('s') => self.question = ask("Hint for every later prompt".to_owned(), true, &["steer", "--"]),
            KeyCode::Char('r') => {
                self.question = ask(format!("Retry {id}, with a note if you like"), true, &["retry", &id, "--note"])
            }
            KeyCode::Char('x') => self.question = ask(format!("Skip {id}?"), false, &["skip", &id]),
            KeyCode::Char('u') => self.question = ask(format!("Revert {id} and reopen it?"), false, &["undo", &id]),
            KeyCode::Char('t') => {
                self.question = ask("Stop after the attempts in flight?".to_owned(), false, &["stop"])
            }
            KeyCode::Char('T') => {
                self.question = ask("Stop now, keeping the work in flight?".to_owned(), false, &["stop", "--now"])
            }
            _ => {}
        }
    }

    pub fn starts_at_end(&self) -> bool {
        matches!(TABS[self.tab], "Output" | "Events")
    }

    fn select(&mut self, at: usize) {
        self.list.select(Some(at.min(self.sight.state.plan.tasks.len().saturating_sub(1))));
        (self.follows, self.scroll) = (false, 0);
    }

    fn answer(&mut self, mut question: Question, key: KeyCode, results: &Sender<Input>) {
        match (key, &mut question.typed) {
            (KeyCode::Char('y' | 'Y'), None) => return self.command(question.words, results),
            (KeyCode::Esc, _) | (_, None) => return,
            (KeyCode::Enter, Some(typed)) => {
                if typed.is_empty() {
                    _ = question.words.pop()
                } else {
                    question.words.push(std::mem::take(typed))
                }
                return self.command(question.words, results);
            }
            (KeyCode::Backspace, Some(typed)) => _ = typed.pop(),
            (KeyCode::Char(letter), Some(typed)) => typed.push(letter),
            _ => {}
        }
        self.question = Some(question);
    }

    fn command(&mut self, words: Vec<String>, results: &Sender<Input>) {
        self.message = format!("ralph {} …", words[0]);
        let place = [
            words[0].clone().into(),
            "-C".into(),
            self.sight.project.root.clone().into(),
            format!(
                "{}{}",
                if ["pause", "resume", "stop"].contains(&words[0].as_str()) { "" } else { "--plan=" },
                self.run.name
            )
            .into(),
        ];
        let (arguments, results) = (
            place.into_iter().chain(words.into_iter().skip(1).map(Into::into)).collect::<Vec<OsString>>(),
            results.clone(),
        );
        std::thread::spawn(move || {
            let output =
                system::start_in_background(&arguments).ok().and_then(|child| child.wait_with_output().ok())?;
            let (said, complaint) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
            let line = complaint.lines().next().or(said.lines().rfind(|line| !line.starts_with("Next:")));
            results.send(Input::Said(line.unwrap_or_default().to_owned())).ok()
        });
    }
}
