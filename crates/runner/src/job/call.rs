//! One call of an agent.

use std::time::{Duration, Instant};

use ralph_core::agent::{AgentError, Decoder, ErrorClass, Invocation, Progress, Role, Stream};
use ralph_core::message::Message;
use ralph_core::run::Event;
use ralph_core::text;
use ralph_core::units::Time;

use super::Bench;
use crate::cast::Player;
use crate::error::Result;
use crate::process::{Exit, Flow, Log, Pipe, Process};
use crate::slot::Environment;
use crate::{disk, sandbox, system};

/// An agent may print faster than anyone can read.
const ACTIVITY_GAP: Duration = Duration::from_millis(50);
const STDERR_TAIL: usize = 8 << 10;

/// Who is called, and with how much to spend.
#[derive(Debug, Clone)]
pub struct Casting {
    pub role: Role,
    pub agent: String,
    pub dollars: Option<f64>,
}

#[derive(Debug)]
pub struct Answer {
    pub text: String,
    pub message: Message,
    pub error: Option<AgentError>,
    pub cancelled: bool,
    pub timed_out: bool,
}

impl Answer {
    /// The event for a call that gave no result. With `lenient`, an error that waiting cannot mend is left to the caller.
    pub fn interruption(&self, slot: usize, lenient: bool) -> Option<Event> {
        let counts =
            |error: &&AgentError| error.class.is_beyond_the_task() || !lenient && error.class == ErrorClass::Other;
        let error = self.error.as_ref().filter(counts).filter(|_| !self.cancelled).cloned();
        (self.cancelled || error.is_some()).then_some(Event::Interrupted { slot, error })
    }
}

impl Bench<'_> {
    /// Runs in the slot, with the job's variables, confined.
    pub(super) fn process(
        &mut self,
        command: Vec<String>,
        agent_state: &[String],
        timeout: Option<Duration>,
    ) -> Process {
        self.slot.hand_over();
        let mut process = Process::new(command, self.slot.path(), timeout);
        (process.env, process.lock, process.writable) =
            (self.env.clone(), Some(self.slot.busy_lock()), self.site.sandbox.writable(self.slot.path(), agent_state));
        process.env.extend(
            [("RALPH_TASK_ID", self.task.clone().unwrap_or_default()), ("RALPH_ATTEMPT", self.attempt.to_string())]
                .map(|(name, value)| (name.into(), Some(value.into()))),
        );
        process
    }

    fn agent_process(&mut self, casting: &Casting, player: &Player, prompt: &str) -> Result<Process> {
        let (site, definition, read_only) = (self.site, &player.definition, casting.role.is_read_only());
        let prompt_file = site.run.logs().join(format!("{}.prompt.md", self.log));
        disk::write(&prompt_file, prompt)?;
        let command = player.command_line(Invocation {
            read_only,
            as_root: system::is_root(),
            confinement: site.sandbox.confinement,
            dollars: casting.dollars,
            slot: &self.slot.path().to_string_lossy(),
            prompt: &prompt.replace('\0', ""),
            prompt_file: &prompt_file.to_string_lossy(),
            ..Invocation::default()
        });
        sandbox::make_state(&definition.state);
        let mut process = self.process(command, &definition.state, site.config.settings.timeout());
        let own = definition.env.iter().chain(definition.read_only_env.iter().filter(|_| read_only));
        process.env.extend(own.map(|(name, value)| (name.into(), Some(value.into()))));
        process.env.extend([
            ("RALPH_ROLE".into(), Some(casting.role.to_string().into())),
            ("RALPH_MODEL".into(), player.model.clone().map(Into::into)),
        ]);
        if self.slot.is_checkout() {
            Environment::forbid_push(&site.repo, &mut process.env);
        }
        Ok(Process {
            stdin: Some(prompt_file),
            idle_timeout: site.config.settings.idle_timeout(definition.stream != Stream::Text),
            ..process
        })
    }

    pub fn call(&mut self, casting: &Casting, prompt: &str) -> Result<Answer> {
        let (site, slot) = (self.site, self.number);
        let player = site.cast.player(casting.role, &casting.agent);
        let (process, stream) = (self.agent_process(casting, player, prompt)?, player.definition.stream);
        let log = |extension: &str| Log::create(site.run.logs().join(format!("{}.{extension}", self.log)));
        let (mut transcript, mut events) = (log("log")?, (stream != Stream::Text).then(|| log("jsonl")).transpose()?);
        let (mut decoder, mut stderr) = (Decoder::new(stream, jiff::ZonedDateTime::now()), Vec::new());
        let (start, mut shown, mut refusal) = (Instant::now(), None::<Instant>, None);
        let exit = process.run(self.cancel, |pipe, bytes| {
            events.as_mut().filter(|_| pipe == Pipe::Stdout).unwrap_or(&mut transcript).write(bytes)?;
            if let Some(writable) = process.writable.as_ref().filter(|_| refusal.is_none()) {
                refusal = sandbox::refusal(&String::from_utf8_lossy(bytes), writable);
            }
            if pipe == Pipe::Stderr {
                stderr.extend(bytes);
                stderr.drain(..stderr.len().saturating_sub(STDERR_TAIL));
                return Ok(Flow::Same);
            }
            let mut flow = Flow::Same;
            for progress in decoder.feed(bytes) {
                flow = match &progress {
                    Progress::Hopeless => Flow::End,
                    _ if flow == Flow::End => Flow::End,
                    Progress::Finished => Flow::Finished,
                    Progress::Action(_) | Progress::Said(_) => Flow::Working,
                };
                let (Progress::Action(words) | Progress::Said(words)) = &progress else { continue };
                if events.is_some() {
                    transcript.write(
                        format!("{}{words}\n", if matches!(progress, Progress::Action(_)) { "→ " } else { "" })
                            .as_bytes(),
                    )?;
                }
                if events.is_some() || shown.is_none_or(|shown| shown.elapsed() >= ACTIVITY_GAP) {
                    shown = Some(Instant::now());
                    self.emit(Event::Activity { slot, text: text::one_line(&text::head(&site.mask(words), 200)) });
                }
            }
            Ok(flow)
        })?;
        let failure = if let Exit::Status(status) = exit { Some(status).filter(|status| *status != 0) } else { None };
        let reply = decoder.finish(failure, &String::from_utf8_lossy(&stderr));
        self.emit(Event::CallEnded { slot, millis: start.elapsed().as_millis() as u64, usage: reply.usage });
        [Some(transcript), events].into_iter().flatten().try_for_each(Log::finish)?;

        let cut_short = match exit {
            Exit::TimedOut => process.timeout.map(|limit| format!("was ended after {} (--timeout)", Time(limit))),
            Exit::Silent => process
                .idle_timeout
                .map(|limit| format!("was ended after {} without output (--idle-timeout)", Time(limit))),
            _ => None,
        };
        cut_short.iter().for_each(|how| {
            self.emit(Event::warning(format!(
                "the {} call{} {how}",
                casting.role,
                self.task.as_ref().map(|task| format!(" for {task}")).unwrap_or_default()
            )))
        });
        let denied = reply
            .denied
            .iter()
            .map(|command| format!("{}'s own permissions denied: {}", player.name, site.mask(command)));
        denied.chain(refusal).for_each(|warning| self.warn_once(warning));
        // An agent that ralph interrupts may report that as its error.
        let error = reply
            .error
            .filter(|error| cut_short.is_none() || error.class != ErrorClass::Other)
            .map(|error| AgentError { message: site.mask(&error.message), ..error });
        let text = site.mask(&reply.message);
        Ok(Answer {
            message: Message::parse(&text),
            text,
            error,
            cancelled: exit == Exit::Cancelled,
            timed_out: cut_short.is_some(),
        })
    }
}
