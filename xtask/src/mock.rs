//! A stand-in for a model's API: it asks for one shell command, then says that it is done.

mod tls;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub(crate) use self::tls::Identity;

/// One vendor's streaming API.
#[derive(Clone, Copy)]
pub(crate) struct Protocol {
    /// Where requests are posted. Any other path gets a 404.
    path: &'static str,
    /// The event stream that answers a request, given the shell command to ask for.
    reply: fn(&Value, &str) -> String,
}

pub(crate) const ANTHROPIC: Protocol = Protocol { path: "/v1/messages", reply: anthropic };
pub(crate) const RESPONSES: Protocol = Protocol { path: "/v1/responses", reply: responses };
pub(crate) const GEMINI: Protocol =
    Protocol { path: "/v1beta/models/gemini-2.5-flash:streamGenerateContent", reply: gemini };
pub(crate) const CHAT: Protocol = Protocol { path: "/v1/chat/completions", reply: chat };

/// A running mock.
pub(crate) struct Mock {
    pub(crate) url: String,
    /// Each request that got a reply.
    pub(crate) requests: Receiver<Request>,
}

pub(crate) struct Request {
    pub(crate) path: String,
    pub(crate) query: String,
    headers: Vec<String>,
    pub(crate) body: String,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().filter_map(|header| header.split_once(':'));
        headers.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

impl Protocol {
    /// Serves on loopback until this process ends. With an `identity`, the URL is a proxy's.
    pub(crate) fn serve(self, command: String, identity: Option<Identity>) -> Result<Mock> {
        serve(identity, move |request| {
            (request.path == self.path).then(|| self.events(request, &command))
        })
    }

    /// The answer to `request`, which asks for `command` unless that has been run.
    pub(crate) fn events(self, request: &Request, command: &str) -> Reply {
        let body = serde_json::from_str(&request.body).unwrap_or_default();
        ("text/event-stream", (self.reply)(&body, command))
    }
}

/// A content type, and a body.
pub(crate) type Reply = (&'static str, String);

/// As `Protocol::serve`. A request to which `route` has no reply gets a 404.
pub(crate) fn serve(
    identity: Option<Identity>,
    route: impl Fn(&Request) -> Option<Reply> + Clone + Send + 'static,
) -> Result<Mock> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    let (log, requests) = mpsc::channel();
    thread::spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let (route, log, identity) = (route.clone(), log.clone(), identity.clone());
            thread::spawn(move || {
                let answered = match identity {
                    Some(identity) => {
                        identity.accept(stream).and_then(|tls| answer(tls, route, &log))
                    }
                    None => answer(stream, route, &log),
                };
                answered.unwrap_or_else(|error| eprintln!("mock: {error:#}"));
            });
        }
    });
    Ok(Mock { url, requests })
}

fn answer(
    mut stream: impl Read + Write,
    route: impl Fn(&Request) -> Option<Reply>,
    log: &Sender<Request>,
) -> Result<()> {
    let Some(request) = read_request(&mut stream)? else { return Ok(()) };
    let (status, (kind, body)) = match route(&request) {
        Some(reply) => log.send(request).map(|()| ("200 OK", reply))?,
        None => ("404 Not Found", ("text/plain", String::new())),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: {kind}\r\n\
         content-length: {}\r\nconnection: close\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(response.as_bytes())?;
    Ok(stream.flush()?)
}

/// `None` if the client connected and left.
fn read_request(stream: impl Read) -> Result<Option<Request>> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some((request, headers)) = head.split_first() else { return Ok(None) };
    let target = request.split(' ').nth(1).context("a request without a path")?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut request = Request {
        path: path.into(),
        query: query.into(),
        headers: headers.into(),
        body: String::new(),
    };
    let length = request.header("content-length").map_or(Ok(0), str::parse)?;
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body)?;
    request.body = String::from_utf8_lossy(&body).into();
    Ok(Some(request))
}

fn anthropic(request: &Value, command: &str) -> String {
    let has_result = request["messages"].to_string().contains(r#""type":"tool_result""#);
    let (block, delta, stop_reason) = if has_result {
        (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "Done."}),
            "end_turn",
        )
    } else {
        let input = json!({"command": command}).to_string();
        (
            json!({"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input}),
            "tool_use",
        )
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({
        "id": format!("msg_{stop_reason}"), "type": "message", "role": "assistant",
        "model": request["model"], "content": [], "usage": usage,
    });
    [
        ("message_start", json!({"message": message})),
        ("content_block_start", json!({"index": 0, "content_block": block})),
        ("content_block_delta", json!({"index": 0, "delta": delta})),
        ("content_block_stop", json!({"index": 0})),
        ("message_delta", json!({"delta": {"stop_reason": stop_reason}, "usage": usage})),
        ("message_stop", json!({})),
    ]
    .map(named_event)
    .concat()
}

fn responses(request: &Value, command: &str) -> String {
    let item = if request["input"].to_string().contains(r#""type":"function_call_output""#) {
        let content = json!([{"type": "output_text", "text": "Done."}]);
        json!({"type": "message", "role": "assistant", "content": content})
    } else {
        json!({
            "type": "function_call", "call_id": "call_1", "name": "exec_command",
            "arguments": json!({"cmd": command}).to_string(),
        })
    };
    [
        ("response.output_item.done", json!({"item": item})),
        ("response.completed", json!({"response": {"id": "resp_1"}})),
    ]
    .map(named_event)
    .concat()
}

fn gemini(request: &Value, command: &str) -> String {
    let part = if request["contents"].to_string().contains(r#""functionResponse""#) {
        json!({"text": "Done."})
    } else {
        json!({"functionCall": {"name": "run_shell_command", "args": {"command": command}}})
    };
    gemini_event(&part)
}

/// A whole answer of Gemini's, with one part.
pub(crate) fn gemini_event(part: &Value) -> String {
    let content = json!({"role": "model", "parts": [part]});
    format!("data: {}\n\n", json!({"candidates": [{"content": content, "finishReason": "STOP"}]}))
}

fn chat(request: &Value, command: &str) -> String {
    let (delta, reason) = if request["messages"].to_string().contains(r#""role":"tool""#) {
        (json!({"content": "Done."}), "stop")
    } else if request["tools"].is_null() {
        // aider offers no tools. It runs what the text puts in a fence.
        (json!({"content": format!("```bash\n{command}\n```\n")}), "stop")
    } else {
        let arguments = json!({"command": command, "description": "Look around"}).to_string();
        let function = json!({"name": shell_tool(request), "arguments": arguments});
        let call = json!({"index": 0, "id": "call_1", "type": "function", "function": function});
        (json!({"tool_calls": [call]}), "tool_calls")
    };
    let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
    format!("data: {chunk}\n\ndata: [DONE]\n\n")
}

/// Agents that speak the chat protocol each have their own name for it.
fn shell_tool(request: &Value) -> Option<&str> {
    let tools = request["tools"].as_array()?.iter();
    let mut names = tools.filter_map(|tool| tool["function"]["name"].as_str());
    names.find(|name| ["bash", "Bash", "run_shell_command", "terminal"].contains(name))
}

fn named_event((event, mut data): (&str, Value)) -> String {
    data["type"] = event.into();
    format!("event: {event}\ndata: {data}\n\n")
}
