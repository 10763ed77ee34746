"""The real gpg accepts our signatures, and we accept its, but not from a key that may not sign."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import tool

PINS = "pins/crm.json"
LONG_AGO = ["--faked-system-time", "20200101T000000!"]


class Gpg:
    def __init__(self, project, home):
        self.project = project
        self.home = home

    def __call__(self, *args):
        options = ["--batch", "--yes", "--pinentry-mode", "loopback", "--passphrase", ""]
        return self.project.execute("gpg", "--status-fd", "2", *options, *args)

    def _created(self, *args):
        return re.findall(r"KEY_CREATED \w (\w+)", self(*args).stderr)[0]

    def key(self, name, algorithm="ed25519", usage="sign", expires="never", options=()):
        user = f"{name} <{name}@example.com>"
        return self._created(*options, "--quick-generate-key", user, algorithm, usage, expires)

    def subkey(self, key, expires="never", options=()):
        return self._created(*options, "--quick-add-key", key, "ed25519", "sign", expires)

    def edit(self, key, *answers):
        script = self.home / "answers"
        script.write_text("\n".join([*answers, "save", ""]))
        self("--command-file", script, "--edit-key", key)

    def publish(self, key, name="alice"):
        (self.project.folder / "trust").mkdir(exist_ok=True)
        self("--armor", "--output", f"trust/{name}.asc", "--export", key)

    def sign_alone(self, key, options=()):
        """Replaces all signatures by one that gpg makes."""
        for old in (self.project.folder / "pins").glob("crm.json.*"):
            old.unlink()
        self(*options, "--armor", "--detach-sign", "--local-user", key, PINS)


@pytest.fixture
def gpg(project, mock):
    mock.tools = [tool("get_user", "Look up a user.")]
    project.add("crm", mock.url)
    project.pin()
    # The agent's socket needs a short path.
    home = Path(tempfile.mkdtemp(prefix="gpg"))
    project.env["GNUPGHOME"] = str(home)
    yield Gpg(project, home)
    project.execute("gpgconf", "--kill", "all")
    shutil.rmtree(home, ignore_errors=True)


def refusal(project):
    return project.run("verify", status=1).stdout


@pytest.mark.parametrize("algorithm", ["ed25519", "rsa2048", "nistp384"])
def test_signatures_pass_both_ways(project, gpg, algorithm):
    key = gpg.key("alice", algorithm)
    gpg("--armor", "--output", "alice.asc", "--export", key)
    project.run("trust", "add", "alice.asc")
    project.run("classify", "crm:get_user", "internal-write", "--gpg-key", "alice@example.com")
    assert "GOODSIG" in gpg("--verify", f"{PINS}.asc", PINS).stderr

    gpg.sign_alone(key)
    project.env["PATH"], path = "", project.env["PATH"]
    assert "signed by alice" in project.run("verify").stdout
    project.env["PATH"] = path
    pins = project.folder / PINS
    pins.write_text(pins.read_text().replace("internal-write", "read-only"))
    assert "edited" in refusal(project)


def test_subkeys_sign_and_count_as_one_signer(project, gpg):
    key = gpg.key("alice", usage="cert")
    first, second = gpg.subkey(key), gpg.subkey(key)
    gpg.publish(key)
    project.run("classify", "crm:get_user", "internal-write", "--gpg-key", f"{first}!")
    assert f"VALIDSIG {first}" in gpg("--verify", f"{PINS}.asc", PINS).stderr

    other = f"{PINS}.0123456789ab.asc"
    gpg("--armor", "--detach-sign", "--local-user", f"{second}!", "--output", other, PINS)
    project.append("[trust]\nthreshold = 2")
    assert "1 of the 2" in refusal(project)
    project.run("sign", "--yes")
    project.run("verify")


def test_a_revoked_key_is_refused(project, gpg):
    key = gpg.key("alice")
    gpg.publish(key, "alice-before")
    gpg.sign_alone(key)
    project.run("verify")
    gpg.edit(key, "revkey", "y", "0", "", "y")
    gpg.publish(key, "alice-revoked")
    assert "is revoked" in refusal(project)


def test_a_revoked_subkey_is_refused(project, gpg):
    key = gpg.key("alice")
    gpg.sign_alone(f"{gpg.subkey(key)}!")
    gpg.publish(key)
    project.run("verify")
    gpg.edit(key, "key 1", "revkey", "y", "0", "", "y")
    gpg.publish(key)
    assert "is revoked" in refusal(project)


def test_an_expired_key_is_refused_until_it_is_extended(project, gpg):
    key = gpg.key("alice", expires="1d", options=LONG_AGO)
    gpg.sign_alone(key, LONG_AGO)
    gpg.publish(key)
    assert "has expired" in refusal(project)
    assert "has expired" in project.run("sign", "--yes", "--gpg-key", key, status=2).stderr
    gpg("--quick-set-expire", key, "1y")
    gpg.publish(key)
    project.run("verify")


def test_an_expired_subkey_is_refused(project, gpg):
    key = gpg.key("alice", options=LONG_AGO)
    gpg.sign_alone(f"{gpg.subkey(key, '1d', LONG_AGO)}!", LONG_AGO)
    gpg.publish(key)
    assert "has expired" in refusal(project)


def test_a_key_that_is_no_longer_for_signing_is_refused(project, gpg):
    key = gpg.key("alice", options=LONG_AGO)
    gpg.sign_alone(key)
    gpg.edit(key, "change-usage", "S", "Q")
    gpg.publish(key)
    assert "not meant for signing" in refusal(project)


@pytest.mark.parametrize(
    ("algorithm", "made_with", "signed_with", "words"),
    [
        ("rsa2048", [], ["--digest-algo", "SHA1"], "weak hash"),
        ("rsa2048", ["--cert-digest-algo", "SHA1"], [], "strong hash"),
        ("rsa1024", [], [], "too weak"),
    ],
)
def test_weak_cryptography_is_refused(project, gpg, algorithm, made_with, signed_with, words):
    key = gpg.key("alice", algorithm, options=made_with)
    gpg.sign_alone(key, signed_with)
    gpg.publish(key)
    assert words in refusal(project)
