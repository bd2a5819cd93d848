//! Power cycles, resets and PCIe enumeration. They touch every endpoint, so they happen once, before the rules,
//! and each rule is handed what was seen.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::{join, join_all};
use tokio::time::{Instant, sleep};

use super::pldm::effecters::{self, Settings};
use super::subject::Device;
use super::{Change, DEVICE_RULES, Hook, Options, RULE_TIME, Switch, fru};
use crate::tally::Tally;
use crate::{Check, Run};

const AC_CYCLE: &str = "an AC cycle";
const READY_LIMIT: Duration = Duration::from_secs(60);
/// After this a device is taken to be gone.
const RETURN_LIMIT: Duration = Duration::from_secs(120);
const OFF_TIME: Duration = Duration::from_secs(3);
/// For a reset to begin.
const RESET_LIMIT: Duration = Duration::from_secs(10);
/// Enumeration may go on after the command that starts it has ended.
const ENUMERATION_TAIL: Duration = Duration::from_secs(2);
const WATCH_INTERVAL: Duration = Duration::from_millis(50);
const SEARCH_INTERVAL: Duration = Duration::from_millis(250);

/// Gives FRU-2's check, which belongs to the image.
pub(super) async fn perform(devices: &[Device<'_>], options: &Options, run: &mut Run<'_>) -> Option<Check> {
    let (present, absent): (Vec<_>, Vec<_>) = devices.iter().partition(|device| device.found.answers);
    for (device, rule) in
        absent.iter().flat_map(|device| ["MCTP-3", "MCTP-4", "MCTP-5"].map(|rule| (device, rule)))
    {
        device.note(rule, |findings| findings.skip("it did not answer to begin with"));
    }
    let mut begins = |rules: &[&str], subject: &str| {
        let rule = DEVICE_RULES.iter().find(|rule| rules.first() == Some(&rule.id));
        let wanted = options.runs_any(rules) && !options.is_interrupted();
        rule.filter(|_| wanted).map(|rule| run.start(rule, subject)).is_some()
    };
    if let Some(rescan) = options.pcie_rescan.as_ref().filter(|_| begins(&["MCTP-5"], "PCIe enumeration")) {
        enumerate(&present, rescan).await;
    }
    let mut fru_check = None;
    if let Some(switch) = &options.main_power
        && begins(&["MCTP-3", "MCTP-4", "FRU-2"], "a DC cycle")
    {
        fru_check = cycle(&present, "a DC cycle", switch, options.fru.as_ref().map(|fru| &fru.read)).await;
    }
    if let Some(switch) = options.ac_power.as_ref().filter(|_| begins(&["MCTP-3", "MCTP-4"], AC_CYCLE)) {
        cycle(&present, AC_CYCLE, switch, None).await;
    }
    for device in present.iter().filter(|device| options.allows(Change::Reset) && !device.is_only_a_bridge())
    {
        if begins(&["PLDM-7", "MCTP-3"], &device.name) {
            reset(device).await;
        }
    }
    let is_copy = options.fru.as_ref().is_some_and(|fru| fru.is_copy);
    fru_check.map(|check| match is_copy && check.is_met() {
        true => Check::skipped(check.name, "--fru is an image: give the EEPROM's own file in sysfs"),
        false => check,
    })
}

async fn enumerate(devices: &[&Device<'_>], rescan: &Hook) {
    let done = Cell::new(false);
    let command = async {
        let outcome = rescan().await;
        sleep(ENUMERATION_TAIL).await;
        done.set(true);
        outcome
    };
    let watches = devices.iter().map(async |device| {
        let mut tally = Tally::default();
        let started = Instant::now();
        while !done.get() {
            device.line.allow(RULE_TIME);
            let reply = device.line.ping().await;
            let fault = format!("{} at {:.1} s", reply.got(), started.elapsed().as_secs_f64());
            tally.note(reply.body().is_none().then_some(fault), &[&reply.exchange]);
            sleep(WATCH_INTERVAL).await;
        }
        tally.check("Get Endpoint ID during PCIe enumeration", "an answer to each")
    });
    let (outcome, checks) = join(command, join_all(watches)).await;
    for (device, check) in devices.iter().zip(checks) {
        device.note("MCTP-5", |findings| match &outcome {
            Ok(()) => findings.checks.extend(check),
            Err(cause) => findings.skip(cause),
        });
    }
}

async fn cycle(
    devices: &[&Device<'_>],
    what: &str,
    switch: &Switch,
    fru: Option<&Hook<Vec<u8>>>,
) -> Option<Check> {
    let mut settings = Vec::new();
    for device in devices {
        device.line.allow(RULE_TIME);
        settings.push(Settings::read(device).await);
    }
    let read_fru = async || Some(fru?().await);
    let before = read_fru().await;
    let off = (switch.off)().await;
    sleep(OFF_TIME).await;
    let during = read_fru().await;
    let stayed_up = join_all(devices.iter().map(async |device| {
        device.line.allow(RULE_TIME);
        device.line.ping().await.body().is_some()
    }))
    .await;
    // Even after a failure, which may have come when the power was already off.
    let on = (switch.on)().await;
    let switched = off.and(on);
    let returns = find_again(devices).await;
    for (((device, settings), back), stayed_up) in devices.iter().zip(settings).zip(returns).zip(stayed_up) {
        if back.is_some() {
            note_restored(device, &["MCTP-3", "MCTP-4", "FRU-2"], settings.restore(device).await);
        }
        if let Err(cause) = &switched {
            ["MCTP-3", "MCTP-4"]
                .into_iter()
                .for_each(|rule| device.note(rule, |findings| findings.skip(cause)));
            continue;
        }
        if stayed_up && what == AC_CYCLE {
            device.note("MCTP-3", |findings| {
                findings.skip("it kept answering, so --ac-off did not cut its power")
            });
        }
        device.observe("MCTP-3", check_return(what, back));
        let name = format!("Readiness after {what}");
        device.note("MCTP-4", |findings| match back {
            // It runs on auxiliary power, or the command did not reach it.
            Some(_) if stayed_up => {
                findings.add(Check::skipped(name, "it kept answering while the power was off"))
            }
            Some(time) => {
                let (seconds, limit) = (time.as_secs_f64(), READY_LIMIT.as_secs_f64());
                findings.add(
                    Check::new(&name, time < READY_LIMIT, "under 60 s", format!("{seconds:.1} s")).advisory(),
                );
                findings.measure(name, seconds, "s", Some(limit));
            }
            None => findings.add(Check::new(name, false, "under 60 s", gone())),
        });
    }
    let (before, during) = before.zip(during)?;
    Some(match switched {
        Ok(()) => fru::check_without_power(&before, &during),
        Err(cause) => Check::skipped("Reading the FRU without main power", cause),
    })
}

fn gone() -> String {
    format!("no answer in {} s", RETURN_LIMIT.as_secs())
}

pub(super) fn check_return(what: &str, back: Option<Duration>) -> Check {
    let got = back.map_or_else(gone, |time| format!("found after {:.1} s", time.as_secs_f64()));
    Check::new(format!("Discovery after {what}"), back.is_some(), "the same endpoint, with an EID", got)
}

async fn reset(device: &Device<'_>) {
    device.line.allow(RULE_TIME);
    let settings = Settings::read(device).await;
    let Some(request) = effecters::request_reset(device).await else {
        return device.observe("MCTP-3", Check::skipped("After a reset", "it has no reset effecter"));
    };
    let refused = request.code().is_some_and(|code| code != 0);
    // A device may be gone before its answer is.
    let went = !refused && goes_down(device, RESET_LIMIT).await;
    let got = if refused {
        request.got()
    } else if went {
        "it restarted".into()
    } else {
        "it kept answering".into()
    };
    device.observe("PLDM-7", request.says(went, "a restart within 10 s", got));
    if !went {
        return;
    }
    let back = find_again(&[device]).await.into_iter().flatten().next();
    device.observe("MCTP-3", check_return("a reset", back));
    let restored =
        if back.is_some() { settings.restore(device).await } else { Some(check_return("a reset", back)) };
    note_restored(device, &["PLDM-7", "MCTP-3"], restored);
}

/// It belongs to the first of these rules. A setting left changed goes to one that `--only` lets run.
fn note_restored(device: &Device<'_>, rules: &[&'static str], restored: Option<Check>) {
    let Some(check) = restored else { return };
    if let Some(rule) = rules.iter().copied().find(|rule| check.is_met() || device.options.runs_any(&[*rule]))
    {
        device.observe(rule, check);
    }
}

/// Whether it stops answering at its EID, as it does when it restarts.
pub(super) async fn goes_down(device: &Device<'_>, limit: Duration) -> bool {
    device.line.allow(limit + RULE_TIME);
    let started = Instant::now();
    while started.elapsed() < limit {
        if device.line.ping().await.body().is_none() {
            return true;
        }
        sleep(WATCH_INTERVAL).await;
    }
    false
}

/// Runs discovery until each is back, and says how long that took. One that is back may have another EID.
pub(super) async fn find_again(devices: &[&Device<'_>]) -> Vec<Option<Duration>> {
    let (started, mut returns) = (Instant::now(), vec![None; devices.len()]);
    let Some(session) = devices.first().map(|device| device.session) else { return returns };
    while returns.contains(&None) && started.elapsed() < RETURN_LIMIT {
        // The link itself may be down, and comes back by itself.
        let mut found = session.discover().await.unwrap_or_default();
        found.retain(|found| found.answers && found.peer.eid.is_assignable());
        let elapsed = started.elapsed();
        for (device, back) in devices.iter().zip(&mut returns).filter(|(_, back)| back.is_none()) {
            device.line.allow(RULE_TIME);
            let was = device.found;
            found.sort_by_key(|found| found.peer != was.peer);
            for found in
                found.iter().filter(|it| (it.address, it.peer.address) == (was.address, was.peer.address))
            {
                let uuid = device.line.to(found.peer).control("Get Endpoint UUID", 0x03, &[]).await;
                if uuid.code().is_some() && uuid.body() == device.uuid.body() {
                    device.found_again(found);
                    *back = Some(elapsed);
                    break;
                }
            }
        }
        sleep(SEARCH_INTERVAL).await;
    }
    returns
}
