"""Uses the web page as an operator would, in headless Chromium, against `sideband run`.

Usage: drive_page.py SIDEBAND FOLDER. With SCREENSHOTS set, FOLDER also gets a picture of every screen,
light and dark, wide and narrow.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from playwright.sync_api import Locator, Page, Route, expect, sync_playwright

PASSWORD = "only-on-loopback"
MARKUP = '<script>document.title="ran"</script>'
# Only a failing check waits this long.
PATIENCE_MS = 90_000
WIDE, NARROW = 1280, 375


class Operator:
    def __init__(self, page: Page, sideband: str, folder: Path) -> None:
        self.page, self.sideband, self.folder = page, sideband, folder

    def run(self, *arguments: str) -> None:
        subprocess.run([self.sideband, *arguments], cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def press(self, name: str, within: Locator | None = None) -> None:
        (within or self.page).get_by_role("button", name=name, exact=True).first.click()

    def confirm(self, name: str) -> None:
        self.press(name, self.page.get_by_role("dialog"))
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def go(self, tab: str) -> None:
        self.page.get_by_role("navigation").get_by_role("link", name=tab).click()

    def card(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def slot(self, name: str) -> Locator:
        return self.page.locator(f'a[href="#/device/{name}"]')

    def log_in(self, user: str, password: str) -> None:
        self.page.get_by_label("User name").fill(user)
        self.page.get_by_label("Password").fill(password)
        self.page.keyboard.press("Enter")

    def look(self, name: str) -> None:
        """Checks that the screen fits a phone."""
        for width in NARROW, WIDE:
            self.page.set_viewport_size({"width": width, "height": 900})
            if os.environ.get("SCREENSHOTS"):
                self.page.emulate_media(color_scheme="dark")
                self.page.screenshot(path=self.folder / f"{name}-{width}-dark.png", full_page=True)
                self.page.emulate_media(color_scheme="light")
                self.page.screenshot(path=self.folder / f"{name}-{width}-light.png", full_page=True)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} is too wide"


def logs_in_and_sees_readings_change(me: Operator) -> None:
    me.log_in("admin", "not the password")
    expect(me.page.get_by_role("alert")).to_contain_text("wrong")
    me.look("login")
    me.log_in("admin", PASSWORD)
    expect(me.slot("OAM_7")).to_contain_text(re.compile(r"OK.*\d °C.*\d W.*cap 700 W.*Attested"))
    expect(me.slot("RETIMER_1")).to_contain_text("Attested")
    reading = me.slot("OAM_0").locator(".die")
    expect(reading).not_to_have_text(reading.inner_text())
    me.look("overview")


def sees_faults_and_markup_as_text(me: Operator) -> None:
    for slot, fault in ("OAM_2", "overheat"), ("OAM_5", "markup-name"), ("OAM_6", "silent"):
        me.run("inject", "fault", slot, fault)
    expect(me.page.get_by_role("status")).to_contain_text("OAM_")
    expect(me.slot("OAM_2")).to_have_class(re.compile("critical"))
    expect(me.slot("OAM_6")).to_contain_text("No answer")
    expect(me.slot("OAM_6").locator(".die")).to_have_text("–")
    expect(me.slot("OAM_5")).to_contain_text(MARKUP)
    me.look("faults")
    me.slot("OAM_5").click()
    expect(me.card("Identity")).to_contain_text(MARKUP)
    assert me.page.title() != "ran" and me.page.locator("body script").count() == 0
    for slot in "OAM_2", "OAM_5", "OAM_6":
        me.run("inject", "clear", slot)


def sets_a_cap_by_keyboard(me: Operator) -> None:
    me.go("Overview")
    me.slot("OAM_0").press("Enter")
    expect(me.card("Attestation")).to_contain_text("CN=SIMA0000")
    expect(me.card("Ports")).to_contain_text("GPU 1, Link 0")
    expect(me.card("Total Power")).to_contain_text("critical 800 W")
    me.card("Power caps").get_by_role("button").first.press("Enter")
    expect(me.page.get_by_label("Watts")).to_be_focused()
    me.look("dialog")
    me.page.keyboard.press("Control+A")
    me.page.keyboard.type("450\n")
    expect(me.card("Total Power")).to_contain_text("cap 450 W")
    # Back where it was, through every redraw since.
    expect(me.card("Power caps").get_by_role("button").first).to_be_focused()
    me.look("device")


def is_asked_before_power_is_cut(me: Operator) -> None:
    me.go("Board")
    me.press("Force off…")
    expect(me.page.get_by_role("button", name="Cancel")).to_be_focused()
    me.page.keyboard.press("Enter")
    me.press("Identify")
    expect(me.card("Power")).to_contain_text(re.compile("StateOn.*Blinking"))
    expect(me.card("Fans")).to_contain_text("RPM")
    me.look("board")


def filters_the_log(me: Operator) -> None:
    me.go("Events")
    expect(me.card("Event Log")).to_contain_text("attestation passed")
    me.look("events")
    me.page.get_by_label("Severity").select_option("Critical")
    me.page.get_by_label("Search").fill("oam_2")
    expect(me.card("Event Log")).not_to_contain_text(re.compile("attestation passed|OAM_6"))
    expect(me.card("Event Log")).to_contain_text("OAM_2")


def updates_firmware(me: Operator) -> None:
    me.run("pkg", "sample", "--version", "2.0.0", "--size", "2048", "--out", "gpu.pldm")
    me.go("Firmware")
    me.page.locator("input[type=file]").set_input_files(me.folder / "gpu.pldm")
    me.press("Upload and update…")
    me.confirm("Update")
    expect(me.card("Last update")).to_contain_text(re.compile("Completed.*OAM 7100 %Staged"))
    expect(me.card("Installed")).to_contain_text(re.compile(r"GPU 0 FW 101\.0\.02\.0\.0"))
    me.look("firmware")


def downloads_a_dump(me: Operator) -> None:
    me.go("Dumps")
    me.press("Collect", me.card("BMC state"))
    with me.page.expect_download() as saved:
        me.press("Download")
    with tarfile.open(saved.value.path()) as dump:
        assert "manifest.json" in dump.getnames()
    me.look("dumps")


def adds_an_account_that_may_only_read(me: Operator) -> None:
    def choose(password: str) -> None:
        me.page.get_by_label("New password").fill(password)
        me.page.get_by_label("The same again").fill(password)

    me.go("Accounts")
    me.press("Add account…")
    me.page.get_by_label("User name").fill("viewer")
    choose("a first one")
    me.page.get_by_label("Must choose").check()
    me.confirm("Add")
    expect(me.card("Users")).to_contain_text("viewerRead onlyMust change password")
    me.look("accounts")
    me.press("Log out")
    me.log_in("viewer", "a first one")
    choose("a second one")
    me.look("password")
    me.press("Set password")
    expect(me.card("Users")).to_contain_text("viewerRead onlyEnabled")
    me.go("Overview")
    me.slot("OAM_0").click()
    expect(me.page.get_by_role("button", name="Reset…")).to_be_disabled()


def is_not_misled_by_a_bad_answer(me: Operator) -> None:
    chassis = re.compile(r"/redfish/v1/Chassis\?")
    me.go("Overview")
    expect(me.slot("OAM_0")).to_be_visible()
    me.page.route(chassis, lambda route: route.fulfill(status=503))
    expect(me.page.get_by_role("alert")).to_contain_text("503")
    expect(me.slot("OAM_0")).to_be_visible()
    me.page.unroute(chassis)
    expect(me.page.get_by_role("main")).not_to_have_class("stale")


def shows_a_long_log_by_the_hundred(me: Operator) -> None:
    entries = re.compile(r"/EventLog/Entries$")
    members = [{"Severity": "OK", "Message": f"Entry {number}"} for number in range(250)]
    me.page.route(entries, lambda route: route.fulfill(json={"Members": members}))
    me.press("Log out")
    # For the next steps. The reload also empties the page's cache and its plots.
    me.page.clock.install()
    me.page.reload()
    expect(me.page.get_by_label("User name")).to_be_focused()
    me.log_in("viewer", "a second one")
    me.go("Events")
    rows = me.card("Event Log").locator("tbody tr")
    for shown in 100, 200:
        expect(rows).to_have_count(shown)
        me.press("Show older")
    expect(rows).to_have_count(250)
    me.page.unroute(entries)


def plots_only_five_minutes(me: Operator) -> None:
    me.go("Overview")
    me.slot("OAM_0").click()
    axis = me.card("Total Power").locator(".axis")
    expect(axis).to_contain_text(re.compile("last (30|60) s"))
    me.page.clock.fast_forward("04:00")
    expect(axis).to_contain_text(re.compile("last (270|300) s"))
    expect(me.page.get_by_role("main")).not_to_have_class("stale")
    me.page.clock.fast_forward("02:00")
    expect(axis).to_contain_text(re.compile("last (150|180) s"))


def gives_a_request_ten_seconds(me: Operator) -> None:
    account = re.compile(r"/AccountService/Accounts/viewer$")
    clock, alert = me.page.clock, me.page.get_by_role("alert")
    clock.pause_at(me.page.evaluate("Date.now()") / 1000 + 60)
    # A round on the stopped clock, so that no earlier request is still under way.
    me.go("Overview")
    expect(me.slot("OAM_0")).to_be_visible()
    held: list[Route] = []
    me.page.route(account, lambda route: held.append(route))
    with me.page.expect_request(account):
        me.page.evaluate("dispatchEvent(new Event('refresh'))")
    clock.run_for(9_900)
    expect(alert).to_contain_text("slow to answer")
    clock.run_for(200)
    expect(alert).to_contain_text("Connection lost")
    for route in held:
        route.abort()
    me.page.unroute(account)
    clock.resume()
    expect(me.page.get_by_role("main")).not_to_have_class("stale")


def sees_the_connection_lost(me: Operator) -> None:
    me.go("Overview")
    expect(me.slot("OAM_0")).to_be_visible()
    me.run("inject", "ac-off")
    expect(me.page.get_by_role("alert")).to_contain_text("Connection lost")
    expect(me.page.get_by_role("main")).to_have_class("stale")
    me.look("lost")
    me.run("inject", "ac-on")
    expect(me.page.get_by_role("main")).to_contain_text("Your session has ended")


STEPS = [
    logs_in_and_sees_readings_change,
    sees_faults_and_markup_as_text,
    sets_a_cap_by_keyboard,
    is_asked_before_power_is_cut,
    filters_the_log,
    updates_firmware,
    downloads_a_dump,
    adds_an_account_that_may_only_read,
    is_not_misled_by_a_bad_answer,
    shows_a_long_log_by_the_hundred,
    plots_only_five_minutes,
    gives_a_request_ten_seconds,
    sees_the_connection_lost,
]


def drive(url: str, sideband: str, folder: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(ignore_https_errors=True)
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        errors: list[str] = []
        asked: set[str] = set()
        page.on("pageerror", lambda error: errors.append(str(error)))
        # A breach of the content security policy shows here. Failed requests are part of the steps.
        page.on("console", lambda it: None if "Failed to load" in it.text else errors.append(it.text))
        page.on("request", lambda request: asked.add(request.url))
        page.goto(url)
        for step in STEPS:
            try:
                step(Operator(page, sideband, folder))
            except Exception:
                page.screenshot(path=folder / "failure.png", full_page=True)
                print(f"See {folder}/failure.png. The page's errors: {errors}", file=sys.stderr)
                raise
        assert not errors, errors
        strays = [it for it in asked if not re.match(f"blob:|{url}(web/|redfish/v1|$)", it)]
        assert not strays, strays
        print(f"Chromium {browser.version} took {len(STEPS)} steps, and asked for only the page and Redfish")


def main() -> None:
    sideband, folder = sys.argv[1], Path(sys.argv[2])
    command = [sideband, "run", "--listen", "127.0.0.1:0"]
    environment = {**os.environ, "SIDEBAND_ADMIN_PASSWORD": PASSWORD}
    with (folder / "daemon.log").open("w") as log:
        daemon = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        )
    try:
        assert daemon.stdout
        url = next(line.split()[-1] for line in daemon.stdout if line.startswith("Web page"))
        drive(url, sideband, folder)
    finally:
        daemon.terminate()
        daemon.wait()


if __name__ == "__main__":
    main()
