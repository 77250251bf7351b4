//! OpenCode's `run --format json`. It has no end event: the last step ends with the reason `stop`.

use jiff::Timestamp;
use serde_json::Value;

use super::decoder::{action, string, sum};
use super::{AgentError, ErrorClass, Progress, Reply, Usage};

pub(super) fn read(event: &Value, reply: &mut Reply, progress: &mut Vec<Progress>) {
    let part = &event["part"];
    match string(&event["type"]) {
        "text" => {
            reply.message = string(&part["text"]).to_owned();
            progress.push(Progress::Said(reply.message.clone()));
        }
        "tool_use" => {
            let action = action(string(&part["tool"]), &part["state"]["input"]);
            if part["state"]["status"] == "error"
                && ["The user rejected permission", "The user has specified a rule"]
                    .iter()
                    .any(|start| string(&part["state"]["error"]).starts_with(start))
            {
                reply.denied.push(action.clone());
            }
            progress.push(Progress::Action(action));
        }
        "step_finish" => {
            let counts = [
                sum(&part["tokens"], &["input", "output", "reasoning"]),
                sum(&part["tokens"]["cache"], &["read", "write"]),
            ];
            // A cost of zero means that no prices are configured.
            reply.usage += Usage {
                tokens: counts.into_iter().flatten().reduce(u64::saturating_add),
                cost_usd: part["cost"].as_f64().filter(|cost| *cost > 0.0),
            };
            reply.finished = part["reason"] == "stop";
            if reply.finished {
                reply.error = None;
                progress.push(Progress::Finished);
            }
        }
        "error" => reply.error = Some(error(event)),
        _ => {}
    }
}

fn error(event: &Value) -> AgentError {
    let data = &event["error"]["data"];
    let class = match (string(&event["error"]["name"]), data["statusCode"].as_u64()) {
        ("ContextOverflowError", _) => ErrorClass::ContextTooLong,
        ("ProviderAuthError", _) => ErrorClass::Login,
        ("ProviderModelNotFoundError", _) => ErrorClass::Model,
        ("APIError", Some(status)) => ErrorClass::of_status(status),
        ("APIError", None) => ErrorClass::Outage,
        _ => ErrorClass::Other,
    };
    let resets_at = || {
        let wait: i64 = string(&data["responseHeaders"]["retry-after"]).parse().ok()?;
        Timestamp::from_second((event["timestamp"].as_i64()? / 1000).checked_add(wait)?).ok()
    };
    AgentError { resets_at: resets_at(), ..AgentError::new(class, string(&data["message"])) }
}
