//! A run's folder under the repository's git folder, and the journal in it: JSON lines, written by the live run alone.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;

use ralph_core::run::{Entry, Event, FORMAT, Start, State};
use ralph_core::text;

use crate::disk::{self, Lock};
use crate::error::{At, Error, Result};
use crate::git::Repo;

#[derive(Debug, Clone)]
pub struct RunFolder {
    pub name: String,
    pub path: PathBuf,
}

impl RunFolder {
    pub fn of(repo: &Repo, plan: &str, branch: &str, commits: bool) -> Self {
        let words = text::slug(branch.trim_start_matches("ralph/"), 32);
        let name = format!("{words}-{}", &text::digest(format!("{plan}\n{branch}\n{commits}"))[..6]);
        Self::named(repo, name.trim_start_matches('-'))
    }

    /// For work that is no run of a plan, such as writing a document. It has a journal and logs all the same.
    pub fn of_step(repo: &Repo, step: &str) -> Self {
        let name = text::file_name(step);
        Self { path: repo.store().join("steps").join(&name), name }
    }

    pub fn named(repo: &Repo, name: &str) -> Self {
        Self { name: name.to_owned(), path: repo.store().join("runs").join(name) }
    }

    /// The runs of a repository, the latest first, each with how it first started.
    pub fn all(repo: &Repo) -> Vec<(Self, Start)> {
        let runs = disk::names(&repo.store().join("runs")).into_iter().map(|name| Self::named(repo, &name));
        let mut runs: Vec<_> =
            runs.filter_map(|run| Some((run.first_start()?, run))).map(|(start, run)| (run, start)).collect();
        runs.sort_by_cached_key(|(run, _)| {
            std::cmp::Reverse(run.journal().metadata().and_then(|file| file.modified()).ok())
        });
        runs
    }

    fn first_start(&self) -> Option<Start> {
        // Steering may come before it.
        let mut events = BufReader::new(File::open(self.journal()).ok()?)
            .lines()
            .map_while(|line| serde_json::from_str(&line.ok()?).ok());
        events.find_map(|entry: Entry| if let Event::RunStarted(start) = entry.event { Some(*start) } else { None })
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    pub fn lock(&self) -> PathBuf {
        self.path.join("live")
    }

    pub fn is_live(&self) -> bool {
        Lock::is_held(&self.lock())
    }

    /// The namespace of the run's refs.
    pub fn refs(&self) -> String {
        format!("refs/ralph/{}", self.name)
    }

    /// The ref that a run without commits lands on.
    pub fn stand_in(&self) -> String {
        format!("{}/tip", self.refs())
    }

    /// The ref that the run lands on.
    pub fn reference(&self, branch: &str, commits: bool) -> String {
        if commits { format!("refs/heads/{branch}") } else { self.stand_in() }
    }

    /// Where a live run says what each slot is doing.
    pub fn activity(&self) -> PathBuf {
        self.path.join("activity.json")
    }

    /// Where events wait for the live run to record them.
    pub fn inbox(&self) -> PathBuf {
        self.path.join("inbox")
    }

    pub fn reader(&self) -> Reader {
        Reader { path: self.journal(), offset: 0, line: 0 }
    }

    /// The fold of the whole journal, which is empty before the first run.
    pub fn state(&self) -> Result<State> {
        let mut state = State::default();
        self.reader().read(|entry| state.apply(entry.at, &entry.event))?;
        Ok(state)
    }
}

/// Reads a journal from where it last stopped, so that it can follow a live one.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    offset: u64,
    line: usize,
}

impl Reader {
    pub fn read(&mut self, mut each: impl FnMut(Entry)) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let mut file = BufReader::with_capacity(64 << 10, File::open(&self.path).at(&self.path)?);
        file.seek(SeekFrom::Start(self.offset)).at(&self.path)?;
        let mut line = Vec::new();
        // A last line without its end is torn, or still being written.
        while file.read_until(b'\n', &mut line).at(&self.path)? > 0 && line.ends_with(b"\n") {
            match serde_json::from_str::<Entry>(str::from_utf8(&line).unwrap_or_default()) {
                Ok(Entry { event: Event::RunStarted(start), .. }) if start.format > FORMAT => {
                    return Err(self.too_new());
                }
                Ok(entry) => each(entry),
                Err(_)
                    if serde_json::from_slice::<serde_json::Value>(&line)
                        .is_ok_and(|event| event["format"].as_u64() > Some(FORMAT.into())) =>
                {
                    return Err(self.too_new());
                }
                Err(_) if file.fill_buf().is_ok_and(<[u8]>::is_empty) => break,
                Err(error) => {
                    let message = format!("{}:{}: the journal is damaged: {error}", self.path.display(), self.line + 1);
                    return Err(Error::refused(message, "move that file away; the branch still says what is done"));
                }
            }
            (self.offset, self.line) = (self.offset + line.len() as u64, self.line + 1);
            line.clear();
        }
        Ok(())
    }

    fn too_new(&self) -> Error {
        Error::refused(format!("{} was written by a newer ralph", self.path.display()), "upgrade ralph")
    }
}

#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    /// `None` after a failed write, whose torn line must stay the last.
    file: Option<File>,
}

impl Writer {
    /// Opens the journal after its last whole line, and gives the state that it folds to.
    pub fn open(run: &RunFolder) -> Result<(Self, State)> {
        let (mut state, mut reader, path) = (State::default(), run.reader(), run.journal());
        reader.read(|entry| state.apply(entry.at, &entry.event))?;
        let mut file = Lock::open(&path)?;
        file.set_len(reader.offset).and_then(|()| file.seek(SeekFrom::End(0))).at(&path)?;
        Ok((Self { path, file: Some(file) }, state))
    }

    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        let Some(mut file) = self.file.take() else { return Ok(()) };
        let line = serde_json::to_string(entry).expect("events are JSON") + "\n";
        file.write_all(line.as_bytes()).at(&self.path)?;
        self.file = Some(file);
        Ok(())
    }
}
