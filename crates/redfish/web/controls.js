// Power caps and resets, which a device and the whole board both have.

import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { change } from "./redfish.js";
import { checkbox, field, quantity, select, words } from "./widgets.js";

/** A board that enforces attestation controls a device that has not passed only when it is told to. */
const override = (isAttested) =>
  isAttested ? null : checkbox("force", "Do it although the device is not attested");
const forced = (force) => force && { Oem: { Sideband: { Force: true } } };

/** `patch` gives the URI and the body that set it to so many watts. */
export function askForCap(name, cap, patch, isAttested = true) {
  const { AllowableMin: min, AllowableMax: max, SetPoint: value, DefaultSetPoint: usual } = cap;
  const hint = `From ${quantity(min, "W")} to ${quantity(max, "W")}. The default is ${quantity(usual, "W")}.`;
  const input = h("input", { name: "watts", type: "number", step: "any", required: true, min, max, value });
  ask({
    title: `Set the power cap of ${name}`,
    text: "A lower cap slows the work that is running.",
    fields: [field("Watts", input, hint), override(isAttested)],
    confirm: "Set cap",
    async run({ watts, force }) {
      const [uri, body] = patch(Number(watts));
      await change("PATCH", uri, { ...body, ...forced(force) });
      return `The cap of ${name} is ${quantity(Number(watts), "W")}.`;
    },
  });
}

export function askForReset(name, action, text, isAttested = true) {
  const types = action["ResetType@Redfish.AllowableValues"];
  const choice =
    types.length > 1
      ? field(
          "How",
          select(
            { name: "type" },
            types.map((it) => [it, words(it)]),
          ),
        )
      : null;
  const fields = [choice, override(isAttested)].filter(Boolean);
  ask({
    title: `Reset ${name}?`,
    text,
    fields: fields.length ? fields : null,
    confirm: "Reset",
    danger: true,
    async run({ type = types[0], force }) {
      await change("POST", action.target, { ResetType: type, ...forced(force) });
      return `${name} is restarting.`;
    },
  });
}
