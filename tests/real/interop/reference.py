"""The Python SDK's conformance server, which speaks both eras, and pinhold in front of it."""

from support import Project, free_port, wait_for_port

from .sdks import Endpoint

SERVER = "reference"


def start(project: Project, transport: str) -> Endpoint:
    if transport == "stdio":
        program = "from mcp_everything_server.server import mcp; mcp.run('stdio')"
        return [project.tools.program("python"), "-c", program]
    port = free_port()
    project.start("mcp-everything-server", "--port", str(port), "--log-level", "WARNING")
    wait_for_port(port)
    return f"http://127.0.0.1:{port}/mcp"


def pin(project: Project, endpoint: Endpoint, protocol: str = "auto") -> None:
    """Every protection stays on, but no tool asks for approval and the server may sample."""
    project.add(SERVER, endpoint, f'sampling = true\nprotocol = "{protocol}"')
    project.pin()
    project.run("classify", f"{SERVER}:*", "internal-write")
