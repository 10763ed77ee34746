"""The starter rules decide alike in pinhold and in the real `opa`."""

import json
import tomllib

RULES = {"hide": "deny", "deny": "deny", "ask": "ask", "waive": "waive"}


def decide(rules):
    """The verdict and reason, in the order of precedence that the docs state."""
    for rule, verdict in RULES.items():
        if reasons := rules.get(rule):
            return verdict, "; ".join(sorted(reasons))
    return "allow", ""


def test_opa_agrees_on_every_starter_case(project, tools):
    project.append('[policy]\nfiles = ["policy"]')
    project.run("policy", "init")
    cases = json.loads(project.run("policy", "test", "--format", "json").stdout)["cases"]
    folder = project.folder / "policy"
    data = tomllib.loads((folder / "starter.cases.toml").read_text())["data"]
    (folder / "data.json").write_text(json.dumps(data))

    opa = tools.program("opa")
    project.execute(opa, "check", "--strict", folder)
    query = "[rules | some one in input; rules := data.pinhold with input as one]"
    evaluated = project.execute(
        *(opa, "eval", "--strict-builtin-errors", "-f", "raw", "-d", folder, "-I", query),
        stdin=json.dumps([case["input"] for case in cases]),
    )

    assert {case["verdict"] for case in cases} == {"allow", "deny", "waive"}
    for case, rules in zip(cases, json.loads(evaluated.stdout), strict=True):
        assert decide(rules) == (case["verdict"], case["reason"]), case["name"]
