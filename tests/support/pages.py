from axe_playwright_python.sync_playwright import Axe

AGREE = "I agree, and want to start"


def new_page(browser, address, width=1366, height=768):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.goto(address)
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    ).click()


def violations(page):
    return [(v["id"], v["nodes"][0]["html"]) for v in Axe().run(page).response["violations"]]
