// The parts that pages are made of, and how values are written.

import { h } from "./dom.js";
import { condition } from "./hardware.js";
import { may } from "./redfish.js";

const NOTHING = "–";
const UNITS = { Cel: "°C", "{rev}/min": "RPM" };
const PREFIXES = [
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e4, "k"],
];
const ICONS = {
  ok: "M3.5 8.5l3 3 6-7",
  warning: "M8 2.5l6 11H2zM8 7v2.5M8 11.5v.01",
  critical: "M4 4l8 8M12 4l-8 8",
  idle: "M4.5 8h7",
  shield: "M8 1.8l5 1.9v4c0 3-2 5.3-5 6.5-3-1.2-5-3.5-5-6.5v-4z",
  theme: "M8 2a6 6 0 100 12A6 6 0 008 2v12M8 5h5M8 8h6M8 11h5",
  fan: "M8 8c-3-2-2-6 .5-6S11 6 8 8c3-1.6 6.2 1.3 5 3.4S8.2 11.6 8 8c-.2 3.6-4.2 4.7-5.4 2.6S4.8 6.4 8 8",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
/** Colour never stands alone: each tone has its shape and its words. */
export const badge = ({ tone, text }) => h("span.badge", { class: tone }, icon(tone), text);
export const statusBadge = (status) => badge(condition(status));
export const severityBadge = (Health) => statusBadge({ Health });
export const spaced = (name) => name?.replaceAll("_", " ");
export const words = (name) => name?.replace(/([a-z])([A-Z])/g, "$1 $2");

export function quantity(value, unit = "") {
  if (value == null) return NOTHING;
  const prefixed = ["Hz", "J", "B"].includes(unit) && PREFIXES.find(([least]) => Math.abs(value) >= least);
  if (prefixed) value /= prefixed[1] === "k" ? 1e3 : prefixed[0];
  const isWhole = Math.abs(value) >= 100 || (Number.isInteger(value) && unit !== "Cel");
  const digits = isWhole ? 0 : Math.abs(value) >= 10 ? 1 : 2;
  const number = value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return `${number} ${prefixed ? prefixed[1] : ""}${UNITS[unit] ?? unit ?? ""}`.trimEnd();
}

/** In the browser's time zone. */
export function time(text) {
  if (!text) return NOTHING;
  return h("time", { datetime: text, title: text }, new Date(text).toLocaleString("sv"));
}

export function bar(value, whole, label) {
  return h("progress", { value: value ?? 0, max: whole || 1, "aria-label": label });
}

/** A button that only this role, or a higher one, can press. */
export function button(text, role, onclick, kind = "") {
  const title = may(role) ? null : `Needs the role ${role}`;
  return h("button", { type: "button", class: kind, disabled: !may(role), title, onclick }, text);
}

export function heading(title, subtitle, ...actions) {
  return h(
    "div.heading",
    h("div", h("h1", title), subtitle && h("p.muted", subtitle)),
    h("div.actions", actions),
  );
}

export function card(title, content, ...actions) {
  const head = h("header", h("h2", title), h("div.actions", actions));
  return h("section.card", { "data-key": title, "aria-label": title }, head, content);
}

export const empty = (text) => h("p.empty", text);

/** `columns` maps each title to a function of a row. A title that starts with `>` is of numbers. */
export function table(rows, columns, whenEmpty = "None.") {
  if (!rows.length) return empty(whenEmpty);
  const cells = Object.entries(columns).map(([title, value]) => {
    return { title: title.replace(">", ""), kind: title.startsWith(">") && "number", value };
  });
  const line = (row) =>
    h(
      "tr",
      { "data-key": row["@odata.id"] },
      cells.map(({ title, kind, value }) =>
        h("td", { class: kind, "data-title": title }, value(row) ?? NOTHING),
      ),
    );
  const head = h(
    "tr",
    cells.map(({ title, kind }) => h("th", { class: kind, scope: "col" }, title)),
  );
  return h("div.table", h("table", h("thead", head), h("tbody", rows.map(line))));
}

/** Leaves out what is not known. */
export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value != null && value !== "");
  return known.length
    ? h(
        "dl",
        known.map(([name, value]) => [h("dt", name), h("dd", value)]),
      )
    : empty("Nothing is known.");
}

export const field = (label, input, hint) =>
  h("label.field", h("span", label), input, hint && h("small", hint));

export function checkbox(name, label, checked = false) {
  return h("label.check", h("input", { type: "checkbox", name, checked }), label);
}

/** `options` are pairs of a value and its text. */
export function select(attributes, options, chosen) {
  return h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}
