//! The run is a second ralph, and this one waits until that has passed its checks.

use std::io::{BufRead, BufReader, Read};

use ralph_runner::{At, Project, Result, system};

use super::run::Run;
use crate::output;
use crate::view::{View, summary};

pub fn run(command: Run, project: Project) -> Result<u8> {
    if command.dry_run {
        return command.run(project);
    }
    if command.detached {
        system::leave_terminal();
        return command.run_with(project, View::Announcement);
    }
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (flags, words) = arguments.split_at(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()));
    let mut child = system::start_in_background(&[flags, &["--detached".into()], words].concat())?;
    let (stdout, stderr) = (child.stdout.take().expect("it is piped"), child.stderr.take().expect("it is piped"));
    // Its warnings come first, and end with an empty line if the run begins.
    let warnings = std::thread::spawn(|| {
        BufReader::new(stderr)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .for_each(|line| complain!("{line}"))
    });
    let mut first = String::new();
    BufReader::new(stdout.take(1 << 16)).read_line(&mut first).at("ralph")?;
    warnings.join().ok();
    let Ok((name, folder)) = serde_json::from_str::<(String, String)>(&first) else {
        output::print(&first);
        return Ok(child.wait().at("ralph")?.code().map_or(2, |code| code as u8));
    };
    if command.json {
        output::print_json(&serde_json::json!({"run": name, "folder": folder}));
        return Ok(0);
    }
    summary::field("Run", name);
    summary::field("Folder", folder);
    output::next("ralph watch, ralph status, ralph logs -f, ralph wait or ralph stop");
    Ok(0)
}
