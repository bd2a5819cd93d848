// The board's own hardware: host power, the identify LED, the total cap, fans and sensors.

import { askForCap, askForReset } from "../controls.js";
import { ask, attempt } from "../dialogs.js";
import { h } from "../dom.js";
import { fansOf, isSlot, root } from "../hardware.js";
import { SELDOM, change, members, optional, uriOf } from "../redfish.js";
import {
  badge,
  bar,
  button,
  card,
  facts,
  heading,
  quantity,
  spaced,
  statusBadge,
  table,
  time,
  words,
} from "../widgets.js";
import { sensorTable } from "./device.js";

/** Each reset type's button, when it is offered, and what it costs. */
const POWER_ACTIONS = {
  On: ["Power on", "Off", "The host and its devices start."],
  GracefulShutdown: ["Shut down", "On", "The operating system is asked to shut down."],
  GracefulRestart: [
    "Restart",
    "On",
    "The operating system is asked to shut down, and is then started again.",
  ],
  ForceRestart: ["Force restart", "On", "All running work is lost."],
  PowerCycle: ["Power cycle", "On", "All running work is lost."],
  ForceOff: ["Force off", "On", "Power is cut at once. All running work is lost."],
};

export default () => ({ load, render });

async function load() {
  const { Systems, Managers, Chassis } = await root();
  const [systems, managers, chassis] = await Promise.all([
    members(Systems),
    members(Managers, SELDOM),
    members(Chassis, SELDOM),
  ]);
  const describe = async (board) => {
    const [fans, sensors, metrics] = await Promise.all([
      fansOf(board),
      members(board.Sensors),
      optional(board.EnvironmentMetrics),
    ]);
    return { board, fans, sensors, metrics };
  };
  return { systems, managers, boards: await Promise.all(chassis.filter((it) => !isSlot(it)).map(describe)) };
}

function render({ systems, managers, boards }) {
  const titled = (title, { Id }, all) => (all.length > 1 ? `${title} of ${spaced(Id)}` : title);
  const having = (list) => boards.filter((it) => it[list].length);
  return [
    heading("Board", "Power, cooling and the identify LED"),
    h(
      "div.panels",
      systems.map((system) => power(titled("Power", system, systems), system)),
      boards.filter(({ metrics }) => metrics?.PowerLimitWatts).map(totalCap),
      managers.map((manager) => controller(titled("Controller", manager, managers), manager)),
    ),
    h(
      "div.columns",
      h(
        "div.stack",
        having("fans").map(({ board, fans }, _, all) => card(titled("Fans", board, all), fanTable(fans))),
      ),
      h(
        "div.stack",
        having("sensors").map(({ board, sensors }, _, all) =>
          card(titled("Sensors", board, all), sensorTable(sensors)),
        ),
      ),
    ),
  ];
}

function power(title, system) {
  const { PowerState, LocationIndicatorActive: isLit } = system;
  const reset = system.Actions?.["#ComputerSystem.Reset"];
  const offered = Object.entries(POWER_ACTIONS).filter(([type, [, when]]) => {
    return (
      reset?.["ResetType@Redfish.AllowableValues"]?.includes(type) &&
      (when === "Off") === (PowerState === "Off")
    );
  });
  const action = ([ResetType, [confirm, when, text]]) => {
    const run = () => change("POST", reset.target, { ResetType }).then(() => `${confirm}: done.`);
    const danger = when === "On";
    return button(
      `${confirm}…`,
      "Operator",
      () => ask({ title: `${confirm} ${spaced(system.Id)}?`, text, confirm, danger, run }),
      danger && "danger",
    );
  };
  const flip = () => attempt(() => change("PATCH", system, { LocationIndicatorActive: !isLit }));
  return card(title, [
    facts({
      State: badge({ tone: PowerState === "On" ? "ok" : "idle", text: words(PowerState) ?? "Unknown" }),
      "After AC loss": words(system.PowerRestorePolicy),
      "Identify LED":
        isLit == null ? null : h("span.led", { class: isLit && "lit" }, isLit ? "Blinking" : "Off"),
    }),
    h(
      "div.actions.padded",
      isLit != null && button(isLit ? "Stop identifying" : "Identify", "Operator", flip),
      offered.map(action),
    ),
  ]);
}

function totalCap({ board, metrics }) {
  const [cap, watts] = [metrics.PowerLimitWatts, metrics.PowerWatts?.Reading];
  const ask = () =>
    askForCap(`the accelerators of ${spaced(board.Id)}`, cap, (SetPoint) => [
      uriOf(metrics),
      { PowerLimitWatts: { SetPoint } },
    ]);
  return card(`Accelerators of ${spaced(board.Id)}`, [
    facts({
      Drawing: h("span.reading", quantity(watts, "W")),
      "Total cap": quantity(cap.SetPoint, "W"),
      Used: bar(watts, cap.SetPoint, "Power against the cap"),
    }),
    h("div.actions.padded", button("Change cap…", "Administrator", ask)),
  ]);
}

function controller(title, manager) {
  const reset = manager.Actions?.["#Manager.Reset"];
  const ask = () =>
    askForReset(spaced(manager.Id), reset, "Every session ends. The host and the devices keep their power.");
  return card(title, [
    facts({
      Health: statusBadge(manager.Status),
      Firmware: manager.FirmwareVersion,
      Started: time(manager.LastResetTime),
    }),
    h("div.actions.padded", reset && button("Reset…", "Administrator", ask, "danger")),
  ]);
}

function fanTable(fans) {
  const duty = ({ Name, SpeedPercent }) =>
    h("div.gauge", bar(SpeedPercent?.Reading, 100, Name), quantity(SpeedPercent?.Reading, "%"));
  return h(
    "div.dense",
    table(fans, {
      Fan: (fan) => fan.Name,
      Duty: duty,
      ">Speed": (fan) => h("span.reading", quantity(fan.SpeedPercent?.SpeedRPM, "RPM")),
      Status: (fan) => statusBadge(fan.Status),
    }),
  );
}
