//! What differs from one operating system to another, but for ending processes.

use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// Where slots live.
pub fn state_folder() -> Result<PathBuf> {
    let (variable, usual) = match () {
        _ if cfg!(windows) => ("LOCALAPPDATA", "AppData/Local"),
        // On macOS too: many build scripts break on the space in `Application Support`.
        _ => ("XDG_STATE_HOME", ".local/state"),
    };
    let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = chosen.or(home().map(|home| home.join(usual)));
    let folder = folder.ok_or_else(|| {
        Error::refused("there is no home folder for ralph's slots", format!("set HOME or {variable}"))
    })?;
    Ok(crate::disk::resolve(&folder.join("ralph")))
}

#[cfg(unix)]
mod imp {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    use super::*;

    pub fn is_root() -> bool {
        rustix::process::geteuid().is_root()
    }

    pub fn make_private(folder: &Path) -> io::Result<()> {
        std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o700))
    }

    /// Keeps Ctrl-C, and a signal to ralph's process group, from the child.
    pub fn shield(command: &mut std::process::Command) {
        command.process_group(0);
    }

    pub fn shell(script: &str) -> Vec<String> {
        ["/bin/sh", "-c", script].map(str::to_owned).into()
    }

    /// Calls `handler` on another thread with the number of each signal that asks ralph to end.
    pub fn on_signal(handler: impl Fn(u8) + Send + 'static) -> io::Result<()> {
        let wanted = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| signal != SIGHUP || !is_under_nohup());
        let mut signals = signal_hook::iterator::Signals::new(wanted)?;
        std::thread::spawn(move || signals.forever().for_each(|signal| handler(signal as u8)));
        Ok(())
    }

    #[allow(unsafe_code)]
    fn is_under_nohup() -> bool {
        // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }
}

pub use imp::*;

/// This very program, even if its file has been replaced since it started.
pub fn own_binary() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if cfg!(target_os = "linux") && running.exists() { Ok(running.to_owned()) } else { std::env::current_exe() }
}

/// A command that keeps the machine from sleeping until it is ended, where the system has one.
pub fn keep_awake() -> Option<Vec<String>> {
    let commands: [&[&str]; 2] = [
        &["caffeinate", "-i"],
        &["systemd-inhibit", "--what=idle:sleep", "--who=ralph", "--why=A run is live", "sleep", "2147483647"],
    ];
    let installed = commands.into_iter().find(|command| which::which(command[0]).is_ok());
    installed.map(|command| command.iter().copied().map(str::to_owned).collect())
}
