//! No peer can make the gateway grow. Each test pushes more than the cap at it, and then reads
//! the kernel's record of its peak resident memory.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::rig::*;

const MEBIBYTE: usize = 1 << 20;
/// How much the gateway may grow while its message limit is one mebibyte.
const CAP: usize = 48 * MEBIBYTE;
const FLOOD: usize = 2 * CAP;
const SETTINGS: &str = "[limits]\nmessage = '1MiB'";

fn peak(process: &Process) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}

#[track_caller]
fn assert_capped(route: Route, flood: impl FnOnce(&Rig, &Client)) {
    let rig = route.rig_with(&route.mock(), SETTINGS, "");
    let client = rig.client();
    assert_works(&client);
    let before = peak(rig.process(&client));
    flood(&rig, &client);
    wait_until("a call to work", || {
        client.call("list_orders", json!({})).succeeded()
    });
    let grown = peak(rig.process(&client)).saturating_sub(before);
    assert!(grown < CAP, "it grew by {} MiB", grown / MEBIBYTE);
}

/// Makes `get_user` send progress until the flood is out, and returns the bytes sent so far.
fn chatter(mock: &Mock) -> Arc<AtomicUsize> {
    let sent = Arc::new(AtomicUsize::new(0));
    let counter = sent.clone();
    mock.on_tool("get_user", move |request| {
        let token = &request.params()["_meta"]["progressToken"];
        let text = "word ".repeat(20_000);
        for step in 0..=FLOOD / text.len() {
            let params =
                format!(r#"{{"progressToken":{token},"progress":{step},"message":"{text}"}}"#);
            let note = format!(
                r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#
            );
            if request.send(&note).is_err() {
                break;
            }
            counter.fetch_add(text.len(), SeqCst);
        }
        Reply::Default
    });
    sent
}

/// Waits until the flood is out, or has been held back for two seconds.
fn wait_for_rest(sent: &AtomicUsize) {
    let mut last = (0, Instant::now());
    wait_until("the flood to end or stall", || {
        let now = sent.load(SeqCst);
        if now != last.0 {
            last = (now, Instant::now());
        }
        now >= FLOOD || (now > 0 && last.1.elapsed() > Duration::from_secs(2))
    });
}

#[test]
fn a_reply_that_never_ends() {
    for upstream in [Transport::Stdio, Transport::HttpJson, Transport::HttpSse] {
        assert_capped(Route { upstream, ..PLAIN }, |rig, client| {
            rig.mock.on_tool("get_user", move |request| {
                let prefix = if upstream == Transport::HttpSse {
                    "data: "
                } else {
                    ""
                };
                let start = format!(
                    r#"{prefix}{{"jsonrpc":"2.0","id":{},"result":{{"a":""#,
                    request.id()
                );
                let _ = request.write(start.as_bytes());
                let block = vec![b'x'; MEBIBYTE];
                let _ = (0..FLOOD / MEBIBYTE).try_for_each(|_| request.write(&block));
                Reply::Disconnect
            });
            refusal(&client.call("get_user", json!({})));
        });
    }
}

#[test]
fn a_request_that_never_ends() {
    let block = vec![b' '; MEBIBYTE];
    assert_capped(PLAIN, |_, client| {
        let request = client
            .http_request("")
            .with_header("Transfer-Encoding", "chunked");
        let mut socket = request.connect().unwrap();
        let chunk = [format!("{MEBIBYTE:x}\r\n").as_bytes(), &block, b"\r\n"].concat();
        let _ = (0..FLOOD / MEBIBYTE).try_for_each(|_| socket.write_all(&chunk));

        let announced = client
            .http_request("")
            .with_header("Content-Length", "99999999999");
        assert_eq!(announced.send().status, 413);
    });
    assert_capped(
        Route {
            front: Front::Stdio,
            ..PLAIN
        },
        |_, client| {
            client.process().write("{");
            assert!((0..FLOOD / MEBIBYTE).all(|_| client.process().write(&block)));
            client.start_raw("}");
        },
    );
}

#[test]
fn an_http_client_that_stops_reading() {
    for upstream in [Transport::Stdio, Transport::HttpSse] {
        assert_capped(Route { upstream, ..PLAIN }, |rig, client| {
            let sent = chatter(&rig.mock);
            let params = json!({"name": "get_user", "_meta": {"progressToken": 1}});
            let unread = client
                .http_request(client.message("tools/call", params))
                .connect();
            wait_for_rest(&sent);
            // It must not stall those who share the server's process either.
            assert_works(&rig.client());
            drop(unread);
        });
    }
}

#[test]
fn a_stdio_client_that_stops_reading() {
    let route = Route {
        front: Front::Stdio,
        client: Era::Modern,
        server: Era::Modern,
        ..PLAIN
    };
    let rig = route.rig_with(&route.mock(), SETTINGS, "");
    let client = rig.client();
    assert_works(&client);
    let before = peak(client.process());

    let (process, _unread) =
        Process::spawn_keeping_stdout(&mut rig.project.command(&["stdio", SERVER]));
    let sent = chatter(&rig.mock);
    let params = json!({"name": "get_user", "_meta": {"progressToken": 1}});
    process.write(format!("{}\n", client.message("tools/call", params)));
    wait_for_rest(&sent);
    assert!(
        peak(&process) < before + CAP,
        "{} MiB",
        peak(&process) / MEBIBYTE
    );
}
