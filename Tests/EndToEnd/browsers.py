"""Real Chromium and real WebKit, and the join page as a person uses it."""

import contextlib
import glob
import os
import signal
import socket
import subprocess

from harness import Host, eventually
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.file_detector import UselessFileDetector
from selenium.webdriver.webkitgtk.options import Options as WebKitOptions

# Gathers what the page does wrong. In Chromium the observer adds any violations while loading.
WATCH = """
window.faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(`${event.reason}`));
addEventListener("securitypolicyviolation", (event) => faults.push(event.effectiveDirective));
const record = (reports) => faults.push(...reports.map(({body}) => body.effectiveDirective));
new ReportingObserver(record, {types: ["csp-violation"], buffered: true}).observe();
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def descendants(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout
    return [each for child in map(int, listed.split()) for each in [child, *descendants(child)]]


@contextlib.contextmanager
def chromium(folder):
    options = webdriver.ChromeOptions()
    for flag in ["headless", "no-sandbox", "no-proxy-server", f"user-data-dir={folder}"]:
        options.add_argument(f"--{flag}")
    # A name for loopback that is not a secure context.
    options.add_argument("--host-resolver-rules=MAP hall.test 127.0.0.1")
    options.accept_insecure_certs = True
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield Tab(driver, driver.service.process.pid)


@contextlib.contextmanager
def webkit(folder):
    with contextlib.closing(Host(folder)) as host:
        # With no socket in the file system, the display belongs to this network namespace.
        screen = "-displayfd 1 -nolisten tcp -nolisten unix -screen 0 1280x1000x24"
        display = host.start("Xvfb", *screen.split())
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "DISPLAY": f":{int(eventually(lambda: display.lines)[0])}",
            "NO_AT_BRIDGE": "1",
            "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
        }
        port = free_port()
        server = host.start("WebKitWebDriver", f"--port={port}", env=environment)
        eventually(lambda: is_listening(port))
        options = WebKitOptions()
        [options.binary_location] = glob.glob("/usr/lib/*/webkit2gtk-4.1/MiniBrowser")
        options.add_argument("--automation")
        options.capabilities.pop("platform", None)
        options.accept_insecure_certs = True
        with webdriver.Remote(f"http://127.0.0.1:{port}", options=options) as driver:
            # Or Selenium would try to upload each file to the driver.
            driver.file_detector = UselessFileDetector()
            yield Tab(driver, server.process.pid)


class Tab:
    def __init__(self, driver, pid):
        self.driver, self.pid, self.run = driver, pid, driver.execute_script
        self.is_chromium = isinstance(driver, webdriver.Chrome)

    def open(self, link):
        self.driver.get("about:blank")
        self.driver.get(link)
        self.run(WATCH)
        # WebKit's driver returns before the page's modules have run.
        eventually(lambda: self.run("return document.readyState") == "complete", self.dump)

    def join(self, link, name):
        self.open(link)
        self.type(name, Keys.ENTER)
        self.shows("#state", "connected")

    @contextlib.contextmanager
    def frozen(self):
        """Stops the whole browser, as a phone does to one in the background."""
        stopped = descendants(self.pid)
        try:
            for pid in stopped:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in stopped:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    def resize(self, width, height):
        if self.is_chromium:
            size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        else:
            self.driver.set_window_size(width, height)
            # The window's toolbar cannot be as narrow as a phone.
            self.run("document.documentElement.style.maxWidth = arguments[0]", f"{width}px")

    def type(self, *keys):
        """Into whatever has the focus."""
        self.driver.switch_to.active_element.send_keys(*keys)

    def tab_to(self, label):
        """Moves the focus with the Tab key alone, back first, to the control of that name."""
        name = """const e = document.activeElement;
            return e.getAttribute("aria-label") || ((e.labels || [])[0] || e).textContent.trim()"""
        for keys in [[Keys.SHIFT, Keys.TAB]] * 20 + [[Keys.TAB]] * 20:
            if self.run(name) == label:
                return
            self.type(*keys)
        raise AssertionError(f"the keyboard does not reach {label}")

    def find(self, selector):
        found = eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), self.dump)
        return found[0]

    def press(self, label):
        self.find(f'[aria-label="{label}"]').send_keys(Keys.ENTER)

    def say(self, text):
        self.find("#text").send_keys(text, Keys.ENTER)

    def offer(self, path):
        self.find("#files").send_keys(str(path))

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def shows(self, selector, *texts):
        """Waits until those are among the texts."""
        eventually(lambda: set(texts) <= set(self.texts(selector)), self.dump)

    def dump(self):
        return self.run("return [document.body.innerText.slice(-2000), window.faults]")

    @property
    def faults(self):
        return self.run("return faults")

    def keep_blobs(self):
        """The page's policy would not let a script fetch what its links hold."""
        self.run("""const create = URL.createObjectURL;
            window.blobs = {};
            URL.createObjectURL = (blob) => {
              const url = create(blob);
              blobs[url] = blob;
              return url;
            };""")

    def digest(self, name):
        """The SHA-256 of what the link to save that file holds."""
        script = """const [link, done] = arguments;
            blobs[link.href].arrayBuffer().then((bytes) => crypto.subtle.digest("SHA-256", bytes))
              .then((digest) => done([...new Uint8Array(digest)]));"""
        return bytes(self.driver.execute_async_script(script, self.find(f'a[download="{name}"]')))
