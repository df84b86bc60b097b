"""Every page of the dashboard in Chromium: axe, the security policy, and a phone's width."""

import pytest
from django.test import Client

from dashboard.accounts import sign_in_path
from tests.apps.conftest import _fake_models, imported, project, world  # noqa: F401
from tests.apps.world import address_of, routes
from tests.support.pages import violations


@pytest.fixture(autouse=True)
def _beside_playwrights_loop(monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")


def pages(world):  # noqa: F811
    client = Client()
    client.force_login(world.admin)
    for route, parameters in routes():
        response = client.get(address := address_of(route, parameters, world))
        if b"<!doctype html>" in response.content and "Content-Disposition" not in response:
            yield address


@pytest.mark.parametrize(
    ("width", "scheme"), [(1366, "light"), pytest.param(375, "dark", marks=pytest.mark.slow)]
)
def test_no_page_breaks_a_rule(transactional_db, live_server, world, browser, width, scheme):  # noqa: F811
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    problems, addresses = [], list(pages(world))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda said: "Content Security" in said.text and problems.append(said.text))
    world.admin.refresh_from_db()
    for address in ["/sign-in/", "/reset/", sign_in_path(world.admin), *addresses, "/nothing/"]:
        page.goto(live_server.url + address)
        problems += [(address, violation) for violation in violations(page)]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            problems.append((address, "It scrolls sideways."))
    assert (problems, len(addresses) > 35) == ([], True)
