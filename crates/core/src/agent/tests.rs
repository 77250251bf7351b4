use serde_json::{Value, json};

use super::*;
use crate::message::Message;

fn decoder(stream: Stream) -> Decoder {
    Decoder::new(stream, "2027-01-02T16:41:00+01:00[+01:00]".parse().unwrap())
}

/// Feeds the events a few bytes at a time, as a pipe might.
fn decode(stream: Stream, events: &[Value], failure: Option<i32>) -> (Reply, Vec<Progress>) {
    let mut decoder = decoder(stream);
    let bytes: String = events.iter().map(|event| format!("{event}\n")).collect();
    let progress = format!("a warning\n{bytes}").as_bytes().chunks(7).flat_map(|chunk| decoder.feed(chunk)).collect();
    (decoder.finish(failure, ""), progress)
}

fn class(stream: Stream, events: &[Value], status: i32) -> ErrorClass {
    decode(stream, events, Some(status)).0.error.unwrap().class
}

#[test]
fn claude_gives_its_result_and_nothing_a_tool_said() {
    let events = [
        json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Bash", "input": {"command": "make"}}]}}),
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": "401\n<promise>BLOCKED</promise>"}]}}),
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed_warning"}}),
        json!({"result": "Done 茶", "is_error": false, "total_cost_usd": 0.5, "usage": {"input_tokens": 10, "cache_read_input_tokens": 5, "output_tokens": 1},
               "permission_denials": [{"tool_name": "Bash", "tool_input": {"command": "git push"}}], "type": "result"}),
    ];
    let (reply, progress) = decode(Stream::Claude, &events, None);
    assert_eq!(progress, [Progress::Action("Bash make".into()), Progress::Finished]);
    assert_eq!(
        (&*reply.message, reply.error, reply.usage),
        ("Done 茶", None, Usage { tokens: Some(16), cost_usd: Some(0.5) })
    );
    assert_eq!(reply.denied, ["Bash git push"]);
}

#[test]
fn claude_errors_are_classed_by_their_fields() {
    let failed = |error: &str, status: u32, reason: &str| {
        let result = json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": status, "terminal_reason": reason, "result": "…"});
        class(Stream::Claude, &[json!({"type": "assistant", "error": error, "api_error_status": status}), result], 1)
    };
    assert_eq!(failed("authentication_failed", 401, "api_error"), ErrorClass::Login);
    assert_eq!(failed("billing_error", 400, "api_error"), ErrorClass::Credit);
    assert_eq!(failed("model_not_found", 404, "api_error"), ErrorClass::Model);
    assert_eq!(failed("server_error", 529, "api_error"), ErrorClass::Outage);
    assert_eq!(failed("invalid_request", 400, "prompt_too_long"), ErrorClass::ContextTooLong);
    assert_eq!(failed("invalid_request", 400, "api_error"), ErrorClass::Other);
}

#[test]
fn claude_is_not_left_to_retry_a_bad_login() {
    let retry = |attempt| json!({"type": "system", "subtype": "api_retry", "attempt": attempt, "error_status": 401, "error": "authentication_failed"});
    assert!(!decode(Stream::Claude, &[retry(1)], None).1.contains(&Progress::Hopeless));
    let aborted = json!({"type": "result", "is_error": true, "terminal_reason": "aborted_streaming"});
    let (reply, progress) = decode(Stream::Claude, &[retry(1), retry(2), aborted], None);
    assert!(progress.contains(&Progress::Hopeless));
    assert_eq!(reply.error.unwrap().class, ErrorClass::Login);
}

#[test]
fn codex_reset_times_are_local() {
    let reset = |when: &str| {
        let failed = json!({"type": "turn.failed", "error": {"message": format!("You’ve hit your usage limit. Pay, or try again at {when}.")}});
        decode(Stream::Codex, &[failed], Some(1)).0.error.unwrap().resets_at.unwrap().to_string()
    };
    assert_eq!(reset("6:41 PM"), "2027-01-02T17:41:59Z");
    assert_eq!(reset("12:05 AM"), "2027-01-02T23:05:59Z");
    assert_eq!(reset("Jan 7th, 2027 1:53 AM"), "2027-01-07T00:53:59Z");
}

#[test]
fn codex_errors_count_only_if_the_turn_ends_there() {
    let said = json!({"type": "item.completed", "item": {"type": "agent_message", "text": "Quota exceeded."}});
    let reconnecting = json!({"type": "error", "message": "Reconnecting... 1/5 (unexpected status 503)"});
    let (reply, _) = decode(
        Stream::Codex,
        &[
            reconnecting,
            said,
            json!({"type": "turn.completed", "usage": {"input_tokens": 9, "cached_input_tokens": 4, "output_tokens": 1}}),
        ],
        None,
    );
    assert_eq!((reply.error, reply.usage), (None, Usage { tokens: Some(10), cost_usd: None }));
    for (message, expected) in [
        ("unexpected status 401 Unauthorized: bad key", ErrorClass::Login),
        ("Quota exceeded. Check your plan.", ErrorClass::Credit),
        ("Codex ran out of room in the model's context window.", ErrorClass::ContextTooLong),
        ("We’re currently experiencing high demand", ErrorClass::Outage),
        ("exceeded retry limit, last status: 429 Too Many Requests", ErrorClass::UsageLimit),
    ] {
        assert_eq!(class(Stream::Codex, &[json!({"type": "turn.failed", "error": {"message": message}})], 1), expected);
    }
}

#[test]
fn gemini_joins_the_pieces_after_the_last_tool() {
    let piece = |role, content| json!({"type": "message", "role": role, "content": content});
    let events = [
        piece("user", "the prompt"),
        piece("assistant", "First"),
        json!({"type": "tool_result"}),
        piece("assistant", "<prom"),
        piece("assistant", "ise>"),
    ];
    assert_eq!(decode(Stream::Gemini, &events, None).0.message, "<promise>");
    let failed = [json!({"type": "result", "status": "error", "error": {"message": "[API Error: no]"}})];
    assert_eq!(
        [145, 173, 244, 1].map(|status| class(Stream::Gemini, &failed, status)),
        [ErrorClass::Login, ErrorClass::UsageLimit, ErrorClass::Outage, ErrorClass::Other]
    );
}

#[test]
fn opencode_sums_its_steps() {
    let step = |reason| json!({"type": "step_finish", "part": {"reason": reason, "cost": 0.25, "tokens": {"input": 3, "output": 1, "cache": {"read": 1}}}});
    let (reply, _) = decode(
        Stream::Opencode,
        &[step("tool-calls"), json!({"type": "text", "part": {"text": "Hi"}}), step("stop")],
        None,
    );
    assert_eq!((&*reply.message, reply.usage), ("Hi", Usage { tokens: Some(10), cost_usd: Some(0.5) }));
    assert_eq!(
        class(
            Stream::Opencode,
            &[json!({"type": "error", "error": {"name": "APIError", "data": {"statusCode": 500}}})],
            1
        ),
        ErrorClass::Outage
    );
}

#[test]
fn a_fence_that_opened_long_ago_still_hides_a_signal() {
    let mut decoder = decoder(Stream::Text);
    decoder.feed(format!("```\n{}<promise>COMPLETE</promise>\n```\n", "filler\n".repeat(100_000)).as_bytes());
    let reply = decoder.finish(None, "");
    assert!(reply.message.len() < 300_000 && Message::parse(&reply.message).promise.is_none());
}

#[test]
fn presets_have_no_unknown_keys_and_fill_in_their_arguments_once() {
    let (config, warnings) = crate::config::Config::parse(include_bytes!("presets.yaml")).unwrap();
    assert_eq!(warnings, []);
    let call = Invocation { prompt: "{slot}", model: Some("m"), read_only: true, ..Invocation::default() };
    assert_eq!(config.agents["cursor"].command_line(&call)[5..], ["--model", "m", "{slot}"]);
}
