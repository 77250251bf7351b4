//! A slot's submodules. Each is a working tree of its own, since edits inside one are invisible from above.

use std::collections::BTreeMap;

use ralph_core::run::Oid;

use super::tree::WorkTree;
use crate::disk;
use crate::error::Result;

#[derive(Debug, Default)]
pub struct Submodules {
    present: BTreeMap<String, (WorkTree, Submodules)>,
    pub missing: Vec<String>,
}

/// The paths in a `.gitmodules` file.
pub fn declared(file: &str) -> impl Iterator<Item = &str> {
    let settings = file.lines().filter_map(|line| line.split_once('='));
    settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| path.trim().trim_matches('"'))
}

impl Submodules {
    pub fn check_out(&mut self, parent: &WorkTree, tree: &Oid) -> Result<()> {
        let declared = parent.repo.objects.text(&format!("{tree}:.gitmodules"))?;
        let paths = self::declared(&declared);
        let mut known = std::mem::take(self).present;
        for path in paths {
            let Some(entry) = parent.repo.objects.entry(tree, path)?.filter(|entry| entry.is_submodule()) else {
                continue;
            };
            let found = match known.remove(path) {
                Some(found) => Some(found),
                None => parent.submodule(path)?.map(|inner| (inner, Self::default())),
            };
            match found
                .filter(|(inner, _)| inner.repo.objects.resolve(&entry.oid.0).is_ok_and(|commit| commit.is_some()))
            {
                Some((mut inner, mut nested)) => {
                    std::fs::create_dir_all(&inner.path).ok();
                    inner.check_out(&entry.oid)?;
                    nested.check_out(&inner, &entry.oid)?;
                    if !inner.is_checkout() {
                        inner
                            .unignored([])?
                            .iter()
                            .try_for_each(|stray| disk::remove(&inner.path.join(super::os_path(stray))))?;
                        inner.publish(&entry.oid, "pinned")?;
                    }
                    self.present.insert(path.to_owned(), (inner, nested));
                }
                None => {
                    let folder = parent.path.join(path);
                    disk::names(&folder)
                        .iter()
                        .filter(|_| !parent.is_checkout())
                        .try_for_each(|name| disk::remove(&folder.join(name)))?;
                    self.missing.push(path.to_owned());
                }
            }
        }
        Ok(())
    }

    pub fn edited(&self, parent: &WorkTree) -> Result<Vec<String>> {
        let is_filled = |path: &&String| !parent.is_checkout() && !disk::names(&parent.path.join(path)).is_empty();
        let mut edited: Vec<_> = self.missing.iter().filter(is_filled).cloned().collect();
        for (path, (inner, nested)) in &self.present {
            let scan = inner.path.is_dir().then(|| inner.scan(|| inner.unignored([]))).transpose()?;
            // Touching a file is no edit.
            let is_changed = |paths: &[Vec<u8>]| !paths.is_empty() && inner.differs();
            if scan.is_none_or(|scan| is_changed(&scan.modified) || !scan.untracked.is_empty())
                || !nested.edited(inner)?.is_empty()
            {
                edited.push(path.clone());
            }
        }
        Ok(edited)
    }
}
