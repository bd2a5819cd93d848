//! PLDM-6 and PLDM-7: power caps and resets (DSP0248 1.2, clause 22), and putting settings back.

use std::time::Duration;

use sideband_wire::pldm::pdr::{Body, NumericEffecter, StateEffecter};
use tokio::time::{Instant, sleep};

use super::repository::Repository;
use super::sensors::number;
use super::{ACCELERATOR, CARD, CONTROLLER, WATTS, Without, accelerator_records, describe};
use crate::device::line::Line;
use crate::device::reply::{INVALID_DATA, INVALID_LENGTH, Reply};
use crate::device::subject::Device;
use crate::device::{Change, RULE_TIME, restarts};
use crate::tally::{Tally, millis};
use crate::{Check, Exchange, Findings};

const SET_VALUE: [u8; 2] = [2, 0x31];
const GET_VALUE: [u8; 2] = [2, 0x32];
const SET_STATES: [u8; 2] = [2, 0x39];
const GET_STATES: [u8; 2] = [2, 0x3a];
const INVALID_EFFECTER: u8 = 0x80;
const PENDING: u8 = 0;
const SETTLED: u8 = 1;
const RESET_TO_DEFAULTS: u16 = 40000;
/// OCP names no state set for a reset. These are DSP0249's, each with the states that ask for one, mildest first.
const RESET_STATES: [(u16, &[u8]); 3] = [(192, &[3, 2]), (193, &[1]), (129, &[6])];
/// Beyond an effecter's own transition interval.
const SETTLING: Duration = Duration::from_secs(5);
const MAX_TRANSITION_SECONDS: f32 = 30.0;
const POLL: Duration = Duration::from_millis(100);

/// A numeric effecter's value, before its scale.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Value {
    size: u8,
    raw: f64,
}

impl Value {
    fn bytes(self) -> Vec<u8> {
        [self.size]
            .into_iter()
            .chain((self.raw as i128).to_le_bytes().into_iter().take(1 << (self.size / 2)))
            .collect()
    }
}

/// The reply, with the operational state and the present value.
async fn get(line: &Line, id: u16) -> (Reply, Option<(u8, Value)>) {
    let reply =
        line.pldm(&format!("GetNumericEffecterValue for effecter {id}"), GET_VALUE, &id.to_le_bytes()).await;
    let value = match reply.body() {
        Some([size, operation, values @ ..]) if values.len().is_multiple_of(2) => {
            number(*size, values.split_at(values.len() / 2).1)
                .map(|raw| (*operation, Value { size: *size, raw }))
        }
        _ => None,
    };
    (reply, value)
}

async fn set(line: &Line, what: &str, id: u16, value: Value) -> Reply {
    line.pldm(what, SET_VALUE, &[id.to_le_bytes().to_vec(), value.bytes()].concat()).await
}

/// Waits until the effecter has settled on this value, and says how long that took.
async fn settle(line: &Line, pdr: &NumericEffecter, value: Value, name: &str) -> (Check, Duration) {
    let transition = Duration::try_from_secs_f32(pdr.transition_interval.min(MAX_TRANSITION_SECONDS));
    let (limit, started) = (transition.unwrap_or_default() + SETTLING, Instant::now());
    loop {
        let (reply, now) = get(line, pdr.effecter_id).await;
        let settled = now == Some((SETTLED, value));
        if settled || started.elapsed() > limit {
            let got = now.map_or_else(
                || reply.got(),
                |(state, now)| format!("{} in operational state {state}", now.raw),
            );
            let expected =
                format!("the raw value {}, settled within {:.1} s", value.raw, limit.as_secs_f64());
            return (Check::new(name, settled, expected, got).with([reply.exchange]), started.elapsed());
        }
        sleep(POLL).await;
    }
}

async fn change(line: &Line, pdr: &NumericEffecter, value: Value, name: &str) -> (Check, Duration) {
    let reply = set(line, name, pdr.effecter_id, value).await;
    if reply.body().is_none() {
        return (reply.check(false, "success"), Duration::ZERO);
    }
    let (check, took) = settle(line, pdr, value, name).await;
    (check.with([reply.exchange]), took)
}

fn numeric(repository: &Repository) -> impl Iterator<Item = (&NumericEffecter, &Exchange)> {
    repository.records.iter().filter_map(|record| match &record.body {
        Body::NumericEffecter(pdr) => Some((pdr, &record.bytes)),
        _ => None,
    })
}

fn caps(repository: &Repository) -> impl Iterator<Item = (&NumericEffecter, &Exchange)> {
    numeric(repository).filter(|(pdr, _)| {
        pdr.units.base_unit.0 == WATTS && [CARD, ACCELERATOR].contains(&pdr.entity.entity_type.0)
    })
}

/// Every numeric effecter's value, which a restart may lose.
pub(in crate::device) struct Settings(Vec<(NumericEffecter, Value)>);

impl Settings {
    pub(in crate::device) async fn read(device: &Device<'_>) -> Self {
        let mut values = Vec::new();
        for (pdr, _) in device.repository().await.ok().into_iter().flat_map(numeric) {
            if let (_, Some((PENDING | SETTLED, value))) = get(&device.line, pdr.effecter_id).await {
                values.push((pdr.clone(), value));
            }
        }
        Self(values)
    }

    /// `None` if nothing had changed.
    pub(in crate::device) async fn restore(&self, device: &Device<'_>) -> Option<Check> {
        let mut tally = Tally::default();
        for (pdr, value) in &self.0 {
            device.line.allow(RULE_TIME);
            if get(&device.line, pdr.effecter_id).await.1 != Some((SETTLED, *value)) {
                let (check, _) = change(&device.line, pdr, *value, "SetNumericEffecterValue").await;
                let fault = format!(
                    "effecter {} was {}, and is LEFT CHANGED: {}",
                    pdr.effecter_id, value.raw, check.got
                );
                tally.note((!check.is_met()).then_some(fault), &check.bytes.iter().collect::<Vec<_>>());
            }
        }
        tally.check("Putting settings back", "each as it was")
    }
}

pub(in crate::device) async fn power_cap(device: &Device<'_>, findings: &mut Findings) {
    let Some(repository) = accelerator_records(device, findings, Without::Fail).await else { return };
    let line = &device.line;
    let on_card = caps(repository).filter(|(pdr, _)| pdr.entity.entity_type.0 == CARD).count();
    let check =
        Check::new("Power cap", on_card > 0, "a numeric effecter in watts on the card", on_card.to_string());
    findings.add(check.with(numeric(repository).take(4).map(|(_, bytes)| bytes.clone())));
    let moves = device.options.allows(Change::Caps);
    for (pdr, bytes) in caps(repository).take_while(|_| !device.options.is_interrupted()) {
        let (least, most) = (pdr.min_settable.to_f64(), pdr.max_settable.to_f64());
        let (reply, present) = get(line, pdr.effecter_id).await;
        let fits = |value: &Value| least < most && (least..=most).contains(&value.raw);
        let present = present.filter(|(state, _)| *state <= SETTLED).map(|(_, value)| value);
        let got = present.map_or_else(|| reply.got(), |value| value.raw.to_string());
        let check = reply.says(
            present.as_ref().is_some_and(fits),
            format!("an enabled cap, from {least} to {most}"),
            got,
        );
        findings.add(check.with([bytes.clone()]));
        if let Some(present) = present.filter(|value| moves && fits(value)) {
            move_cap(device, pdr, present, findings).await;
        }
    }
    if on_card > 0 {
        let unused = repository.unused_id().to_le_bytes();
        findings.add(
            line.pldm("GetNumericEffecterValue for no effecter", GET_VALUE, &unused)
                .await
                .is_refused(&[INVALID_EFFECTER]),
        );
        findings.add(
            line.pldm("GetNumericEffecterValue cut short", GET_VALUE, &[1])
                .await
                .is_refused(&[INVALID_LENGTH]),
        );
    }
    if !moves {
        findings.add(Check::skipped("Moving a cap", "needs --allow caps"));
    }
}

/// Downwards wherever it can, so that the card never draws more than it was allowed to.
async fn move_cap(device: &Device<'_>, pdr: &NumericEffecter, present: Value, findings: &mut Findings) {
    let (line, id) = (&device.line, pdr.effecter_id);
    let (least, most) = (pdr.min_settable.to_f64(), pdr.max_settable.to_f64());
    let step = ((most - least) / 10.0).ceil();
    let raw = if present.raw > least { (present.raw - step).max(least) } else { least + step };
    let (check, took) = change(line, pdr, Value { raw, ..present }, &format!("Moving cap {id}")).await;
    if check.is_met() {
        findings.measure(format!("Settling of cap {id}"), millis(took), "ms", None);
    }
    findings.add(check);
    if least >= 1.0 {
        let below = set(
            line,
            &format!("Setting cap {id} below its range"),
            id,
            Value { raw: least - 1.0, ..present },
        )
        .await;
        // A device may also take the nearest value that it can.
        findings.add(below.is_refused(&[INVALID_DATA]).advisory());
    }
    line.allow(RULE_TIME);
    // Whatever it reads now, a value may still be pending.
    let (check, _) = change(line, pdr, present, &format!("Putting cap {id} back")).await;
    findings.add(check);
}

struct Switch<'a> {
    pdr: &'a StateEffecter,
    bytes: &'a Exchange,
    member: usize,
    /// `None` if its PDR lists no state that would do it.
    state: Option<u8>,
}

impl Switch<'_> {
    async fn throw(&self, line: &Line, what: &str) -> Option<Reply> {
        let (state, count) = (self.state?, self.pdr.members.0.len());
        let fields = (0..count).flat_map(|member| if member == self.member { [1, state] } else { [0, 0] });
        let request: Vec<_> =
            self.pdr.effecter_id.to_le_bytes().into_iter().chain([count as u8]).chain(fields).collect();
        Some(line.pldm(what, SET_STATES, &request).await)
    }
}

/// The first effecter with one of these state sets, and one on the controller before any other.
fn find<'a>(repository: &'a Repository, sets: &[(u16, &[u8])]) -> Option<Switch<'a>> {
    let switches = repository.records.iter().filter_map(|record| {
        let Body::StateEffecter(pdr) = &record.body else { return None };
        pdr.members.0.iter().enumerate().find_map(|(member, possible)| {
            let (_, states) = sets.iter().find(|(set, _)| *set == possible.set.0)?;
            let state = states.iter().copied().find(|state| possible.allows(*state));
            Some(Switch { pdr, bytes: &record.bytes, member, state })
        })
    });
    switches.min_by_key(|switch| switch.pdr.entity.entity_type.0 != CONTROLLER)
}

fn find_defaults(repository: &Repository) -> Option<Switch<'_>> {
    // An OEM state set may go by a handle of the device's choosing.
    let handles = repository.records.iter().filter_map(|record| match &record.body {
        Body::OemStateSet(pdr) if pdr.oem_state_set_id.0 == RESET_TO_DEFAULTS => {
            Some(pdr.oem_state_set_id_handle.0)
        }
        _ => None,
    });
    let sets: Vec<(u16, &[u8])> = handles.chain([RESET_TO_DEFAULTS]).map(|set| (set, &[1u8][..])).collect();
    find(repository, &sets)
}

/// `None` if it has no effecter for that.
pub(in crate::device) async fn request_reset(device: &Device<'_>) -> Option<Reply> {
    find(device.repository().await.ok()?, &RESET_STATES)?
        .throw(&device.line, "SetStateEffecterStates for a reset")
        .await
}

pub(in crate::device) async fn resets(device: &Device<'_>, findings: &mut Findings) {
    let Some(repository) = accelerator_records(device, findings, Without::Skip).await else { return };
    let line = &device.line;
    let (reset, defaults) = (find(repository, &RESET_STATES), find_defaults(repository));
    for (name, switch) in [("Reset", &reset), ("Reset to defaults", &defaults)] {
        let Some(Switch { pdr, bytes, state, .. }) = switch else {
            findings
                .add(Check::new(name, false, "an effecter, if the hardware can do it", "none").advisory());
            continue;
        };
        let on_controller = pdr.entity.entity_type.0 == CONTROLLER;
        let checks = [
            Check::new(
                name,
                on_controller,
                "an effecter on the management controller",
                format!("one on {}", describe(pdr.entity)),
            ),
            Check::new(
                name,
                state.is_some(),
                "a possible state that asks for it",
                state.map_or("none".into(), |state| format!("state {state}")),
            ),
        ];
        findings.checks.extend(checks.map(|check| check.with([(*bytes).clone()])));
        let what = format!("GetStateEffecterStates for effecter {}", pdr.effecter_id);
        let reply = line.pldm(&what, GET_STATES, &pdr.effecter_id.to_le_bytes()).await;
        findings.add(reply.has_size(1 + 3 * pdr.members.0.len()));
    }
    if reset.is_some() || defaults.is_some() {
        let unused = repository.unused_id().to_le_bytes();
        findings.add(
            line.pldm("GetStateEffecterStates for no effecter", GET_STATES, &unused)
                .await
                .is_refused(&[INVALID_EFFECTER]),
        );
    }
    if reset.is_some() && !device.options.allows(Change::Reset) {
        findings.add(Check::skipped("Resetting it", "needs --allow reset"));
    }
    match defaults {
        Some(switch) if device.options.allows(Change::Defaults) => {
            restore_defaults(device, repository, &switch, findings).await
        }
        Some(_) => findings.add(Check::skipped("Resetting it to defaults", "needs --allow defaults")),
        None => {}
    }
}

/// Moves a cap to a value that is no default, and looks for it to be gone.
async fn restore_defaults(
    device: &Device<'_>,
    repository: &Repository,
    switch: &Switch<'_>,
    findings: &mut Findings,
) {
    let (line, settings) = (&device.line, Settings::read(device).await);
    let is_cap = |id| caps(repository).any(|(pdr, _)| pdr.effecter_id == id);
    let mut marked = None;
    if let Some((pdr, value)) = settings.0.iter().find(|(pdr, _)| is_cap(pdr.effecter_id)) {
        let raw = if value.raw - 1.0 > pdr.min_settable.to_f64() { value.raw - 1.0 } else { value.raw + 1.0 };
        let mark = Value { raw, ..*value };
        marked = change(line, pdr, mark, "Moving a cap").await.0.is_met().then_some((pdr.effecter_id, mark));
    }
    if let Some(reply) = switch.throw(line, "SetStateEffecterStates for a reset to defaults").await {
        findings.add(reply.check(reply.body().is_some(), "success"));
        if reply.body().is_some() && restarts::goes_down(device, SETTLING).await {
            let back = restarts::find_again(&[device]).await.into_iter().flatten().next();
            findings.add(restarts::check_return("a reset to defaults", back));
        }
        line.allow(RULE_TIME);
        findings.add(match marked {
            Some((id, mark)) => {
                let (reply, now) = get(line, id).await;
                let got = now.map_or_else(|| reply.got(), |(_, now)| now.raw.to_string());
                reply.says(
                    now.is_some_and(|(_, now)| now != mark),
                    format!("a default in place of {}", mark.raw),
                    got,
                )
            }
            None => Check::skipped("The effect of a reset to defaults", "it has no cap that can be moved"),
        });
    }
    findings.checks.extend(settings.restore(device).await);
}
