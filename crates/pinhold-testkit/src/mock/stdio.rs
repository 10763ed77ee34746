//! The mock's side of the relay program (`src/bin/relay.rs`), one connection for each process.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::outlet::{self, Outlet, Subscriber};
use super::state::{Received, Shared, Spawned};
use super::{Request, Transport, answers};
use crate::Message;

/// The output streams of one process.
pub struct Pipe {
    socket: Arc<TcpStream>,
    writing: Mutex<()>,
}

impl Pipe {
    pub fn stdout(&self, bytes: &[u8]) -> io::Result<()> {
        self.frame(b'o', bytes)
    }

    /// Makes the process exit with a failure, once it has printed what it was sent.
    pub fn exit(&self) {
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    fn frame(&self, tag: u8, data: &[u8]) -> io::Result<()> {
        let frame = [&[tag], &(data.len() as u32).to_be_bytes()[..], data].concat();
        let _turn = self.writing.lock();
        (&*self.socket).write_all(&frame)
    }

    fn next_frame(&self) -> io::Result<(u8, Vec<u8>)> {
        let mut head = [0; 5];
        (&*self.socket).read_exact(&mut head)?;
        let [tag, length @ ..] = head;
        let mut data = vec![0; u32::from_be_bytes(length) as usize];
        (&*self.socket).read_exact(&mut data)?;
        Ok((tag, data))
    }
}

pub fn serve(shared: &Shared, socket: Arc<TcpStream>) -> io::Result<()> {
    let pipe = Arc::new(Pipe {
        socket,
        writing: Mutex::new(()),
    });
    let (_, hello) = pipe.next_frame()?;
    let index = {
        let mut state = shared.lock();
        state
            .processes
            .push(spawned(&String::from_utf8_lossy(&hello)));
        state.processes.len() - 1
    };
    let result = converse(shared, &pipe, &format!("process-{index}"));
    outlet::unsubscribe(shared, &Outlet::Pipe(pipe));
    shared.lock().processes[index].running = false;
    result
}

fn spawned(hello: &str) -> Spawned {
    let mut fields = hello.split('\0');
    let pid = fields.next().and_then(|pid| pid.parse().ok());
    Spawned {
        pid: pid.unwrap_or_default(),
        folder: fields.next().unwrap_or_default().into(),
        env: fields
            .filter_map(|field| field.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        running: true,
    }
}

fn converse(shared: &Shared, pipe: &Arc<Pipe>, peer: &str) -> io::Result<()> {
    if shared.lock().down {
        return Ok(());
    }
    let (stdout, stderr) = shared.lock().banner.clone();
    pipe.stdout(stdout.as_bytes())?;
    pipe.frame(b'e', stderr.as_bytes())?;

    let mut line = Vec::new();
    loop {
        let (tag, data) = pipe.next_frame()?;
        if tag == b'z' && !shared.lock().linger {
            pipe.frame(b'x', &[])?;
        }
        for piece in data.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.pop_if(|byte| *byte == b'\n').is_some() {
                receive(shared, pipe, peer, &String::from_utf8_lossy(&line));
                line.clear();
            }
        }
    }
}

fn receive(shared: &Shared, pipe: &Arc<Pipe>, peer: &str, line: &str) {
    let received = Received {
        message: Message::parse(line),
        headers: Default::default(),
        peer: peer.into(),
    };
    shared.lock().record(&received);
    let outlet = Outlet::Pipe(pipe.clone());
    if received.method() == "notifications/initialized" {
        let peer = peer.into();
        outlet::subscribe(
            shared,
            Subscriber {
                peer,
                outlet,
                subscription: None,
            },
        );
    } else if !received.method().is_empty() && !received.id().is_null() {
        let request = Request {
            received,
            shared: shared.clone(),
            outlet,
        };
        thread::spawn(move || answers::answer(&request, Transport::Stdio));
    }
}
