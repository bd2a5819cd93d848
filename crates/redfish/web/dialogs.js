// Asking first, and saying how it went.

import { h, show } from "./dom.js";
import { icon } from "./widgets.js";

const MAX_TOASTS = 3;
const TOAST_LIFE = 6000;

/** Asks the page to load again. */
export const refresh = () => dispatchEvent(new Event("refresh"));
/** Asks the page to draw what it has. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** One replaces the last of the same `topic`, so that a storm of events does not bury the page. */
export function toast(text, tone = "ok", topic = null) {
  const list = document.getElementById("toasts");
  const item = h("p.toast", { class: tone, "data-topic": topic }, icon(tone), h("span", text));
  list.querySelector(`[data-topic="${topic}"]`)?.remove();
  list.append(item);
  if (list.children.length > MAX_TOASTS) list.firstChild.remove();
  setTimeout(() => item.remove(), TOAST_LIFE);
}

/** For what needs no question. `work` gives the words for its success. */
export async function attempt(work) {
  await work().then(
    (done) => done && toast(done),
    (error) => toast(error.message, "critical"),
  );
  refresh();
}

/** `run` gets the values of `fields` by name, and gives the words for its success. A refusal is shown in the dialog. */
export function ask({ title, text, fields, confirm, danger, run }) {
  const problem = h("div", { role: "alert" });
  const go = h("button", { class: danger ? "danger solid" : "primary" }, confirm);
  const cancel = h("button", { type: "button", autofocus: !fields, onclick: () => dialog.close() }, "Cancel");
  async function onsubmit(event) {
    event.preventDefault();
    go.disabled = true;
    try {
      const done = await run(Object.fromEntries(new FormData(event.target)));
      dialog.close();
      if (done) toast(done);
    } catch (error) {
      if (dialog.open) show(problem, h("p.notice.critical", error.message));
      else toast(error.message, "critical");
    }
    go.disabled = false;
    refresh();
  }
  const form = h(
    "form",
    { onsubmit },
    h("h2", title),
    text && h("p", text),
    fields,
    problem,
    h("div.actions", cancel, go),
  );
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}
