"""The manual's steps, as a reader follows them. Only addresses and system folders are replaced."""

import json
import re

from manual.pages import Page, lines
from support import Gateway, Terminal, tool

README = Page("README.md")


def say_yes(project, script, questions):
    with Terminal(project, "bash", "-e", "-c", script) as terminal:
        for _ in range(questions):
            terminal.wait_for()
            terminal.type("y")
        assert terminal.status() == 0


def start_serving(project, script):
    process = project.start("bash", "-e", "-c", script)
    url = re.findall(r"https?://[^/\s]+", process.wait_for_line("listening on"))[0]
    return Gateway(process, url, "")


def test_the_demo_ends_in_the_console(project, tools):
    demo, _ = lines(README.block("sh", "cargo run"))
    script = demo.replace("cargo run --release --", f"exec {tools.pinhold}")
    assert script != demo
    project.env["TMPDIR"] = str(project.root)
    with Terminal(project, "bash", "-c", script) as terminal:
        terminal.wait_for(rb"(?s)The log is intact.*/login\?token=.*Ctrl-C")


def test_the_readme_adopts_a_client(project, mock, sh):
    mock.tools = [tool("get_user", "Look up a user.")]
    settings = project.home / ".cursor/mcp.json"
    settings.parent.mkdir()
    settings.write_text(before := json.dumps({"mcpServers": {"crm": {"url": mock.url}}}))

    _install, init, status = lines(README.block("sh", "cargo install"))
    say_yes(project, init, questions=2)
    assert re.search(r"get_user +pinned", sh(status))
    assert json.loads(settings.read_text())["mcpServers"]["crm"]["args"][:2] == ["stdio", "crm"]
    (undo,) = (span for span in README.spans if "--undo" in span)
    sh(undo)
    assert settings.read_text() == before


def test_the_readme_serves_a_folder(project, tools, sh):
    note = project.home / "notes/todo.md"
    note.parent.mkdir()
    note.write_text("Buy tea.")
    # npx finds the package here, as long as the README names the version that the tests install.
    (project.home / ".npmrc").write_text("offline=true\nupdate-notifier=false\n")
    for name in ["@modelcontextprotocol/server-filesystem", ".bin/mcp-server-filesystem"]:
        link = project.home / "node_modules" / name
        link.parent.mkdir(parents=True)
        link.symlink_to((tools.node_modules / name).resolve())

    add, pin, serve = lines(README.block("sh", "pinhold add"))
    sh(add)
    with (project.home / ".config/pinhold/pinhold.toml").open("a") as config:
        config.write('start_timeout = "3m"\n')
        config.write('[serve]\nlisten = "127.0.0.1:0"\nadmin_listen = "127.0.0.1:0"\n')
    say_yes(project, pin, questions=1)
    reply = start_serving(project, serve).call("", "files__read_text_file", {"path": str(note)})
    assert reply["result"]["content"][0]["text"] == "Buy tea."


def test_the_team_gateway_answers_its_agents_and_nobody_else(project, mock, sh):
    page = Page("docs/team.md")
    mock.tools = [tool("get_user", "Look up a user.")]
    project.env["CRM_TOKEN"] = "crm-0123456789abcdef"
    pin = page.block("sh", "pinhold add").replace("https://crm.example.com/mcp", mock.url)
    assert mock.url in pin
    say_yes(project, pin, questions=1)

    project.folder /= "gateway"
    project.config = project.folder / "pinhold.toml"
    settings = page.block("toml", "[serve]").replace("/etc/pinhold", str(project.home))
    listen = 'listen = "127.0.0.1:0"\nadmin_listen = "127.0.0.1:0"'
    project.append(re.sub(r"listen = .*", listen, settings))
    sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gateway"
        " -addext subjectAltName=DNS:mcp.example.com -keyout ~/key.pem -out ~/cert.pem"
    )
    assert "0123456789abcdef" not in sh("git add . && git diff --cached")

    tokens = ["ADA_TOKEN", "SUPPORT_BOT_TOKEN"]
    project.env |= {name: sh("openssl rand -hex 32").strip() for name in tokens}
    gateway = start_serving(project, page.block("sh", "pinhold serve"))
    # Sends the page's host name to the gateway, as DNS would.
    route = f"--connect-to ::{gateway.url.removeprefix('https://')} --cacert ~/cert.pem"
    request = page.block("sh", "curl").replace("curl", f"curl {route} --fail", 1)
    assert json.loads(sh(request))["result"]["tools"] == mock.tools
    project.env["ADA_TOKEN"] = "0" * 64
    sh(request, status=22)


def test_the_policy_pages_rule_passes_its_case(project):
    page = Page("docs/policy.md")
    project.append(page.block("toml", "[policy]"))
    rules = project.folder / "policy"
    rules.mkdir()
    (rules / "frozen.rego").write_text(page.block("rego", "frozen"))
    (rules / "frozen.cases.toml").write_text(page.block("toml", "[[case]]"))
    (case,) = json.loads(project.run("policy", "test", "--format", "json").stdout)["cases"]
    assert (case["verdict"], case["reason"]) == ("deny", "this service is frozen")


def test_stock_ssh_keygen_verifies_pins(project, mock, sh):
    mock.tools = [tool("get_user", "Look up a user.")]
    project.env["USER"] = "alice"
    project.add("crm", mock.url)
    project.pin()
    *with_ssh, _with_gpg = lines(Page("docs/pin-format.md").block("sh", "ssh-keygen"))
    assert 'Good "pinhold" signature for alice' in sh("\n".join(with_ssh))


def test_completions_and_man_pages_install(project, sh):
    sh(Page("docs/install.md").block("sh", "pinhold generate"))
    share = project.home / ".local/share"
    assert "pinhold" in sh(f"source {share}/bash-completion/completions/pinhold; complete -p")
    assert (share / "man/man1/pinhold-pin.1").is_file()
