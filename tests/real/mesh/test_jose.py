"""Signed calls between pinhold and PyJWT, which follows only docs/signed-calls.md."""

import base64
import hashlib
import json

import jwt
import pytest
from cryptography import x509

from mesh import wire
from mesh.authority import KEYS, Authority, der

ALICE, GATEWAY = "spiffe://example.org/alice", "spiffe://example.org/gateway"
TOKEN = "alice-0123456789abcdef"
ARGUMENTS = {"title": "Café ☕", "ids": [2, 1], "deep": {"b": None, "a": True}}


def canonical(value):
    """RFC 8785, for values with no fractions and with ASCII keys."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def digest(value):
    return f"sha256:{hashlib.sha256(canonical(value)).hexdigest()}"


def test_the_documented_signer_is_accepted(project, notes, tools):
    page = (tools.repository / "docs/signed-calls.md").read_text()
    documented = {}
    exec(page.split("```python")[1].split("```")[0], documented)
    authority = Authority()
    authority.write(GATEWAY, project.folder / "identity")
    project.append(
        f'[identity]\nfolder = "identity"\n[signed_calls]\ncalls = ["read-only"]\n'
        f'[agents.alice]\ntoken = "{TOKEN}"\nspiffe_id = "{ALICE}"'
    )
    port = wire.serve(project)
    for algorithm in KEYS:
        key, certificate = authority.issue(ALICE, algorithm)
        what = "notes", "get_note", digest(notes.tools[0]), ARGUMENTS
        token = documented["sign"](
            key, algorithm, [der(certificate)], ALICE, GATEWAY, *what, canonical
        )
        params = {"name": "get_note", "arguments": ARGUMENTS, "_meta": {"pinhold/call": token}}
        assert "signature_invalid" in wire.call(port, params | {"arguments": {}}, TOKEN)[1]
        assert "called get_note" in wire.call(port, params, TOKEN)[1], algorithm
    assert notes.calls == [{"name": "get_note", "arguments": ARGUMENTS}] * len(KEYS)


@pytest.mark.parametrize("algorithm", KEYS)
def test_pyjwt_verifies_what_pinhold_signs(project, notes, algorithm):
    Authority().write(ALICE, project.folder / "identity", algorithm)
    project.append(f'sign_for = "{GATEWAY}"\n[identity]\nfolder = "identity"')
    project.serve().call("notes", "get_note", ARGUMENTS)

    token = notes.calls[0]["_meta"]["pinhold/call"]
    [certificate] = jwt.get_unverified_header(token)["x5c"]
    key = x509.load_der_x509_certificate(base64.b64decode(certificate)).public_key()
    claims = jwt.decode(token, key, [algorithm], audience=GATEWAY, issuer=ALICE)
    assert (claims["pin"], claims["args"]) == (digest(notes.tools[0]), digest(ARGUMENTS))
