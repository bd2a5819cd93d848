// The event and audit logs, newest first.

import { ask, redraw, refresh } from "../dialogs.js";
import { h } from "../dom.js";
import { collects, logServices } from "../hardware.js";
import { SELDOM, change, optional, uriOf } from "../redfish.js";
import {
  button,
  card,
  empty,
  field,
  heading,
  select,
  severityBadge,
  spaced,
  table,
  time,
} from "../widgets.js";

const PAGE = 100;
const SEVERITIES = ["OK", "Warning", "Critical"];

/** The chassis, device or service that an entry is about. */
function source({ Links }) {
  const segments = uriOf(Links?.OriginOfCondition)?.split("/") ?? [];
  return spaced(
    ["Processors", "Switches"].includes(segments[5])
      ? segments[6]
      : segments[3]?.endsWith("Service")
        ? segments[3]
        : segments[4],
  );
}

export function entryTable(entries, whenEmpty) {
  const columns = {
    Time: (it) => time(it.Created),
    Severity: (it) => severityBadge(it.Severity),
    Source: source,
    Message: (it) => it.Message,
  };
  return h("div.log", table(entries, columns, whenEmpty));
}

export default function events() {
  const filter = { log: null, least: "OK", source: "", text: "", shown: PAGE };

  async function load() {
    const logs = (await logServices()).filter((service) => !collects(service));
    const log = logs.find((it) => uriOf(it) === filter.log) ?? logs[0];
    return { logs, log, entries: (await optional(log?.Entries, SELDOM))?.Members.toReversed() ?? [] };
  }

  const sets =
    (name, then = redraw) =>
    ({ target }) => {
      Object.assign(filter, { [name]: target.value, shown: PAGE });
      then();
    };
  const matches = (entry) =>
    SEVERITIES.indexOf(entry.Severity ?? "OK") >= SEVERITIES.indexOf(filter.least) &&
    (!filter.source || source(entry) === filter.source) &&
    spaced(`${entry.Message} ${entry.MessageId}`)
      .toLowerCase()
      .includes(spaced(filter.text).trim().toLowerCase());

  function render({ logs, log, entries }) {
    if (!log) return empty("This BMC keeps no log.");
    const found = entries.filter(matches);
    const sources = [...new Set([...entries.map(source), filter.source])]
      .filter(Boolean)
      .sort()
      .map((it) => [it, it]);
    const levels = [
      ["OK", "Any"],
      ["Warning", "Warning or worse"],
      ["Critical", "Critical"],
    ];
    const more = () => ((filter.shown += PAGE), redraw());
    return [
      heading("Events", null, clearButton(log)),
      h(
        "div.filters",
        field(
          "Log",
          select(
            { onchange: sets("log", refresh) },
            logs.map((it) => [uriOf(it), `${it.Name} of ${it.owner}`]),
          ),
        ),
        field("Severity", select({ onchange: sets("least") }, levels)),
        field(
          "Source",
          select(
            { "data-key": sources.length, onchange: sets("source") },
            [["", "Any"], ...sources],
            filter.source,
          ),
        ),
        field("Search", h("input", { type: "search", oninput: sets("text") })),
      ),
      card(
        log.Name,
        [
          entryTable(
            found.slice(0, filter.shown),
            entries.length ? "No entry matches." : "The log is empty.",
          ),
          found.length > filter.shown && h("div.padded", h("button", { onclick: more }, "Show older")),
        ],
        h("span.muted", `${found.length} of ${entries.length}`),
      ),
    ];
  }

  return { load, render };
}

function clearButton(log) {
  const clear = log.Actions?.["#LogService.ClearLog"];
  const question = {
    title: `Clear the ${log.Name}?`,
    text: "Its entries cannot be brought back.",
    confirm: "Clear",
    danger: true,
    run: () => change("POST", clear.target, {}).then(() => "The log is cleared."),
  };
  return clear && button("Clear…", log.role, () => ask(question), "danger");
}
