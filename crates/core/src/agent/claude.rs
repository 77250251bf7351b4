//! Claude Code's `stream-json`.

use jiff::Timestamp;
use serde_json::Value;

use super::decoder::{action, items, string, sum};
use super::{AgentError, ErrorClass, Progress, Reply, Usage};

pub(super) fn read(event: &Value, reply: &mut Reply, progress: &mut Vec<Progress>) {
    match string(&event["type"]) {
        "assistant" if event["error"].is_string() => {
            let class = class(string(&event["error"]), &event["api_error_status"]);
            let resets_at = reply.retrying.take().and_then(|earlier| earlier.resets_at);
            reply.retrying = Some(AgentError {
                resets_at,
                ..AgentError::new(class, string(&event["message"]["content"][0]["text"]))
            });
        }
        "assistant" => assistant(event, reply, progress),
        "system" if event["subtype"] == "api_retry" => {
            let class = class(string(&event["error"]), &event["error_status"]);
            let class =
                if class == ErrorClass::Other && event["error_status"].is_null() { ErrorClass::Outage } else { class };
            reply.retrying =
                Some(AgentError::new(class, &format!("{} (HTTP {})", string(&event["error"]), event["error_status"])));
            progress.push(Progress::Action(format!("retrying after {}", string(&event["error"]))));
            // The first retry may be all that an expired token needs.
            if matches!(class, ErrorClass::Login | ErrorClass::Credit | ErrorClass::Model)
                && event["attempt"].as_u64() >= Some(2)
            {
                progress.push(Progress::Hopeless);
            }
        }
        "rate_limit_event"
            if event["rate_limit_info"]["status"] == "rejected"
                && event["rate_limit_info"]["isUsingOverage"] != true =>
        {
            let resets_at =
                event["rate_limit_info"]["resetsAt"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
            reply.retrying =
                Some(AgentError { resets_at, ..AgentError::new(ErrorClass::UsageLimit, "the usage limit is reached") });
        }
        "result" => {
            result(event, reply);
            progress.push(Progress::Finished);
        }
        _ => {}
    }
}

fn assistant(event: &Value, reply: &mut Reply, progress: &mut Vec<Progress>) {
    reply.retrying = None;
    for block in items(&event["message"]["content"]) {
        match string(&block["type"]) {
            "tool_use" => progress.push(Progress::Action(action(string(&block["name"]), &block["input"]))),
            "text" if event["parent_tool_use_id"].is_null() => {
                progress.push(Progress::Said(string(&block["text"]).to_owned()))
            }
            _ => {}
        }
    }
}

fn result(event: &Value, reply: &mut Reply) {
    let by_model = event["modelUsage"].as_object().into_iter().flatten();
    let by_model = by_model.filter_map(|(_, used)| {
        sum(used, &["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"])
    });
    let tokens = by_model.reduce(u64::saturating_add);
    // Unlike `usage`, `modelUsage` includes subagents.
    let tokens = tokens.or(sum(
        &event["usage"],
        &["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
    ));
    reply.usage = Usage { tokens, cost_usd: event["total_cost_usd"].as_f64() };
    reply.denied = items(&event["permission_denials"])
        .iter()
        .map(|denial| action(string(&denial["tool_name"]), &denial["tool_input"]))
        .collect();
    reply.finished = true;
    let (earlier, text) = (reply.retrying.take(), string(&event["result"]));
    if event["is_error"] != true && !string(&event["subtype"]).starts_with("error") {
        (reply.message, reply.error) = (text.to_owned(), None);
        return;
    }
    reply.message.clear();
    let reason = string(&event["terminal_reason"]);
    if reason.starts_with("aborted") {
        // It was interrupted; what it was retrying is the cause, if anything is.
        (reply.finished, reply.retrying) = (false, earlier);
        return;
    }
    let class = match (reason, string(&event["api_error"]), earlier.as_ref().map(|error| error.class)) {
        ("prompt_too_long", ..) => ErrorClass::ContextTooLong,
        _ if event["subtype"] == "error_max_budget_usd" => ErrorClass::Budget,
        (_, "usage_limit_reached", _) => ErrorClass::UsageLimit,
        (_, "no_credential", _) => ErrorClass::Login,
        (.., Some(class)) if class != ErrorClass::Other => class,
        ("api_error", ..) if event["api_error_status"].is_null() => ErrorClass::Outage,
        _ => class("", &event["api_error_status"]),
    };
    let text = if text.is_empty() {
        items(&event["errors"]).iter().map(string).collect::<Vec<_>>().join("; ")
    } else {
        text.to_owned()
    };
    reply.error =
        Some(AgentError { resets_at: earlier.and_then(|error| error.resets_at), ..AgentError::new(class, &text) });
}

fn class(error: &str, status: &Value) -> ErrorClass {
    match error {
        "authentication_failed" => ErrorClass::Login,
        "billing_error" => ErrorClass::Credit,
        "model_not_found" => ErrorClass::Model,
        "rate_limit" => ErrorClass::UsageLimit,
        "server_error" | "overloaded" => ErrorClass::Outage,
        _ => status.as_u64().map_or(ErrorClass::Other, ErrorClass::of_status),
    }
}
