"""Metrics and rules judged by promtool, and OTLP decoded by OpenTelemetry's own definitions."""

import json
import re
import urllib.request

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from console.scene import serve
from console.sink import Sink
from support import tool, wait_for

TRACE, PARENT = "0123456789abcdef0123456789abcdef", "00000000000000a1"


def drift(gateway, mock):
    mock.tools[0] = tool("get_user", "Changed.")
    gateway.process.wait_for_line("descriptor_drift")
    assert "error" in gateway.call("crm", "get_user")


def attributes(holder):
    return {pair.key: pair.value.string_value for pair in holder.attributes}


def test_promtool_accepts_the_metrics_rules_and_dashboard(project, mock, tools):
    gateway = serve(project, mock)
    gateway.call("crm", "get_user")
    drift(gateway, mock)
    project.run("pin", "--yes", "--accept", "crm:get_user")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        text = direct.open(f"{gateway.admin_url}/metrics").read().decode()
        return text if "pinhold_drift_resolution_seconds_count" in text else None

    metrics, promtool = wait_for("the resolution", scrape), tools.program("promtool")
    project.execute(promtool, "check", "metrics", stdin=metrics)

    deploy = tools.repository / "deploy"
    rules = deploy / "prometheus/rules.yml"
    project.execute(promtool, "check", "rules", rules)
    project.execute(promtool, "test", "rules", deploy / "prometheus/rules.test.yml")

    panels = json.loads((deploy / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    as_rules = [
        {"record": f"query_{number}", "expr": query.replace("$__rate_interval", "5m")}
        for number, query in enumerate(queries)
    ]
    file = project.folder / "queries.json"
    file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": as_rules}]}))
    project.execute(promtool, "check", "rules", file)

    docs = (tools.repository / "docs/metrics.md").read_text()
    used = set(re.findall(r"(?<!:)\bpinhold_\w+", " ".join([rules.read_text(), *queries, docs])))
    assert used <= set(re.findall(r"pinhold_\w+", metrics))
    assert set(re.findall(r"# TYPE (\w+)", metrics)) <= set(re.findall(r"pinhold_\w+", docs))


def test_traces_continue_the_callers_and_hold_no_arguments(project, mock):
    with Sink(503) as collector, Sink() as other:
        project.env |= {"OTLP_KEY": "k-1", "OTEL_EXPORTER_OTLP_ENDPOINT": other.url}
        table = f'[telemetry]\notlp_endpoint = "{collector.url}/otlp/"\n'
        gateway = serve(project, mock, table + 'otlp_headers = { x-key = "${OTLP_KEY}" }')
        meta = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
        params = {"name": "get_user", "arguments": {"id": "private-id"}, "_meta": meta}
        gateway.request("crm", "tools/call", params)
        wait_for("the retried export", lambda: collector.posts)
        drift(gateway, mock)
        assert gateway.process.stop() == 0

    def decoded(signal, request):
        bodies = [post.body for post in collector.posts if post.path == f"/otlp/v1/{signal}"]
        return request.FromString(b"".join(bodies))

    batches = decoded("traces", ExportTraceServiceRequest).resource_spans
    assert attributes(batches[0].resource)["service.name"] == "pinhold"
    called, refused = [span for batch in batches for span in batch.scope_spans[0].spans]
    assert (called.trace_id.hex(), called.parent_span_id.hex()) == (TRACE, PARENT)
    assert called.name == "tools/call get_user"
    assert 0 < called.start_time_unix_nano < called.end_time_unix_nano
    assert attributes(called)["pinhold.server"] == "crm"
    assert (refused.status.code, attributes(refused)["error.type"]) == (2, "tool_poisoned")
    assert len(refused.trace_id) == 16
    assert not refused.parent_span_id

    batches = decoded("logs", ExportLogsServiceRequest).resource_logs
    records = [record for batch in batches for record in batch.scope_logs[0].log_records]
    signal = next(record for record in records if record.event_name == "pinhold.signal")
    assert attributes(signal)["pinhold.class"] == "descriptor_drift"
    assert signal.severity_text == "ERROR"

    assert all(post.headers["x-key"] == "k-1" for post in collector.posts)
    assert not any(b"private-id" in post.body for post in collector.posts)
    assert mock.calls[0]["_meta"] == meta
    assert not other.posts


def test_a_collector_that_refuses_stops_no_call(project, mock):
    with Sink(*[401] * 100) as collector:
        gateway = serve(project, mock, f'[telemetry]\notlp_endpoint = "{collector.url}"')
        assert "result" in gateway.call("crm", "get_user")
        assert "401" in gateway.process.wait_for_line("dropping telemetry")
        assert "result" in gateway.call("crm", "get_user")
