//! The proxy-wasm callbacks. No byte of a request's body leaves before it has been judged.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use proxy_wasm::hostcalls;
use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{Action, ContextType, LogLevel};

use crate::exchange::{Call, Step};
use crate::request::error;
use crate::{Asked, Filter, Framing, Host, Refusal, Reply};

const TICK: Duration = Duration::from_millis(500);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const EVENT_STREAM: &str = "text/event-stream";
const WARNING: &str = "x-mcp-poisoning-warning";

proxy_wasm::main! {{
    proxy_wasm::set_log_level(LogLevel::Warn);
    proxy_wasm::set_root_context(|_| Box::new(Plugin::default()));
}}

struct Proxy;

impl Host for Proxy {
    fn get(&self, key: &str) -> Option<(String, u32)> {
        let (value, revision) = hostcalls::get_shared_data(key).ok()?;
        Some((String::from_utf8(value?).ok()?, revision?))
    }

    fn set(&self, key: &str, value: &str, revision: Option<u32>) -> bool {
        hostcalls::set_shared_data(key, Some(value.as_bytes()), revision).is_ok()
    }

    fn now(&self) -> u64 {
        let now = hostcalls::get_current_time().ok();
        let since = now.and_then(|now| now.duration_since(SystemTime::UNIX_EPOCH).ok());
        since.unwrap_or_default().as_secs()
    }

    fn log(&self, line: &str) {
        let _ = hostcalls::log(LogLevel::Warn, line);
    }
}

/// One worker's plugin.
#[derive(Default)]
struct Plugin {
    filter: Option<Rc<Filter>>,
    /// The step of a download that waits for its answer.
    waiting: Option<Step>,
}

impl Plugin {
    fn send(&mut self, filter: &Filter, mut next: Option<Call>) {
        while let Some(call) = next {
            let headers = call
                .headers
                .iter()
                .map(|(name, value)| (*name, value.as_str()))
                .collect();
            let body = call.body.as_deref().map(str::as_bytes);
            if self
                .dispatch_http_call(&call.cluster, headers, body, Vec::new(), CALL_TIMEOUT)
                .is_ok()
            {
                self.waiting = Some(call.step);
                return;
            }
            next = filter.continue_download(call.step, 0, &[]);
        }
    }
}

impl Context for Plugin {
    fn on_http_call_response(&mut self, _: u32, headers: usize, size: usize, _: usize) {
        let (Some(filter), Some(step)) = (self.filter.clone(), self.waiting.take()) else {
            return;
        };
        let status =
            (headers > 0).then(|| self.get_http_call_response_header(":status")?.parse().ok());
        let body = (size > 0).then(|| self.get_http_call_response_body(0, size));
        let (status, body) = (
            status.flatten().unwrap_or(0),
            body.flatten().unwrap_or_default(),
        );
        self.send(&filter, filter.continue_download(step, status, &body));
    }
}

impl RootContext for Plugin {
    fn on_configure(&mut self, _: usize) -> bool {
        let configuration = self.get_plugin_configuration().unwrap_or_default();
        match Filter::new(&configuration, Rc::new(Proxy)) {
            Ok(filter) => {
                if filter.settings.exchange.is_some() {
                    self.set_tick_period(TICK);
                }
                self.filter = Some(Rc::new(filter));
                true
            }
            Err(error) => {
                let _ = hostcalls::log(LogLevel::Critical, &error.to_string());
                false
            }
        }
    }

    fn on_tick(&mut self) {
        if let Some(filter) = self.filter.clone().filter(|_| self.waiting.is_none()) {
            self.send(&filter, filter.begin_download());
        }
    }

    fn create_http_context(&self, _: u32) -> Option<Box<dyn HttpContext>> {
        Some(Box::new(Stream {
            filter: self.filter.clone()?,
            state: State::Idle,
            wants_events: false,
            holds_headers: false,
        }))
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }
}

/// One request and its response.
struct Stream {
    filter: Rc<Filter>,
    state: State,
    wants_events: bool,
    holds_headers: bool,
}

enum State {
    /// The request has shown no body.
    Idle,
    /// Part of its body is held.
    Reading,
    Asked(Asked),
    Replying(Reply),
    /// It is not MCP, or the filter has answered it.
    Ignored,
}

impl Stream {
    fn refuse(&mut self, refusal: &Refusal) -> Action {
        self.state = State::Ignored;
        let headers = vec![("content-type", "application/json")];
        self.send_http_response(refusal.status, headers, Some(refusal.body.as_bytes()));
        Action::Pause
    }

    fn response_header(&self, name: &str) -> String {
        let value = self
            .get_http_response_header_bytes(name)
            .unwrap_or_default();
        String::from_utf8_lossy(&value).to_ascii_lowercase()
    }

    fn warn(&self) {
        self.set_http_response_header(WARNING, self.filter.warning().as_deref());
    }
}

impl Context for Stream {}

impl HttpContext for Stream {
    fn on_http_request_headers(&mut self, _: usize, _: bool) -> Action {
        let header = |name| self.get_http_request_header_bytes(name).unwrap_or_default();
        let (path, accept) = (header(":path"), header("accept"));
        let path = path.split(|byte| *byte == b'?').next();
        if self
            .filter
            .settings
            .pass_paths
            .iter()
            .any(|passed| path == Some(passed.as_bytes()))
        {
            self.state = State::Ignored;
        } else {
            self.wants_events = String::from_utf8_lossy(&accept).contains(EVENT_STREAM);
            self.set_http_request_header("accept-encoding", Some("identity"));
        }
        Action::Continue
    }

    fn on_http_request_body(&mut self, size: usize, is_end: bool) -> Action {
        match self.state {
            State::Ignored => return Action::Continue,
            State::Idle | State::Reading if !is_end => self.state = State::Reading,
            _ if !is_end => {}
            _ if size == 0 => return Action::Continue,
            _ => {
                let body = self.get_http_request_body(0, size).unwrap_or_default();
                match self.filter.request(body) {
                    Err(refusal) => return self.refuse(&refusal),
                    // A server that answered early still has its reply filtered.
                    Ok(_) if matches!(self.state, State::Replying(_)) => {}
                    Ok(asked) => self.state = State::Asked(asked),
                }
                return Action::Continue;
            }
        }
        Action::Pause
    }

    /// Trailers would release a body whose end was never shown to the filter.
    fn on_http_request_trailers(&mut self, _: usize) -> Action {
        match (&self.state, self.filter.refuse_unreadable()) {
            (State::Ignored, _) | (_, None) => Action::Continue,
            (_, Some(refusal)) => self.refuse(&refusal),
        }
    }

    fn on_http_response_headers(&mut self, _: usize, is_end: bool) -> Action {
        let (asked, had_body) = match &self.state {
            State::Ignored => return Action::Continue,
            State::Asked(asked) => (asked.clone(), true),
            state => (Asked::default(), !matches!(state, State::Idle)),
        };
        self.warn();
        let succeeded = self.response_header(":status").starts_with('2');
        // Some clients read a stream that they asked for whatever its type says.
        let is_stream = self.response_header("content-type").contains(EVENT_STREAM)
            || !had_body && self.wants_events && succeeded;
        let framing = match (is_stream, had_body, succeeded) {
            (true, ..) => Framing::Events,
            (false, true, true) => Framing::Json,
            (false, true, false) => Framing::Failure,
            // A health check, or OAuth metadata.
            (false, false, _) => return Action::Continue,
        };
        if self.filter.enforces() && !is_end {
            if !matches!(&*self.response_header("content-encoding"), "" | "identity") {
                let text = "The server compressed its reply, which pinhold cannot read.";
                let body = error(asked.id.as_deref(), -32603, "server_unavailable", text);
                return self.refuse(&Refusal { status: 502, body });
            }
            self.set_http_response_header("content-length", None);
            // The client must read the body as the filter did, so no other type or charset stays.
            let kind = if is_stream {
                EVENT_STREAM
            } else {
                "application/json"
            };
            if framing != Framing::Failure {
                self.set_http_response_header("content-type", Some(kind));
            }
        }
        self.holds_headers = self.filter.settings.hold_headers && asked.is_list && !is_end;
        self.state = State::Replying(Reply::new(asked, framing));
        if self.holds_headers {
            Action::Pause
        } else {
            Action::Continue
        }
    }

    fn on_http_response_body(&mut self, size: usize, is_end: bool) -> Action {
        if self.holds_headers && !is_end {
            return Action::Pause;
        }
        let bytes = match self.state {
            State::Replying(_) if size > 0 => {
                self.get_http_response_body(0, size).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        if let State::Replying(reply) = &mut self.state {
            let judged = reply.feed(&self.filter, &bytes, is_end);
            self.set_http_response_body(0, size, &judged);
        }
        if std::mem::take(&mut self.holds_headers) {
            self.warn();
        }
        Action::Continue
    }

    /// Trailers would release a held body unread.
    fn on_http_response_trailers(&mut self, _: usize) -> Action {
        if self.holds_headers && self.filter.enforces() {
            self.reset_http_response();
            return Action::Pause;
        }
        Action::Continue
    }
}
