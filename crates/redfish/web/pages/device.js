// One slot: plots, sensors, identity, caps, ports, firmware and attestation.

import { askForCap, askForReset } from "../controls.js";
import { attempt, redraw } from "../dialogs.js";
import { h } from "../dom.js";
import { condition, deviceOf, integrities, root, verdict, vitals } from "../hardware.js";
import { plot, record, thresholds } from "../plot.js";
import { SELDOM, change, get, lastSegment, may, members, optional, uriOf } from "../redfish.js";
import {
  badge,
  button,
  card,
  empty,
  facts,
  heading,
  quantity,
  spaced,
  statusBadge,
  table,
  time,
  words,
} from "../widgets.js";
import { chain } from "../x509.js";
import { firmwareInventory, firmwareTable } from "./firmware.js";

const COUNTERS_AGE = 5000;

export default function device(id) {
  /** The URIs of the sensors that are plotted, once the user has chosen. */
  let chosen;
  function render(data) {
    if (!data.chassis) return empty("There is no such slot.");
    const plotted = chosen ?? new Set([data.temperature, data.power].map((sensor) => sensor?.DataSourceUri));
    const toggle = (uri) => {
      chosen = plotted;
      if (!chosen.delete(uri)) chosen.add(uri);
      redraw();
    };
    return [
      title(data),
      h(
        "div.stack",
        (data.chassis.Status.Conditions ?? []).map((it) =>
          h("p.notice", { class: it.Severity.toLowerCase() }, it.Message),
        ),
      ),
      h(
        "div.plots",
        data.sensors.filter((sensor) => plotted.has(uriOf(sensor))).map((sensor) => plotCard(sensor, data)),
      ),
      h(
        "div.columns",
        h(
          "div.stack",
          card("Sensors", sensorTable(data.sensors, plotted, toggle), h("span.muted", "Choose any to plot")),
        ),
        h(
          "div.stack",
          identity(data),
          caps(data),
          card("Firmware", firmwareTable(data.firmware)),
          attestation(data),
        ),
      ),
      card("Ports", portTable(data.ports)),
    ];
  }
  return { load: () => load(id), render, interval: 1000 };
}

async function load(id) {
  const slots = (await get((await root()).Chassis, SELDOM)).Members;
  const chassis = await optional(slots.find((link) => encodeURIComponent(lastSegment(link)) === id));
  if (!chassis) return {};
  const [sensors, controls, part, inventory, integrityOf, found] = await Promise.all([
    members(chassis.Sensors),
    members(chassis.Controls, COUNTERS_AGE),
    optional(deviceOf(chassis), COUNTERS_AGE),
    firmwareInventory(),
    integrities(),
    vitals(chassis),
  ]);
  sensors.forEach((sensor) => record(uriOf(sensor), sensor.Reading));
  const integrity = integrityOf(chassis);
  const signer = integrity?.SPDM?.IdentityAuthentication?.ResponderAuthentication?.ComponentCertificate;
  const [ports, metrics, certificate] = await Promise.all([
    members(part?.Ports, COUNTERS_AGE, 2),
    optional(part?.Metrics, COUNTERS_AGE),
    optional(may("Administrator") && signer, SELDOM),
  ]);
  const firmware = inventory.filter((it) => it.RelatedItem?.some((link) => uriOf(link) === uriOf(chassis)));
  const isAttested = verdict(integrity, chassis).tone === "ok";
  return {
    chassis,
    sensors,
    controls,
    part,
    metrics,
    ports,
    firmware,
    integrity,
    isAttested,
    certificate,
    ...found,
  };
}

function title({ chassis, part, isAttested }) {
  const [name, reset] = [spaced(chassis.Name), chassis.Actions?.["#Chassis.Reset"]];
  const ask = () =>
    askForReset(
      name,
      reset,
      "Any work on the device is lost, and staged firmware starts to run.",
      isAttested,
    );
  const subtitle = [spaced(part?.Name), chassis.Model].filter(Boolean).join(" · ");
  return heading(
    [name, statusBadge(chassis.Status)],
    subtitle,
    reset && button("Reset…", "Operator", ask, "danger"),
  );
}

function plotCard(sensor, { power, cap }) {
  const isCapped = uriOf(sensor) === power?.DataSourceUri && cap?.SetPoint != null;
  const limits = [
    ...thresholds(sensor),
    ...(isCapped ? [{ tone: "idle", name: "cap", value: cap.SetPoint }] : []),
  ];
  const now =
    sensor.Reading == null
      ? badge(sensorState(sensor))
      : h("strong.reading.large", quantity(sensor.Reading, sensor.ReadingUnits));
  return card(spaced(sensor.Name), h("div.padded", plot(uriOf(sensor), sensor.ReadingUnits, limits)), now);
}

function sensorState({ Status }) {
  const state = condition(Status);
  return Status.State === "UnavailableOffline"
    ? { ...state, text: Status.Health ? "Failed" : "Stale" }
    : state;
}

/** With `toggle`, each name is a button that shows or hides its plot. */
export function sensorTable(sensors, plotted, toggle) {
  const name = (sensor) => {
    const attributes = {
      "aria-pressed": String(plotted.has(uriOf(sensor))),
      title: "Plot it",
      onclick: () => toggle(uriOf(sensor)),
    };
    return h("button.toggle", attributes, spaced(sensor.Name));
  };
  const limits = (sensor) => {
    const critical = thresholds(sensor)
      .filter(({ tone }) => tone === "critical")
      .reverse();
    return h("span.muted", critical.map(({ value }) => quantity(value, sensor.ReadingUnits)).join(", "));
  };
  return h(
    "div.dense",
    table(
      sensors,
      {
        Sensor: toggle ? name : (sensor) => spaced(sensor.Name),
        ">Reading": (sensor) =>
          h("span.reading", { title: sensor.ReadingTime }, quantity(sensor.Reading, sensor.ReadingUnits)),
        ">Critical at": limits,
        Status: (sensor) => badge(sensorState(sensor)),
      },
      "No sensors are known.",
    ),
  );
}

function identity({ chassis, part, metrics }) {
  const known = (value, unit) => (value == null ? null : quantity(value, unit));
  const [memory, pcie] = [part?.MemorySummary?.TotalMemorySizeMiB, part?.SystemInterface?.PCIe];
  return card(
    "Identity",
    facts({
      Manufacturer: chassis.Manufacturer,
      Model: chassis.Model,
      "Part number": chassis.PartNumber,
      "Serial number": chassis.SerialNumber,
      UUID: chassis.UUID && h("code", chassis.UUID),
      Location: chassis.Location?.PartLocation?.ServiceLabel,
      Memory: memory && quantity(memory / 1024, "GiB"),
      PCIe: pcie?.PCIeType && `${pcie.PCIeType} ×${pcie.LanesInUse}`,
      Clock: known(part?.OperatingSpeedMHz, "MHz"),
      Utilisation: known(metrics?.BandwidthPercent, "%"),
    }),
  );
}

function caps({ chassis, controls, part, isAttested }) {
  function action(control) {
    // An operator may cap a processor, though only through its metrics.
    const isProcessor = part?.EnvironmentMetrics && uriOf(control.RelatedItem?.[0]) === uriOf(part);
    const patch = (SetPoint) =>
      isProcessor ? [part.EnvironmentMetrics, { PowerLimitWatts: { SetPoint } }] : [control, { SetPoint }];
    const ask = () => askForCap(spaced((isProcessor ? part : chassis).Name), control, patch, isAttested);
    return button("Change…", isProcessor ? "Operator" : "Administrator", ask);
  }
  const columns = {
    Control: (it) => spaced(it.Name),
    ">Cap": (it) => quantity(it.SetPoint, "W"),
    ">": action,
  };
  return card("Power caps", table(controls, columns, "This device has none."));
}

function portTable(ports) {
  const farEnd = ({ Links }) => {
    const segments = uriOf(Links?.ConnectedPorts?.[0] ?? Links?.ConnectedSwitchPorts?.[0])?.split("/");
    return segments && spaced(`${segments.at(-3)}, ${segments.at(-1)}`);
  };
  const link = ({ Status, LinkStatus }) => {
    const state = condition(Status);
    return badge(LinkStatus ? { ...state, text: words(LinkStatus).replace("Link ", "") } : state);
  };
  return table(
    ports,
    {
      Port: (port) => spaced(port.Id),
      Link: link,
      Protocol: (port) => port.PortProtocol,
      "Wired to": farEnd,
      ">Speed": (port) => quantity(port.CurrentSpeedGbps, "Gb/s"),
      ">Lanes": (port) => port.ActiveWidth,
      ">Received": (port) => quantity(port.Metrics?.RXBytes, "B"),
      ">Sent": (port) => quantity(port.Metrics?.TXBytes, "B"),
      ">Errors": (port) => port.Metrics?.RXErrors,
    },
    "No ports are known.",
  );
}

const hex = (base64) =>
  [...atob(base64)].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join("");

function attestation({ integrity, chassis, certificate }) {
  const again = integrity?.Actions?.Oem?.["#Sideband.Attest"];
  const attest = () => attempt(() => change("POST", again.target, {}).then(() => "There is a new verdict."));
  const link = ({ subject, from, until }) =>
    h("li", subject, from && h("small", `Valid from ${from} to ${until}`));
  const measurement = ({ MeasurementIndex, MeasurementType, Measurement }) =>
    h(
      "li",
      `${MeasurementIndex} · ${words(MeasurementType) ?? "Other"}`,
      h("code.muted", Measurement ? hex(Measurement) : "a raw bit stream"),
    );
  const measurements = integrity?.SPDM?.MeasurementSet?.Measurements;
  return card(
    "Attestation",
    [
      facts({
        Verdict: badge(verdict(integrity, chassis)),
        Cause: integrity?.Status?.Conditions?.[0]?.Message,
        Checked: integrity?.LastUpdated && time(integrity.LastUpdated),
        SPDM: integrity?.ComponentIntegrityTypeVersion,
      }),
      h(
        "div.padded",
        h("h3", "Certificate chain"),
        certificate
          ? h("ol.chain", chain(certificate.CertificateString).reverse().map(link))
          : h(
              "p.muted",
              may("Administrator") ? "The device has given none." : "Only an administrator may read it.",
            ),
        h("h3", "Measurements"),
        measurements
          ? h("ul.measurements", measurements.map(measurement))
          : h("p.muted", "None with a good signature."),
      ),
    ],
    again && button("Attest again", "Administrator", attest),
  );
}
