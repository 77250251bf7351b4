//! The keeper: ralph's own binary, standing between ralph and a command so that no descendant outlives either.
//!
//! Its stdin is a pipe from ralph. When that closes, or the command exits, it ends whatever is left, and then exits with
//! the command's status.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod tree;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use serde::{Deserialize, Serialize};

use super::Process;

const MARK: &str = "__keep";

#[derive(Debug, Serialize, Deserialize)]
struct Orders {
    stdin: Option<PathBuf>,
    lock: Option<PathBuf>,
    writable: Option<Vec<PathBuf>>,
}

pub(super) fn arguments(process: &Process) -> Vec<String> {
    let orders =
        Orders { stdin: process.stdin.clone(), lock: process.lock.clone(), writable: process.writable.clone() };
    [MARK.to_owned(), serde_json::to_string(&orders).unwrap_or_default()]
        .into_iter()
        .chain(process.command.iter().cloned())
        .collect()
}

/// Acts as the keeper if this process was started as one. To be called first in `main`.
pub fn take_over() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().collect();
    let [_, mark, orders, program, arguments @ ..] = &arguments[..] else { return None };
    (mark == MARK).then(|| {
        keep(orders, program, arguments).map(ExitCode::from).unwrap_or_else(|error| {
            writeln!(io::stderr(), "cannot start {}: {error}", program.display()).ok();
            ExitCode::from(127)
        })
    })
}

fn keep(orders: &OsString, program: &OsString, arguments: &[OsString]) -> io::Result<u8> {
    let orders: Orders = serde_json::from_str(&orders.to_string_lossy())?;
    let lock = orders.lock.as_ref().map(File::open).transpose()?;
    lock.as_ref().map(File::lock_shared).transpose()?;
    let wrapper = orders.writable.as_deref().map(crate::sandbox::confine).transpose()?.unwrap_or_default();
    let line: Vec<_> = wrapper.iter().chain([program]).chain(arguments).collect();
    let mut command = crate::system::command(line[0], &line[1..]);
    command.stdin(orders.stdin.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from));
    tree::keep(command)
}
