//! A scripted model on loopback, for the real agent CLIs. The path of a request says whose protocol it is in.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub enum Turn {
    Say(&'static str),
    Shell(String),
    /// An HTTP status, with more header lines.
    Refuse(u16, String),
}

/// The events that stand for a turn, given the request's number.
type Protocol = fn(&Turn, usize) -> Vec<Value>;

#[derive(Default)]
struct Script {
    turns: VecDeque<Turn>,
    requests: Vec<(String, String)>,
}

pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl Model {
    /// The last turn repeats.
    pub fn start(turns: impl IntoIterator<Item = Turn>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            script: Arc::new(Mutex::new(Script { turns: turns.into_iter().collect(), ..Script::default() })),
        };
        let script = model.script.clone();
        std::thread::spawn(move || {
            for (connection, script) in listener.incoming().flatten().map(|connection| (connection, script.clone())) {
                std::thread::spawn(move || serve(connection, &script));
            }
        });
        model
    }

    /// The path and the body of each request that took a turn.
    pub fn requests(&self) -> Vec<(String, String)> {
        self.script.lock().unwrap().requests.clone()
    }
}

fn serve(mut connection: TcpStream, script: &Mutex<Script>) -> Option<()> {
    let mut reader = BufReader::new(&connection);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let (path, mut body) = (head.first()?.split([' ', '?']).nth(1)?.to_owned(), String::new());
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).ok()?;
    let protocols: [(&str, Protocol); 4] = [
        ("/messages", anthropic),
        ("/responses", responses),
        ("/completions", chat),
        (":streamGenerateContent", gemini),
    ];
    let (status, headers, reply) = match protocols.iter().find(|(end, _)| path.ends_with(end)) {
        None => (404, String::new(), "{}".to_owned()),
        Some((_, events)) => {
            let mut script = script.lock().unwrap();
            script.requests.push((path, body));
            match if script.turns.len() > 1 { script.turns.pop_front()? } else { script.turns[0].clone() } {
                Turn::Refuse(status, headers) => {
                    let kind = if status == 429 { "rate_limit_error" } else { "authentication_error" };
                    (status, headers + "content-type: application/json\r\n", json!({"type": "error", "error": {"type": kind, "code": status, "message": "Refused by the script"}}).to_string())
                }
                turn => {
                    let frame = |event: &Value| {
                        format!(
                            "{}data: {event}\n\n",
                            event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
                        )
                    };
                    (
                        200,
                        "content-type: text/event-stream\r\n".to_owned(),
                        events(&turn, script.requests.len()).iter().map(frame).collect(),
                    )
                }
            }
        }
    };
    write!(
        connection,
        "HTTP/1.1 {status} Scripted\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n{reply}",
        reply.len()
    )
    .ok()
}

fn words(turn: &Turn) -> &str {
    if let Turn::Say(words) = turn { words } else { "" }
}

fn anthropic(turn: &Turn, number: usize) -> Vec<Value> {
    let (block, delta, reason) = match turn {
        Turn::Shell(command) => (
            json!({"type": "tool_use", "id": format!("tool{number}"), "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": json!({"command": command}).to_string()}),
            "tool_use",
        ),
        _ => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": words(turn)}), "end_turn"),
    };
    let message = json!({"id": format!("message{number}"), "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": [], "usage": {"input_tokens": 900, "output_tokens": 1}});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 100}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(turn: &Turn, number: usize) -> Vec<Value> {
    let item = match turn {
        Turn::Shell(command) => {
            json!({"type": "function_call", "call_id": format!("call{number}"), "name": "exec_command", "arguments": json!({"cmd": command, "login": false}).to_string()})
        }
        _ => {
            json!({"type": "message", "id": format!("message{number}"), "role": "assistant", "content": [{"type": "output_text", "text": words(turn)}]})
        }
    };
    let response = json!({"id": format!("response{number}"), "usage": {"input_tokens": 900, "output_tokens": 100, "total_tokens": 1000}});
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}

fn chat(turn: &Turn, number: usize) -> Vec<Value> {
    let (delta, reason) = match turn {
        Turn::Shell(command) => {
            let function =
                json!({"name": "bash", "arguments": json!({"command": command, "description": "Work"}).to_string()});
            (
                json!({"tool_calls": [{"index": 0, "id": format!("call{number}"), "type": "function", "function": function}]}),
                "tool_calls",
            )
        }
        _ => (json!({"content": words(turn)}), "stop"),
    };
    vec![
        json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": {"prompt_tokens": 900, "completion_tokens": 100}}),
    ]
}

fn gemini(turn: &Turn, _: usize) -> Vec<Value> {
    let part = if let Turn::Shell(command) = turn {
        json!({"functionCall": {"name": "run_shell_command", "args": {"command": command}}})
    } else {
        json!({"text": words(turn)})
    };
    let usage = json!({"promptTokenCount": 900, "candidatesTokenCount": 100, "totalTokenCount": 1000});
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}
