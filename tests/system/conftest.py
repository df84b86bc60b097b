import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support import services

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
NO_THIRD_PARTY_COOKIES = "--test-third-party-cookie-phaseout"


@pytest.fixture
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        services.lacking("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[*QUIET, NO_THIRD_PARTY_COOKIES]
        )
