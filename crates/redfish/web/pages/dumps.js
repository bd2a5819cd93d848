// Collecting logs and self tests, and saving them.

import { ask, attempt, redraw } from "../dialogs.js";
import { h } from "../dom.js";
import { collects, logServices } from "../hardware.js";
import { change, download, optional } from "../redfish.js";
import { bar, button, card, empty, heading, quantity, severityBadge, table, time } from "../widgets.js";

const KINDS = [
  ["Device logs", "Every log and crash dump that the devices keep.", { DiagnosticDataType: "Device" }],
  [
    "BMC state",
    "The event and audit logs, and the state of each slot and bus.",
    { DiagnosticDataType: "Manager" },
  ],
  [
    "Self test",
    "Asks each device anew for its identity, attestation and sensors.",
    { DiagnosticDataType: "OEM", OEMDiagnosticDataType: "DiagnosticType=SelfTest" },
  ],
];

/** By its kind and owner, the percentage of each collection that this tab has started. */
const collecting = new Map();

export default () => ({ load, render });

async function load() {
  const services = (await logServices()).filter(collects);
  const entriesOf = async ({ Entries, role, owner }) =>
    ((await optional(Entries))?.Members ?? []).map((it) => ({ ...it, role, owner }));
  const entries = (await Promise.all(services.map(entriesOf))).flat();
  return {
    services: services.filter(({ isOfSystem }) => isOfSystem),
    entries: entries.sort((one, other) => other.Id - one.Id),
  };
}

function render({ services, entries }) {
  if (!services.length) return empty("This BMC collects no dumps.");
  return [
    heading("Dumps", "Each is a tar file. A reboot of the BMC may lose them."),
    h(
      "div.panels",
      KINDS.map((kind) => offer(services, kind)),
    ),
    card(
      "Collected",
      table(
        entries,
        {
          Dump: (entry) => `${entry.Id} · ${kindOf(entry)}`,
          Of: (entry) => entry.owner,
          Time: (entry) => time(entry.Created),
          Result: (entry) => [
            severityBadge(entry.Severity),
            entry.Severity !== "OK" && h("small", entry.Message),
          ],
          ">Size": (entry) => quantity(entry.AdditionalDataSizeBytes, "B"),
          ">": (entry) =>
            h(
              "div.actions",
              button("Download", "ReadOnly", () => attempt(() => save(entry))),
              button("Delete…", entry.role, () => remove(entry), "danger"),
            ),
        },
        "No dump has been collected.",
      ),
    ),
  ];
}

const kindOf = (entry) =>
  KINDS.find(([, , request]) => request.DiagnosticDataType === entry.DiagnosticDataType)?.[0] ?? "Other";

function offer(services, [name, text, request]) {
  function action(service) {
    const key = `${name} of ${service.owner}`;
    async function collect() {
      const note = (percent) => (collecting.set(key, percent), redraw());
      note(0);
      await change("POST", collects(service).target, request, note).finally(() => collecting.delete(key));
      return `${key}: collected.`;
    }
    if (collecting.has(key))
      return h("div.gauge", bar(collecting.get(key), 100, key), `${collecting.get(key)} %`);
    return button(services.length > 1 ? `Collect from ${service.owner}` : "Collect", service.role, () =>
      attempt(collect),
    );
  }
  return card(name, [h("p.padded.muted", text), h("div.actions.padded", services.map(action))]);
}

async function save(entry) {
  const href = URL.createObjectURL(await download(entry.AdditionalDataURI));
  h("a", { href, download: `dump-${entry.Id}.tar` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function remove(entry) {
  const run = () => change("DELETE", entry).then(() => `Dump ${entry.Id} is deleted.`);
  ask({
    title: `Delete dump ${entry.Id}?`,
    text: "It cannot be brought back.",
    confirm: "Delete",
    danger: true,
    run,
  });
}
