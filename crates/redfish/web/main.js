// The frame around the pages, and the loop that keeps the open one fresh.
//
// A page is a function of what follows its name in the address. It gives `load`, which asks the BMC, and `render`, which
// turns the last good result of that into elements.

import { redraw, toast } from "./dialogs.js";
import { h, show } from "./dom.js";
import { root } from "./hardware.js";
import accounts from "./pages/accounts.js";
import board from "./pages/board.js";
import device from "./pages/device.js";
import dumps from "./pages/dumps.js";
import events from "./pages/events.js";
import firmware from "./pages/firmware.js";
import { loginForm, passwordForm } from "./pages/login.js";
import overview from "./pages/overview.js";
import { Unreachable, forget, get, listen, logOut, session, setSession, sleep } from "./redfish.js";
import { badge, empty, icon } from "./widgets.js";

const PAGES = { overview, device, board, events, firmware, dumps, accounts };
const TABS = {
  overview: "Overview",
  board: "Board",
  events: "Events",
  firmware: "Firmware",
  dumps: "Dumps",
  accounts: "Accounts",
};
const INTERVAL = 2000;
const STALE_AFTER = 6000;

let current, product, stream, wake, farewell;

function open() {
  const [, name, argument] = location.hash.split("/");
  const known = Object.hasOwn(PAGES, name) ? name : "overview";
  current = { name: known, page: PAGES[known](argument), opened: Date.now() };
  document.title = `${TABS[known] ?? argument} · ${location.hostname} · Sideband`;
  draw();
  wake?.();
}

const isIn = () => session && !session.needsNewPassword;

function draw() {
  const app = document.getElementById("app");
  if (!isIn()) return show(app, session ? passwordForm() : loginForm(farewell));
  const { error, loaded, opened } = current;
  const isStale = Boolean(error) || Date.now() - loaded > STALE_AFTER;
  const content = rendered(current);
  const main = h("main", { class: isStale && "stale", "data-key": opened, tabindex: -1 }, content);
  show(app, header(isStale), h("div.alarm", { role: "alert" }, isStale && staleness()), main);
}

/** If a page fails, its last drawing must not stay under "Live". */
function rendered({ page, data, error }) {
  if (!data) return empty(error ? "Nothing to show yet." : "Loading…");
  try {
    return page.render(data);
  } catch (failure) {
    console.error(failure);
    return empty("This screen cannot show what the BMC sent.");
  }
}

function staleness() {
  const { error, loaded } = current;
  const cause =
    error instanceof Unreachable ? "Connection lost." : (error?.message ?? "The BMC is slow to answer.");
  const age = loaded ? ` What you see is from ${new Date(loaded).toLocaleTimeString("sv")}.` : "";
  return h("p", icon("warning"), h("strong", cause), `${age} Trying again…`);
}

function header(isStale) {
  const section = current.name === "device" ? "overview" : current.name;
  const tab = ([name, title]) =>
    h("a", { href: `#/${name}`, "aria-current": name === section && "page" }, title);
  return h(
    "header.top",
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to content"),
    h(
      "a.brand",
      { href: "#/overview" },
      h("img", { src: "/web/icon.svg", alt: "" }),
      "Sideband",
      h("span", product),
    ),
    h("nav", { "aria-label": "Pages" }, Object.entries(TABS).map(tab)),
    h(
      "div.actions",
      badge(isStale ? { tone: "warning", text: "Stale" } : { tone: "ok", text: "Live" }),
      h(
        "button.quiet",
        { "aria-label": "Switch between light and dark", onclick: switchTheme },
        icon("theme"),
      ),
      h(
        "button.quiet",
        { title: `Logged in as ${session.user}`, onclick: () => (logOut(), leave(null)) },
        "Log out",
      ),
    ),
  );
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
}

function leave(why) {
  farewell = why;
  stream?.abort();
  stream = null;
  setSession(null);
  document.querySelector("dialog")?.close();
  document.getElementById("toasts").replaceChildren();
  open();
  document.querySelector("input").focus();
}

function onEvent({ Message, MessageSeverity }) {
  if (["Warning", "Critical"].includes(MessageSeverity))
    toast(Message, MessageSeverity.toLowerCase(), "event");
  forget();
}

async function load() {
  const [target, asker] = [current, session];
  try {
    // Never from the cache, so that every round shows whether the BMC is there.
    asker.role = (await get(asker.account)).RoleId;
    product = (await root()).Product;
    if (!stream && session === asker) listen(onEvent, (stream = new AbortController()).signal);
    Object.assign(target, { data: await target.page.load(), loaded: Date.now(), error: null });
  } catch (error) {
    if (session !== asker) return;
    if (error.status === 401) leave("Your session has ended. Log in again.");
    else if (error.needsNewPassword) setSession({ ...session, needsNewPassword: true });
    else target.error = error;
    forget();
  }
}

async function keepFresh() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    // A hidden tab costs the BMC nothing, and lets its session time out.
    if (isIn() && !document.hidden) await load();
    // By an event, so that a page that fails to draw does not end this loop.
    redraw();
    await Promise.race([woken, sleep(current.page.interval ?? INTERVAL)]);
  }
}

if (localStorage.getItem("theme")) document.documentElement.dataset.theme = localStorage.getItem("theme");
addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
});
addEventListener("redraw", draw);
addEventListener("refresh", () => wake());
document.addEventListener("visibilitychange", () => wake());
// While a request hangs, nothing else would show that the data are growing old.
setInterval(
  () => current.loaded && Date.now() - current.loaded > STALE_AFTER && !document.hidden && draw(),
  1000,
);
open();
keepFresh();
