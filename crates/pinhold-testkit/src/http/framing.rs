//! Where an HTTP/1.1 head and body begin and end (RFC 9112).

use std::io::{self, BufRead, Read};

use super::Headers;

pub fn head(line: &str, headers: &Headers) -> String {
    let mut text = format!("{line}\r\n");
    for (name, value) in &headers.0 {
        text += &format!("{name}: {value}\r\n");
    }
    text + "\r\n"
}

pub fn read_head(reader: &mut impl BufRead) -> io::Result<(String, Headers)> {
    let first = read_line(reader)?;
    let mut headers = Headers::default();
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        headers.0.push((name.into(), value.trim().into()));
    }
    Ok((first, headers))
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let line = reader.lines().next();
    line.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}

/// A body's bytes, with chunk framing removed.
pub struct Body<R> {
    reader: R,
    /// Bytes left in the body, or in the current chunk.
    left: u64,
    more_chunks: bool,
}

impl<R: BufRead> Body<R> {
    /// `unframed` is the length to assume where the headers give none.
    pub fn new(reader: R, headers: &Headers, unframed: u64) -> Self {
        let more_chunks = headers.get("Transfer-Encoding") == Some("chunked");
        let length = headers.get("Content-Length").and_then(|n| n.parse().ok());
        let left = if more_chunks {
            0
        } else {
            length.unwrap_or(unframed)
        };
        Self {
            reader,
            left,
            more_chunks,
        }
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let mut size = read_line(&mut self.reader)?;
        if size.is_empty() {
            // That was the line ending of the chunk before.
            size = read_line(&mut self.reader)?;
        }
        self.left = u64::from_str_radix(&size, 16).map_err(io::Error::other)?;
        if self.left == 0 {
            self.more_chunks = false;
            read_line(&mut self.reader)?;
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Body<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 && self.more_chunks {
            self.next_chunk()?;
        }
        let read = (&mut self.reader).take(self.left).read(buffer)?;
        self.left -= read as u64;
        Ok(read)
    }
}
