"""The shell commands of docs/ci.md, with a bare repository in place of the forge."""

import json

import pytest

from manual.pages import Page
from support import tool

RUNNER = {
    "GITHUB_BASE_REF": "main",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
    "CI_SERVER_HOST": "forge.invalid",
    "CI_PROJECT_PATH": "team/gateway",
    "PUSH_TOKEN": "token",
    "GIT_ALLOW_PROTOCOL": "file",
}


def scripts(project, forge):
    """Each job's commands, by its name."""
    text = Page("docs/ci.md").block("yaml", {"github": "runs-on", "gitlab": "script:"}[forge])
    parser = project.tools.node_modules / ".bin/yaml"
    file = json.loads(project.execute(parser, "--json", "--single", stdin=text).stdout)
    if forge == "gitlab":
        return {name: "\n".join(job["script"]) for name, job in file.items()}
    return {
        name: "\n".join(step["run"] for step in job["steps"] if "run" in step)
        for name, job in file["jobs"].items()
    }


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_a_change_fails_the_audit_until_its_one_proposal_is_signed(project, mock, sh, forge):
    jobs = scripts(project, forge)
    project.env |= RUNNER
    gh = project.root / "bin/gh"
    gh.write_text('#!/bin/sh\nif [ "$1" = pr ]; then cat >> ~/request.md; fi\n')
    gh.chmod(0o755)
    mock.tools = [tool("get_user", "Look up a user.")]
    project.add("crm", mock.url)
    project.pin()
    sh("""
        git config --global user.name Ada
        git config --global user.email ada@example.com
        git config --global url.$HOME/forge.insteadOf https://pinhold:token@forge.invalid/team/gateway.git
        git init --bare -b main ~/forge
        git -C ~/forge config receive.advertisePushOptions true
        git init -b main && git add . && git commit -m Pin
        git remote add origin ~/forge && git push origin main
    """)

    def run(job, branch="main", status=0):
        """On a fresh runner, which has no key and no state."""
        runner = f'cd "$(mktemp -d -p ~)"\nexport PINHOLD_HOME=$PWD/home\ngit clone -b {branch}'
        sh(f"{runner} ~/forge work\ncd work\n{jobs[job]}", status)

    run("audit")
    mock.tools = [tool("get_user", "Look up any user.")]
    run("audit", status=1)
    run("propose")
    run("propose")
    (branch,) = sh("git -C ~/forge branch --list 'pins/*'").split()
    if forge == "github":
        assert (project.home / "request.md").read_text().count("[-a-]{+any+}") == 1

    run("audit", branch, status=1)
    sh(f"git fetch; git switch {branch}; pinhold sign --yes")
    sh("git add -A; git commit -m Sign; git push")
    run("audit", branch)
