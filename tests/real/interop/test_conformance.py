"""The official conformance suite, run against pinhold with the reference server behind it."""

import json
import re

import pytest

from . import reference

HANDSHAKE, MODERN = "2025-11-25", "2026-07-28"
REQUIRED = {HANDSHAKE: 30, MODERN: 37}
OTHER_ERA = {HANDSHAKE: MODERN, MODERN: "handshake"}

# Each scenario that draws a complaint, and why. One that stops drawing it fails the test.
EXCEPTIONS: dict[str, dict[str, str]] = {
    HANDSHAKE: {
        "server-sse-polling": "not required; two SHOULDs ask for streams that a client can resume",
    },
    MODERN: {},
}

# With the server held to the other era, some of its fixtures cannot do what the scenario needs,
# with or without pinhold. test_differential.py bridges the same questions from fixtures that can.
ACROSS_ERAS = {
    HANDSHAKE: dict.fromkeys(
        [
            "elicitation-sep1034-defaults",
            "elicitation-sep1330-enums",
            "tools-call-elicitation",
            "tools-call-sampling",
        ],
        "the tool sends a request of its own, which its SDK refuses to do in 2026-07-28",
    ),
    MODERN: {
        **dict.fromkeys(
            [
                f"input-required-result-{name}"
                for name in [
                    "basic-elicitation",
                    "basic-list-roots",
                    "basic-sampling",
                    "capability-check",
                    "ignore-extra-params",
                    "missing-input-response",
                    "multi-round",
                    "multiple-input-requests",
                    "non-tool-request",
                    "request-state",
                    "result-type",
                    "tampered-state",
                ]
            ],
            "the fixture returns input_required, which its SDK rejects in the handshake era",
        ),
        "server-stateless": (
            "the server announces changes only to 2026-07-28 listeners, and its -32021 has no "
            "agreed meaning in the handshake era, so pinhold renumbers it"
        ),
    },
}


def required(tools, revision):
    path = tools.node_modules / f"@modelcontextprotocol/conformance/requirements/{revision}.yaml"
    [section] = re.findall(r"^server:\n((?:  - .+\n)+)", path.read_text(), re.MULTILINE)
    return set(re.findall(r"- (\S+)", section))


def run_suite(project, revision, transport, protocol):
    """The complaints of each scenario that has any: failed checks, and unmet SHOULDs too."""
    reference.pin(project, reference.start(project, transport), protocol)
    gateway = project.serve()
    # The suite's time-outs should not have to cover the server's start.
    assert "result" in gateway.call(reference.SERVER, "test_simple_text")
    results = project.root / "results"
    url = gateway.endpoint(reference.SERVER)
    options = ["--url", url, "--requirements", revision, "--timeout", "120000", "-o", results]
    project.execute("conformance", "server", *options, status=None)

    checks = {
        re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", path.parent.name): json.loads(path.read_text())
        for path in results.glob("*/checks.json")
    }
    scenarios = required(project.tools, revision)
    assert len(scenarios) == REQUIRED[revision]
    assert all(checks.get(scenario) for scenario in scenarios), "a required scenario did not run"
    assert "mcp-poisoning-evt" not in gateway.process.output()

    # Scenarios that are not required count too, but the reference server has no tasks.
    complaints = {
        scenario: [
            f"{check['id']}: {check.get('errorMessage')}"
            for check in made
            if check["status"] in ("FAILURE", "WARNING")
        ]
        for scenario, made in checks.items()
        if not scenario.startswith("tasks-")
    }
    return {scenario: made for scenario, made in complaints.items() if made}


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize("revision", REQUIRED)
def test_every_required_scenario_passes(project, revision, transport):
    complaints = run_suite(project, revision, transport, "auto")
    assert not required(project.tools, revision) & EXCEPTIONS[revision].keys()
    assert complaints.keys() == EXCEPTIONS[revision].keys(), json.dumps(complaints, indent=1)


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize("revision", REQUIRED)
def test_only_the_listed_scenarios_fail_across_eras(project, revision, transport):
    complaints = run_suite(project, revision, transport, OTHER_ERA[revision])
    expected = EXCEPTIONS[revision] | ACROSS_ERAS[revision]
    assert complaints.keys() == expected.keys(), json.dumps(complaints, indent=1)
