//! A stand-in for a model's API: it asks for one shell command, then says that it is done.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// One vendor's streaming API.
#[derive(Clone, Copy)]
pub(crate) struct Protocol {
    /// Where requests are posted. Any other path gets a 404.
    path: &'static str,
    /// The event stream that answers a request, given the shell command to ask for.
    reply: fn(&Value, &str) -> String,
}

pub(crate) const ANTHROPIC: Protocol = Protocol { path: "/v1/messages", reply: anthropic };

impl Protocol {
    /// Serves on loopback until this process ends, and returns the base URL.
    pub(crate) fn serve(self, command: String) -> Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let url = format!("http://{}", listener.local_addr()?);
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let command = command.clone();
                thread::spawn(move || {
                    self.answer(&stream, &command).unwrap_or_else(|e| eprintln!("mock: {e:#}"));
                });
            }
        });
        Ok(url)
    }

    fn answer(self, mut stream: &TcpStream, command: &str) -> Result<()> {
        let Some((path, body)) = read_request(stream)? else { return Ok(()) };
        let (status, events) = if path == self.path {
            ("200 OK", (self.reply)(&serde_json::from_slice(&body)?, command))
        } else {
            ("404 Not Found", String::new())
        };
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/event-stream\r\n\
             content-length: {}\r\nconnection: close\r\n\r\n{events}",
            events.len()
        );
        Ok(stream.write_all(response.as_bytes())?)
    }
}

/// A request's path and body, or `None` if the client connected and left.
fn read_request(stream: &TcpStream) -> Result<Option<(String, Vec<u8>)>> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some((request, headers)) = head.split_first() else { return Ok(None) };
    let path = request.split([' ', '?']).nth(1).context("a request without a path")?;
    let length = headers
        .iter()
        .filter_map(|header| header.split_once(':'))
        .find(|(name, _)| name.eq_ignore_ascii_case("content-length"))
        .map_or(Ok(0), |(_, value)| value.trim().parse())?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok(Some((path.to_owned(), body)))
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
    .map(|(event, mut data)| {
        data["type"] = event.into();
        format!("event: {event}\ndata: {data}\n\n")
    })
    .concat()
}
