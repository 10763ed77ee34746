//! Reads the head of a request to the proxy.

use std::io;

use pinhold_config::Host;
use tokio::io::{AsyncRead, AsyncReadExt};
use url::{Position, Url};

const MOST_BYTES: usize = 64 << 10;
const MOST_HEADERS: usize = 128;

pub struct Request {
    pub host: Host,
    pub port: u16,
    pub is_tunnel: bool,
    /// What to send to the origin first.
    pub onward: Vec<u8>,
}

impl Request {
    /// `None` if it is no request for a proxy.
    pub async fn read(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Self>> {
        let mut bytes = Vec::with_capacity(4096);
        while bytes.len() < MOST_BYTES {
            let searched = bytes.len().saturating_sub(2);
            if client.read_buf(&mut bytes).await? == 0 {
                break;
            }
            let new = &bytes[searched..];
            if new.windows(3).any(|it| it == b"\n\r\n") || new.windows(2).any(|it| it == b"\n\n") {
                return Ok(Self::parse(&bytes));
            }
        }
        Ok(None)
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = head.parse(bytes).ok()? else {
            return None;
        };
        let (method, target) = (head.method?, head.path?);
        let is_tunnel = method == "CONNECT";
        let mut onward = Vec::new();
        let (host, port) = if is_tunnel {
            let (host, port) = target.rsplit_once(':')?;
            (Host::parse(host)?, port.parse().ok()?)
        } else {
            let url = Url::parse(target).ok().filter(|it| it.scheme() == "http")?;
            let path = &url[Position::BeforePath..Position::AfterQuery];
            let authority = &url[Position::BeforeHost..Position::AfterPort];
            // The client's next request may be for another origin, so this connection must end.
            let first = format!(
                "{method} {path} HTTP/1.{}\r\nHost: {authority}\r\nConnection: close\r\n",
                head.version?
            );
            onward.extend(first.bytes());
            for header in &*head.headers {
                let name = header.name.to_ascii_lowercase();
                if !matches!(&*name, "host" | "connection") && !name.starts_with("proxy-") {
                    onward.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
                }
            }
            onward.extend(b"\r\n");
            (Host::parse(url.host_str()?)?, url.port_or_known_default()?)
        };
        onward.extend(&bytes[length..]);
        Some(Self {
            host,
            port,
            is_tunnel,
            onward,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_request_goes_to_the_host_that_was_checked() {
        let text = "POST http://Api.Example.com/a?b HTTP/1.1\r\nHost: other.example\r\n\
            Proxy-Connection: keep-alive\r\nContent-Length: 2\r\n\r\nhi";
        let request = Request::parse(text.as_bytes()).unwrap();
        assert_eq!(request.host, Host::Name("api.example.com".into()));
        assert_eq!(
            String::from_utf8(request.onward).unwrap(),
            "POST /a?b HTTP/1.1\r\nHost: api.example.com\r\nConnection: close\r\n\
             Content-Length: 2\r\n\r\nhi"
        );
    }

    #[test]
    fn every_spelling_of_an_address_is_that_address() {
        for host in ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
            let text = format!("CONNECT {host}:81 HTTP/1.1\r\n\r\n");
            let request = Request::parse(text.as_bytes()).unwrap();
            assert_eq!(
                (&*request.host.to_string(), request.port),
                ("127.0.0.1", 81)
            );
        }
    }

    #[test]
    fn anything_else_is_no_request() {
        for line in [
            "GET /",
            "CONNECT example.com",
            "CONNECT a@b:1",
            "GET ftp://a/",
        ] {
            let text = format!("{line} HTTP/1.1\r\n\r\n");
            assert!(Request::parse(text.as_bytes()).is_none(), "{line}");
        }
    }
}
