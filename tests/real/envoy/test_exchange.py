"""The filter with pins from a stand-in for Anypoint Exchange."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import tool, wait_for

pytestmark = pytest.mark.timeout(1800)

WEATHER, MAIL = tool("fetch_weather", "Get the weather."), tool("read_mail", "Read mail.")


class Tenant(BaseHTTPRequestHandler):
    """Its server's `asset` is a version and its tools, or None in an outage."""

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.send({"access_token": "t0ken"} if form.endswith("client_secret=s%3Acret") else None)

    def do_GET(self):
        credentials = self.headers["Authorization"]
        version, tools = self.server.asset or (None, None)
        if self.path == "/file?signature=s1gned":
            self.server.file_credentials.append(credentials)
            self.send({"tools": tools})
        elif self.path == "/exchange/api/v2/assets/acme/crm" and credentials == "Bearer t0ken":
            link = "https://files.example/file?signature=s1gned"
            file = {"classifier": "mcp-metadata", "packaging": "json", "externalLink": link}
            self.send({"version": version, "files": [file]})
        else:
            self.send(None)

    def send(self, reply):
        body = json.dumps(reply).encode()
        self.send_response_only(503 if self.server.asset is None else 200 if reply else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def tenant():
    with ThreadingHTTPServer(("127.0.0.1", 0), Tenant) as server:
        server.asset, server.file_credentials = None, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_outages_and_a_new_version(mock, tenant, envoy):
    mock.tools = [WEATHER, MAIL]
    url = f"http://127.0.0.1:{tenant.server_port}"
    exchange = {
        "orgId": "acme",
        "groupId": "acme",
        "assetId": "crm",
        "version": "latest",
        "credSecretRef": "id:s:cret",
        "baseUrl": url,
        "refreshIntervalSec": 1,
        "cluster": "exchange",
        "fileCluster": "exchange",
    }
    gateway = envoy({"exchange": exchange}, mcp=mock.url, exchange=url)

    def served():
        return gateway.request("", "tools/list").get("result", {}).get("tools")

    gateway.process.wait_for_line("HTTP 503")
    assert gateway.call("", "fetch_weather")["error"]["data"]["reason"] == "pin_unavailable"
    assert mock.calls == []

    tenant.asset = ("1.0.0", [WEATHER])
    assert wait_for("the first pins", served) == [WEATHER]
    tenant.asset = None
    assert '"asset_version":"1.0.0"' in gateway.process.wait_for_line("pin_stale")
    assert all(served() == [WEATHER] for _ in range(15))

    tenant.asset = ("1.1.0", [WEATHER, MAIL])
    gateway.process.wait_for_line("version_changed")
    wait_for("the new pins", lambda: served() == [WEATHER, MAIL])
    assert all("result" in gateway.call("", "read_mail") for _ in range(15))
    assert set(tenant.file_credentials) == {None}
    for secret in ("t0ken", "s1gned", "s:cret"):
        assert secret not in gateway.process.output()
