"""Our own server under the native sandbox. Every target is a file or listener of the test's."""

import json
import os
import re
import socket
from pathlib import Path

import pytest

from support import free_port, wait_for

from .checks import FOLDERS, check_files, lay_out, ways_out
from .guests import add, attempt, website


def edit(project, old, new):
    text = project.config.read_text()
    assert old in text
    saved = project.folder / "saved"
    saved.write_text(text.replace(old, new))
    saved.replace(project.config)


def denials(project, count):
    def found():
        report = project.run("explain", "probe", "--format", "json", status=None).stdout
        return len(listed := json.loads(report)["denials"]) >= count and listed

    return {denial["target"]: denial for denial in wait_for("denials", found)}


def test_without_a_table_every_attempt_succeeds(project, native, site):
    lay_out(project)
    add(project, native, None)
    project.pin()
    gateway = project.serve()
    for way in ways_out(project):
        assert attempt(gateway, "read", way) == "ok secret"
    assert attempt(gateway, "write", "docs/new") == "ok"
    assert attempt(gateway, "connect", site.server_port) == "ok"
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(f"/proc/self/fd/{os.open(project.folder, os.O_PATH)}/docs/agent")
        agent.listen()
        assert attempt(gateway, "unix", "docs/agent") == "ok"


def test_files_and_sockets_outside_the_grant_are_out_of_reach(either, native, site):
    lay_out(either)
    add(either, native, f'{FOLDERS}domains = ["{site.authority}"]')
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(f"/proc/self/fd/{os.open(either.folder, os.O_PATH)}/docs/agent")
        agent.listen()
        either.pin()
        gateway = either.serve()
        assert attempt(gateway, "unix", "docs/agent").startswith("failed")
    check_files(either, gateway)
    assert attempt(gateway, "read", f"/proc/{gateway.process.popen.pid}/cmdline").startswith("fail")
    assert attempt(gateway, "write", "/tmp/pinhold-scratch") == "ok"
    assert not Path("/tmp/pinhold-scratch").exists()

    assert attempt(gateway, "connect", site.server_port).startswith("failed")
    assert attempt(gateway, "get", f"localhost:{site.server_port}") == "failed 403"
    assert site.connections == 0
    assert attempt(gateway, "get", site.authority) == "ok 200"


def test_a_denial_is_evidence_and_its_line_allows_it_after_a_review(project, native, site):
    add(project, native, "")
    project.pin()
    gateway, target = project.serve(), f"localhost:{site.server_port}"
    for _ in range(3):
        assert attempt(gateway, "get", target) == "failed 403"
    line = denials(project, 1)[target]["line"]
    assert line == f'domains = ["{target}"]'
    assert line in project.run("explain", status=1).stdout
    assert line in project.run("explain", "probe:get_outcome").stdout
    assert line in project.run("sandbox", "suggest", "probe").stdout
    assert project.run("log").stdout.count("sandbox_domain") == 1
    metrics = project.execute("curl", "-s", f"{gateway.admin_url}/metrics").stdout
    assert 'sandbox_denials_total{server="probe",reason="sandbox_domain"} 3' in metrics
    assert 'pinhold_server_confined{server="probe"} 1' in metrics

    project.append(line)
    gateway.process.wait_for_line("endpoint_drift")
    assert "ok 200" not in attempt(gateway, "get", target)
    assert site.connections == 0
    assert "sandbox" in project.run("verify", status=1).stdout
    project.run("pin", "--accept", "probe:@endpoint", "--yes")
    wait_for("the new grant", lambda: attempt(gateway, "get", target) == "ok 200")
    project.run("explain", "probe")


def test_removing_the_table_is_drift(project, native):
    add(project, native, "")
    project.pin()
    edit(project, "[servers.probe.sandbox]", "")
    assert "sandbox" in project.run("verify", status=1).stdout


def test_a_name_does_not_open_a_private_address(project, native, site):
    add(project, native, 'domains = ["*"]')
    project.pin()
    gateway, targets = project.serve(), [f"localhost:{site.server_port}", site.authority]
    for target in targets:
        assert attempt(gateway, "get", target) == "failed 403"
    assert {denial["cause"] for denial in denials(project, 2).values()} == {"address"}
    assert site.connections == 0


def test_no_grant_opens_pinholds_listeners(project, native, site):
    add(project, native, 'domains = ["127.0.0.1"]')
    project.pin()
    gateway, port = project.serve(), free_port()
    dashboard = project.start(project.tools.pinhold, "dashboard", "--listen", f"127.0.0.1:{port}")
    dashboard.wait_for_line("http://")
    assert attempt(gateway, "get", site.authority) == "ok 200"
    for url in [gateway.url, gateway.admin_url, f"127.0.0.1:{port}"]:
        assert attempt(gateway, "get", url.removeprefix("http://")) == "failed 403"
    assert {denial["cause"] for denial in denials(project, 3).values()} == {"listener"}


def test_pinholds_files_stay_closed_inside_a_granted_folder(either, native):
    lay_out(either)
    add(either, native, 'read = [".."]\nwrite = ["./out"]')
    either.pin()
    gateway = either.serve()
    assert attempt(gateway, "read", "private") == "ok secret"
    assert attempt(gateway, "write", "out/new") == "ok"
    # Saved as an editor does it, which would undo a mount over the file.
    edit(either, "\n", "\n\n")
    home = Path(either.env["PINHOLD_HOME"])
    own = [it for folder in (home, either.folder / "pins") for it in folder.rglob("*")]
    own = [either.config, *filter(Path.is_file, own)]
    assert len(own) > 4
    for path in own:
        assert attempt(gateway, "read", path).startswith("failed"), path


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ('write = ["."]', "which no server may change"),
        ('read = ["./pins"]', "closed to every server"),
        ('read = ["/"]', "the whole system"),
        ('read = ["./missing"]', "does not exist"),
        ('read = ["./docs/absolute"]\nwrite = ["./docs"]', "which a server could change"),
        ('domains = ["https://example.com"]', "no scheme or path"),
        ('memory = "1GiB"', "only for servers with a `wasm`"),
    ],
)
def test_a_grant_that_cannot_be_kept_is_refused(project, native, table, complaint):
    lay_out(project)
    add(project, native, table)
    done = project.run("pin", "--yes", status=2)
    assert complaint in done.stdout + done.stderr


def test_without_namespaces_the_server_does_not_start(project):
    project.add(
        "probe", ["sh", "-c", "touch out/started"], '[servers.probe.sandbox]\nwrite = ["out"]'
    )
    # The limit is that of a namespace of the test's own.
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$0" pin --yes'
    done = project.execute("unshare", "-r", "sh", "-c", script, project.tools.pinhold, status=2)
    assert "cannot enforce its sandbox: it refuses user namespaces" in done.stdout + done.stderr
    assert not (project.folder / "out/started").exists()
    project.run("pin", "--yes", status=2)
    assert (project.folder / "out/started").exists()


def test_a_read_only_part_of_a_writable_folder_stays_in_place(project):
    hooks = project.folder / "work/git/hooks"
    hooks.mkdir(parents=True)
    script = "cd work; touch git/new git/hooks/new; mv git/hooks git/old; mv git old"
    table = '[servers.probe.sandbox]\nwrite = ["work"]\nread = ["work/git/hooks"]'
    project.add("probe", ["sh", "-c", script], table)
    project.run("pin", "--yes", status=2)
    assert sorted((project.folder / "work").rglob("*")) == [
        hooks.parent,
        hooks,
        hooks.with_name("new"),
    ]


def test_a_confined_server_is_the_first_to_go_when_memory_runs_out(project, native):
    add(project, native, "")
    project.pin()
    gateway = project.serve()
    assert attempt(gateway, "env", "GIVEN") == "ok yes"
    scores = 'for child in $(pgrep -P "$0"); do cat "/proc/$child/oom_score_adj"; done'
    done = project.execute("sh", "-c", scores, str(gateway.process.popen.pid), status=None)
    assert "1000" in done.stdout.split()


def test_nothing_outlives_the_gateway(project, native):
    add(project, native, "")
    edit(project, '"./probe"', '"sh"\nargs = ["-c", "setsid sleep 7654 & exec ./probe"]')
    project.append('read = ["./probe"]')
    project.pin()
    gateway = project.serve()
    assert attempt(gateway, "env", "GIVEN") == "ok yes"

    def sleeps():
        return project.execute("pgrep", "-fx", "sleep 7654", status=None).returncode == 0

    wait_for("its child", sleeps)
    gateway.process.popen.kill()
    wait_for("its child to end", lambda: not sleeps())


CEILING = """package pinhold

sandbox_allow if {
    input.sandbox.access in {"read", "write"}
    startswith(input.sandbox.path, data.project)
}
sandbox_allow if input.sandbox.access == "connect"
sandbox_deny contains "that port is closed" if input.sandbox.port == data.closed
sandbox_hide contains concat("/", [data.project, "docs/note"])
"""


def test_the_policy_is_a_ceiling_over_the_table(project, native, site):
    lay_out(project)
    (project.folder / "docs/open").write_text("open")
    (project.folder / "ceiling.rego").write_text(CEILING)
    with website() as closed:
        data = f'{{ project = "{project.folder}", closed = {closed.server_port} }}'
        project.append(f'[policy]\nfiles = ["ceiling.rego"]\ntimeout = "30s"\ndata = {data}')
        add(project, native, 'read = ["./docs"]\ndomains = ["127.0.0.1"]')
        project.pin()
        gateway = project.serve()
        assert attempt(gateway, "get", site.authority) == "ok 200"
        assert attempt(gateway, "get", closed.authority) == "failed 403"
        assert closed.connections == 0
    denial = denials(project, 1)[closed.authority]
    assert "that port is closed" in denial["why"] and denial["line"] is None
    assert attempt(gateway, "read", "docs/open") == "ok open"
    assert attempt(gateway, "read", "docs/note").startswith("failed")

    add(project, native, 'read = ["~"]', "wide")
    add(project, native, None, "bare")
    done = project.run("pin", "--yes", "wide", "bare", status=2)
    for refused in [f"read {project.home}", "unconfined"]:
        assert f"the policy forbids `{refused}`" in done.stdout + done.stderr


def test_the_console_shows_what_is_confined_and_blocked(project, native, site):
    rule = 'package pinhold\ndeny if input.arguments.action == "write"\n'
    (project.folder / "calls.rego").write_text(rule)
    project.append('[policy]\nfiles = ["calls.rego"]\ntimeout = "30s"')
    add(project, native, "")
    add(project, native, None, "bare")
    project.pin()
    gateway = project.serve()
    assert attempt(gateway, "get", site.authority) == "failed 403"
    assert "policy" in attempt(gateway, "write", "new")
    gateway.process.stop()

    dashboard = project.start(project.tools.pinhold, "dashboard", "--listen", "127.0.0.1:0")
    [link] = re.findall(r"http://\S+", dashboard.wait_for_line("/login?"))
    project.execute("curl", "-s", "-c", "cookies", link)
    page = project.execute("curl", "-s", "-b", "cookies", link.split("login")[0]).stdout
    for figure in ["1 of 2 tools confined", "blocked 50.0% of calls", "Sandbox denials: 1."]:
        assert figure in page


def test_init_and_intake_offer_a_sandbox(project, native):
    client = project.folder / "client.json"
    client.write_text(json.dumps({"mcpServers": {"probe": {"command": str(native)}}}))
    project.config.touch()
    assert "sandbox suggest probe" in project.run("init", "--from", client, "--yes").stdout
    assert "sandbox suggest probe" in project.run("intake", "probe", status=None).stdout
