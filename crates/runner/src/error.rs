//! Why ralph could not start or go on.

use std::io;
use std::path::{Path, PathBuf};

use ralph_core::Fault;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something that the user can put right.
    #[error("{message}")]
    Refused { message: String, help: String },
    #[error("{}: {}", .0.path, .0.faults[0])]
    Input(Faults),
    #[error("`git {command}` failed: {stderr}")]
    Git { command: String, stderr: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

/// Faults or warnings about one file, with the text that their spans refer to.
#[derive(Debug, Clone)]
pub struct Faults {
    pub path: String,
    pub text: String,
    pub faults: Vec<Fault>,
}

impl Faults {
    pub fn new(path: &str, bytes: &[u8], faults: impl Into<Vec<Fault>>) -> Self {
        let faults = faults.into();
        let has_spans = faults.iter().any(|fault| fault.span.is_some());
        Self {
            path: path.to_owned(),
            text: if has_spans { ralph_core::text::lossy(bytes).into_owned() } else { String::new() },
            faults,
        }
    }
}

impl Error {
    pub fn refused(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Refused { message: message.into(), help: help.into() }
    }

    pub fn input(path: &str, bytes: &[u8], faults: impl Into<Vec<Fault>>) -> Self {
        Self::Input(Faults::new(path, bytes, faults))
    }
}

/// Names the file in an I/O error.
pub trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.as_ref().to_owned(), source })
    }
}
