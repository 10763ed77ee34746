"""A gateway in front of one server, and the steps that the console's tests share."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any

from playwright.sync_api import Locator, Page, expect

from support import Gateway, MockServer, Project, tool


def serve(project: Project, mock: MockServer, settings: str = "", admin_port: int = 0) -> Gateway:
    mock.tools = [tool("get_user", "Look up a user by id."), tool("delete_user", "Delete a user.")]
    project.append(f'[watch]\ninterval = "1s"\n{settings}')
    project.add("crm", mock.url)
    project.pin()
    gateway = project.serve(admin_port)
    assert len(gateway.request("crm", "tools/list")["result"]["tools"]) == 2
    return gateway


def log_in(project: Project, page: Page) -> Page:
    page.goto(project.run("dashboard").stdout.strip())
    return page


def visit(page: Page, url: str) -> None:
    """Opens a page, waits until it is live, and marks it so that a reload would show."""
    page.goto(url)
    expect(page.locator("#link")).to_have_text("Live")
    page.evaluate("window.neverReloaded = true")


def in_background(work: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except (OSError, IndexError) as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def settled(page: Page, name: str) -> Locator:
    """The first button of that name, once it has stopped ignoring clicks."""
    button = page.get_by_role("button", name=name, exact=True).first
    expect(button).to_be_visible()
    page.wait_for_load_state()  # Its form needs the page's script.
    expect(button).to_be_enabled()
    return button
