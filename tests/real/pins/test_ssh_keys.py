"""The real ssh-keygen accepts our signatures, and we accept its."""

import json

import pytest

from support import tool, wait_for

PINS = "pins/crm.json"


@pytest.fixture(autouse=True)
def crm(project, mock):
    mock.tools = [tool("get_user", "Look up a user.")]
    project.add("crm", mock.url)


def make_key(project, name, kind="ed25519"):
    path = project.home / name
    project.execute("ssh-keygen", "-q", "-t", *kind.split(), "-N", "", "-f", path)
    return path


def stock_verify(project, status=0):
    keys = (project.folder / "trust").glob("*.pub")
    allowed = project.root / "allowed_signers"
    allowed.write_text("".join(f"approver {key.read_text()}" for key in keys))
    command = ["ssh-keygen", "-Y", "verify", "-n", "pinhold", "-I", "approver", "-f", allowed]
    text = (project.folder / PINS).read_text()
    project.execute(*command, "-s", f"{PINS}.sig", stdin=text, status=status)


def stock_sign(project, key, namespace="pinhold"):
    (project.folder / f"{PINS}.sig").unlink()
    project.execute("ssh-keygen", "-Y", "sign", "-n", namespace, "-f", key, PINS)


def status(project):
    report = project.run("verify", "--format", "json", status=None)
    return json.loads(report.stdout)["servers"][0]["status"]


def test_ssh_keygen_accepts_the_personal_keys_signature(project):
    project.pin()
    stock_verify(project)
    pins = project.folder / PINS
    pins.write_text(pins.read_text().replace("read-only", "privileged"))
    stock_verify(project, status=255)


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa -b 256", "rsa -b 2048"])
def test_signatures_pass_both_ways(project, kind):
    key = make_key(project, "alice", kind)
    project.run("trust", "add", f"{key}.pub")
    project.run("pin", "--yes", "--ssh-key", key)
    stock_verify(project)

    stock_sign(project, key)
    assert "signed by alice" in project.run("verify").stdout
    pins = project.folder / PINS
    pins.write_text(pins.read_text().replace("read-only", "privileged"))
    assert status(project) == "edited"


def test_a_signature_made_for_git_does_not_count(project):
    key = make_key(project, "alice")
    project.run("pin", "--yes", "--ssh-key", key)
    stock_sign(project, key, namespace="git")
    assert status(project) == "untrusted"


def test_a_key_that_only_the_agent_holds_signs(project):
    key = make_key(project, "alice")
    socket = project.root / "agent"
    project.start("ssh-agent", "-D", "-a", socket)
    wait_for("the agent", socket.exists)
    project.env["SSH_AUTH_SOCK"] = str(socket)
    project.execute("ssh-add", key)
    key.unlink()
    project.run("pin", "--yes", "--ssh-key", f"{key}.pub")
    stock_verify(project)


@pytest.mark.parametrize(
    "future", [{"approved_at": "2999-01-01T00:00:00Z"}, {"serial": 32472144000000}]
)
def test_pins_from_the_future_are_refused_until_signed_afresh(project, future):
    key = make_key(project, "alice")
    project.run("pin", "--yes", "--ssh-key", key)
    pins = project.folder / PINS
    pins.write_text(json.dumps(json.loads(pins.read_text()) | future))
    stock_sign(project, key)
    assert status(project) == "future"
    project.run("sign", "--yes", "--ssh-key", key)
    assert status(project) == "good"
