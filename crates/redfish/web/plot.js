// Readings over time. The history is this tab's own: the BMC keeps none.

import { h } from "./dom.js";
import { quantity } from "./widgets.js";

const LONGEST = 300_000;
const SHORTEST = 30_000;
/** Readings further apart than this are not joined, so that a line never claims what was not seen. */
const GAP = 7000;
const LIMITS = [
  ["UpperCritical", "critical"],
  ["UpperCaution", "warning"],
  ["LowerCaution", "warning"],
  ["LowerCritical", "critical"],
];
const histories = new Map();

export function record(uri, value) {
  const now = Date.now();
  const recent = (histories.get(uri) ?? []).filter((point) => now - point.time < LONGEST);
  histories.set(uri, [...recent, { time: now, value }]);
}

export function thresholds(sensor) {
  const all = LIMITS.map(([name, tone]) => ({ tone, value: sensor.Thresholds?.[name]?.Reading, name: tone }));
  return all.filter(({ value }) => value != null);
}

/** The time across it is a multiple of `step`. */
function trace(uri, alsoShown, step) {
  const [points, now] = [histories.get(uri) ?? [], Date.now()];
  const values = [...points.map(({ value }) => value), ...alsoShown].filter((value) => value != null);
  const [least, most] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
  const margin = Math.max((most - least) * 0.18, Math.abs(most) * 0.03) || 1;
  const span = Math.max(1, Math.ceil((now - (points[0]?.time ?? now)) / step)) * step;
  const y = (value) => ((100 * (most + margin - value)) / (most - least + 2 * margin)).toFixed(2);
  const runs = [];
  points.forEach(({ time, value }, index) => {
    if (value == null) return;
    if (points[index - 1]?.value == null || time - points[index - 1].time > GAP) runs.push([]);
    runs.at(-1).push([(100 - (100 * (now - time)) / span).toFixed(2), y(value)]);
  });
  const paths = [
    h("path.area", { d: runs.map((run) => `M${run[0][0]},100L${run.join(" ")}V100z`).join("") }),
    h("path.line", { d: runs.map((run) => `M${run[0]}L${run.join(" ")}`).join("") }),
  ];
  return { y, span, drawing: h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths) };
}

export const sparkline = (uri) => h("svg.spark", { "aria-hidden": "true" }, trace(uri, [], 1).drawing);

/** `limits` are lines across it, each with a `tone`, a `name` and a `value`. */
export function plot(uri, unit, limits) {
  const { y, span, drawing } = trace(
    uri,
    limits.map(({ value }) => value),
    SHORTEST,
  );
  const values = (histories.get(uri) ?? []).map(({ value }) => value).filter((value) => value != null);
  const range = values.length
    ? `${quantity(Math.min(...values), unit)} to ${quantity(Math.max(...values), unit)}`
    : "no readings";
  const line = ({ tone, value }) =>
    h("line.limit", { class: tone, x1: 0, x2: "100%", y1: `${y(value)}%`, y2: `${y(value)}%` });
  return [
    h("svg.plot", { role: "img", "aria-label": `Plot: ${range}` }, drawing, limits.map(line)),
    h("div.axis", h("span", `last ${span / 1000} s`), h("span", range)),
    h(
      "div.legend",
      limits.map(({ tone, name, value }) => h("span", { class: tone }, `${name} ${quantity(value, unit)}`)),
    ),
  ];
}
