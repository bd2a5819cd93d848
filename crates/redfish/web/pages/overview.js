// Each board as a picture, under its totals.

import { h } from "../dom.js";
import {
  collects,
  condition,
  fansOf,
  integrities,
  isSlot,
  logServices,
  pageOf,
  root,
  verdict,
  vitals,
} from "../hardware.js";
import { record, sparkline } from "../plot.js";
import { SELDOM, members, optional, uriOf } from "../redfish.js";
import { badge, bar, card, empty, heading, icon, quantity, spaced, statusBadge } from "../widgets.js";
import { entryTable } from "./events.js";

const RECENT_EVENTS = 5;

export default () => ({ load, render });

async function load() {
  const [all, integrityOf, events] = await Promise.all([
    members((await root()).Chassis),
    integrities(),
    recentEvents(),
  ]);
  const describe = async (chassis) => {
    const [found, fans] = await Promise.all([vitals(chassis), isSlot(chassis) ? [] : fansOf(chassis)]);
    return { chassis, fans, integrity: integrityOf(chassis), ...found };
  };
  const parts = await Promise.all(all.map(describe));
  for (const sensor of parts.flatMap(({ temperature, power }) => [temperature, power])) {
    if (sensor) record(sensor.DataSourceUri, sensor.Reading);
  }
  const slotsOn = ({ chassis }) =>
    parts.filter((it) => isSlot(it.chassis) && uriOf(it.chassis.Links?.ContainedBy) === uriOf(chassis));
  const boards = parts
    .filter(({ chassis }) => !isSlot(chassis))
    .map((board) => ({ ...board, slots: slotsOn(board) }));
  return { boards: boards.sort((one, other) => other.slots.length - one.slots.length), events };
}

async function recentEvents() {
  const entries = uriOf((await logServices()).find((service) => !collects(service))?.Entries);
  const count = (await optional(entries && `${entries}?$top=1`, SELDOM))?.["Members@odata.count"];
  const last = await optional(count && `${entries}?$skip=${Math.max(0, count - RECENT_EVENTS)}`, SELDOM);
  return last?.Members.toReversed() ?? [];
}

function render({ boards, events }) {
  return [
    boards.map(boardSection),
    card(
      "Recent events",
      entryTable(events, "Nothing has happened yet."),
      h("a", { href: "#/events" }, "All events"),
    ),
  ];
}

function boardSection(board) {
  const { Name, Manufacturer, Model, SerialNumber, Status } = board.chassis;
  const subtitle = [Manufacturer, Model, SerialNumber].filter(Boolean).join(" · ");
  const hasParts = board.slots.length + board.fans.length > 0;
  return h(
    "section.stack",
    { "data-key": uriOf(board.chassis) },
    heading([spaced(Name), statusBadge(Status)], subtitle),
    board.slots.length > 0 && totals(board),
    hasParts ? picture(board) : empty("It has no slots or fans of its own."),
  );
}

function totals({ slots, power, cap, temperature }) {
  const fitted = slots.filter(({ chassis }) => condition(chassis.Status).text !== "Empty");
  const ailing = fitted.filter(({ chassis }) =>
    ["warning", "critical"].includes(condition(chassis.Status).tone),
  );
  const healthy = fitted.filter(({ chassis }) => condition(chassis.Status).tone === "ok");
  const doubted = fitted.filter(({ integrity, chassis }) => verdict(integrity, chassis).tone !== "ok");
  const names = (some) => some.map(({ chassis }) => spaced(chassis.Name)).join(", ");
  const tile = (title, value, note, sensor) =>
    h(
      "div.card.tile",
      h("h2", title),
      h("strong.reading", value),
      h("p.muted", { title: note }, note),
      sensor && sparkline(sensor.DataSourceUri),
    );
  return h(
    "div.tiles",
    tile(
      "Healthy devices",
      `${healthy.length} of ${fitted.length}`,
      ailing.length ? `Look at ${names(ailing)}` : "No faults",
    ),
    tile(
      "Attested",
      `${fitted.length - doubted.length} of ${fitted.length}`,
      doubted.length ? `Except ${names(doubted)}` : "All have passed",
    ),
    tile(
      "Accelerator power",
      quantity(power?.Reading, "W"),
      power?.Reading == null ? "Not all have a reading" : `Cap ${quantity(cap?.SetPoint, "W")}`,
      power,
    ),
    tile(
      "Hottest accelerator",
      quantity(temperature?.Reading, "Cel"),
      temperature?.Reading == null ? "Not all have a reading" : "On the die",
      temperature,
    ),
  );
}

function picture({ slots, fans }) {
  const isSoldered = ({ chassis }) => chassis.ChassisType === "Component";
  return h(
    "div.board",
    h("div.modules", slots.filter((slot) => !isSoldered(slot)).map(accelerator)),
    h("div.chips", slots.filter(isSoldered).map(chip)),
    h("div.fans", fans.map(fan)),
  );
}

function slotLink(kind, { chassis }, ...content) {
  const { tone } = condition(chassis.Status);
  const attributes = { href: pageOf(chassis), class: `${kind} ${tone}`, "data-key": chassis.Id };
  return h(
    "a.slot",
    attributes,
    h("header", h("h3", spaced(chassis.Name)), statusBadge(chassis.Status)),
    content,
  );
}

function attestation({ integrity, chassis }) {
  const { tone, text } = verdict(integrity, chassis);
  return h("span.verdict", { class: tone }, icon("shield"), text);
}

function accelerator(slot) {
  const { chassis, temperature, power, cap } = slot;
  const memory = () => h("span.memory", h("i"), h("i"), h("i"));
  const die = h(
    "span.die.reading",
    { class: temperature?.Reading == null && "unread" },
    quantity(temperature?.Reading, "Cel"),
  );
  return slotLink(
    "module",
    slot,
    h("div.package", memory(), die, memory()),
    h(
      "div.draw",
      h("span.reading", quantity(power?.Reading, "W")),
      h("span.muted", `cap ${quantity(cap?.SetPoint, "W")}`),
    ),
    bar(power?.Reading, cap?.SetPoint, "Power against its cap"),
    h("footer", h("span.muted.model", { title: chassis.Model }, chassis.Model), attestation(slot)),
  );
}

function chip(slot) {
  const readings = [
    [slot.temperature, "Cel"],
    [slot.power, "W"],
  ].filter(([sensor]) => sensor);
  const text = readings.map(([sensor, unit]) => quantity(sensor.Reading, unit)).join(" · ");
  return slotLink("chip", slot, h("footer", h("span.reading", text), attestation(slot)));
}

function fan({ Name, Status, SpeedPercent }) {
  const state = condition(Status);
  const speed =
    state.tone === "ok" ? h("span.reading", quantity(SpeedPercent?.SpeedRPM, "RPM")) : badge(state);
  return h("a.fan", { href: "#/board", class: state.tone }, icon("fan"), h("span.muted", Name), speed);
}
