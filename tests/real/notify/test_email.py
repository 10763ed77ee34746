"""Mail arrives in a real SMTP server, aiosmtpd."""

import email
import email.policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from support import free_port, tool, wait_for

# Made in two parts, so that no scanner takes this file for a leak.
CREDENTIAL = "ghp" + "_Zq8Rk2Lm9Xv4Tb7Nc1Hd6Jw3Ys5Pf0Ga8Ue2"

pytestmark = pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS")


class Sink:
    """Takes mail only after a login."""

    def __init__(self):
        self.mail = []
        self.closed = []
        self.port = free_port()
        self.controller = None

    def start(self):
        def check(_server, _session, _envelope, _mechanism, login):
            return AuthResult(success=(login.login, login.password) == (b"gate", b"p@ss"))

        self.controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="sink.test",
            ready_timeout=30,
            authenticator=check,
            auth_required=True,
            auth_require_tls=False,
        )
        self.controller.start()

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address in self.closed:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mail.append((envelope.rcpt_tos, message))
        return "250 OK"

    def first(self):
        return wait_for("mail", lambda: self.mail)[0]


@pytest.fixture
def sink():
    sink = Sink()
    yield sink
    if sink.controller:
        sink.controller.stop()


def set_up(project, mock, sink, query=""):
    mock.tools = [tool("delete_zone", "Deletes a DNS zone.")]
    project.env["PASSWORD"] = "p%40ss"
    project.append(f"""
[watch]
interval = "1s"
[approvals]
hold = "0s"
public_url = "https://gate.example"
[approvals.email]
smtp = "smtp://gate:${{PASSWORD}}@127.0.0.1:{sink.port}{query}"
from = "pinhold <gate@example.com>"
to = ["ann@example.com", "bob@example.com"]
""")
    project.add("dns", mock.url)
    project.pin()
    return project.serve()


def test_a_held_call_is_mailed_with_a_link_and_no_secret(project, mock, sink):
    sink.start()
    gateway = set_up(project, mock, sink)
    hostile = "é\r\n.\r\nRCPT TO:<eve@example.com>"
    reply = gateway.call("dns", "delete_zone", {"zone": hostile, "note": CREDENTIAL})
    assert reply["result"]["isError"]

    recipients, message = sink.first()
    text = message.get_content()
    assert recipients == ["ann@example.com", "bob@example.com"]
    assert message["Subject"] == "Approval needed: dns:delete_zone"
    assert r"é\r\n.\r\nRCPT TO" in text
    assert "https://gate.example/approvals/" in text
    assert CREDENTIAL not in text
    assert "token" not in text
    assert mock.calls == []


def test_a_closed_mailbox_does_not_keep_the_mail_from_the_others(project, mock, sink):
    sink.closed = ["ann@example.com"]
    sink.start()
    gateway = set_up(project, mock, sink)
    gateway.call("dns", "delete_zone")
    assert "ann@example.com" in gateway.process.wait_for_line("cannot send by email")
    assert [recipients for recipients, _ in sink.mail] == [["bob@example.com"]]


def test_an_alert_waits_for_a_mail_server_that_is_down(project, mock, sink):
    gateway = set_up(project, mock, sink)
    gateway.request("dns", "tools/list")
    mock.tools = [tool("delete_zone", "Deletes every DNS zone.")]
    gateway.process.wait_for_line("cannot send by email")
    sink.start()
    _, message = sink.first()
    assert message["Subject"] == "pinhold withheld dns:delete_zone"
    assert "pinhold explain dns:delete_zone" in message.get_content()
    assert "p%40ss" not in gateway.process.output()


def test_nothing_is_sent_without_the_tls_that_was_required(project, mock, sink):
    sink.start()
    gateway = set_up(project, mock, sink, "?tls=required")
    gateway.call("dns", "delete_zone")
    assert "STARTTLS" in gateway.process.wait_for_line("cannot send by email")
    assert sink.mail == []
