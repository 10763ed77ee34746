"""Pins in a real repository: what a second signer sees, and what a pull request cannot do."""

import json
import shutil

import pytest

from support import tool


def git(project, *args):
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    return project.execute("git", *identity, *args)


def commit(project):
    git(project, "add", "--all")
    git(project, "commit", "--quiet", "--message", "Change the pins")


def become(project, person):
    project.env["PINHOLD_HOME"] = str(project.root / person)


@pytest.fixture(autouse=True)
def base(project, mock):
    mock.tools = [tool("get_user", "Look up a user."), tool("list_teams", "List the teams.")]
    project.add("crm", mock.url)
    become(project, "alice")
    project.pin()
    git(project, "init", "--quiet", "--initial-branch", "main")
    commit(project)
    git(project, "switch", "--quiet", "--create", "change")


def reword(project, mock):
    mock.tools = [tool("get_user", "Look up any user."), mock.tools[1]]
    project.run("pin", "--accept", "crm:get_user")


def test_an_honest_change_passes(project, mock):
    reword(project, mock)
    commit(project)
    become(project, "ci")
    project.run("verify", "--against", "main")


def test_a_change_cannot_trust_its_own_key(project, mock):
    become(project, "mallory")
    project.run("trust", "add", "--personal", "--name", "mallory")
    reword(project, mock)
    project.run("verify")
    assert "not by a trusted key" in project.run("verify", "--against", "main", status=1).stdout


def test_a_change_cannot_move_the_trust_folder(project, mock):
    become(project, "mallory")
    project.append('[trust]\ndir = "other"')
    shutil.rmtree(project.folder / "pins")
    project.pin()
    report = project.run("verify", "--against", "main", status=1).stdout
    assert "not by a trusted key" in report
    assert "trust.dir" in report


def test_a_change_cannot_bring_back_older_pins(project, mock):
    reword(project, mock)
    commit(project)
    git(project, "checkout", "main", "--", "pins")
    become(project, "ci")
    project.run("verify")
    assert "rolled back" in project.run("verify", "--against", "change", status=1).stdout


def test_a_change_cannot_weaken_a_setting(project):
    project.append('mode = "observe"')
    assert "servers.crm.mode" in project.run("verify", "--against", "main", status=1).stdout


RULE = 'package pinhold\ndeny if input.tool == "get_user"\n'


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("echo 'waive := true' >> policy/calls.rego", "policy/calls.rego"),
        ("git rm -q policy/calls.rego", "policy/calls.rego"),
        ("git mv policy/calls.rego policy/calls_test.rego", "policy/calls.rego"),
        ("mkdir policy/more && echo '{}' > policy/more/data.json", "policy/more/data.json"),
        ("echo 'waive := true' >> first/rules.txt", "first/rules.txt"),
        ("ln -sfn second current", "current"),
        ("echo > policy/calls.cases.toml && echo >> second/rules.txt", None),
    ],
)
def test_a_change_to_the_policy_is_seen(project, script, named):
    for name in ["policy/calls.rego", "first/rules.txt", "second/rules.txt"]:
        (project.folder / name).parent.mkdir()
        (project.folder / name).write_text(RULE)
    (project.folder / "current").symlink_to("first")
    (project.folder / "policy/linked.rego").symlink_to("../current/rules.txt")
    project.append('[policy]\nfiles = ["policy"]')
    commit(project)
    project.execute("sh", "-c", script)
    report = project.run("verify", "--against", "HEAD", "--format=json", status=int(bool(named)))
    assert json.loads(report.stdout)["weakened"] == ([named] if named else [])


def test_a_missing_base_is_no_pass(project):
    assert "fetch it first" in project.run("verify", "--against", "absent", status=2).stderr


def test_a_second_signer_is_shown_what_changed_since_the_last_approved_pins(project, mock):
    become(project, "bob")
    project.run("trust", "add", "--personal", "--name", "bob")
    project.append("[trust]\nthreshold = 2")
    assert "List the teams." in project.run("sign", "--yes").stdout
    commit(project)

    become(project, "alice")
    reword(project, mock)
    commit(project)
    project.run("classify", "crm:get_user", "privileged")
    commit(project)

    become(project, "bob")
    shown = project.run("sign", "--yes").stdout
    assert "[-a-]{+any+}" in shown
    assert "[-read-only-]{+privileged+}" in shown
    assert "list_teams" not in shown
    project.run("verify")


def test_a_checkout_that_converts_line_ends_leaves_the_pins_alone(project):
    before = (project.folder / "pins/crm.json").read_bytes()
    git(project, "clone", "--quiet", "--config", "core.autocrlf=true", ".", "../windows")
    clone = project.root / "windows"
    assert b"\r\n" in (clone / "pinhold.toml").read_bytes()
    assert (clone / "pins/crm.json").read_bytes() == before
    project.run("verify", "--config", clone / "pinhold.toml")
