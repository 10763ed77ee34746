"""Logging in through a real OpenID provider."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from console.scene import in_background, serve, settled
from support import DEADLINE, free_port, wait_for

SETTINGS = """
[console.owners]
"ada@example.com" = ["local"]

[console.oidc]
issuer = "http://127.0.0.1:{port}"
client_id = "pinhold"
client_secret = "${{OIDC_SECRET}}"
admins = ["ada@example.com"]
approvers = ["group:on-call"]
"""


@pytest.fixture
def gateway(project, mock, tools):
    port, admin_port = free_port(), free_port()
    callback = f"http://127.0.0.1:{admin_port}/login/callback"
    script = Path(__file__).with_name("provider.mjs")
    project.start(tools.program("node"), script, str(port), callback).wait_for_line("ready")
    project.env["OIDC_SECRET"] = "s3cret +:%"
    return serve(project, mock, SETTINGS.format(port=port), admin_port)


def log_in_as(name, page, url):
    # The provider's sample pages ask for a web font.
    page.route(lambda address: "//127.0.0.1:" not in address, lambda route: route.abort())
    page.goto(url)
    page.get_by_role("link", name="Log in with your organisation").click()
    page.fill("[name=login]", name)
    page.fill("[name=password]", "any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".brand")).to_be_visible()
    return page


def test_roles_come_from_the_provider_and_owners_cannot_approve(gateway, project, mock, new_page):
    call = in_background(lambda: gateway.call("crm", "delete_user", {"id": 1}))
    queue = f"{gateway.admin_url}/approvals"
    ada = log_in_as("ada", new_page(), queue)
    expect(ada.locator(".who")).to_contain_text("ada@example.com · admin")
    expect(ada.locator("article")).to_contain_text("This agent is yours")

    bob = log_in_as("bob", new_page(), queue)
    settled(bob, "Approve once").click()
    assert "result" in call.result(DEADLINE)
    assert len(mock.calls) == 1
    expect(ada.locator("#recent")).to_contain_text("bob@example.com")

    project.config.write_text(project.config.read_text().replace('"group:on-call"', ""))
    wait_for("bob's role to end", lambda: bob.request.get(queue).status == 401)


def test_an_unverified_address_has_no_role(gateway, new_page):
    page = log_in_as("impostor", new_page(), gateway.admin_url)
    expect(page.locator("main")).to_contain_text("has no role here")
    assert page.request.get(gateway.admin_url).status == 401


def test_an_address_may_be_verified_in_the_user_info_alone(gateway, new_page):
    page = log_in_as("thin", new_page(), gateway.admin_url)
    expect(page.locator(".who")).to_contain_text("ada@example.com · admin")


def test_a_login_that_another_browser_started_is_refused(gateway, new_page):
    page = new_page()
    started = page.request.get(f"{gateway.admin_url}/login/oidc", max_redirects=0)
    assert "code_challenge=" in started.headers["location"]
    page.goto(f"{gateway.admin_url}/login/callback?code=theirs&state=theirs")
    expect(page.locator("main")).to_contain_text("not started in this browser")
