"""Each way through the gateway, and each feature that a call can pass, at three sizes."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from store.postgres import Postgres

from . import identity
from .clients import Client, Session, pipe
from .figures import Cost, Figures, Route, Rows, interleaved
from .rig import LOAD_CORE, SERVER, Listener, Rig, Settings, keep_children_off_the_core_of, rig
from .samples import prose, text
from .targets import SANDBOX
from .work import SMALL, Dialect, Work, call

Opener = Callable[[Rig, Listener], AbstractContextManager[Client]]

USUAL = call("update_usual", text(prose(100_000)))
TENFOLD = call("update_tenfold", text(prose(1_000_000)))

# The README's example of a server with a token. From then on, every call is searched for it.
CREDENTIAL = 'headers = { Authorization = "Bearer ${BENCH_TOKEN}" }'

POLICY = f"""
[policy]
files = ["policy"]
[policy.data]
allowed_paths = {{ "*" = ["/srv/docs"] }}
allowed_domains = {{ {SERVER} = ["example.com"] }}
agent_tools = {{ local = ["{SERVER}:*"] }}
[[policy.rate_limits]]
calls = 1_000_000_000
"""


def beside_nginx(client: Client, nginx: Session, work: Work) -> Cost:
    in_flight = 16 if work is SMALL else 4
    client.ask(work)
    keep_children_off_the_core_of(client.pids[0])
    measures = (partial(it.cpu, work, in_flight) for it in (client, nginx))
    own, floor = interleaved(client.rig.settings, *measures)
    return Cost(own, client.peak(), floor)


def route(name: str, opener: Opener, settings: Settings, modern: bool = False) -> Figures:
    with rig(settings, USUAL, TENFOLD, modern=modern) as bench:
        nginx = Session(bench, bench.nginx(mock := bench.mock()))
        with opener(bench, mock) as client:
            small, usual, tenfold = (
                beside_nginx(client, nginx, it) for it in (SMALL, USUAL, TENFOLD)
            )
    yield Route(name, usual, tenfold, small)


@contextlib.contextmanager
def http(
    bench: Rig, server: Listener | None, toml: str = "", modern: bool = False
) -> Iterator[Client]:
    bench.pin(server, toml)
    yield Session(bench, replace(bench.pinhold(), dialect=Dialect(modern)))


def stdio(bench: Rig, server: Listener | None, toml: str = "") -> AbstractContextManager[Client]:
    bench.pin(server, toml)
    return pipe(bench)


@contextlib.contextmanager
def merged(bench: Rig, mock: Listener) -> Iterator[Client]:
    for number in range(1, 10):
        bench.add(mock, name=f"{SERVER}{number}")
    bench.pin(mock)
    pid = bench.pinhold().pid
    yield Session(bench, Listener(bench.gateway.endpoint(), pid, Dialect(prefix=f"{SERVER}__")))


def with_credential(bench: Rig, mock: Listener) -> AbstractContextManager[Client]:
    bench.project.env["BENCH_TOKEN"] = "Zk3vQ8mXw1Lr7TbN5cYp2HdJ9sGa4EuF"
    bench.add(mock, CREDENTIAL, name="other")
    return http(bench, mock)


def with_policy(bench: Rig, mock: Listener) -> AbstractContextManager[Client]:
    bench.project.append("")
    bench.project.run("policy", "init")
    bench.project.config.write_text(POLICY)
    return http(bench, mock)


def certify(bench: Rig) -> None:
    """Makes `ca.pem`, and from it `tls.pem` and `tls.key` for 127.0.0.1."""
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    authority = "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign"
    signed = "-subj /CN=server -CA ca.pem -CAkey ca.key -keyout tls.key -out tls.pem"
    uses = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false"
    bench.project.execute(*f"{new} {authority}".split())
    bench.project.execute(*f"{new} {signed} {uses}".split())


def tls_to_clients(bench: Rig, mock: Listener) -> AbstractContextManager[Client]:
    certify(bench)
    bench.project.append('[serve.tls]\ncertificate = "tls.pem"\nkey = "tls.key"')
    return http(bench, mock)


def tls_to_server(bench: Rig, mock: Listener) -> AbstractContextManager[Client]:
    certify(bench)
    files = bench.project.folder / "tls"
    tls = f"ssl; ssl_certificate {files}.pem; ssl_certificate_key {files}.key"
    return http(bench, bench.nginx(mock, LOAD_CORE, tls), 'ca = "ca.pem"')


@contextlib.contextmanager
def postgres(bench: Rig, mock: Listener) -> Iterator[Client]:
    database = Postgres()
    try:
        url = database.url(database.new_database())
        bench.project.env |= {"DATABASE": url, "KEY": "0123456789abcdef" * 2}
        bench.project.append('[store]\nurl = "${DATABASE}"\nkey = "${KEY}"')
        with http(bench, mock) as client:
            yield client
        bench.gateway.process.stop()
    finally:
        database.remove()


ROWS: Rows = {
    "http": partial(route, "HTTP to HTTP", http),
    "http-sse": partial(route, "HTTP to SSE replies", lambda it, _: http(it, it.mock("sse"))),
    "http-stdio": partial(route, "HTTP to stdio", lambda it, _: http(it, None)),
    "stdio-http": partial(route, "stdio to HTTP", stdio),
    "stdio-stdio": partial(route, "stdio to stdio", lambda it, _: stdio(it, None)),
    "sandbox": partial(route, "stdio to a sandbox", lambda it, _: stdio(it, None, SANDBOX)),
    "modern": partial(route, "2026-07-28 on both sides", partial(http, modern=True), modern=True),
    "to-modern": partial(route, "Handshake era to 2026-07-28", http, modern=True),
    "from-modern": partial(route, "2026-07-28 to handshake era", partial(http, modern=True)),
    "merged": partial(route, "Ten servers merged", merged),
    "credential": partial(route, "With a credential marked", with_credential),
    "policy": partial(route, "The starter rules and a rate limit", with_policy),
    "tls-clients": partial(route, "TLS to clients", tls_to_clients),
    "tls-server": partial(route, "TLS to the server", tls_to_server),
    "postgres": partial(route, "Evidence in PostgreSQL", postgres),
    "signed": partial(route, "Signed calls, two processes", identity.signed),
    "voted": partial(route, "3 of 4 auditors, seven processes", identity.voted),
}
