//! Devices that go past the limits of `probe` and `conform`. Times are the paused clock's.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use sideband_attest::Policy;
use sideband_conform::Profile::Reviewed;
use sideband_conform::Verdict::{Fail, Skipped};
use sideband_conform::{DeviceArgs, Options, Report};
use sideband_model::platform::Bridge;
use sideband_probe::twin::Twin;
use sideband_sim::Scenario;
use sideband_wire::checksum::crc8;
use tokio::time::{Instant, sleep};

use crate::boards::{at, flat, slot};
use crate::rig::{Bench, complaints, ids};
use crate::tampering::{Act, Tampered};

const SLOW: Duration = Duration::from_millis(80);

async fn card(act: impl Fn(&[u8]) -> Act + Send + Sync + 'static) -> Bench {
    Bench::through(&flat(1).default_sku, "", &[0x30], |link| Arc::new(Tampered { link, act })).await
}

/// Answers GetPDR from a repository whose every record has `size` bytes, and leads to another.
fn endless_pdrs(request: &[u8], size: usize, delay: Duration) -> Act {
    let [1, _, 2, 0x51, body @ ..] = request else { return Act::Pass };
    let word = |at: usize| body.get(at..at + 4).map(|bytes| u32::from_le_bytes(bytes.try_into().unwrap()));
    let (Some(handle @ ..0xffff), Some(start @ ..0xffff), Some(count)) = (word(0), word(4), word(9)) else {
        return Act::Pass;
    };
    let handle = handle.max(1);
    let mut record = [&handle.to_le_bytes()[..], &[1, 100, 0, 0], &(size as u16 - 10).to_le_bytes()].concat();
    record.extend(vec![0; size - record.len()]);
    let (start, end) = (start as usize, size.min(start as usize + usize::from(count as u16)));
    let flag = match (start == 0, end == size) {
        (true, false) => 0,
        (false, false) => 1,
        (false, true) => 4,
        (true, true) => 5,
    };
    let handles = [handle + 1, (end % size) as u32].map(u32::to_le_bytes).concat();
    let mut part =
        [&handles[..], &[flag], &((end - start) as u16).to_le_bytes(), &record[start..end]].concat();
    part.extend((flag == 4).then(|| crc8(&record)));
    Act::Answer(part, delay)
}

/// Answers GetPDR from `count` small records of one type, each in one part.
fn pdrs(request: &[u8], count: u8, kind: u8, body: impl Fn(u8) -> Vec<u8>) -> Act {
    let &[1, _, 2, 0x51, handle, 0, 0, 0, ..] = request else { return Act::Pass };
    let (next, body) = ((handle + 1) % count, body(handle));
    let part = [next, 0, 0, 0, 0, 0, 0, 0, 5, 10 + body.len() as u8, 0];
    let header = [handle, 0, 0, 0, 1, kind, 0, 0, body.len() as u8, 0];
    Act::Answer([&part[..], &header, &body].concat(), Duration::ZERO)
}

/// A card with so many containers, one in another.
async fn nested(containers: u8) -> Bench {
    let entity = |level| [68, 0, 1, 0, level, 0];
    let holding = move |level| [&[level + 1, 0, 0][..], &entity(level), &[1], &entity(level + 1)].concat();
    card(move |request| pdrs(request, containers, 15, holding)).await
}

async fn with_vendor_sets(count: u8) -> Bench {
    card(move |request| match *request {
        [0, _, 6, selector] if selector < count => {
            Act::Control(vec![if selector + 1 == count { 0xff } else { selector + 1 }, 0, 0, 1, 0, selector])
        }
        _ => Act::Pass,
    })
    .await
}

/// Of the first endpoint, as `--json` gives it.
async fn survey(bench: &Bench) -> Value {
    sleep(Duration::from_secs(1)).await;
    let found = bench.session.discover().await.unwrap();
    serde_json::to_value(bench.session.survey(&found[0], &Policy::default(), &[]).await.0).unwrap()
}

/// The problems of the first endpoint, and its twin.
async fn probe(bench: &Bench) -> (String, Twin) {
    sleep(Duration::from_secs(1)).await;
    let found = bench.session.discover().await.unwrap();
    let (survey, twin) = bench.session.survey(&found[0], &Policy::default(), &[]).await;
    (survey.problems.join("\n"), twin)
}

async fn judge(bench: &Bench, rule: &str) -> Report {
    bench.judge(&Options { only: vec![rule.into()], ..bench.read_only() }).await
}

#[track_caller]
fn assert_fails(report: &Report, says: &str) {
    let said = complaints(report).join("\n");
    assert!(report.count(Fail) == 1 && said.contains(says), "{:?}: {said}", report.results[0].verdict);
}

#[tokio::test(start_paused = true)]
async fn probe_gives_a_slow_device_180_seconds_and_60_more_for_spdm() {
    let bench = card(|request| match request {
        // Its certificates come a byte at a time.
        [5, _, 0x82, ..] => Act::Replace([&request[..7], &[1, 0]].concat(), SLOW * 4),
        _ => endless_pdrs(request, 16, SLOW),
    })
    .await;
    let start = Instant::now();
    let (problems, _) = probe(&bench).await;
    assert!(
        problems.contains("the limit is 180 s") && problems.contains("did not end within 60 s"),
        "{problems}"
    );
    assert!((240..245).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn probe_reads_only_so_many_pdrs() {
    for (size, count, says) in [(16, 4096, "first 4096 PDRs"), (1024, 2049, "first 2097152 bytes")] {
        let (problems, twin) = probe(&card(move |it| endless_pdrs(it, size, Duration::ZERO)).await).await;
        assert!(problems.contains(says), "{problems}");
        assert_eq!(twin.pdrs.len(), count);
    }
}

#[tokio::test(start_paused = true)]
async fn probe_gives_up_a_protocol_after_three_silences() {
    let unanswered = Arc::new(Mutex::new(BTreeSet::new()));
    let noted = unanswered.clone();
    let bench = card(move |request| match request {
        // Every sensor and effecter is mute.
        [1, _, 2, 0x10..0x40, ..] => {
            noted.lock().unwrap().insert(request[3..].to_vec());
            Act::Ignore
        }
        _ => Act::Pass,
    })
    .await;
    let (problems, _) = probe(&bench).await;
    assert!(problems.contains("given up after 3 requests") && !problems.contains("SPDM"), "{problems}");
    assert_eq!(unanswered.lock().unwrap().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn what_is_behind_a_fifth_bridge_is_neither_probed_nor_judged() {
    let mut sku = flat(0).default_sku;
    let names = ["b1", "b2", "b3", "b4", "b5"];
    let outer = [None].into_iter().chain(names.map(Some));
    let bridge =
        |(name, outer): (&str, _)| Bridge { name: name.into(), attachment: at("smbus", outer, 0x40) };
    sku.bridges = names.into_iter().zip(outer).map(bridge).collect();
    sku.slots = vec![slot(0, at("smbus", Some("b4"), 0x30)), slot(1, at("smbus", Some("b5"), 0x31))];
    let bench = Bench::new(&sku, "", &[0x40]).await;
    let report = judge(&bench, "MCTP-6").await;
    let found = bench.session.discover().await.unwrap();
    let cards = Vec::from_iter(found.iter().filter(|it| !it.is_bridge).map(|it| it.address));
    let problems = Vec::from_iter(found.iter().filter_map(|it| it.problem.as_deref()));
    assert_eq!((cards, problems), (vec![Some(0x30)], vec!["bridges are followed only 4 deep"]), "{found:?}");
    assert_eq!((found.len(), report.results.len()), (6, 6));
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_takes_over_120_seconds_fails() {
    let report = judge(&card(|it| endless_pdrs(it, 16, SLOW)).await, "PLDM-1").await;
    assert_fails(&report, "let the rule end in 120 s");
    assert!((120..123).contains(&report.took.as_secs()), "{:?}", report.took);
}

#[tokio::test(start_paused = true)]
async fn a_repository_beyond_8192_records_or_2_mib_fails() {
    for (size, last) in [(16, 8192), (1024, 2049)] {
        let report = judge(&card(move |it| endless_pdrs(it, size, Duration::ZERO)).await, "PLDM-1").await;
        assert_fails(&report, &format!("within 8192 records and 2097152 bytes; got record {last} leading"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fru_table_beyond_64_kib_fails_unread() {
    for (length, is_read) in [(65_536u32, true), (65_537, false)] {
        let asked = Arc::new(AtomicU32::new(0));
        let count = asked.clone();
        let bench = card(move |request| {
            count.fetch_add(matches!(request, [1, _, 4, 2, ..]).into(), Relaxed);
            let [1, _, 4, 1] = request else { return Act::Pass };
            Act::Answer([&[1, 0, 0, 0, 0, 0][..], &length.to_le_bytes(), &[0; 8]].concat(), Duration::ZERO)
        })
        .await;
        let says = if is_read { "in 65536 bytes" } else { "a table of at most 64 KiB" };
        assert_fails(&judge(&bench, "FRU-8").await, says);
        assert_eq!(asked.load(Relaxed) > 0, is_read);
    }
}

#[tokio::test(start_paused = true)]
async fn a_power_command_gets_300_seconds_and_its_rules_are_skipped() {
    let bench = Bench::one_card("", &[]).await;
    let hangs = Some("exec sleep 600".to_owned());
    let given = DeviceArgs { power_off: hangs.clone(), power_on: hangs, ..DeviceArgs::default() };
    let mut options = Options { only: vec!["MCTP-3".into(), "MCTP-4".into()], ..bench.read_only() };
    options.main_power = bench.everything().main_power;
    options.main_power.as_mut().unwrap().off = given.load().unwrap().main_power.unwrap().off;
    let report = bench.judge(&options).await;
    assert_eq!(ids(&report, Reviewed, Skipped), ["MCTP-3", "MCTP-4"]);
    assert!(format!("{:?}", report.results).contains("--power-off did not end in 300 s"));
    assert!((300..320).contains(&report.took.as_secs()), "{:?}", report.took);
}

#[test]
fn a_scenario_has_1000_sensors_and_a_year_at_most() {
    let fault = "[[fault]]\nname = 'slow'\ntarget = 'x'";
    for (table, key, limit) in
        [("[devices]", "thermal_sensors", 1000), (fault, "at", 31_536_000), (fault, "until", 31_536_000)]
    {
        let parse = |value| Scenario::parse(&format!("{table}\n{key} = {value}"));
        assert!(
            parse(limit).is_ok() && parse(limit + 1).unwrap_err().contains(&format!("to {limit}")),
            "{key}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn probe_lists_64_problems() {
    let (problems, _) = probe(&card(|request| pdrs(request, 100, 15, |_| Vec::new())).await).await;
    assert_eq!(Vec::from_iter(problems.lines().skip(64)), ["problems after the first 64 are not listed"]);
}

#[tokio::test(start_paused = true)]
async fn probe_gives_up_a_pdr_that_goes_on_beyond_4_kib() {
    // It is read 256 bytes at a time.
    for (size, read) in [(4096, 4096), (60_000, 4096 + 256)] {
        let bench = card(move |request| match request {
            [1, _, 2, 0x51, 0 | 1, 0, 0, 0, ..] => endless_pdrs(request, size, Duration::ZERO),
            _ => Act::Pass,
        });
        let (problems, twin) = probe(&bench.await).await;
        assert_eq!((twin.pdrs[0].bytes.len(), problems.contains("PDR 0 did not end")), (read, size > read));
    }
}

#[tokio::test(start_paused = true)]
async fn probe_gives_up_tables_that_go_on_beyond_16_and_64_kib() {
    let act = |request: &[u8]| match request {
        [1, _, 4, 1] => Act::Answer([&[1, 0, 0, 0, 0, 0][..], &[0xff; 12]].concat(), Duration::ZERO),
        [1, _, 4, 2, ..] | [1, _, 5, 5, ..] => {
            Act::Answer([&[1, 0, 0, 0, 2][..], &[0; 1024]].concat(), Duration::ZERO)
        }
        _ => Act::Pass,
    };
    let (sku, scenario) = (flat(1).default_sku, "devices.downstream_devices = true");
    let bench = Bench::through(&sku, scenario, &[0x30], |link| Arc::new(Tampered { link, act })).await;
    let (problems, _) = probe(&bench).await;
    for says in ["FRU table does not end within 16384 bytes", "Parameters does not end within 65536 bytes"] {
        assert!(problems.contains(says), "{problems}");
    }
}

#[tokio::test(start_paused = true)]
async fn probe_shows_a_part_inside_over_16_others_at_the_top() {
    for (containers, at_the_top) in [(16, 1), (17, 2)] {
        assert_eq!(survey(&nested(containers).await).await["entities"].as_array().unwrap().len(), at_the_top);
    }
}

#[tokio::test(start_paused = true)]
async fn probe_lists_16_vendor_command_sets() {
    assert_eq!(survey(&with_vendor_sets(17).await).await["mctp"]["vendors"].as_array().unwrap().len(), 16);
}

#[tokio::test(start_paused = true)]
async fn over_32_nested_containers_or_vendor_command_sets_fail() {
    for count in [32, 33] {
        for (bench, rule, says) in [
            (nested(count).await, "PLDM-8", "part of a loop"),
            (with_vendor_sets(count).await, "VDM-1", "got no end"),
        ] {
            let said = complaints(&judge(&bench, rule).await).join("\n");
            assert_eq!(said.contains(says), count > 32, "{rule}: {said}");
        }
    }
}
