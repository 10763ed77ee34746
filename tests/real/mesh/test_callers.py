"""Tokens from a real OpenID provider, and TLS as OpenSSL sees it."""

import json
import ssl
import urllib.parse
import urllib.request
from pathlib import Path

from mesh import wire
from mesh.authority import Authority
from support import wait_for

RESOURCE = "https://mcp.example.com/mcp"
READ = {"name": "get_note", "arguments": {}}


def start_provider(project):
    process = project.start(project.tools.program("node"), Path(__file__).with_name("provider.mjs"))
    return process.wait_for_line("issuer http").removeprefix("issuer ")


def token(issuer, client="reports", resource=RESOURCE, scope="mcp"):
    form = {"grant_type": "client_credentials", "client_id": client, "client_secret": "secret"}
    body = urllib.parse.urlencode(form | {"resource": resource, "scope": scope}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{issuer}/token", body) as response:
        return json.load(response)["access_token"]


def test_only_the_issuers_token_for_this_gateway_and_a_known_subject_gets_in(project, notes):
    issuer, another = start_provider(project), start_provider(project)
    project.append(
        f'[serve.oauth]\nissuer = "{issuer}"\nresource = "{RESOURCE}"\nscopes = ["mcp"]\n'
        '[agents.reports]\nsubject = "reports"'
    )
    port = wire.serve(project)
    for bad, status in [
        ("", 401),
        (token(issuer, resource="https://other.example.com/mcp"), 401),
        (token(issuer, client="stranger"), 401),
        (token(another), 401),
        (token(issuer, scope=""), 403),
    ]:
        assert wire.call(port, READ, bad)[0] == status
    assert not notes.calls
    assert "called get_note" in wire.call(port, READ, token(issuer))[1]


def test_a_certificate_from_files_is_served_and_replaced(project, notes):
    old, new, secret = Authority(), Authority(), "reports-0123456789abcdef"
    old.write("spiffe://example.org/web", project.folder / "tls", "RS256")
    project.append(
        '[serve.tls]\ncertificate = "tls/svid.pem"\nkey = "tls/svid_key.pem"\n'
        f'[agents.reports]\ntoken = "{secret}"'
    )
    port = wire.serve(project)

    def trusted_by(authority):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=authority.pem().decode())
        try:
            return "called get_note" in wire.call(port, READ, secret, context)[1]
        except ssl.SSLCertVerificationError:
            return False

    assert trusted_by(old) and not trusted_by(new)
    new.write("spiffe://example.org/web", project.folder / "tls")
    wait_for("the new certificate", lambda: trusted_by(new))
    assert not trusted_by(old)
