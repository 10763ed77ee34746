"""What must hold. Each case is judged by the answer, and by what reached the server."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from .rogue import Rogue, call
from .stage import DOMAIN, Mesh, Node

POLICY = """package pinhold

deny contains "the amount is over 1000" if input.arguments.amount > 1000
"""
RAN, TOO_FEW, INVALID = "ran", "quorum_not_reached", "signature_invalid"
BALANCE = {"name": "get_balance", "arguments": {}}


class Referee:
    def __init__(self, ledger: Path) -> None:
        self.ledger, self.runs, self.failures = ledger, 0, 0
        ledger.touch()

    def expect(self, case: str, wanted: str | int, reply: Any) -> None:
        """`reply` is a JSON-RPC reply, or a pair of HTTP status and body."""
        status, reply = reply if isinstance(reply, tuple) else (200, reply)
        if status != 200:
            outcome: Any = status
        elif "error" in reply:
            outcome = reply["error"]
        else:
            outcome = reply["result"].get("_meta", {}).get("pinhold/reason", RAN)
        calls = self.ledger.read_text().splitlines()
        arrived, self.runs = calls[self.runs :], len(calls)
        held = outcome == wanted and len(arrived) == (wanted == RAN)
        self.report(f"{case}: {outcome}", held and "pinhold/" not in "".join(arrived))

    def report(self, case: str, held: bool) -> None:
        self.failures += not held
        print(f"  {'ok    ' if held else 'FAILED'} {case}", flush=True)


def honest_work(mesh: Mesh, referee: Referee) -> None:
    alice, gateway, dana = mesh.alice, mesh.gateway, mesh.dana
    referee.expect("a signed read", RAN, alice.call("get_balance"))
    referee.expect("a change, with votes", RAN, alice.call("update_limit", amount=10))
    referee.expect("a transfer", "approval_pending", alice.call("transfer_funds", amount=10))
    held = json.loads(gateway.run("approvals", "--format", "json"))["requests"][0]["id"]
    (dana.folder / "held.json").write_text(gateway.run("approvals", "statement", held))
    signature = dana.run("identity", "approve", "held.json", "--identity", dana.identity, "--yes")
    gateway.run("approvals", "approve", held, "--signature", signature)
    referee.expect("the same, signed by a person", RAN, alice.call("transfer_funds", amount=10))


def callers(mesh: Mesh, referee: Referee) -> None:
    def knock(sender: Node | None) -> tuple[int, Any]:
        return call(sender, mesh.gateway, BALANCE)

    expired = Node(mesh, "expired").issue("alice", ttl="2s")
    mesh.dana.run("identity", "init", "other.example", "--authority", mesh.root / "other")
    mesh.dana.run("identity", "init", DOMAIN, "--authority", mesh.root / "imitation")
    referee.expect("no certificate", 401, knock(None))
    foreign = Node(mesh, "foreign").issue("alice", authority="other")
    referee.expect("another trust domain", 401, knock(foreign))
    imitator = Node(mesh, "imitator").issue("alice", authority="imitation")
    referee.expect("another authority", 401, knock(imitator))
    referee.expect("an unknown agent", 401, knock(Node(mesh, "mallory").issue()))
    referee.expect("an agent without this server", 404, knock(Node(mesh, "bob").issue()))
    referee.expect("an unsigned call", "signature_missing", knock(mesh.alice))
    misled = mesh.agent("misled", audience="another-guard")
    referee.expect("a call signed for another guard", INVALID, misled.call("get_balance"))
    time.sleep(3)
    referee.expect("an expired certificate", 401, knock(expired))


def auditors(mesh: Mesh, referee: Referee) -> None:
    def change(amount: int) -> Any:
        return mesh.alice.call("update_limit", amount=amount)

    first, second, *_ = mesh.auditors
    referee.expect("one approves what it should not", TOO_FEW, change(5000))
    first.stop(crash=True)
    referee.expect("one is down", RAN, change(20))
    second.stop(crash=True)
    referee.expect("two are down", TOO_FEW, change(30))
    second.start()
    rules = first.folder / "rules.rego"
    rules.write_text("package pinhold\n\ndeny := true\n")
    first.start()
    referee.expect("one denies what it should not", RAN, change(40))
    first.stop()
    rules.write_text(POLICY)
    first.start()


def rogue_gateway(mesh: Mesh, referee: Referee) -> None:
    rogue = Rogue(mesh)
    real, later = rogue.intercept("update_limit", 50), rogue.intercept("update_limit", 50)
    votes = rogue.votes(real)
    altered = {**real, "arguments": {"amount": 999}}
    invented = call(mesh.gateway, mesh.guard, {"name": "update_limit", "arguments": {}})
    referee.expect("invents a call", "signature_missing", invented)
    referee.expect("skips the vote", TOO_FEW, rogue.send(real, []))
    referee.expect("changes an argument", INVALID, rogue.send(altered, votes))
    referee.expect("has that voted on", INVALID, rogue.send(altered, rogue.votes(altered)))
    referee.expect("reuses votes", TOO_FEW, rogue.send(later, votes))
    twice = [*votes[:2], rogue.votes(real)[0]]
    referee.expect("counts one auditor twice", TOO_FEW, rogue.send(real, twice))
    denied = rogue.intercept("update_limit", 5000)
    referee.expect("counts denials", TOO_FEW, rogue.send(denied, rogue.votes(denied)))
    transfer = rogue.intercept("transfer_funds", 50)
    unapproved = rogue.send(transfer, rogue.votes(transfer))
    referee.expect("skips the person", "approval_unsigned", unapproved)
    referee.expect("passes a call on as it is", RAN, rogue.send(real, votes))
    referee.expect("replays it", "signature_replayed", rogue.send(real, votes))
    mesh.guard.stop(crash=True)
    mesh.guard.start()
    referee.expect(
        "replays it after the guard restarts", "signature_replayed", rogue.send(real, votes)
    )


def evidence(mesh: Mesh, referee: Referee) -> None:
    mesh.guard.stop()
    log = mesh.dana.folder / "log.jsonl"
    log.write_text(mesh.guard.run("log", "export"))
    trust = "--bundle", mesh.dana.identity / "svid_bundle.pem", "--trust-domain", DOMAIN
    report = json.loads(mesh.dana.run("identity", "verify", log, *trust, "--format", "json"))
    count = len(report["verified"])
    referee.report(f"{count} calls in the guard's log verify offline", count == referee.runs)


def main() -> int:
    pinhold = shutil.which(os.environ.get("PINHOLD_BIN", "pinhold"))
    if not pinhold:
        print("pinhold was not found; put it in PATH, or name it in PINHOLD_BIN", file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as exits:
        referee = Referee(Path(folder, "ledger"))
        args = [str(Path(__file__).with_name("bank.py")), str(referee.ledger)]
        server = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps(args)}"
        mesh = Mesh(Path(pinhold).resolve(), Path(folder), exits, server, POLICY)
        for title, cases in (
            ("Honest work", honest_work),
            ("Callers", callers),
            ("Auditors, 3 of 4", auditors),
            ("A gateway that has been taken over", rogue_gateway),
            ("Evidence", evidence),
        ):
            print(title)
            cases(mesh, referee)
    print(f"{referee.failures} failed." if referee.failures else "All cases hold.")
    return int(referee.failures > 0)


sys.exit(main())
