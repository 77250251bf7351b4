//! The `ralph` command.

#[macro_use]
mod output;

mod cli;
mod commands;
mod errors;
mod flags;
mod report;
mod view;
mod watch;

use std::process::ExitCode;

fn main() -> ExitCode {
    ralph_runner::process::keeper::take_over().unwrap_or_else(|| {
        ralph_runner::system::share_heap();
        ExitCode::from(cli::Cli::read().run().unwrap_or_else(|error| {
            errors::show(&error);
            2
        }))
    })
}
