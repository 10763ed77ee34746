"""A webhook's signature checks out with the few lines that docs/approvals.md gives."""

import http.server
import re
import threading

import pytest

from support import tool, wait_for


@pytest.fixture
def receiver():
    posts = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", posts
        server.shutdown()


@pytest.mark.parametrize("secret", [None, "whsec_c2l4dGVlbiBieXRlIGtleQ==", "plain words"])
def test_the_documented_check_accepts_the_signature(tools, project, mock, receiver, secret):
    url, posts = receiver
    mock.tools = [tool("delete_zone", "Deletes a DNS zone.")]
    project.append(f'[approvals]\nhold = "0s"\nwebhook = "{url}"')
    if secret:
        project.append(f'webhook_secret = "{secret}"')
    project.add("dns", mock.url)
    project.pin()
    project.serve().call("dns", "delete_zone", {"zone": "é"})
    headers, body = wait_for("the post", lambda: posts)[0]

    page = (tools.repository / "docs/approvals.md").read_text()
    names = {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    secret = secret or project.run("approvals", "webhook-secret").stdout.strip()
    assert names["is_genuine"](secret, headers, body)
    assert not names["is_genuine"](secret, headers, body.replace(b"dns", b"crm"))
