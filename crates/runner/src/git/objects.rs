//! Reading and writing git objects through a few long-lived git processes. Starting git costs about 2 ms, and a landing
//! touches dozens of objects.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout};
use std::sync::{Mutex, PoisonError};

use ralph_core::proof::Change;
use ralph_core::run::Oid;
use ralph_core::{stack, text};
use tempfile::NamedTempFile;

use super::Git;
use crate::error::{At, Error, Result};

/// Larger files are taken for data, and not read as text.
const MAX_TEXT: usize = ralph_core::guard::MAX_FILE;
const READER: &[&str] = &["cat-file", "--batch-command"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeEntry {
    pub mode: u32,
    pub oid: Oid,
}

impl TreeEntry {
    const FOLDER: u32 = 0o40000;

    pub fn file(oid: Oid) -> Self {
        Self { mode: 0o100644, oid }
    }

    fn is_folder(&self) -> bool {
        self.mode == Self::FOLDER
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160000
    }
}

/// A file that differs between two trees.
#[derive(Debug, Clone)]
pub struct Delta {
    pub path: String,
    /// The path as git has it, which need not be UTF-8.
    pub raw: Vec<u8>,
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
}

impl Delta {
    pub fn verb(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }
}

/// By name. A folder's name ends in `/`, which gives git's order.
type Tree = BTreeMap<Vec<u8>, TreeEntry>;

#[derive(Debug)]
struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
    scratch: Option<NamedTempFile>,
}

impl Server {
    fn ask(&mut self, request: &str) -> io::Result<String> {
        self.child.stdin.as_mut().expect("stdin is piped").write_all(request.as_bytes())?;
        self.answer()
    }

    fn answer(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.answers.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end().to_owned()),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}

#[derive(Debug, Default)]
struct Service(Mutex<Option<Server>>);

#[derive(Debug)]
pub struct Objects {
    root: PathBuf,
    scratch: PathBuf,
    reader: Service,
    writers: [Service; 3],
    refs: Service,
    patches: Service,
    /// It is the progress file, which grows with the run and is read several times for each task.
    last_blob: Mutex<(Oid, Vec<u8>)>,
}

impl Objects {
    pub(super) fn new(root: &Path, scratch: PathBuf) -> Self {
        Self {
            root: root.to_owned(),
            scratch,
            reader: Service::default(),
            writers: Default::default(),
            refs: Service::default(),
            patches: Service::default(),
            last_blob: Mutex::default(),
        }
    }

    fn with<T>(&self, service: &Service, words: &[&str], talk: impl FnOnce(&mut Server) -> io::Result<T>) -> Result<T> {
        let mut guard = service.0.lock().unwrap_or_else(PoisonError::into_inner);
        let git = || Git::new(&self.root).args(words).input([]);
        let mut server = match guard.take() {
            Some(server) => server,
            None => {
                let mut child = git().spawn()?;
                Server { answers: BufReader::new(child.stdout.take().expect("stdout is piped")), child, scratch: None }
            }
        };
        match talk(&mut server) {
            Ok(answer) => {
                *guard = Some(server);
                Ok(answer)
            }
            Err(error) => {
                let mut stderr = Vec::new();
                server.child.stdin.take();
                if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe) {
                    server.child.stderr.take().map(|mut pipe| pipe.read_to_end(&mut stderr));
                    return Err(git().failure(&stderr));
                }
                server.child.kill().ok();
                Err(error).at(&self.scratch)
            }
        }
    }

    /// The id of what `name` names, and its content if that is at most `limit` bytes.
    fn fetch(&self, name: &str, limit: usize) -> Result<Option<(Oid, Vec<u8>)>> {
        if let (blob, bytes) = &*self.last_blob.lock().unwrap_or_else(PoisonError::into_inner)
            && blob.0 == name
            && !name.is_empty()
        {
            return Ok(Some((blob.clone(), if bytes.len() <= limit { bytes.clone() } else { Vec::new() })));
        }
        if name.contains('\n') {
            return Ok(None);
        }
        self.with(&self.reader, READER, |server| {
            let header = |line: String| {
                let mut words = line.split(' ');
                let found = (Oid(words.next()?.to_owned()), words.nth(1)?.parse::<usize>().ok()?);
                (!line.ends_with(" missing")).then_some(found)
            };
            if limit != usize::MAX {
                match header(server.ask(&format!("info {name}\n"))?) {
                    Some((_, size)) if size <= limit && limit > 0 => {}
                    other => return Ok(other.map(|(oid, _)| (oid, Vec::new()))),
                }
            }
            let Some((oid, size)) = header(server.ask(&format!("contents {name}\n"))?) else { return Ok(None) };
            let mut content = vec![0; size + 1];
            server.answers.read_exact(&mut content)?;
            content.pop();
            Ok(Some((oid, content)))
        })
    }

    /// `name` is anything that git can resolve, such as a ref or `commit:path`.
    pub fn resolve(&self, name: &str) -> Result<Option<Oid>> {
        Ok(self.fetch(name, 0)?.map(|(oid, _)| oid))
    }

    pub fn size(&self, blob: &Oid) -> Result<usize> {
        let header = self.with(&self.reader, READER, |server| server.ask(&format!("info {blob}\n")))?;
        Ok(header.rsplit(' ').next().and_then(|size| size.parse().ok()).unwrap_or(0))
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.fetch(name, usize::MAX)?.map(|(_, content)| content))
    }

    /// Empty for what is missing, binary or very large.
    pub fn text(&self, name: &str) -> Result<String> {
        let content = self.fetch(name, MAX_TEXT)?.map(|(_, content)| text::lossy(&content).into_owned());
        Ok(content.filter(|text| !text.contains('\0')).unwrap_or_default())
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.resolve(&format!("{commit}^{{tree}}"))?.ok_or_else(|| missing(commit))
    }

    fn write(&self, kind: usize, bytes: &[u8]) -> Result<Oid> {
        let words = ["hash-object", "-w", "--no-filters", "--stdin-paths", "-t", ["blob", "tree", "commit"][kind]];
        self.with(&self.writers[kind], &words, |server| {
            let scratch = match &mut server.scratch {
                Some(scratch) => scratch,
                empty => empty.insert(
                    std::fs::create_dir_all(&self.scratch).and_then(|()| NamedTempFile::new_in(&self.scratch))?,
                ),
            };
            // Never cut to nothing: some file systems take that as a cue to wait for the disk.
            scratch
                .rewind()
                .and_then(|()| scratch.write_all(bytes))
                .and_then(|()| scratch.as_file().set_len(bytes.len() as u64))?;
            let request = format!("{}\n", scratch.path().display());
            server.ask(&request).map(Oid)
        })
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        let blob = self.write(0, bytes)?;
        *self.last_blob.lock().unwrap_or_else(PoisonError::into_inner) = (blob.clone(), bytes.to_vec());
        Ok(blob)
    }

    /// A commit for ralph's own use, which never goes on a branch.
    pub fn write_commit(&self, tree: &Oid, parent: &Oid, subject: &str) -> Result<Oid> {
        let who = format!("ralph <ralph@localhost> {} +0000", jiff::Timestamp::now().as_second());
        self.write(2, format!("tree {tree}\nparent {parent}\nauthor {who}\ncommitter {who}\n\n{subject}\n").as_bytes())
    }

    /// Points a ref of ralph's own at `target`, or deletes it.
    pub fn set_ref(&self, name: &str, target: Option<&Oid>) -> Result<()> {
        let change = target.map_or_else(|| format!("delete {name}"), |target| format!("update {name} {target}"));
        self.with(&self.refs, &["update-ref", "--stdin"], |server| {
            server.ask(&format!("start\n{change}\ncommit\n"))?;
            server.answer().map(drop)
        })
    }

    fn tree(&self, tree: Option<&Oid>) -> Result<Tree> {
        let Some(tree) = tree else { return Ok(Tree::new()) };
        let (oid, bytes) = self.fetch(&format!("{tree}^{{tree}}"), usize::MAX)?.ok_or_else(|| missing(tree))?;
        let mut rest = &bytes[..];
        let entries = std::iter::from_fn(|| {
            let (head, tail) = rest.split_at(rest.iter().position(|byte| *byte == 0)?);
            let (mode, name) = head.split_at(head.iter().position(|byte| *byte == b' ')?);
            let hash;
            (hash, rest) = tail[1..].split_at_checked(oid.0.len() / 2)?;
            let entry = TreeEntry {
                mode: u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?,
                oid: Oid(hex::encode(hash)),
            };
            Some(([&name[1..], if entry.is_folder() { b"/" } else { b"" }].concat(), entry))
        });
        Ok(entries.collect())
    }

    /// `tree` with these files set, or removed where the entry is `None`.
    pub fn edit(&self, tree: &Oid, edits: &[(&[u8], Option<TreeEntry>)]) -> Result<Oid> {
        if edits.is_empty() {
            return self.tree_of(tree);
        }
        self.edit_folder(Some(tree), edits)?.map_or_else(|| self.write(1, b""), Ok)
    }

    fn edit_folder(&self, tree: Option<&Oid>, edits: &[(&[u8], Option<TreeEntry>)]) -> Result<Option<Oid>> {
        let mut entries = self.tree(tree)?;
        let mut inner: BTreeMap<&[u8], Vec<_>> = BTreeMap::new();
        for (path, entry) in edits {
            match (path.iter().position(|byte| *byte == b'/'), entry) {
                (Some(slash), _) => inner.entry(&path[..=slash]).or_default().push((&path[slash + 1..], entry.clone())),
                (None, Some(entry)) => {
                    entries.remove(&[path, &b"/"[..]].concat());
                    entries.insert(path.to_vec(), entry.clone());
                }
                (None, None) => _ = entries.remove(*path),
            }
        }
        for (name, edits) in inner {
            if let Some(oid) = self.edit_folder(entries.remove(name).map(|folder| folder.oid).as_ref(), &edits)? {
                entries.remove(&name[..name.len() - 1]);
                entries.insert(name.to_vec(), TreeEntry { mode: TreeEntry::FOLDER, oid });
            }
        }
        let mut bytes = Vec::new();
        for (name, entry) in &entries {
            let hash = hex::decode(&entry.oid.0).map_err(|_| missing(&entry.oid))?;
            bytes.extend(
                [format!("{:o} ", entry.mode).as_bytes(), name.strip_suffix(b"/").unwrap_or(name), b"\0", &hash]
                    .concat(),
            );
        }
        (!entries.is_empty()).then(|| self.write(1, &bytes)).transpose()
    }

    /// `tree` with these changes taken back.
    pub fn undo<'d>(&self, tree: &Oid, deltas: impl IntoIterator<Item = &'d Delta>) -> Result<Oid> {
        self.edit(tree, &deltas.into_iter().map(|delta| (&delta.raw[..], delta.old.clone())).collect::<Vec<_>>())
    }

    /// `tree` with these blobs as its files, each keeping its mode.
    pub fn put(&self, tree: &Oid, files: &[(&str, Oid)]) -> Result<Oid> {
        let entry = |(path, blob): &(&str, Oid)| {
            Ok(self
                .entry(tree, path)?
                .map_or(TreeEntry::file(blob.clone()), |old| TreeEntry { oid: blob.clone(), ..old }))
        };
        self.edit(
            tree,
            &files.iter().map(|file| Ok((file.0.as_bytes(), Some(entry(file)?)))).collect::<Result<Vec<_>>>()?,
        )
    }

    pub fn change(&self, delta: &Delta) -> Result<Change> {
        let text = |entry: &Option<TreeEntry>| entry.as_ref().map(|entry| self.text(&entry.oid.0)).transpose();
        Ok(Change { path: delta.path.clone(), old: text(&delta.old)?, new: text(&delta.new)? })
    }

    /// The patch from one tree to another, whatever the user's diff settings.
    pub fn patch(&self, old: &Oid, new: &Oid) -> Result<String> {
        // git echoes what names no object, and no line of a patch starts so.
        const END: &str = "#end\n";
        let request = format!("{} {}\n{END}", self.tree_of(old)?, self.tree_of(new)?);
        self.with(&self.patches, &["diff-tree", "--stdin", "-r", "-p", "-M"], |server| {
            server.ask(&request)?;
            let (mut patch, mut line) = (String::new(), Vec::new());
            while server.answers.read_until(b'\n', &mut line)? > 0 && line != END.as_bytes() {
                patch += &String::from_utf8_lossy(&line);
                line.clear();
            }
            if line.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(patch) }
        })
    }

    pub fn diff(&self, old: &Oid, new: &Oid) -> Result<Vec<Delta>> {
        let mut deltas = Vec::new();
        self.diff_folder(b"", Some(old), Some(new), &mut deltas)?;
        deltas.sort_by(|a, b| a.raw.cmp(&b.raw));
        Ok(deltas)
    }

    fn diff_folder(&self, folder: &[u8], old: Option<&Oid>, new: Option<&Oid>, deltas: &mut Vec<Delta>) -> Result<()> {
        let (old, mut new) = (self.tree(old)?, self.tree(new)?);
        let mut pairs: Vec<_> = old
            .into_iter()
            .map(|(name, old)| (new.remove(&name), Some(old), name))
            .filter(|(new, old, _)| new != old)
            .collect();
        pairs.extend(new.into_iter().map(|(name, new)| (Some(new), None, name)));
        for (new, old, name) in pairs {
            let raw = [folder, &name].concat();
            if name.ends_with(b"/") {
                self.diff_folder(&raw, old.as_ref().map(|old| &old.oid), new.as_ref().map(|new| &new.oid), deltas)?;
            } else {
                deltas.push(Delta { path: String::from_utf8_lossy(&raw).into_owned(), raw, old, new });
            }
        }
        Ok(())
    }

    /// The entry of the file at `path`.
    pub fn entry(&self, tree: &Oid, path: &str) -> Result<Option<TreeEntry>> {
        let folder = self.resolve(&format!("{tree}:{}", ralph_core::paths::folder(path)))?;
        Ok(self.tree(folder.as_ref())?.remove(ralph_core::paths::name(path).as_bytes()))
    }

    pub fn snapshot<'a>(&'a self, tree: &'a Oid) -> Snapshot<'a> {
        Snapshot { objects: self, tree }
    }
}

fn missing(oid: &Oid) -> Error {
    Error::Git { command: "cat-file".to_owned(), stderr: format!("the object {oid} is missing") }
}

/// The files of a tree or a commit.
pub struct Snapshot<'a> {
    objects: &'a Objects,
    tree: &'a Oid,
}

impl stack::Files for Snapshot<'_> {
    fn names(&self, folder: &str) -> Vec<String> {
        let folder = self.objects.resolve(&format!("{}:{folder}", self.tree)).ok().flatten();
        let names = self.objects.tree(folder.as_ref()).unwrap_or_default().into_keys();
        names.map(|name| String::from_utf8_lossy(&name).trim_end_matches('/').to_owned()).collect()
    }

    fn read(&self, path: &str) -> String {
        self.objects.text(&format!("{}:{path}", self.tree)).unwrap_or_default()
    }
}
