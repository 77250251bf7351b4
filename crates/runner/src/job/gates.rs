//! Running set-up, hooks and gates.

use std::time::Instant;

use ralph_core::gate::{self, Gate, Origin};
use ralph_core::run::{CheckOutcome, Event, GateResult, Oid, Red};
use ralph_core::text;
use ralph_core::units::Time;

use super::Bench;
use crate::error::{Error, Result};
use crate::process::{Exit, Flow, Log};
use crate::{disk, git, sandbox, system};

/// How much of each end of a gate's output is looked at.
const KEPT: usize = 256 << 10;

/// Why a check goes no further.
#[derive(Debug)]
pub enum Halt {
    Red(Box<Red>),
    Conflict(Vec<String>),
    Cancelled,
    Error(Error),
}

pub type Step<T> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Halt {
    pub(super) fn red(gate: &Gate, output: String, log: String) -> Self {
        Self::Red(Box::new(Red { gate: gate.clone(), output, log, set_aside: Vec::new() }))
    }
}

pub fn outcome(commit: Step<Oid>) -> Result<CheckOutcome> {
    Ok(match commit {
        Ok(commit) => CheckOutcome::Green { commit },
        Err(Halt::Red(red)) => CheckOutcome::Red(*red),
        Err(Halt::Conflict(files)) => CheckOutcome::Conflict { files },
        Err(Halt::Cancelled) => CheckOutcome::Cancelled,
        Err(Halt::Error(error)) => return Err(error),
    })
}

impl Bench<'_> {
    fn run_gate(&mut self, gate: &Gate, command: Vec<String>) -> Step<()> {
        self.gates_run += 1;
        let (site, slot, name) =
            (self.site, self.number, format!("{}-{}-{}.log", self.log, self.gates_run, text::slug(&gate.name, 24)));
        let (mut log, mut process) = (
            Log::create(site.run.logs().join(&name))?,
            self.process(command, &[], site.config.settings.gate_timeout()),
        );
        process.merge_output = true;
        self.emit(Event::GateStarted { slot, gate: gate.clone(), log: name.clone() });
        let (start, mut output) = (Instant::now(), Vec::new());
        let exit = process.run(self.cancel, |_, bytes| {
            output.extend(bytes);
            if output.len() > 3 * KEPT {
                output.drain(KEPT..output.len() - KEPT);
            }
            log.write(bytes).map(|()| Flow::Same)
        })?;
        log.finish()?;
        let output = String::from_utf8_lossy(&output);
        let (status, ending) = match exit {
            Exit::Cancelled => return Err(Halt::Cancelled),
            Exit::Status(status) => (Some(status), format!("(exit status {status})")),
            _ => (None, format!("(ralph ended it after {}, the limit of --gate-timeout)", Time(start.elapsed()))),
        };
        let result = GateResult {
            gate: gate.clone(),
            status,
            millis: start.elapsed().as_millis() as u64,
            log: name.clone(),
            tests: gate::test_counts(&output),
        };
        self.emit(Event::GateEnded { slot, task: self.task.clone(), result });
        if status == Some(0) {
            return Ok(());
        }
        process
            .writable
            .and_then(|writable| sandbox::refusal(&output, &writable))
            .into_iter()
            .for_each(|warning| self.warn_once(warning));
        Err(Halt::red(
            gate,
            format!("{}\n{ending}", gate::useful_output(&site.mask(&output))).trim_start().to_owned(),
            name,
        ))
    }

    /// Resets the slot and sets it up. Gives the tree with what set-up has changed in tracked files.
    pub(super) fn set_up(&mut self, tree: &Oid, head: &Oid) -> Step<Oid> {
        let (tree, stack) = (self.objects().tree_of(tree)?, self.reset(tree, head)?);
        let Some(command) = self.site.config.commands.get("setup").or(stack.setup.as_deref()) else { return Ok(tree) };
        if !self.slot.needs_setup(command, &tree) {
            return Ok(tree);
        }
        self.slot.begin_setup(&tree)?;
        let result = self.run_gate(&Gate::new("setup", command, Origin::Setup), system::shell(command));
        let tree = self.slot.end_setup(&tree, result.is_ok().then_some(command), &self.copied)?;
        result.map(|()| tree)
    }

    /// As [`Self::set_up`], for an agent: the files stay as they are, and a set-up that fails is the agent's to mend.
    pub(super) fn set_up_for_agent(&mut self, tree: &Oid, head: &Oid) -> Result<()> {
        match self.set_up(tree, head) {
            Err(Halt::Error(error)) => Err(error),
            Ok(after) if after == self.objects().tree_of(tree)? => Ok(()),
            _ => self.reset(tree, head).map(drop),
        }
    }

    /// Runs the gates on `commit`, stopping at the first red. Gives its tree with their changes to tracked files.
    pub(super) fn pass_gates(&mut self, commit: &Oid, gates: &[Gate]) -> Step<Oid> {
        if gates.is_empty() {
            return Ok(self.objects().tree_of(commit)?);
        }
        let tree = self.set_up(commit, commit)?;
        let result = gates.iter().try_for_each(|gate| self.run_gate(gate, system::shell(&gate.command)));
        let after = self.slot.settle(&tree, false, &self.copied)?;
        self.slot.restamp()?;
        self.slot.restore_users_files(&self.site.aside("gates")?)?;
        result.map(|()| after)
    }

    fn has_hook(&self, name: &str) -> bool {
        let hooks = &self.site.hooks;
        // Husky has a stub for every hook, which runs the one above it if there is one.
        let is_stub = hooks.ends_with(".husky/_") && !hooks.with_file_name(name).exists();
        !is_stub && if cfg!(windows) { hooks.join(name).is_file() } else { which::which(hooks.join(name)).is_ok() }
    }

    fn run_hook(&mut self, name: &str, arguments: &[&str]) -> Step<()> {
        if !self.has_hook(name) {
            return Ok(());
        }
        let (binary, setting) = (git::binary(), format!("core.hooksPath={}", self.site.hooks.display()));
        let command = [&binary, "-c", &setting, "hook", "run", name, "--"]
            .iter()
            .chain(arguments)
            .map(|word| (*word).to_owned())
            .collect();
        self.run_gate(&Gate::new(name, &format!("git hook run {name}"), Origin::Hook), command)
    }

    /// As with `git commit`, this hook's failure changes nothing.
    pub(super) fn after_commit(&mut self, commit: &Oid) -> Step<()> {
        if !self.has_hook("post-commit") {
            return Ok(());
        }
        self.reset(commit, commit)?;
        self.run_hook("post-commit", &[]).or_else(|halt| if matches!(halt, Halt::Red(_)) { Ok(()) } else { Err(halt) })
    }

    /// Runs the user's hooks as `git commit` would, on `tree` staged on `parent`. Gives the tree and the message that they leave.
    pub(super) fn pass_hooks(&mut self, mut tree: Oid, parent: &Oid, mut message: String) -> Step<(Oid, String)> {
        if !["pre-commit", "prepare-commit-msg", "commit-msg"].into_iter().any(|name| self.has_hook(name)) {
            return Ok((tree, message));
        }
        // A hook that mends files often refuses the commit as well, and passes when it is made again.
        for is_last in [false, true] {
            let before = self.set_up(&tree, parent)?;
            let file = self.slot.leave_file("COMMIT_EDITMSG", message.as_bytes())?;
            let hooks: [(&str, &[&str]); 3] =
                [("pre-commit", &[]), ("prepare-commit-msg", &[&file, "message"]), ("commit-msg", &[&file])];
            let result = hooks.into_iter().try_for_each(|(name, arguments)| self.run_hook(name, arguments));
            let written = disk::read(&self.slot.path().join(&file))?.map(|bytes| text::lossy(&bytes).into_owned());
            tree = self.slot.settle(&before, true, &self.copied)?;
            match result {
                Err(Halt::Red(_)) if tree != before && !is_last => {}
                result => {
                    message = result.map(|()| written.unwrap_or(message))?;
                    break;
                }
            }
        }
        Ok((tree, message))
    }
}
