//! The lines that stay at the bottom of a terminal: what each slot is doing, and the progress bar.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use ralph_core::run::State;
use ralph_core::units::Time;

use super::narration;
use crate::output::{self, dim, yellow};

const SLOTS_SHOWN: usize = 8;

pub struct Footer(ProgressBar);

impl Footer {
    pub fn new() -> Self {
        Self(
            ProgressBar::with_draw_target(Some(1), ProgressDrawTarget::stdout_with_hz(10))
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn print_above(&self, line: &str) {
        self.0.suspend(|| say!("{line}"));
    }

    pub fn update(&mut self, state: &State) {
        let now = Timestamp::now();
        let width = ratatui::crossterm::terminal::size().map_or(80, |(columns, _)| usize::from(columns)).max(20);
        let cut = |line: String| output::fit(&line, width - 1);
        let waiting = narration::holdup(state, now).map(|why| yellow(cut(why)));
        let jobs = state.jobs.values().take(SLOTS_SHOWN).map(|job| dim(cut(format!("  {}", narration::job(job, now)))));
        let above: String = jobs.chain(waiting).map(|line| line + "\n").collect();
        let total = state.plan.total();
        let template = if total == 0 { "{prefix}{msg}" } else { "{prefix}{bar:24} {pos}/{len} {msg}" };
        self.0.set_style(ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸┄"));
        self.0.update(|bar| (bar.set_len(total as u64), bar.set_pos(state.plan.done() as u64)).0);
        self.0.set_prefix(output::render(&above, output::has_colour()));
        self.0.set_message(format!(" {}  {}", Time(state.elapsed(now)), state.usage));
    }
}
