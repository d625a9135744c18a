"""A small WebDriver client for headless Chromium."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import urllib.error
import urllib.request

from harness import clean_env, wait_for

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's name for an element reference
ENTER, TAB, ESCAPE, CONTROL, UP, DOWN = "\ue007", "\ue004", "\ue00c", "\ue009", "\ue013", "\ue015"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-site-isolation-trials",  # with the next, one renderer serves page after page
    "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,PreloadTopChromeWebUI",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
VISIBLE = "[...document.querySelectorAll(arguments[0])].filter((node) => node.checkVisibility())"
FOUND = f"{VISIBLE}.find((node) => (node.textContent + node.value).includes(arguments[1]))"
WAIT = f"""const deadline = Date.now() + 20000;
    while (!{FOUND} && Date.now() < deadline) await new Promise((resolve) => setTimeout(resolve, 20));
    return {FOUND};"""
AIM = f"""const node = {FOUND};
    window.wasClicked = false;
    const judge = (event) => (window.wasClicked = Boolean({FOUND}?.contains(event.target)));
    if (node) addEventListener("click", judge, {{ capture: true, once: true }});
    for (const block of node ? ["nearest", "center"] : []) {{
        node.scrollIntoView({{ block, inline: "nearest" }});
        const {{ x, y, width, height }} = node.getClientRects()[0];
        const centre = [x + width / 2, y + height / 2];
        if (node.contains(document.elementFromPoint(...centre))) return centre;
    }}"""
# The page redraws as events arrive, so an element may go or move between finding it and using it.
TRANSIENT = ("stale element reference", "element not interactable")


class WebDriverError(Exception):
    pass


def find_programs():
    """The paths of Chromium and its driver, or None if either is missing."""
    names = ("chromium", "chromium-browser", "google-chrome")
    programs = next(filter(None, map(shutil.which, names)), None), shutil.which("chromedriver")
    return programs if all(programs) else None


@contextlib.contextmanager
def launch(folder):
    """Start the driver and one browser, which keep their files in `folder`."""
    chromium, chromedriver = find_programs()
    log = folder / "chromedriver.log"
    with open(log, "wb") as output:
        driver = subprocess.Popen([chromedriver, "--port=0"], stdout=output, stderr=output, env=clean_env(folder))
    try:
        port = wait_for(lambda: re.search(r"successfully on port (\d+)", log.read_text()))[1]
        flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        with contextlib.closing(Browser(f"http://127.0.0.1:{port}", chromium, flags)) as browser:
            yield browser
    finally:
        driver.terminate()
        driver.wait(20)


class Browser:
    """One WebDriver session. Elements are named by CSS selector and, where that is not enough, by their text."""

    def __init__(self, driver_url, chromium, flags):
        self.url = f"{driver_url}/session"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        wanted = {"goog:chromeOptions": {"binary": chromium, "args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}}
        self.url += "/" + self.send("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def send(self, path, method="POST", **body):
        request = urllib.request.Request(self.url + path, method=method)
        try:
            with self.opener.open(request, json.dumps(body).encode() if method == "POST" else None, 120) as response:
                return json.load(response)["value"]
        except urllib.error.HTTPError as error:
            raise WebDriverError(json.load(error)["value"]["message"]) from None

    def close(self):
        self.send("", "DELETE")

    def devtools(self, command, **params):
        return self.send("/goog/cdp/execute", cmd=command, params=params)

    def run(self, script, *args):
        return self.send("/execute/sync", script=script, args=args)

    def visit(self, server, address="#delegate", owner=True):
        """Open a view, as the owner does by following the start-up link first."""
        if owner:
            self.send("/url", url=f"{server.url}/#key={server.key}")
        if not owner or address != "#delegate":
            self.send("/url", url=f"{server.url}/{address}")

    def new_tab(self):
        """Open a tab and switch to it. Returns the tab that was left."""
        left = self.send("/window", "GET")
        self.switch_to(self.send("/window/new", type="tab")["handle"])
        return left

    def switch_to(self, tab):
        self.send("/window", handle=tab)

    def reset(self):
        """Leave one blank tab, which remembers nothing."""
        kept, *others = self.send("/window/handles", "GET")
        for tab in others:
            self.switch_to(tab)
            self.send("/window", "DELETE")
        self.switch_to(kept)
        self.run("if (location.host) sessionStorage.clear(), localStorage.clear()")
        self.send("/url", url="about:blank")

    def emulate(self, width=1280, height=900, theme="light", scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)
        media = {"prefers-color-scheme": theme, "prefers-reduced-motion": "reduce"}  # waves are costly without a GPU
        self.devtools("Emulation.setEmulatedMedia", features=[{"name": n, "value": v} for n, v in media.items()])

    def screenshot(self):
        return base64.b64decode(self.send("/screenshot", "GET"))

    def errors(self):
        """The console's errors since this was last asked."""
        return [entry["message"] for entry in self.send("/se/log", type="browser")]

    def address(self):
        return self.run("return location.hash")

    def texts(self, selector):
        """The text, or for a field the value, of each visible match."""
        text = "node.matches('input, textarea') ? node.value : node.textContent"
        return self.run(f"return {VISIBLE}.map((node) => {text})", selector)

    def find(self, selector, text=""):
        """Wait for a visible element that holds the text."""
        node = self.run(WAIT, selector, text)
        assert node, f"no {selector} with {text!r} among {self.texts(selector)}"
        return node

    def wait_until_gone(self, selector):
        wait_for(lambda: not self.texts(selector))

    def act(self, action, selector, holding="", **body):
        def attempt():
            try:
                self.send(f"/element/{self.find(selector, holding)[ELEMENT]}/{action}", **body)
            except WebDriverError as error:
                if str(error).startswith(TRANSIENT):
                    return False
                raise
            return True

        wait_for(attempt)

    def aim_at(self, selector, text=""):
        """The element's centre, once it is in view and nothing covers it."""
        return wait_for(lambda: self.run(AIM, selector, text))

    def click(self, selector, text="", times=1):
        """With the mouse, once nothing covers the element. The driver's own click takes five times as long."""
        selector = f":is({selector}):not(:disabled)"
        self.find(selector, text)

        def attempt():
            x, y = self.aim_at(selector, text)
            for count in range(1, times + 1):
                for kind in ("mousePressed", "mouseReleased"):
                    self.devtools("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=count)
            return self.run("return window.wasClicked")  # it, or its twin after a redraw; not if it moved away

        wait_for(attempt)

    def type(self, selector, keys):
        """Key by key."""
        self.act("value", selector, text=keys)

    def retype(self, selector, keys):
        """Type over what a field holds. The text arrives at once, as when it is pasted."""
        self.find(selector)
        self.run(f"const [field] = {VISIBLE}; field.focus(); field.select()", selector)
        self.devtools("Input.insertText", text=keys.removesuffix(ENTER))
        if keys.endswith(ENTER):
            self.press(ENTER)

    def enter_on(self, selector, text=""):
        """Use a control by keyboard."""
        self.act("value", selector, text, text=ENTER)

    def wait_for_focus(self, selector):
        wait_for(lambda: self.run("return document.activeElement.matches(arguments[0])", selector))

    def clipboard(self):
        return self.run("return navigator.clipboard.readText()")

    def press(self, *keys):
        """Press keys together, wherever the focus is."""
        strokes = [{"type": "keyDown", "value": key} for key in keys]
        strokes += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self.send("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def drag(self, source, target):
        """From point to point, since a redraw may replace either element on the way."""
        centres = self.aim_at(source), self.aim_at(target)
        start, end = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in centres)
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        moves = [start, down, {**start, "x": start["x"] + 20}, {**end, "x": end["x"] + 5}, end, up]
        self.send("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": moves}])
