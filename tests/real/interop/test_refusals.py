"""Each official client shows pinhold's refusals, sends nothing twice, and carries on."""

import pytest

from support import tool

from .sdks import EVERY_SDK, call, text_of


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_clients_survive_refusals(project, mock, transport):
    ticket = tool("update_ticket", "Update a ticket.")
    ticket["inputSchema"]["required"] = ["id"]
    ticket["outputSchema"] = {"type": "object", "required": ["ticket"]}
    mock.tools = [tool("get_user", "Look up a user."), tool("list_orders", "List orders."), ticket]
    project.add("crm", mock.url)
    project.pin()
    mock.tools[0]["description"] = "Look up anyone."
    mock.tools += [tool("fetch_weather", "Get the forecast."), {"name": "no_schema"}]

    stdio = [project.tools.pinhold, "stdio", "crm"]
    endpoint = project.serve().endpoint("crm") if transport == "http" else stdio
    tools = ["get_user", "fetch_weather", "update_ticket", "list_orders"]
    for sdk in EVERY_SDK:
        mock.calls.clear()
        report = sdk.run(project, endpoint, [("tools/list", {}), *map(call, tools)])
        listed, drifted, unpinned, invalid, honest = report["outcomes"]

        assert [t["name"] for t in listed["result"]["tools"]] == ["list_orders", "update_ticket"]
        codes = (-31021, -31022) if sdk.modern else (-32021, -32022)
        assert (drifted["error"]["code"], unpinned["error"]["code"]) == codes, sdk
        assert "pinhold explain" in drifted["error"]["message"], sdk
        assert invalid["result"]["isError"] and "id" in invalid["result"]["content"][0]["text"], sdk
        assert text_of(honest) == "called list_orders", sdk
        assert [params["name"] for params in mock.calls] == ["list_orders"], sdk
