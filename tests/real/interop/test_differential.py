"""Each official client sees the same through pinhold as it does direct."""

import pytest

from . import reference
from .sdks import EVERY_SDK, call, text_of

LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
PROMPT = "test_prompt_with_arguments"
SUCCEEDING = [
    *((method, {}) for method in LISTS),
    call("test_simple_text"),
    call("test_image_content"),
    call("test_audio_content"),
    call("test_embedded_resource"),
    call("test_multiple_content_types"),
    call("test_tool_with_logging"),
    call("test_error_handling"),
    call("test_x_mcp_header", region="São Paulo\t😀"),
    call("test_streaming_elicitation"),
    ("prompts/get", {"name": PROMPT, "arguments": {"arg1": "é\n", "arg2": '"2"'}}),
    ("prompts/get", {"name": "test_prompt_with_image"}),
    ("resources/read", {"uri": "test://static-text"}),
    ("resources/read", {"uri": "test://static-binary"}),
    ("resources/read", {"uri": "test://template/7/data"}),
    (
        "completion/complete",
        {"ref": {"type": "ref/prompt", "name": PROMPT}, "argument": {"name": "arg1", "value": "a"}},
    ),
]
FAILING = [
    ("resources/read", {"uri": "test://missing"}),
    ("prompts/get", {"name": PROMPT, "arguments": {"arg1": "a"}}),
]
PROGRESS = call("test_tool_with_progress")

# The server's questions in each era, with what the tool makes of the client's answer.
QUESTIONS = {
    False: [
        (call("test_sampling", prompt="The capital of France?"), "Paris"),
        (call("test_elicitation", message="Your name?"), "Ann"),
    ],
    True: [
        (call("test_input_required_result_sampling"), "Paris"),
        (call("test_input_required_result_elicitation"), "Ann"),
        (call("test_input_required_result_multiple_inputs"), "All inputs received"),
    ],
}


def comparable(step, outcome):
    """Leaves out what pinhold is documented to change: the order of lists, and ids."""
    if step == PROGRESS:
        # The tool returns its progress token, which pinhold mints.
        return outcome.get("progress")
    if key := LISTS.get(step[0]):
        outcome["result"][key].sort(key=lambda item: item["name"])
    return outcome


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize("sdk", EVERY_SDK, ids=str)
def test_results_equal_those_without_pinhold(project, sdk, transport):
    server = reference.start(project, transport)
    reference.pin(project, server)
    if transport == "http":
        pinhold = project.serve().endpoint(reference.SERVER)
    else:
        pinhold = [project.tools.pinhold, "stdio", reference.SERVER]

    succeeding = [*SUCCEEDING, *(step for step, _ in QUESTIONS[sdk.modern])]
    steps = [*succeeding, *FAILING, PROGRESS]
    direct, through = (sdk.run(project, endpoint, steps) for endpoint in (server, pinhold))

    assert through["modern"] == direct["modern"] == sdk.modern
    assert through["instructions"] == direct["instructions"]
    for step, expected, got in zip(steps, direct["outcomes"], through["outcomes"], strict=True):
        assert ("error" in expected) == (step in FAILING), (step, expected)
        assert comparable(step, got) == comparable(step, expected), step
    if sdk.name != "rmcp":  # Its job runner does not listen for progress.
        assert len(through["outcomes"][-1]["progress"]) == 3


@pytest.mark.parametrize("sdk", EVERY_SDK, ids=str)
def test_questions_are_answered_from_the_other_era(project, sdk):
    protocol = "handshake" if sdk.modern else "2026-07-28"
    reference.pin(project, reference.start(project, "stdio"), protocol)
    steps, answers = zip(*QUESTIONS[not sdk.modern], strict=True)
    report = sdk.run(project, project.serve().endpoint(reference.SERVER), steps)
    assert report["modern"] == sdk.modern
    for answer, outcome in zip(answers, report["outcomes"], strict=True):
        assert answer in text_of(outcome)
