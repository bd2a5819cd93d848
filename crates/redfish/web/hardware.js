// What several pages need to know of the Redfish tree, found by following its links.

import { ROOT, SELDOM, get, members, optional, uriOf } from "./redfish.js";

const SLOT_TYPES = ["Module", "Card", "Component"];
const STATES = {
  Absent: "Empty",
  Starting: "Starting",
  StandbyOffline: "Off",
  UnavailableOffline: "No answer",
  Disabled: "Disabled",
};

export const root = () => get(ROOT, SELDOM);
export const isSlot = (chassis) =>
  SLOT_TYPES.includes(chassis.ChassisType) && !chassis.Links?.Contains?.length;
export const deviceOf = (chassis) => chassis.Links?.Processors?.[0] ?? chassis.Links?.Switches?.[0];
export const pageOf = (chassis) => `#/device/${encodeURIComponent(chassis.Id)}`;

/** A tone, which is also a class, and the words for it. */
export function condition({ State, Health, HealthRollup } = {}) {
  const health = HealthRollup ?? Health;
  const tone = { OK: "ok", Warning: "warning", Critical: "critical" }[health] ?? "idle";
  if (State === "Absent" && tone === "critical") return { tone, text: "Missing" };
  if (STATES[State]) return { tone: tone === "ok" ? "idle" : tone, text: STATES[State] };
  return { tone, text: health ?? "Unknown" };
}

/** A device that is silent, off or gone keeps its last verdict, which says nothing of what is there now. */
export function verdict(integrity, chassis) {
  const status = integrity?.SPDM?.IdentityAuthentication?.ResponderAuthentication?.VerificationStatus;
  if (status === "Success" && chassis.Status.State !== "Enabled")
    return { tone: "idle", text: "Passed earlier" };
  if (status === "Success") return { tone: "ok", text: "Attested" };
  if (status === "Failed") return { tone: "critical", text: "Attestation failed" };
  if (integrity?.Status?.Health === "Warning") return { tone: "warning", text: "Unverified" };
  return { tone: "idle", text: "Not attested" };
}

/** Gives a function from a chassis to its device's `ComponentIntegrity`. */
export async function integrities() {
  const all = await members((await root()).ComponentIntegrity, 5000);
  const isOf = (chassis, target) =>
    target === uriOf(deviceOf(chassis)) || `${target}/`.startsWith(`${uriOf(chassis)}/`);
  return (chassis) => all.find((it) => isOf(chassis, it.TargetComponentURI));
}

/** Power is the whole card's. Temperature is the processor's, if there is one. */
export async function vitals(chassis) {
  const processor = await optional(chassis.Links?.Processors?.[0], SELDOM);
  const [own, core] = await Promise.all([chassis, processor].map((it) => optional(it?.EnvironmentMetrics)));
  const temperature = (isSlot(chassis) && core?.TemperatureCelsius) || own?.TemperatureCelsius;
  return { temperature, power: own?.PowerWatts, cap: own?.PowerLimitWatts };
}

export async function fansOf(chassis) {
  return members((await optional(chassis.ThermalSubsystem, SELDOM))?.Fans);
}

/** Of every system, then of every manager. Each has its `owner`, and the `role` that may change it. */
export async function logServices() {
  const { Systems, Managers } = await root();
  const services = [];
  for (const [collection, role] of [
    [Systems, "Operator"],
    [Managers, "Administrator"],
  ]) {
    for (const owner of await members(collection, SELDOM)) {
      services.push(
        ...(await members(owner.LogServices, SELDOM)).map((it) => ({
          ...it,
          owner: owner.Id,
          role,
          isOfSystem: collection === Systems,
        })),
      );
    }
  }
  return services;
}

export const collects = (service) => service.Actions?.["#LogService.CollectDiagnosticData"];
