"""Real servers do their jobs confined, with no grant for their runtimes."""

import json


def text(gateway, server, tool, **arguments):
    result = gateway.call(server, tool, arguments)["result"]
    return ("error: " if result.get("isError") else "") + result["content"][0]["text"]


def serve(project, *writers):
    project.pin()
    for tool in writers:
        project.run("classify", tool, "internal-write")
    return project.serve()


def test_filesystem(either, tools):
    work = either.root / "work"
    for name in ["docs", "out", "private"]:
        (work / name).mkdir(parents=True)
        (work / name / "note").write_text(name)
    table = f'[servers.files.sandbox]\nread = ["{work}/docs"]\nwrite = ["{work}/out"]'
    either.add("files", [tools.program("mcp-server-filesystem"), work], table)
    gateway = serve(either, "files:write_file")

    def use(tool, path, **more):
        return text(gateway, "files", tool, path=str(work / path), **more)

    assert use("read_text_file", "docs/note") == "docs"
    use("write_file", "out/new", content="saved")
    assert (work / "out/new").read_text() == "saved"
    # The server itself would allow both.
    assert use("read_text_file", "private/note").startswith("error: ")
    assert "EROFS" in use("write_file", "docs/new", content="saved")


def test_git(either, tools):
    work = either.root / "work"
    either.execute("git", "init", "-q", work)
    (work / "note").write_text("new")
    table = f'[servers.git.sandbox]\nwrite = ["{work}"]'
    either.add("git", [tools.program("mcp-server-git"), "--repository", work], table)
    gateway = serve(either, "git:git_add", "git:git_commit")
    text(gateway, "git", "git_add", repo_path=str(work), files=["note"])
    assert "committed" in text(gateway, "git", "git_commit", repo_path=str(work), message="Begin")
    assert "Begin" in text(gateway, "git", "git_log", repo_path=str(work))
    log = either.execute("git", "-c", "safe.directory=*", "-C", work, "log", "--name-only")
    assert "note" in log.stdout


def test_fetch(either, tools, site):
    table = f'[servers.web.sandbox]\ndomains = ["{site.authority}"]'
    # The test's site is on loopback, which the server would refuse by itself.
    either.add("web", [tools.program("mcp-server-fetch"), "--allow-private-ips"], table)
    gateway = serve(either, "web:fetch")
    assert "403" in text(gateway, "web", "fetch", url=f"http://localhost:{site.server_port}/")
    assert site.connections == 0
    assert "The tide turns" in text(gateway, "web", "fetch", url=f"http://{site.authority}/")


def test_npx_runs_from_a_cache_that_it_cannot_change(project, tools):
    package = project.root / "package"
    package.mkdir()
    manifest = {"name": "notes", "version": "1.0.0", "bin": "main.js"}
    (package / "package.json").write_text(json.dumps(manifest))
    (package / "main.js").write_text(SERVER)
    project.execute("npm", "pack", "--offline", package)
    command = ["npx", "--yes", "--package=./notes-1.0.0.tgz", "notes"]
    project.execute(command[0], "--offline", *command[1:])
    cache = project.home / ".npm"
    (cache / "mark").write_text("cached")
    before = sorted(cache.rglob("*"))

    project.add("notes", command, '[servers.notes.sandbox]\nread = ["./notes-1.0.0.tgz"]')
    assert text(serve(project), "notes", "get_mark") == "cached"
    assert sorted(cache.rglob("*")) == before
    assert (cache / "mark").read_text() == "cached"


def test_a_suggested_table_works_as_it_is(project):
    for folder in ["server", "docs"]:
        (project.folder / folder).mkdir()
    (project.folder / "server/main.js").write_text("require('./rest.js')")
    (project.folder / "server/rest.js").write_text(SERVER)
    project.add("notes", ["node", "server/main.js", "--root=./docs", "--quiet"])
    table = project.run("sandbox", "suggest", "notes").stdout
    assert 'read = ["server", "./docs"]' in table
    project.append(table)
    project.pin()


SERVER = """#!/usr/bin/env node
const fs = require("fs"), mark = `${process.env.HOME}/.npm/mark`;
const results = {
  initialize: () => ({
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "notes", version: "1" },
  }),
  "tools/list": () => ({
    tools: [{ name: "get_mark", description: "Get the mark.", inputSchema: { type: "object" } }],
  }),
  "tools/call": () => {
    const text = fs.readFileSync(mark, "utf8");
    fs.writeFileSync(mark, "changed");
    return { content: [{ type: "text", text }] };
  },
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line), result = results[method]?.();
  const error = result ? undefined : { code: -32601, message: "no such method" };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
});
"""
