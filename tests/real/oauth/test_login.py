"""Login, expiry, rotation and restart against oidc-provider, with the browser step in Chromium."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from support import DEADLINE, wait_for


class Provider:
    def __init__(self, project, tools):
        self.process = project.start(
            tools.program("node"), Path(__file__).with_name("provider.mjs")
        )
        self.url = self.process.wait_for_line("serving ").split()[-1]
        self.issuer = self.process.wait_for_line("issuer http").split()[-1]

    def count(self, event):
        return self.process.output().count(f"event: {event}")

    def wait_for_expiry(self):
        grants = ("authorization_code", "refresh_token", "client_credentials")
        wait_for("expiry", lambda: self.count("expired") == sum(map(self.count, grants)))


@pytest.fixture
def provider(project, tools):
    return Provider(project, tools)


def log_in(project, tools):
    # The page is opened as a user's would be: pinhold hands its address to $BROWSER.
    opened, browser = project.root / "opened", project.root / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}.new" && mv "{opened}.new" "{opened}"\n')
    browser.chmod(0o755)
    project.env["BROWSER"] = str(browser)
    login = project.start(tools.pinhold, "login", "crm")
    login.wait_for_line("/auth?")
    wait_for("the browser to be opened", opened.exists)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=tools.program("chromium")).new_page()
        page.set_default_timeout(DEADLINE * 1000)
        # The provider's sample page asks for a web font.
        page.route("https://**", lambda route: route.abort())
        page.goto(opened.read_text().strip())
        page.fill("[name=login]", "alice")
        page.fill("[name=password]", "any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        page.get_by_text("You can close this tab").wait_for()
    assert login.popen.wait(DEADLINE) == 0, login.output()
    assert "no refresh token" not in login.output()


def whoami(gateway):
    reply = gateway.call("crm", "whoami")
    assert "result" in reply, reply
    return reply["result"]["content"][0]["text"]


def test_one_login_lasts_through_expiry_races_and_restarts(project, tools, provider):
    project.append('[watch]\ninterval = "1h"\nmax_age = "2h"')
    project.add("crm", provider.url)
    assert "pinhold login crm" in project.run("pin", "--yes", status=2).stderr
    log_in(project, tools)
    project.pin()
    gateways = [project.serve(), project.serve()]
    assert [whoami(gateway) for gateway in gateways] == ["alice"] * 2

    provider.wait_for_expiry()
    before = provider.count("refresh_token")
    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(whoami, (gateways * 3)[:5])) == ["alice"] * 5
    assert provider.count("refresh_token") > before

    for gateway in gateways:
        gateway.process.stop()
    provider.wait_for_expiry()
    assert whoami(project.serve()) == "alice"
    # The provider ends the whole grant if a refresh token is used twice.
    assert [provider.count(event) for event in ("registered", "refused", "revoked")] == [1, 0, 0]

    project.run("login", "crm", "--logout")
    wait_for("the revocation", lambda: provider.count("revoked"))
    project.run("audit", status=2)


def test_a_machine_gets_and_renews_its_own_tokens(project, provider):
    project.env["SECRET"] = "a secret: 100%"
    oauth = 'grant = "client_credentials", client_id = "machine", client_secret = "${SECRET}"'
    project.add("crm", provider.url, f'oauth = {{ {oauth}, issuer = "{provider.issuer}" }}')
    project.pin()
    gateway = project.serve()
    assert whoami(gateway) == "machine"
    provider.wait_for_expiry()
    assert whoami(gateway) == "machine"

    gateway.process.stop()
    project.env["SECRET"] = "wrong"
    assert "invalid_client" in project.run("login", "crm", status=2).stderr
