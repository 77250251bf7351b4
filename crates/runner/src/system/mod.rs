//! What differs from one operating system to another, but for ending and confining processes.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

pub use platform::*;

use crate::error::{At, Error, Result};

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

/// This very program, even if its file has been replaced since it started.
pub fn own_binary() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if cfg!(target_os = "linux") && running.exists() { Ok(running.to_owned()) } else { std::env::current_exe() }
}

/// Starts another ralph that may outlive this one, with its output piped.
pub fn start_in_background(arguments: &[OsString]) -> Result<Child> {
    let binary = std::env::current_exe().at("ralph")?;
    let mut command = command(&binary.clone().into(), &arguments.iter().collect::<Vec<_>>());
    hide(&mut command);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().at(binary)
}

fn first_installed(commands: &[&[&str]]) -> Option<Vec<String>> {
    let installed = commands.iter().find(|command| which::which(command[0]).is_ok());
    installed.map(|command| command.iter().copied().map(str::to_owned).collect())
}

const WINDOWS_AWAKE: &str = "(Add-Type -PassThru -Name Power -MemberDefinition '[DllImport(\"kernel32\")] public static extern int \
    SetThreadExecutionState(int state);')::SetThreadExecutionState(-2147483647); Start-Sleep 2000000";

/// A command that keeps the machine from sleeping until it is ended, where the system has one.
pub fn keep_awake() -> Option<Vec<String>> {
    first_installed(&[
        &["caffeinate", "-i"],
        &["systemd-inhibit", "--what=idle:sleep", "--who=ralph", "--why=A run is live", "sleep", "2147483647"],
        &["powershell", "-NoProfile", "-Command", WINDOWS_AWAKE],
    ])
}

/// The variable from which [`desktop_notice`] takes its text, which so is never read as a script.
pub const NOTICE: &str = "RALPH_NOTICE";

const WINDOWS_NOTICE: &str = "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; $icon = New-Object System.Windows.Forms.NotifyIcon; \
    $icon.Icon = [System.Drawing.SystemIcons]::Information; $icon.Visible = $true; $icon.ShowBalloonTip(4000, 'ralph', $env:RALPH_NOTICE, 'Info'); Start-Sleep 4";

pub fn desktop_notice(text: &str) -> Option<Vec<String>> {
    let markup = text.replace('&', "&amp;").replace('<', "&lt;").replace('\\', "\\\\");
    first_installed(&[
        &["notify-send", "--", "ralph", &markup],
        &["osascript", "-e", "display notification (system attribute \"RALPH_NOTICE\") with title \"ralph\""],
        &["powershell", "-NoProfile", "-Command", WINDOWS_NOTICE],
    ])
}
