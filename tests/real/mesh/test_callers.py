"""Tokens from a real OpenID provider, and TLS as OpenSSL sees it."""

import base64
import json
import ssl
import time
import urllib.parse
import urllib.request
from pathlib import Path

import jwt

from mesh import wire
from mesh.authority import KEYS, Authority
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


def test_spiffe_helpers_files_keep_federated_domains_apart(project, notes):
    own, partner, key = Authority(), Authority("partner.example"), KEYS["ES256"]()
    gateway, ours = "spiffe://example.org/gateway", "spiffe://example.org/agent"
    theirs, folder = "spiffe://partner.example/agent", project.folder / "id"
    own.write(gateway, folder)
    (folder / "svid_bundle.pem").write_bytes(own.pem() + partner.pem())
    project.append(
        '[identity]\nfolder = "id"\n[serve]\nmutual_tls = true\n'
        f'[agents.ours]\nspiffe_id = "{ours}"\n[agents.theirs]\nspiffe_id = "{theirs}"'
    )

    def status(port, issuer, id, token=""):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=own.pem().decode())
        issuer.write(id, client := project.root / "client")
        context.load_cert_chain(client / "svid.pem", client / "svid_key.pem")
        return wire.call(port, READ, token, context)[0]

    port = wire.serve(project)
    assert status(port, partner, ours) == 401
    assert (status(port, own, ours), status(port, partner, theirs)) == (200, 200)

    public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "one"}
    keys = base64.b64encode(json.dumps({"keys": [public]}).encode()).decode()
    (folder / "jwt_bundle.json").write_text(json.dumps({"partner.example": keys}))
    port = wire.serve(project)
    for subject, expected in [(theirs, 200), (ours, 401)]:
        claims = {"sub": subject, "aud": gateway, "exp": int(time.time()) + 300}
        assert status(port, own, ours, jwt.encode(claims, key, "ES256", {"kid": "one"})) == expected


def test_off_loopback_the_console_speaks_tls_or_does_not_start(project, notes):
    listen = ["dashboard", "--listen", "0.0.0.0:0"]
    assert "needs TLS" in project.run(*listen, status=2).stderr
    serve = ["serve", "--listen", "127.0.0.1:0", "--admin-listen", "0.0.0.0:0"]
    assert "needs TLS" in project.run(*serve, status=2).stderr

    Authority().write("spiffe://example.org/web", project.folder / "tls")
    project.append('[serve.tls]\ncertificate = "tls/svid.pem"\nkey = "tls/svid_key.pem"')
    link = project.start(project.tools.pinhold, *listen).wait_for_line("/login?").strip()
    link = link.replace("127.0.0.1", "localhost")
    reply = project.execute("curl", "-si", "--cacert", "tls/svid_bundle.pem", link).stdout
    assert link.startswith("https://") and "__Host-pinhold" in reply and "; Secure" in reply
