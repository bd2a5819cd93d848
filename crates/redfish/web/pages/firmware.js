// What runs, uploading a package, and how far each device is.

import { ask, attempt, redraw } from "../dialogs.js";
import { h } from "../dom.js";
import { isSlot, root } from "../hardware.js";
import { SELDOM, change, forget, get, may, members, optional, upload, uriOf } from "../redfish.js";
import {
  badge,
  bar,
  button,
  card,
  checkbox,
  field,
  heading,
  quantity,
  select,
  spaced,
  statusBadge,
  table,
  time,
} from "../widgets.js";

/** By the message that the task has for a component. The worst of a device's components comes first. */
const STAGES = [
  [/Failed$/, "critical", "Failed"],
  [/^Transferring/, "idle", "Sending"],
  [/^Verifying/, "idle", "Verifying"],
  [/^Applying/, "idle", "Applying"],
  [/^TargetDetermined/, "idle", "Waiting"],
  [/^AwaitToActivate/, "ok", "Staged"],
  [/^UpdateSuccessful/, "ok", "Updated"],
  [/Skipped/, "idle", "Skipped"],
];

/** In percent, while a file is on its way. It goes on while another page is open. */
let uploaded = null;

const updateService = async () => get((await root()).UpdateService, SELDOM);
export const firmwareInventory = async () => members((await updateService()).FirmwareInventory, SELDOM);
/** Not by `Name`, which a host and its baseboard may share. */
const nameOf = (image) => spaced(image.Id);
const isRunning = (task) => task?.TaskState === "Running";

export function firmwareTable(images, more) {
  const pending = ({ Oem }) => Oem?.Sideband?.PendingVersion && h("strong", Oem.Sideband.PendingVersion);
  const columns = {
    Component: nameOf,
    Running: (it) => it.Version,
    Staged: pending,
    ...more,
  };
  return h("div.dense", table(images, columns, "No firmware is known."));
}

export default () => ({ load, render, interval: 1000 });

async function load() {
  const tasks = await members((await get((await root()).Tasks, SELDOM)).Tasks, SELDOM);
  const last = tasks.findLast((task) => /update/i.test(task.Name));
  return {
    service: await updateService(),
    images: await firmwareInventory(),
    boards: (await members((await root()).Chassis, SELDOM)).filter(
      (it) => !isSlot(it) && it.Links?.ComputerSystems?.length,
    ),
    task: isRunning(last) ? await optional(last) : last,
  };
}

function render({ service, images, boards, task }) {
  return [
    heading("Firmware"),
    h(
      "div.columns",
      h("div.stack", card("Update", form(service, images, boards, isRunning(task))), task && progress(task)),
      h("div.stack", card("Installed", firmwareTable(images, { Device: (it) => statusBadge(it.Status) }))),
    ),
  ];
}

function form(service, images, boards, isBusy) {
  const targets = [
    ["", boards.length > 1 ? "This BMC's own devices" : "Everything that the package fits"],
    // A baseboard with a controller of its own is updated only by name.
    ...(boards.length > 1 ? boards.map((it) => [uriOf(it), `The devices of ${spaced(it.Id)}`]) : []),
    ...images.filter((it) => it.Updateable).map((it) => [uriOf(it), nameOf(it)]),
  ];
  function onsubmit(event) {
    event.preventDefault();
    const { file, target, force } = Object.fromEntries(new FormData(event.target));
    const parameters = { ...(target && { Targets: [target] }), ForceUpdate: Boolean(force) };
    const where = targets.find(([uri]) => uri === target)[1];
    ask({
      title: "Update firmware?",
      text: `${file.name} (${quantity(file.size, "B")}) goes to “${where}”. If it asks to be activated at once, the devices restart.`,
      confirm: "Update",
      danger: true,
      async run() {
        if (file.size > service.MaxImageSizeBytes)
          throw new Error(`This BMC takes up to ${quantity(service.MaxImageSizeBytes, "B")}.`);
        attempt(() => send(service, file, parameters));
      },
    });
  }
  return h(
    "form.padded",
    { onsubmit },
    field(
      "Package",
      h("input", { type: "file", name: "file", required: true }),
      "A PLDM package, or an image for the BMC or the BIOS.",
    ),
    field("Target", select({ name: "target" }, targets)),
    checkbox("force", "Force: also the same or an older version, and devices that are not attested"),
    h(
      "div.actions",
      h("button.primary", { disabled: isBusy || uploaded != null || !may("Operator") }, "Upload and update…"),
      uploaded != null && h("div.gauge", bar(uploaded, 100, "Upload"), `${Math.floor(uploaded)} % sent`),
    ),
  );
}

async function send(service, file, parameters) {
  const body = new FormData();
  body.append("UpdateParameters", new Blob([JSON.stringify(parameters)], { type: "application/json" }));
  body.append("UpdateFile", file);
  uploaded = 0;
  try {
    await upload(service.MultipartHttpPushUri, body, (percent) => ((uploaded = percent), redraw()));
  } finally {
    uploaded = null;
    forget();
  }
}

const gauge = (name, percent = 0) => h("div.gauge", bar(percent, 100, name), `${percent} %`);
const isAbout = ({ MessageArgs }, { Firmware }) => MessageArgs.some((it) => Firmware.includes(it));

function deviceTable(devices, messages, problems) {
  function stage(device) {
    const keys = messages
      .filter((it) => isAbout(it, device))
      .map(({ MessageId }) => MessageId.split(".").pop());
    const [, tone, text] = STAGES.find(([pattern]) => keys.some((key) => pattern.test(key))) ?? [];
    return text && badge({ tone, text });
  }
  function howFar(device) {
    const own = problems.filter((it) => isAbout(it, device));
    return own.length
      ? own.map(({ Message }) => h("small", Message))
      : gauge(device.Name, device.PercentComplete);
  }
  return h("div.dense", table(devices, { Device: (it) => spaced(it.Name), Progress: howFar, Stage: stage }));
}

function progress(task) {
  const { Devices = [], SecondsLeft } = task.Oem?.Sideband ?? {};
  const messages = task.Messages.filter(({ MessageId }) => !MessageId.startsWith("TaskEvent."));
  const problems = messages.filter(({ MessageSeverity, Severity }) => (MessageSeverity ?? Severity) !== "OK");
  const state = isRunning(task)
    ? ["idle", "Running"]
    : task.TaskState === "Completed"
      ? ["ok", "Completed"]
      : ["critical", "Failed"];
  const general = problems.filter((message) => !Devices.some((device) => isAbout(message, device)));
  const advice = new Set(
    messages.map(({ Resolution }) => Resolution).filter((it) => it && !it.startsWith("None")),
  );
  const cancel = () =>
    ask({
      title: "Cancel the update?",
      text: "What is staged already stays so. The rest keep their firmware.",
      confirm: "Stop the update",
      danger: true,
      run: () => change("DELETE", task.TaskMonitor),
    });
  return card(
    "Last update",
    [
      h(
        "div.padded.stack",
        h(
          "p.muted",
          "Started ",
          time(task.StartTime),
          isRunning(task) && SecondsLeft != null && `, about ${SecondsLeft} s left`,
        ),
        isRunning(task) && gauge("In all", task.PercentComplete),
        general.map(({ Message }) => h("p.notice.critical", Message)),
        [...advice].map((text) => h("p.notice.idle", text)),
      ),
      Devices.length > 0 && deviceTable(Devices, messages, problems),
    ],
    badge({ tone: state[0], text: state[1] }),
    isRunning(task) && button("Cancel…", "Operator", cancel),
  );
}
