//! Seatbelt, where the system has it: on macOS.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::process::{Cancel, Process};

const SEATBELT: &str = "/usr/bin/sandbox-exec";

/// It cannot start inside another Seatbelt sandbox, such as that of an agent that started ralph.
pub fn is_available() -> bool {
    let probe = [SEATBELT, "-p", "(version 1)(allow default)", "/usr/bin/true"].map(str::to_owned).into();
    cfg!(target_os = "macos")
        && Process::new(probe, &std::env::temp_dir(), Some(Duration::from_secs(10))).output(&Cancel::default()).is_ok()
}

/// The paths go in as parameters, so that none is read as a part of the profile.
pub fn confine(writable: &[PathBuf]) -> io::Result<Vec<OsString>> {
    let allowed: String = (0..writable.len()).map(|at| format!(" (subpath (param \"P{at}\"))")).collect();
    let profile = format!(
        "(version 1)(allow default)(deny file-write*)(allow file-write* (regex #\"^/dev/(ttys|fd/)[0-9]+$\"){allowed})"
    );
    let parameters = writable.iter().enumerate().map(|(at, path)| format!("-DP{at}={}", path.display()));
    Ok([SEATBELT.to_owned(), "-p".to_owned(), profile]
        .into_iter()
        .chain(parameters)
        .chain(["--".to_owned()])
        .map(Into::into)
        .collect())
}
