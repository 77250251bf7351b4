//! Turns an agent's output into progress and a reply, in bounded memory. Errors are classed by the stream's structure
//! and the exit status, never by what a model or a tool said.

use jiff::ZonedDateTime;
use serde_json::Value;

use super::{AgentError, ErrorClass, Stream, Usage, claude, codex, gemini, opencode};
use crate::text::{self, Fences};

/// Longer lines of an event stream are dropped; they carry a tool's output, which is not needed.
const MAX_EVENT: usize = 2 << 20;
/// How much of the end of plain output is its last message.
pub(super) const MAX_MESSAGE: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    /// What the agent is doing now.
    Action(String),
    /// Words for the user, on the way.
    Said(String),
    /// The result is in; the process has nothing more to do.
    Finished,
    /// Retrying cannot help, and the process need not be waited for.
    Hopeless,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    pub message: String,
    pub usage: Usage,
    pub error: Option<AgentError>,
    /// Commands that the agent's own permissions refused.
    pub denied: Vec<String>,
    /// The stream's end event was seen.
    pub finished: bool,
    /// The error that the agent is retrying after, which stands if the call ends there.
    pub(super) retrying: Option<AgentError>,
}

#[derive(Debug)]
pub struct Decoder {
    stream: Stream,
    /// The start of the call, for reset times that come without a date or a zone.
    now: ZonedDateTime,
    line: Vec<u8>,
    /// The current line has lost its start.
    overlong: bool,
    /// The fences in the plain output that has been dropped.
    dropped: Fences,
    reply: Reply,
}

impl Decoder {
    pub fn new(stream: Stream, now: ZonedDateTime) -> Self {
        Self { stream, now, line: Vec::new(), overlong: false, dropped: Fences::default(), reply: Reply::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Progress> {
        let mut progress = Vec::new();
        let limit = if self.stream == Stream::Text { MAX_MESSAGE } else { MAX_EVENT };
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") {
                self.end_line(&mut progress);
            } else if self.line.len() > limit {
                self.line.drain(..self.line.len() - 1024);
                self.overlong = true;
            }
        }
        if self.stream == Stream::Text {
            let last =
                self.reply.message.lines().next_back().filter(|line| bytes.contains(&b'\n') && !line.trim().is_empty());
            progress.extend(last.map(|line| Progress::Action(brief(line))));
        }
        progress
    }

    fn end_line(&mut self, progress: &mut Vec<Progress>) {
        let overlong = std::mem::take(&mut self.overlong);
        if self.stream == Stream::Text {
            self.reply.message.extend([if overlong { "…" } else { "" }, &String::from_utf8_lossy(&self.line)]);
            self.drop_old_lines();
        } else if let (false, Ok(event)) = (overlong, serde_json::from_str::<Value>(&text::lossy(&self.line))) {
            let reply = &mut self.reply;
            match self.stream {
                Stream::Claude | Stream::ClaudeLike => claude::read(&event, reply, progress),
                Stream::Codex => codex::read(&event, &self.now, reply, progress),
                Stream::Gemini => gemini::read(&event, reply, progress),
                Stream::Opencode => opencode::read(&event, reply, progress),
                Stream::Text => {}
            }
        }
        self.line.clear();
    }

    fn drop_old_lines(&mut self) {
        let message = &mut self.reply.message;
        if message.len() > 4 * MAX_MESSAGE {
            let keep_from =
                message[..message.floor_char_boundary(message.len() - MAX_MESSAGE)].rfind('\n').map_or(0, |at| at + 1);
            message[..keep_from].lines().for_each(|line| _ = self.dropped.covers(line));
            message.drain(..keep_from);
        }
    }

    /// `failure` is the exit status of a process that failed by itself, and `stderr` the end of what it printed there.
    pub fn finish(mut self, failure: Option<i32>, stderr: &str) -> Reply {
        self.end_line(&mut Vec::new());
        let mut reply = self.reply;
        if let Some(fence) = self.dropped.open() {
            reply.message.insert_str(0, &format!("{fence}\n"));
        }
        if self.stream == Stream::Gemini {
            gemini::classify(failure, stderr, &mut reply);
        }
        reply.error = reply.error.take().or(reply.retrying.take()).or_else(|| {
            let said = [stderr, &reply.message]
                .into_iter()
                .find(|said| !said.trim().is_empty())
                .unwrap_or("it printed nothing");
            failure.map(|status| {
                AgentError::new(ErrorClass::Other, &format!("exit {status}: {}", text::tail(said.trim(), 1400)))
            })
        });
        reply
    }
}

pub(super) fn brief(text: &str) -> String {
    text::one_line(&text::head(text, 200))
}

/// A tool call in a few words: its name, and the argument that says most.
pub(super) fn action(tool: &str, input: &Value) -> String {
    let keys = ["command", "file_path", "filePath", "path", "pattern", "url", "query", "description"];
    brief(&format!("{tool} {}", keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default()))
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The sum of those of `keys` that are there.
pub(super) fn sum(counts: &Value, keys: &[&str]) -> Option<u64> {
    keys.iter().filter_map(|key| counts[key].as_u64()).reduce(u64::saturating_add)
}
