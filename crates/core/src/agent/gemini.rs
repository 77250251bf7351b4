//! Gemini CLI's `stream-json`. It echoes the prompt, sends its message in pieces, and gives the HTTP status of a
//! failure only as its exit status, modulo 256.

use serde_json::Value;

use super::decoder::{MAX_MESSAGE, action, string, sum};
use super::{AgentError, ErrorClass, Progress, Reply};

pub(super) fn read(event: &Value, reply: &mut Reply, progress: &mut Vec<Progress>) {
    match string(&event["type"]) {
        "message" if event["role"] == "assistant" && reply.message.len() < 16 * MAX_MESSAGE => {
            reply.message += string(&event["content"])
        }
        "tool_use" => {
            progress.extend((!reply.message.is_empty()).then(|| Progress::Said(std::mem::take(&mut reply.message))));
            progress.push(Progress::Action(action(string(&event["tool_name"]), &event["parameters"])));
        }
        "tool_result" => {
            reply.message.clear();
            if event["error"]["type"] == "policy_violation" {
                reply.denied.push(super::decoder::brief(string(&event["error"]["message"])));
            }
        }
        "result" => {
            reply.usage.tokens = sum(&event["stats"], &["input_tokens", "output_tokens"]);
            reply.error = (event["status"] != "success")
                .then(|| AgentError::new(ErrorClass::Other, string(&event["error"]["message"])));
            reply.finished = true;
            progress.extend([Progress::Said(reply.message.clone()), Progress::Finished]);
        }
        _ => {}
    }
}

pub(super) fn classify(failure: Option<i32>, stderr: &str, reply: &mut Reply) {
    const NO_AUTH_METHOD: i32 = 41;
    if failure == Some(NO_AUTH_METHOD) {
        reply.error = Some(AgentError::new(ErrorClass::Login, stderr));
    }
    // Without an error event the status is a signal's or the program's own.
    let Some(error) = reply.error.as_mut().filter(|error| error.class == ErrorClass::Other) else { return };
    let statuses = [401, 402, 403, 404, 408, 413, 429, 500, 502, 503, 504, 529];
    error.class = match statuses.into_iter().find(|status| Some(status % 256) == failure) {
        Some(status) => ErrorClass::of_status(status.unsigned_abs().into()),
        None if error.message.contains("exceeds the maximum number of tokens") => ErrorClass::ContextTooLong,
        None if error.message.contains("API key not valid") => ErrorClass::Login,
        None if error.message.contains("fetch failed") => ErrorClass::Outage,
        None => ErrorClass::Other,
    };
}
