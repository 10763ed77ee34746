//! Child processes whose output is captured, and which do not outlive their test.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustix::process::Pid;
pub use rustix::process::Signal;
use serde_json::Value;

use crate::http::parse;
use crate::wait::poll;

/// A finished command.
#[derive(Clone, Debug)]
pub struct Run {
    /// The exit status; -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "exit status; output:\n{}", self.output());
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.output().contains(text),
            "no {text:?} in:\n{}",
            self.output()
        );
        self
    }

    /// Stdout, then stderr.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        parse(&self.stdout)
    }
}

/// A running command. It is killed on drop, and a failing test prints its stderr.
pub struct Process {
    child: Mutex<Child>,
    stdin: Mutex<Option<ChildStdin>>,
    stdout: Capture,
    stderr: Capture,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let (mut process, stdout) = Self::spawn_keeping_stdout(command);
        process.stdout = Capture::start(stdout);
        process
    }

    /// Leaves stdout to the caller, who may read it as slowly as it likes.
    #[track_caller]
    pub fn spawn_keeping_stdout(command: &mut Command) -> (Self, ChildStdout) {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
        };
        let stdout = child.stdout.take().expect("piped above");
        let process = Self {
            stdin: Mutex::new(child.stdin.take()),
            stdout: Capture::default(),
            stderr: Capture::start(child.stderr.take().expect("piped above")),
            child: Mutex::new(child),
        };
        (process, stdout)
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.child.lock().try_wait(), Ok(None))
    }

    /// Writes to stdin, and says whether the process still reads it.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> bool {
        let mut stdin = self.stdin.lock();
        stdin
            .as_mut()
            .is_some_and(|stdin| stdin.write_all(bytes.as_ref()).is_ok())
    }

    pub fn close_stdin(&self) {
        self.stdin.lock().take();
    }

    /// The whole lines printed so far.
    pub fn stdout(&self) -> String {
        self.stdout.text.lock().clone()
    }

    /// The whole lines printed so far.
    pub fn stderr(&self) -> String {
        self.stderr.text.lock().clone()
    }

    /// Waits for a line of stdout that contains `text`, and returns the line.
    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) -> String {
        self.stdout.wait_for(text)
    }

    /// Waits for a line of stderr that contains `text`, and returns the line.
    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) -> String {
        self.stderr.wait_for(text)
    }

    /// The `mcp-poisoning-evt` records on stderr so far.
    pub fn events(&self) -> Vec<Value> {
        let stderr = self.stderr();
        let records = stderr
            .lines()
            .filter_map(|l| l.strip_prefix("mcp-poisoning-evt "));
        records.map(parse).collect()
    }

    /// Waits for an `mcp-poisoning-evt` record of this class.
    #[track_caller]
    pub fn wait_for_event(&self, class: &str) -> Value {
        crate::wait_for(&format!("a {class} event"), || {
            self.events()
                .into_iter()
                .find(|event| event["class"] == class)
        })
    }

    pub fn signal(&self, signal: Signal) {
        // Once a child is reaped, its id may belong to another process.
        let mut child = self.child.lock();
        if matches!(child.try_wait(), Ok(None)) {
            let _ = rustix::process::kill_process(Pid::from_child(&child), signal);
        }
    }

    /// Waits for the exit, with stdin still open.
    #[track_caller]
    pub fn wait(&self) -> Run {
        let status = crate::wait_for("the process to exit", || {
            let ended = self.stdout.ended() && self.stderr.ended();
            self.child
                .lock()
                .try_wait()
                .ok()
                .flatten()
                .filter(|_| ended)
        });
        Run {
            code: status.code().unwrap_or(-1),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    /// Asks it to stop with SIGTERM, and waits.
    #[track_caller]
    pub fn stop(&self) -> Run {
        self.signal(Signal::TERM);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        let _ = child.kill();
        let _ = child.wait();
        if thread::panicking() {
            let stderr = self.stderr();
            let tail = stderr.ceil_char_boundary(stderr.len().saturating_sub(6000));
            eprintln!(
                "--- stderr of process {} ---\n{}",
                self.pid(),
                &stderr[tail..]
            );
        }
    }
}

#[derive(Default)]
struct Capture {
    text: Arc<Mutex<String>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    fn start(stream: impl Read + Send + 'static) -> Self {
        let text = Arc::new(Mutex::new(String::new()));
        let sink = text.clone();
        let reader = thread::spawn(move || {
            let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
            while let Ok(1..) = stream.read_until(b'\n', &mut line) {
                sink.lock().push_str(&String::from_utf8_lossy(&line));
                line.clear();
            }
        });
        Self {
            text,
            reader: Some(reader),
        }
    }

    fn ended(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }

    #[track_caller]
    fn wait_for(&self, wanted: &str) -> String {
        let found = poll(|| {
            let ended = self.ended();
            let line = self
                .text
                .lock()
                .lines()
                .find(|l| l.contains(wanted))
                .map(str::to_owned);
            (ended || line.is_some()).then_some(line)
        });
        match found.flatten() {
            Some(line) => line,
            None => panic!("no line with {wanted:?} in:\n{}", self.text.lock()),
        }
    }
}
