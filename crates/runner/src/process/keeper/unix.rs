//! Ends a tree of processes on Unix.
//!
//! On Linux the keeper is a subreaper, so every orphan in the tree becomes its child. It signals only its own children
//! and their groups: their ids cannot be reused before it has reaped them. As parents die, the rest come up in turn.

use std::collections::HashSet;
use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

const GRACE: Duration = Duration::from_secs(2);
const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

struct Tree {
    command: Pid,
    status: Option<u8>,
    signals: SignalDelivery<UnixStream, SignalOnly>,
}

pub(super) fn keep(mut command: Command) -> io::Result<u8> {
    process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        process::set_child_subreaper(Some(process::getpid()))?;
        // So that `pkill ralph` leaves it to clean up.
        rustix::thread::set_name(c"keeper")?;
    }
    let (wakes, waker) = UnixStream::pair()?;
    let signals = SignalDelivery::with_pipe(wakes, waker, SignalOnly, [SIGCHLD, SIGINT, SIGTERM, SIGHUP])?;
    // Had ralph died before the lock was taken, its successor may be using the slot already.
    if poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec::default()))? > 0 {
        return Ok(128 + SIGHUP as u8);
    }
    let mut tree = Tree { command: Pid::from_child(&command.process_group(0).spawn()?), status: None, signals };
    tree.watch();
    tree.end();
    Ok(tree.status.unwrap_or(128 + 9))
}

impl Tree {
    /// Returns when the command has exited, ralph has let go, or the keeper is itself told to end.
    fn watch(&mut self) {
        let leash = io::stdin();
        while self.reap() && self.status.is_none() {
            let mut watched = [PollFd::new(&leash, PollFlags::IN), PollFd::new(self.signals.get_read(), PollFlags::IN)];
            poll(&mut watched, None).ok();
            if !watched[0].revents().is_empty() || self.signals.pending().any(|signal| signal != SIGCHLD) {
                return;
            }
        }
    }

    fn end(&mut self) {
        for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
            let (start, mut signalled) = (Instant::now(), HashSet::new());
            // A shell's background jobs ignore SIGINT, so it is only for the command itself.
            while self.reap() && start.elapsed() < GRACE && !(signal == Signal::INT && self.status.is_some()) {
                for child in self.children() {
                    // Each gets a signal once, as a second would cut its clean-up short.
                    match process::getpgid(Some(child)).ok().filter(|group| *group != process::getpgrp()) {
                        Some(group) if signalled.insert(group) || signal == Signal::KILL => {
                            process::kill_process_group(group, signal).ok()
                        }
                        None if signalled.insert(child) => process::kill_process(child, signal).ok(),
                        _ => None,
                    };
                }
                poll(&mut [PollFd::new(self.signals.get_read(), PollFlags::IN)], Some(&GLANCE)).ok();
                self.signals.pending().for_each(drop);
            }
        }
        // Without a subreaper, orphans are known only by their group.
        if !cfg!(target_os = "linux") {
            process::kill_process_group(self.command, Signal::KILL).ok();
        }
    }

    /// Collects the dead, and says whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.command => {
                    self.status = status
                        .exit_status()
                        .or(status.terminating_signal().map(|signal| 128 + signal))
                        .map(|code| code as u8);
                }
                Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn children(&self) -> Vec<Pid> {
        let own = process::getpid().to_string();
        let child = |entry: std::fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            // The name, in brackets, may hold anything. The state and the parent follow it.
            (String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)? == own).then_some(pid)
        };
        let found = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child);
        found.chain(self.status.is_none().then_some(self.command)).collect()
    }
}
