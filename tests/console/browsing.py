"""A person at the console, in real Chromium."""

import json
import re
from pathlib import Path

import httpx
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from serving import PASSWORD

EXAMPLE = Path(__file__).parents[2] / "examples" / "people.csv"
MARKUP = "<img src=x onerror=alert(1)>"
CARDS = ["4111111111111111", "5500005555555559", "4012888888881881", "4242424242424242", "4000056655665556"]
CITIES = ["Oslo"] * 6 + ["Bergen"] * 3 + ["Tromsø"]
PEOPLE = [
    {"id": str(n), "city": CITIES[n % 10], "code": f"AB-{n:04}", "card": CARDS[n % 5], "note": ""}
    for n in range(1, 2001)
]
PEOPLE[6]["city"], PEOPLE[16]["city"] = "Bergen ", "Bergen "
PEOPLE[9]["note"], PEOPLE[19]["note"], PEOPLE[29]["code"] = "=1+1", MARKUP, "AB30"
_AXE = Axe()

expect.set_options(timeout=60_000)


def as_csv(rows):
    return "\n".join(",".join(row) for row in [rows[0], *(row.values() for row in rows)]) + "\n"


class Browser(httpx.Client):
    """It keeps cookies, and runs no scripts."""

    def __init__(self, server):
        headers = {"Accept": "text/html"}
        super().__init__(base_url=server.url, headers=headers, verify=server.tls, trust_env=False, timeout=60)

    def sign_in(self, name, password=PASSWORD, **query):
        return self.post("/sign-in", params=query, data={"name": name, "password": password})

    @property
    def proof(self):
        return {"proof": re.search(r'name="proof" value="(\w+)"', self.get("/runs").text)[1]}


class Person:
    def __init__(self, browser, url, **options):
        self.url, self.faults, self.asked = url, [], []
        self.context = browser.new_context(ignore_https_errors=True, base_url=url, reduced_motion="reduce", **options)
        self.context.set_default_timeout(60_000)
        self.page = page = self.context.new_page()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        page.on("response", lambda reply: reply.status >= 500 and self.faults.append(reply.url))
        page.on("request", lambda request: request.url.startswith(url) or self.faults.append(request.url))
        page.on("dialog", self._answer)

    def _answer(self, dialog):
        if dialog.type not in ("confirm", "beforeunload"):
            self.faults.append(dialog.message)
        self.asked.append(dialog.type)
        dialog.accept()

    def leave(self):
        self.context.close()
        assert self.faults == []

    def sign_in(self, name, password=PASSWORD):
        self.fill({"Name": name, "Password": password}, "Sign in")

    def open(self, address):
        return self.page.goto(address).status

    def follow(self, *links):
        for name in links:
            self.page.get_by_role("link", name=name, exact=True).last.click()
            self.page.wait_for_load_state()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self._once_loaded(self.button(name)).click()

    def _once_loaded(self, control):
        """It is there before the page's scripts have run, and they would miss what is done to it."""
        control.wait_for()
        self.page.wait_for_load_state()
        return control

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, fields, button=None):
        for label, text in fields.items():
            self._once_loaded(self.field(label)).fill(text)
        if button:
            self.press(button)

    def sees(self, text, where="main"):
        expect(self.page.locator(where)).to_contain_text(text)

    def figure(self, label):
        return self.page.locator(f".figures dt:text-is({json.dumps(label)}) + dd")

    def column(self, position):
        """Of the rows on the page. The first has their numbers."""
        return self.page.locator(f".sheet tbody tr > :nth-child({position})")

    def drop(self, name, text):
        self.page.wait_for_load_state()
        files = self.page.evaluate_handle(
            "([name, text]) => { const all = new DataTransfer(); all.items.add(new File([text], name)); return all }",
            [name, text],
        )
        self.page.dispatch_event("main", "drop", {"dataTransfer": files})

    def finds_it_usable(self):
        """With no serious violation, and nothing that sticks out sideways on a phone."""
        self.page.wait_for_load_state()
        found = _AXE.run(self.page).response["violations"]
        grave = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in grave] == []
        size = self.page.viewport_size
        self.page.set_viewport_size({"width": 360, "height": 720})
        assert self.page.evaluate("document.documentElement.scrollWidth") == 360, self.page.url
        self.page.set_viewport_size(size)
