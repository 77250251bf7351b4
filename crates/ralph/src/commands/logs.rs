use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::time::Duration;

use clap::Args;
use ralph_core::run::{Entry, Event, State};
use ralph_runner::journal::RunFolder;
use ralph_runner::{Project, Result, Sight, disk};

use crate::flags::WhichRun;
use crate::output::{self, bold, dim};
use crate::view::narration;

#[derive(Debug, Args)]
pub struct Logs {
    /// Only this task
    task: Option<String>,
    /// Go on printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// Print the prompts that were sent instead
    #[arg(long)]
    prompt: bool,
    #[command(flatten)]
    which: WhichRun,
}

struct Transcript<'a> {
    run: &'a RunFolder,
    task: Option<&'a str>,
    prompts: bool,
    sight: &'a Sight,
    state: State,
    /// The log of the call in each slot: its name, the file once it exists, and an unfinished line.
    open: BTreeMap<usize, (String, Option<File>, Vec<u8>)>,
}

impl Logs {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = match &self.task {
            Some(task) => Sight::having(&project, self.which.plan.as_deref(), task)?,
            None => Sight::new(&project, self.which.plan.as_deref())?,
        };
        let (run, task) = (sight.run()?, self.task.as_deref().map(|task| sight.task(task)).transpose()?);
        let mut transcript = Transcript {
            run,
            task: task.map(|task| task.id.as_str()),
            prompts: self.prompt,
            sight: &sight,
            state: State::default(),
            open: BTreeMap::new(),
        };
        transcript.state.plan = sight.state.plan.clone();
        let mut reader = run.reader();
        loop {
            let goes_on = self.follow && run.is_live();
            reader.read(|entry| transcript.tell(&entry))?;
            transcript
                .open
                .keys()
                .copied()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|slot| transcript.pour(slot, !goes_on));
            if !goes_on {
                return Ok(0);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Transcript<'_> {
    fn tell(&mut self, Entry { event, at }: &Entry) {
        if self.task.is_none_or(|task| self.state.task_of(event) == Some(task)) {
            match event {
                Event::CallStarted { slot, log, .. } => {
                    _ = self.open.insert(
                        *slot,
                        (format!("{log}.{}", if self.prompts { "prompt.md" } else { "log" }), None, Vec::new()),
                    )
                }
                Event::CallEnded { slot, .. } => self.pour(*slot, true),
                _ => {}
            }
            let line = match event {
                _ if self.prompts && !matches!(event, Event::CallStarted { .. }) => None,
                Event::RunStarted(start) => {
                    Some(bold(format!("{} on {}, {}", start.plan, start.branch, output::local_time(*at, "%F"))))
                }
                Event::RunEnded { ending } => Some(bold(format!("Ended: {ending}"))),
                Event::Landed { task, commit } => Some(narration::landed(&self.state, task, commit)),
                _ => narration::tell(&self.state, event),
            };
            line.into_iter().for_each(|line| say!("{} {line}", dim(output::local_time(*at, "%T"))));
            if let (Event::GateEnded { result, .. }, Some(_), false) = (event, self.task, self.prompts) {
                self.sight
                    .mask(&disk::tail(&self.run.logs().join(&result.log), 64 << 10))
                    .lines()
                    .for_each(|line| say!("{}", output::quote(line)));
            }
        }
        self.state.apply(*at, event);
    }

    /// Prints what a call's log has gained.
    fn pour(&mut self, slot: usize, is_over: bool) {
        let Some((name, file, rest)) = self.open.get_mut(&slot) else { return };
        *file = file.take().or_else(|| File::open(self.run.logs().join(name)).ok());
        file.as_mut().map(|file| file.read_to_end(rest));
        let whole =
            if is_over { rest.len() } else { rest.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1) };
        let text = self.sight.mask(&String::from_utf8_lossy(&rest[..whole]));
        rest.drain(..whole);
        let line = |line: &str| if self.prompts { line.to_owned() } else { format!("         {}", narration::about(&self.state, slot, line)) } + "\n";
        output::print(&text.lines().map(line).collect::<String>());
        if is_over {
            self.open.remove(&slot);
        }
    }
}
