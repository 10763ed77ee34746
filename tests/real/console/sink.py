"""An HTTP server that keeps what is posted to it."""

import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


@dataclass
class Post:
    path: str
    headers: Message
    body: bytes


class Sink:
    """Answers with each of `statuses` in turn, and then with 200. It keeps only what got 200."""

    def __init__(self, *statuses: int) -> None:
        self.posts: list[Post] = []
        posts, refusals = self.posts, list(statuses)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if not refusals:
                    posts.append(Post(self.path, self.headers, body))
                self.send_response_only(refusals.pop(0) if refusals else 200)
                self.end_headers()

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
