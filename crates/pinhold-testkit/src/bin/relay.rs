//! A stdio server's process: it passes its streams to a mock inside the test, and does as told.
//!
//! Frames are a tag byte, a big-endian `u32` length and the data. The socket closes only when
//! one side dies, so the mock can tell a closed stdin from an exit. Uses nothing but `std`.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::{env, process, thread};

fn main() -> io::Result<()> {
    let address = env::args().nth(1).ok_or(io::ErrorKind::InvalidInput)?;
    let mut socket = TcpStream::connect(address)?;
    socket.set_nodelay(true)?;

    let mut hello = vec![
        process::id().to_string(),
        env::current_dir()?.display().to_string(),
    ];
    hello.extend(env::vars().map(|(name, value)| format!("{name}={value}")));
    send(&mut socket, b'h', hello.join("\0").as_bytes())?;

    let mut upward = socket.try_clone()?;
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(read @ 1..) = io::stdin().read(&mut buffer) {
            send(&mut upward, b'i', &buffer[..read])?;
        }
        send(&mut upward, b'z', &[])
    });

    let mut head = [0; 5];
    while socket.read_exact(&mut head).is_ok() {
        let [tag, length @ ..] = head;
        let mut data = vec![0; u32::from_be_bytes(length) as usize];
        socket.read_exact(&mut data)?;
        // A closed pipe is ignored: only the mock decides when this process exits.
        let _ = match tag {
            b'o' => io::stdout()
                .write_all(&data)
                .and_then(|()| io::stdout().flush()),
            b'e' => io::stderr().write_all(&data),
            _ => process::exit(0),
        };
    }
    process::exit(1)
}

fn send(socket: &mut TcpStream, tag: u8, data: &[u8]) -> io::Result<()> {
    socket.write_all(&[&[tag], &(data.len() as u32).to_be_bytes()[..], data].concat())
}
