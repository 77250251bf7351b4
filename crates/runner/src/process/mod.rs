//! Every agent, gate, set-up command and hook is started here, under a keeper, with limits on its time.

pub mod keeper;
mod log;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{PipeWriter, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use log::Log;

use crate::error::{At, Result};
use crate::system;

/// How long an agent may stay after its result.
const LINGER: Duration = Duration::from_secs(10);
/// How long output is read after the keeper has gone, should something have escaped it.
const DRAIN: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Changes to the environment. `None` unsets a variable.
pub type Env = BTreeMap<OsString, Option<OsString>>;

#[derive(Debug, Default)]
pub struct Process {
    pub command: Vec<String>,
    pub folder: PathBuf,
    pub env: Env,
    /// A file, which unlike a pipe cannot block on a program that never reads it.
    pub stdin: Option<PathBuf>,
    /// The keeper holds this until all that it keeps is gone.
    pub lock: Option<PathBuf>,
    /// Confines it to writing under these paths.
    pub writable: Option<Vec<PathBuf>>,
    /// Gives both outputs as stdout, in the order in which they were written.
    pub merge_output: bool,
    pub timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    Stdout,
    Stderr,
}

/// What the reader of the output makes of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Same,
    Working,
    /// It has given its result.
    Finished,
    End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// By itself. A signal is 128 and its number.
    Status(i32),
    TimedOut,
    Silent,
    /// ralph ended it once it had all that it needed.
    Dismissed,
    Cancelled,
}

/// Ends the process that is running under it, and keeps others from starting.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<Mutex<Leash>>);

#[derive(Debug, Default)]
struct Leash {
    cancelled: bool,
    /// The keeper ends its tree when this closes, as it does if ralph dies.
    pipe: Option<PipeWriter>,
}

impl Cancel {
    fn leash(&self) -> MutexGuard<'_, Leash> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn cancel(&self) {
        *self.leash() = Leash { cancelled: true, pipe: None };
    }

    pub fn is_cancelled(&self) -> bool {
        self.leash().cancelled
    }
}

impl Process {
    pub fn new(command: Vec<String>, folder: &Path, timeout: Option<Duration>) -> Self {
        Self { command, folder: folder.to_owned(), timeout, ..Self::default() }
    }

    /// Returns when the process and all its descendants are gone.
    pub fn run(&self, cancel: &Cancel, mut read: impl FnMut(Pipe, &[u8]) -> Result<Flow>) -> Result<Exit> {
        let program = Path::new(&self.command[0]);
        let (sender, chunks) = mpsc::sync_channel(8);
        let mut keeper = {
            let mut leash = cancel.leash();
            if leash.cancelled {
                return Ok(Exit::Cancelled);
            }
            let (keeper, pipe) = self.spawn(sender).at(program)?;
            leash.pipe = Some(pipe);
            keeper
        };
        let start = Instant::now();
        let (mut last_output, mut finished, mut gone) = (start, None, None);
        let (mut ended, mut failure) = (None, None);
        let is_past = |since: Option<Instant>, limit: Option<Duration>| {
            since.zip(limit).is_some_and(|(since, limit)| since.elapsed() >= limit)
        };
        while !is_past(gone, Some(DRAIN)) {
            let flow = match chunks.recv_timeout(TICK) {
                Ok((pipe, bytes)) => {
                    last_output = Instant::now();
                    read(pipe, &bytes).unwrap_or_else(|error| {
                        failure.get_or_insert(error);
                        Flow::End
                    })
                }
                Err(RecvTimeoutError::Timeout) => Flow::Same,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            finished = match flow {
                Flow::Finished => finished.or(Some(last_output)),
                Flow::Working => None,
                Flow::Same | Flow::End => finished,
            };
            ended = ended.or(match () {
                _ if flow == Flow::End || is_past(finished, Some(LINGER)) => Some(Exit::Dismissed),
                _ if is_past(Some(start), self.timeout) => Some(Exit::TimedOut),
                _ if is_past(Some(last_output), self.idle_timeout) => Some(Exit::Silent),
                _ => None,
            });
            if ended.is_some() {
                cancel.leash().pipe = None;
            }
            gone = gone.or(keeper.try_wait().at(program)?.map(|_| Instant::now()));
        }
        let status = keeper.wait().at(program)?;
        cancel.leash().pipe = None;
        match (failure, ended) {
            (Some(error), _) => Err(error),
            _ if cancel.is_cancelled() => Ok(Exit::Cancelled),
            (_, Some(_)) if finished.is_some() => Ok(Exit::Dismissed),
            _ => Ok(ended.unwrap_or(Exit::Status(status.code().unwrap_or(128 + 9)))),
        }
    }

    /// For a short command of ralph's own. Gives its output, as the error if it fails.
    pub fn output(mut self, cancel: &Cancel) -> Result<String, String> {
        let mut output = Vec::new();
        self.merge_output = true;
        let exit = self.run(cancel, |_, bytes| {
            output.extend(&bytes[..bytes.len().min((64usize << 10).saturating_sub(output.len()))]);
            Ok(Flow::Same)
        });
        let output = String::from_utf8_lossy(&output).trim().to_owned();
        match exit.map_err(|error| error.to_string())? {
            Exit::Status(0) => Ok(output),
            Exit::Status(status) if output.is_empty() => Err(format!("exit {status}")),
            Exit::Status(_) => Err(output),
            _ => Err("it did not finish in time".to_owned()),
        }
    }

    fn spawn(&self, sender: SyncSender<(Pipe, Vec<u8>)>) -> std::io::Result<(std::process::Child, PipeWriter)> {
        let output = |pipe: Pipe| {
            let ((mut reader, writer), sender) = (std::io::pipe()?, sender.clone());
            std::thread::Builder::new().spawn(move || {
                let mut buffer = vec![0; 32 << 10];
                while let Ok(length @ 1..) = reader.read(&mut buffer) {
                    if sender.send((pipe, buffer[..length].to_vec())).is_err() {
                        break;
                    }
                }
            })?;
            std::io::Result::Ok(writer)
        };
        let stdout = output(Pipe::Stdout)?;
        let stderr = if self.merge_output { stdout.try_clone()? } else { output(Pipe::Stderr)? };
        let (leash_end, leash) = std::io::pipe()?;
        #[allow(clippy::disallowed_methods)]
        let mut command = Command::new(system::own_binary()?);
        system::hide(&mut command);
        command.args(keeper::arguments(self)).current_dir(&self.folder).stdin(leash_end).stdout(stdout).stderr(stderr);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok((command.spawn()?, leash))
    }
}
