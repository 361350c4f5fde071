"""A browser tab on the console."""

from urllib.parse import quote, urlencode

from playwright.sync_api import expect

INES = "ines@larkfield.example"


class Console:
    def __init__(self, context, url):
        self.url = url
        self.faults = []
        self.page = page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append(f"alert: {dialog.message}"), dialog.dismiss()))
        page.on("request", self._check_origin)
        page.on("console", self._check_policy)

    def _check_origin(self, request):
        if not request.url.startswith((f"{self.url}/", "data:")):
            self.faults.append(f"request to {request.url}")

    def _check_policy(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def enter(self, key):
        self.page.get_by_label("API key").fill(key)
        self.click("Sign in")

    def sign_in(self, key):
        self.page.goto(f"{self.url}/console")
        self.enter(key)
        self.page.wait_for_selector("main[aria-busy=false]")
        return self.page

    def open(self, name, **params):
        """Goes to a page, and waits until it has replaced the last one."""
        last = self.page.wait_for_selector("main[aria-busy=false] h1")
        self.page.evaluate("to => { location.hash = to }", f"/{name}?{urlencode(params, quote_via=quote)}")
        last.wait_for_element_state("hidden")
        expect(self.page.locator("h1")).not_to_have_text("This page did not load")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def click(self, label, within=None):
        (within or self.page).get_by_role("button", name=label, exact=True).click()

    def confirm(self, label):
        self.click(label, self.page.get_by_role("dialog"))
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def choose_file(self, text, name="people.csv"):
        file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
        self.page.get_by_label("File to import").set_input_files(file)

    def tour(self, record):
        """Opens each page in turn."""
        pages = [
            ("ask", {"q": "Who is trialling the audit module?"}),
            ("records", {}),
            ("record", {"id": record}),
        ]
        pages += [("review", {"tab": tab}) for tab in ("duplicates", "conflicts", "stubs")]
        for name, params in [*pages, ("overview", {}), ("import", {})]:
            self.open(name, **params)
            yield params.get("tab", name)
