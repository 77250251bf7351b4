//! Codex's `exec --json`. Its errors are prose, but prose of the program's own, in events that a model cannot write.

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde_json::Value;

use super::decoder::{brief, items, string, sum};
use super::{AgentError, ErrorClass, Progress, Reply};

pub(super) fn read(event: &Value, now: &ZonedDateTime, reply: &mut Reply, progress: &mut Vec<Progress>) {
    let item = &event["item"];
    if item.is_object() && item["type"] != "error" {
        reply.retrying = None;
    }
    match (string(&event["type"]), string(&item["type"])) {
        ("item.started", "command_execution") => {
            let words = shlex::split(string(&item["command"])).unwrap_or_default();
            let command = if let [_shell, _flag, script] = &words[..] { script } else { string(&item["command"]) };
            progress.push(Progress::Action(brief(command)));
        }
        ("item.started", "file_change") => {
            let paths: Vec<_> = items(&item["changes"]).iter().map(|change| string(&change["path"])).collect();
            progress.push(Progress::Action(brief(&format!("edit {}", paths.join(" ")))));
        }
        ("item.completed", "command_execution") if item["status"] == "declined" => {
            reply.denied.push(brief(string(&item["command"])))
        }
        ("item.completed", "agent_message") => {
            reply.message = string(&item["text"]).to_owned();
            progress.push(Progress::Said(reply.message.clone()));
        }
        ("error", _) => {
            let error = error(string(&event["message"]), now);
            progress.push(Progress::Action(brief(&error.message)));
            if error.class == ErrorClass::Login && error.message.starts_with("Reconnecting... 2/") {
                progress.push(Progress::Hopeless);
            }
            reply.retrying = Some(error);
        }
        (end @ ("turn.completed" | "turn.failed"), _) => {
            reply.usage.tokens = sum(&event["usage"], &["input_tokens", "output_tokens"]);
            reply.error = (end == "turn.failed").then(|| error(string(&event["error"]["message"]), now));
            (reply.finished, reply.retrying) = (true, None);
            progress.push(Progress::Finished);
        }
        _ => {}
    }
}

fn error(message: &str, now: &ZonedDateTime) -> AgentError {
    let lower = message.to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let status = regex!(r"status:? (\d{3})\b").captures(&lower).and_then(|found| found[1].parse().ok());
    let class = match status.map(ErrorClass::of_status) {
        _ if has(&["hit your usage limit"]) => ErrorClass::UsageLimit,
        _ if has(&["quota exceeded", "out of credits"]) => ErrorClass::Credit,
        _ if has(&["context window", "context_length_exceeded"]) => ErrorClass::ContextTooLong,
        _ if has(&["model_not_found", "model is not supported"]) => ErrorClass::Model,
        Some(class) => class,
        _ if has(&["log in again", "sign in again", "missing environment variable", "not logged in"]) => {
            ErrorClass::Login
        }
        _ if has(&[
            "high demand",
            "at capacity",
            "disconnected",
            "connection",
            "reconnecting",
            "error sending request",
            "timed out",
        ]) =>
        {
            ErrorClass::Outage
        }
        _ => ErrorClass::Other,
    };
    AgentError { resets_at: reset_time(message, now), ..AgentError::new(class, message) }
}

/// `try again at 6:41 PM.` or `at Jan 7th, 2027 1:53 AM.`, in local time.
fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let found = regex!(r"(?i)try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)").captures(message)?;
    let time = Time::strptime("%I:%M %p", &found[3]).ok()?;
    let local = match found.get(1) {
        Some(day) => {
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{} {} {}", day.as_str(), &found[2], &found[3])).ok()?
        }
        None if time.duration_until(now.time()).as_mins() >= 2 => now.date().tomorrow().ok()?.to_datetime(time),
        None => now.date().to_datetime(time),
    };
    // The seconds were cut off.
    local.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().checked_add(59.seconds()).ok()
}
