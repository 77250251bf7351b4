//! Ends a tree of processes on Windows: the keeper joins a job object that kills all its members when the keeper exits.

use std::io::{self, Read};
use std::process::Command;

use win32job::{ExtendedLimitInfo, Job};

pub(super) fn keep(mut command: Command) -> io::Result<u8> {
    let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
    job.assign_current_process()?;
    // Closing it now would end the keeper too, before it has given the status.
    std::mem::forget(job);
    let mut child = command.spawn()?;
    std::thread::spawn(|| {
        io::stdin().read_to_end(&mut Vec::new()).ok();
        std::process::exit(128 + 9)
    });
    Ok(child.wait()?.code().map_or(1, |code| u8::try_from(code).unwrap_or(1)))
}
