"""`pinhold approvals watch` on a pseudo-terminal."""

import json

from support import Terminal, tool


def test_a_request_decided_elsewhere_gives_way_to_the_next(project, mock):
    mock.tools = [tool("delete_zone", "Deletes a DNS zone.")]
    project.append('[approvals]\nhold = "0s"')
    project.add("dns", mock.url)
    project.pin()
    gateway = project.serve()
    with Terminal(project, project.tools.pinhold, "approvals", "watch") as watch:
        gateway.call("dns", "delete_zone", {"zone": "first"})
        watch.wait_for(rb"kip: $")
        [first] = json.loads(project.run("approvals", "--format", "json").stdout)["requests"]
        gateway.call("dns", "delete_zone", {"zone": "second"})
        project.run("approvals", "reject", first["id"])
        watch.wait_for(rb"(?s)waits no longer: rejected.*second.*kip: $")
        watch.type("y")
        watch.wait_for(rb"Approved one call")

    for zone in ["first", "second"]:
        gateway.call("dns", "delete_zone", {"zone": zone})
    assert [call["arguments"] for call in mock.calls] == [{"zone": "second"}]
