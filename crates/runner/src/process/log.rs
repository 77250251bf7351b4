//! A log file that keeps the head and the tail of any amount of output.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::disk;
use crate::error::{At, Result};

const HEAD: usize = 8 << 20;
const TAIL: usize = 1 << 20;

#[derive(Debug)]
pub struct Log {
    path: PathBuf,
    file: File,
    length: usize,
    tail: VecDeque<u8>,
}

impl Log {
    pub fn create(path: PathBuf) -> Result<Self> {
        disk::make_parent(&path)?;
        Ok(Self { file: File::create(&path).at(&path)?, path, length: 0, tail: VecDeque::new() })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let (head, tail) = bytes.split_at(HEAD.saturating_sub(self.length).min(bytes.len()));
        self.length += bytes.len();
        self.tail.drain(..(self.tail.len() + tail.len()).saturating_sub(TAIL).min(self.tail.len()));
        self.tail.extend(tail);
        self.file.write_all(head).at(&self.path)
    }

    pub fn finish(mut self) -> Result<()> {
        let dropped = self.length.saturating_sub(HEAD + self.tail.len());
        if dropped > 0 {
            write!(self.file, "\n[… {dropped} bytes left out …]\n").at(&self.path)?;
        }
        self.file.write_all(self.tail.make_contiguous()).at(&self.path)
    }
}
