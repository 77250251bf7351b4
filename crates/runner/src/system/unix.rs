use std::ffi::OsString;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn make_private(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o700))
}

/// Keeps Ctrl-C, and a signal to ralph's process group, from the child.
pub fn shield(command: &mut Command) {
    command.process_group(0);
}

/// Here it is the child that leaves the terminal, by starting a session.
pub fn hide(_command: &mut Command) {}

/// Whether a file has been moved or copied with its old time.
pub fn may_be_backdated(file: &std::fs::Metadata) -> bool {
    (file.mtime(), file.mtime_nsec()) != (file.ctime(), file.ctime_nsec())
}

pub fn link_folder(folder: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(folder, link)
}

/// glibc would keep a heap for each of a run's many short-lived threads, and large buffers in each. To be called before any starts.
#[allow(unsafe_code)]
pub fn share_heap() {
    // SAFETY: the calls only set parameters of the allocator, under its lock.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

pub fn leave_terminal() {
    rustix::process::setsid().ok();
}

pub fn shell(script: &str) -> Vec<String> {
    ["/bin/sh", "-c", script].map(str::to_owned).into()
}

pub fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub fn command(program: &OsString, arguments: &[&OsString]) -> Command {
    #[allow(clippy::disallowed_methods)]
    let mut command = Command::new(program);
    command.args(arguments);
    command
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
