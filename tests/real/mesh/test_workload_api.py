"""pinhold as a client of the Workload API. The server is built on the official gRPC stubs of the
`spiffe` package: it is not SPIRE, and attests nothing."""

import json
import ssl
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import grpc  # type: ignore[import-untyped]
import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding
from spiffe._proto import workload_pb2 as messages
from spiffe._proto import workload_pb2_grpc as stubs

from mesh import wire
from mesh.authority import KEYS, Authority, der, private
from support import wait_for

OWN, PARTNER = "spiffe://example.org/gateway", "spiffe://partner.example/agent"
READ = {"name": "get_note", "arguments": {}}


class Api(stubs.SpiffeWorkloadAPIServicer):
    def __init__(self, folder):
        self.address = f"unix://{folder}/api.sock"
        self.authority, self.partner = Authority(), Authority("partner.example")
        self.jwt_key = KEYS["ES256"]()
        self.denied = set()

    def start(self):
        self.server = grpc.server(ThreadPoolExecutor(16))
        stubs.add_SpiffeWorkloadAPIServicer_to_server(self, self.server)
        self.server.add_insecure_port(self.address)
        self.server.start()

    def stream(self, context, kind, state, message):
        if ("workload.spiffe.io", "true") not in context.invocation_metadata():
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the security header is missing")
        sent = None
        while context.is_active():
            if kind in self.denied:
                context.abort(grpc.StatusCode.PERMISSION_DENIED, "no identity issued")
            if sent is not (now := state()):
                yield message(sent := now)
            time.sleep(0.05)

    def FetchX509SVID(self, request, context):
        def message(authority):
            key, certificate = authority.issue(OWN)
            svid = messages.X509SVID(
                spiffe_id=OWN,
                x509_svid=der(certificate),
                x509_svid_key=private(key, Encoding.DER),
                bundle=der(Authority().certificate) + der(authority.certificate),
                hint="internal",
            )
            federated = {"spiffe://partner.example": der(self.partner.certificate)}
            return messages.X509SVIDResponse(svids=[svid], federated_bundles=federated)

        return self.stream(context, "x509", lambda: self.authority, message)

    def FetchJWTBundles(self, request, context):
        def message(key):
            public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
            keys = json.dumps({"keys": [public | {"kid": "one", "use": "jwt-svid"}]})
            return messages.JWTBundlesResponse(bundles={"spiffe://example.org": keys.encode()})

        return self.stream(context, "jwt", lambda: self.jwt_key, message)

    def FetchJWTSVID(self, request, context):
        token = self.token(request.spiffe_id, list(request.audience))
        return messages.JWTSVIDResponse(svids=[messages.JWTSVID(spiffe_id=OWN, svid=token)])

    def token(self, subject, audience):
        claims = {"sub": subject, "aud": audience, "exp": int(time.time()) + 300}
        return jwt.encode(claims, self.jwt_key, "ES256", {"kid": "one"})


@pytest.fixture
def api(project, notes):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        api = Api(folder)
        api.start()
        project.append(
            f'[identity]\nworkload_api = "{api.address}"\n[serve]\nmutual_tls = true\n'
            f'[agents.partner]\nspiffe_id = "{PARTNER}"\n[agents.own]\nspiffe_id = "{OWN}"'
        )
        yield api
        api.server.stop(0).wait()


def status(project, port, trusted, issuer=None, id=PARTNER, token=""):
    """The answer to a client that trusts one authority, and has a certificate from `issuer`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=trusted.pem().decode())
    if issuer:
        issuer.write(id, folder := project.root / "client")
        context.load_cert_chain(folder / "svid.pem", folder / "svid_key.pem")
    try:
        return wire.call(port, READ, token, context)[0]
    except ssl.SSLCertVerificationError:
        return None


def test_identities_rotate_and_outlast_the_api(project, api):
    assert project.run("identity", "show").stdout == f"{OWN}\n"
    port = wire.serve(project)
    assert status(project, port, api.authority, api.partner) == 200
    assert status(project, port, api.authority, api.partner, id=OWN) == 401
    assert status(project, port, api.authority, api.authority) == 401

    old, api.authority = api.authority, Authority()
    wait_for("a rotation", lambda: status(project, port, api.authority, api.partner) == 200)
    assert status(project, port, api.authority, old, id=OWN) == 401

    api.server.stop(0).wait()
    wait_for("a complaint", lambda: "lost the Workload API" in project.logs())
    assert status(project, port, api.authority, api.partner) == 200
    api.authority = Authority()
    api.start()
    wait_for("a new connection", lambda: status(project, port, api.authority, api.partner) == 200)


def test_a_leaf_with_an_authoritys_powers_is_nobody(project, api, notes):
    port = wire.serve(project)
    for power in ["keyCertSign", "cRLSign", "cA"]:
        api.partner.leaf_powers = {power}
        assert status(project, port, api.authority, api.partner) == 401, power
    assert not notes.calls
    api.partner.leaf_powers = set()
    assert status(project, port, api.authority, api.partner) == 200


def test_what_the_api_denies_is_no_longer_used(project, api):
    port = wire.serve(project)

    def by_token():
        return status(project, port, api.authority, token=api.token(OWN, [OWN]))

    def by_certificate():
        try:
            return status(project, port, api.authority, api.partner)
        except (ssl.SSLError, ConnectionError):
            return "no handshake"

    wait_for("the JWT bundle", lambda: by_token() == 200)
    api.denied = {"jwt"}
    wait_for("the end of the JWT bundle", lambda: by_token() == 401)
    assert by_certificate() == 200

    api.denied = {"x509"}
    wait_for("a complaint", lambda: "has withdrawn" in project.logs())
    assert by_certificate() == "no handshake"
    api.denied = set()
    wait_for("a new identity", lambda: by_certificate() == 200)


def test_a_withdrawn_identity_reaches_no_server(project, api, notes):
    secret = "reports-0123456789abcdef"
    settings = project.folder / "pinhold.toml"
    plain = settings.read_text().replace("mutual_tls = true", "")
    plain = plain.replace("[servers.notes]", '[servers.notes]\njwt_audience = "notes"')
    settings.write_text(f'{plain}\n[agents.reports]\ntoken = "{secret}"')
    port = wire.serve(project)
    assert "called get_note" in wire.call(port, READ, secret)[1]

    api.denied = {"x509"}
    wait_for("a refusal", lambda: "called get_note" not in wire.call(port, READ, secret)[1])
    before = len(notes.calls)
    assert "server_unavailable" in wire.call(port, READ, secret)[1]
    assert len(notes.calls) == before


def test_jwt_identities_are_checked_and_fetched(project, api):
    port = wire.serve(project)

    def answer(subject, audience):
        return status(project, port, api.authority, token=api.token(subject, [audience]))

    wait_for("the JWT bundle", lambda: answer(OWN, OWN) == 200)
    assert (answer(OWN, "another"), answer(PARTNER, OWN)) == (401, 401)

    (project.folder / "ca.pem").write_bytes(api.authority.pem())
    (project.folder / "agent").mkdir()
    (project.folder / "agent/pinhold.toml").write_text(
        f'[identity]\nworkload_api = "{api.address}"\n[servers.notes]\nca = "../ca.pem"\n'
        f'url = "https://localhost:{port}/mcp/notes"\njwt_audience = "{OWN}"'
    )
    project.run("--config", "agent", "pin", "--yes")
    assert "get_note" in (project.folder / "agent/pins/notes.json").read_text()
