//! Brings the user's copy of one of the plan's own files together with the run's version.
//!
//! The user's changes since ralph last saw the file stand. Ticks and notes that landed since then are applied again.

use ralph_core::config::Config;
use ralph_core::notes;
use ralph_core::plan::{self, Plan};
use ralph_core::run::{Oid, Seen};

use crate::disk;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::target::{OwnFile, Part};

pub struct Comparison<'a> {
    pub repo: &'a Repo,
    pub tip: Option<&'a Oid>,
    pub seen: &'a Seen,
    /// What is checked out now.
    pub head: Option<&'a str>,
    /// That is the branch of another run, so what is committed on it is no edit of this plan.
    pub head_is_foreign: bool,
    /// The run is going on, so that a switch of branches is all that can have happened to HEAD.
    pub live: bool,
    /// Whether the user's copy goes into the repository, to be the base of a later comparison.
    pub stores: bool,
}

#[derive(Debug, Default)]
pub struct Compared {
    /// The id of the user's copy, if they have one.
    pub users: Option<Oid>,
    /// The run's new version, if the user has changed it.
    pub edited: Option<Vec<u8>>,
}

/// The run's version of a file.
pub fn ours(repo: &Repo, file: &OwnFile, tip: Option<&Oid>, seen: Option<&Seen>) -> Result<Option<Oid>> {
    match (seen.and_then(|seen| seen.kept.get(&file.name)), tip) {
        (Some(kept), _) => repo.objects.resolve(&kept.0),
        (None, Some(tip)) if !file.kept => repo.blob(tip, &file.name),
        _ => Ok(None),
    }
}

pub fn read(repo: &Repo, blob: Option<&Oid>) -> Result<Option<Vec<u8>>> {
    Ok(blob.map(|blob| repo.objects.read(&blob.0)).transpose()?.flatten())
}

impl Comparison<'_> {
    pub fn compare(&self, file: &OwnFile) -> Result<Compared> {
        let Some(bytes) = disk::read_input(&file.path)? else { return Ok(Compared::default()) };
        let (repo, seen) = (self.repo, self.seen.files.get(&file.name));
        let ours = ours(repo, file, self.tip, Some(self.seen))?;
        let our_bytes = read(repo, ours.as_ref())?;
        if our_bytes.as_ref() == Some(&bytes) {
            return Ok(Compared { users: ours, edited: None });
        }
        let is_kept = file.kept || self.seen.kept.contains_key(&file.name);
        let users = if read(repo, seen)?.as_ref() == Some(&bytes) {
            seen.cloned()
        } else {
            Some(self.hash(file, &bytes, is_kept)?)
        };
        let has_switched = !is_kept && (seen.is_none() || self.seen.head.as_deref() != self.head);
        let head = repo.head_commit()?;
        let base = match (head.as_ref(), self.tip) {
            (Some(head), _) if has_switched && self.live => repo.blob(head, &file.name)?,
            (Some(head), Some(tip)) if has_switched => {
                repo.merge_base(head, tip).map(|fork| repo.blob(&fork, &file.name)).transpose()?.flatten()
            }
            _ => seen.cloned(),
        };
        let is_foreign = || {
            self.head_is_foreign
                && !is_kept
                && (file.part == Part::Progress
                    || head.as_ref().and_then(|head| repo.blob(head, &file.name).ok()?) == users)
        };
        let was_taken = has_switched && self.seen.taken.iter().any(|taken| Some(taken) == users.as_ref());
        let is_no_edit = users == ours || users == base || users.as_ref() == seen || was_taken;
        if is_no_edit && (ours.is_some() || self.live)
            || file.part != Part::Plan && is_foreign()
            || ours.is_some() && is_foreign()
        {
            return Ok(Compared { users, edited: None });
        }
        // As git would store it, with its line endings converted.
        let bytes = read(repo, users.as_ref())?.unwrap_or(bytes);
        let merged = merge(file, read(repo, base.as_ref())?, bytes, our_bytes.as_deref())?;
        Ok(Compared { users, edited: Some(merged).filter(|merged| Some(merged) != our_bytes.as_ref()) })
    }

    pub fn hash(&self, file: &OwnFile, bytes: &[u8], is_kept: bool) -> Result<Oid> {
        let filters = if is_kept || std::path::Path::new(&file.name).is_absolute() {
            "--no-filters".to_owned()
        } else {
            format!("--path={}", file.name)
        };
        self.repo.git().args(["hash-object", "--stdin", &filters]).args(self.stores.then_some("-w")).input(bytes).oid()
    }

    /// What a run would make of the file now.
    pub fn preview(&self, file: &OwnFile) -> Result<Option<Vec<u8>>> {
        match self.compare(file)?.edited {
            None => read(self.repo, ours(self.repo, file, self.tip, Some(self.seen))?.as_ref()),
            edited => Ok(edited),
        }
    }
}

fn merge(file: &OwnFile, base: Option<Vec<u8>>, users: Vec<u8>, ours: Option<&[u8]>) -> Result<Vec<u8>> {
    let parse = |bytes: &[u8]| Plan::parse(&file.name, bytes);
    let broken = |faults| Error::input(&file.name, &users, faults);
    match file.part {
        Part::Progress => Ok(notes::merge(&base.unwrap_or_default(), &users, ours.unwrap_or_default())),
        Part::Config => Config::parse(&users).map(|_| users.clone()).map_err(|fault| broken(fault.into())),
        Part::Design => Ok(users),
        Part::Plan | Part::Review => match (parse(&users), ours.and_then(|ours| parse(ours).ok())) {
            (Ok(theirs), Some(ours)) => {
                let merged = plan::merge(base.and_then(|base| parse(&base).ok()).as_ref(), &theirs, &ours);
                merged.map(|merged| merged.bytes()).map_err(|fault| broken(fault.into()))
            }
            (Err(faults), _) if file.part == Part::Plan => Err(broken(faults)),
            _ => Ok(users),
        },
    }
}
