//! Files and locks.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use atomic_write_file::AtomicWriteFile;
use ralph_core::plan::MAX_BYTES;

use crate::error::{At, Result};

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// The whole file, or `None` if there is none.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    unless_missing(fs::read(path)).at(path)
}

/// As [`read`], but stops just past the size that a plan may have.
pub fn read_input(path: &Path) -> Result<Option<Vec<u8>>> {
    // Opening a named pipe would wait for a writer.
    let is_openable = path.metadata().map_or(true, |found| found.is_file() || found.is_dir());
    let Some(file) = is_openable.then(|| unless_missing(File::open(path))).transpose().at(path)?.flatten() else {
        return Ok(None);
    };
    let mut bytes = Vec::with_capacity(file.metadata().map_or(0, |file| file.len() as usize).min(MAX_BYTES) + 1);
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).at(path)?;
    Ok(Some(bytes))
}

pub fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).at(parent))
}

/// Makes a folder that only its owner can enter.
pub fn make_private_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).and_then(|()| crate::system::make_private(folder)).at(folder)
}

/// At most the last `limit` bytes of a file, as text; empty if there is none.
pub fn tail(path: &Path, limit: u64) -> String {
    let mut bytes = Vec::new();
    let read = |mut file: File| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))
            .and_then(|_| file.take(limit).read_to_end(&mut bytes))
    };
    File::open(path).and_then(read).ok();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The bytes in a file, or in all the files under a folder.
pub fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            fs::read_dir(path).into_iter().flatten().flatten().map(|entry| size(&entry.path())).sum()
        }
        found => found.map_or(0, |file| file.len()),
    }
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, bytes).at(path)
}

/// Writes a file of the user's so that a crash leaves the old or the new one, through a symlink if it is one.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    let mut file = AtomicWriteFile::open(fs::canonicalize(path).as_deref().unwrap_or(path)).at(path)?;
    file.write_all(bytes.as_ref()).and_then(|()| file.commit()).at(path)
}

/// Writes a file of ralph's so that a kill leaves the old or the new one. Unlike [`replace`], it does not wait for the disk.
pub fn swap(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let new = path.with_extension("new");
    write(&new, bytes)?;
    fs::rename(&new, path).at(path)
}

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let Some(found) = unless_missing(fs::symlink_metadata(path)).at(path)? else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(path).at(path);
    }
    fs::remove_dir_all(path).or_else(|_| make_writable(path).and_then(|()| fs::remove_dir_all(path))).at(path)
}

/// Go's module cache, for one, is made of read-only folders.
fn make_writable(folder: &Path) -> io::Result<()> {
    crate::system::make_private(folder)?;
    let mut folders = fs::read_dir(folder)?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.try_for_each(|entry| make_writable(&entry.path()))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    remove(to)?;
    make_parent(to)?;
    fs::rename(from, to).at(from)
}

/// Copies a file with its time, over whatever is at `to` and never through a link there.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    remove(to)?;
    make_parent(to)?;
    fs::copy(from, to).at(from)?;
    fs::metadata(from).and_then(|found| File::open(to)?.set_modified(found.modified()?)).ok();
    Ok(())
}

/// Changes when a file does.
pub fn stamp(path: &Path) -> String {
    match path.symlink_metadata() {
        Ok(file) if !file.is_dir() => format!(
            "{} {:?}",
            file.len(),
            file.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok())
        ),
        found => found.is_ok().to_string(),
    }
}

/// The names in a folder, sorted; none if it is missing.
pub fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.sort();
    names
}

/// The files under `folder`, relative to it. A folder that `whole` holds for is listed itself, with a slash.
pub fn files_under(folder: &Path, whole: &dyn Fn(&str) -> bool) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(prefix) = folders.pop() {
        for entry in fs::read_dir(folder.join(&prefix)).into_iter().flatten().flatten() {
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            match entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| format!("{path}/")) {
                Some(inner) if whole(&inner) => files.push(inner),
                Some(inner) => folders.push(inner),
                None => files.push(path),
            }
        }
    }
    files.sort();
    files
}

/// `path` from `root`, with `/` between its parts.
pub fn relative(path: &Path, root: &Path) -> Option<String> {
    let parts: Vec<_> = path.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
    Some(parts.join("/"))
}

/// An absolute path without links, whether or not its last parts exist.
pub fn resolve(path: &Path) -> PathBuf {
    match (dunce::canonicalize(path), path.parent(), path.file_name()) {
        (Err(_), Some(parent), Some(name)) => resolve(parent).join(name),
        (resolved, ..) => resolved.unwrap_or_else(|_| path.to_owned()),
    }
}

/// A lock that the system releases when its holder is gone, however it went.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Long enough for a probe, or a child between its fork and its exec, to let go.
    pub const MOMENT: Duration = Duration::from_millis(300);

    pub fn open(path: &Path) -> Result<File> {
        make_parent(path)?;
        File::options().create(true).truncate(false).read(true).write(true).open(path).at(path)
    }

    /// `None` if it is still held after `patience`.
    pub fn take(path: &Path, patience: Duration) -> Result<Option<Self>> {
        let (file, start) = (Self::open(path)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(error).at(path),
            }
        }
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A child that has this open holds the lock too.
    pub fn share(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}
