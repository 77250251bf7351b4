//! `ralph watch`: a dashboard that folds the journal as it grows. It steers by running ralph's own commands.

mod board;
mod draw;

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use board::{Board, Input};
use ralph_runner::{At, Error, Project, Result, Sight, system};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event;

use crate::flags::WhichPlan;

const POLL: Duration = Duration::from_millis(250);

pub fn run(project: Project, which: WhichPlan) -> Result<u8> {
    let board = Board::new(Sight::new(&project, which.plan.as_deref())?)?;
    if !std::io::stdout().is_terminal() {
        return Err(Error::refused("`ralph watch` needs a terminal", "use `ralph status` or `ralph logs -f`"));
    }
    // This also restores the terminal on a panic.
    let mut terminal = ratatui::try_init().at("the terminal")?;
    let code = follow(board, &mut terminal);
    terminal.show_cursor().ok();
    ratatui::try_restore().ok();
    code
}

fn follow(mut board: Board, terminal: &mut DefaultTerminal) -> Result<u8> {
    let (sender, inputs) = mpsc::channel();
    let (keys, signals) = (sender.clone(), sender.clone());
    system::on_signal(move |number| _ = signals.send(Input::Leave(128 + number))).at("the terminal")?;
    std::thread::spawn(move || while keys.send(event::read().map_or(Input::Leave(1), Input::Terminal)).is_ok() {});
    let mut has_changed = true;
    loop {
        if has_changed {
            terminal.draw(|frame| draw::draw(frame, &mut board)).at("the terminal")?;
        }
        has_changed = match inputs.recv_timeout(POLL) {
            Ok(input) => match board.take(input, &sender) {
                Some(code) => return Ok(code),
                None => true,
            },
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => false,
        } | board.poll()?;
    }
}
