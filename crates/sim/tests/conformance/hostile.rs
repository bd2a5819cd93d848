//! Devices that stay silent, flood or answer garbage. Times are the paused clock's.

use std::time::Duration;

use sideband_conform::Profile::Draft;
use sideband_conform::Verdict::{Fail, Pass};
use sideband_conform::{DEVICE_RULES, Options};
use sideband_sim::Fault;

use crate::boards::flat;
use crate::rig::{Bench, SLOT, ids};

#[tokio::test(start_paused = true)]
async fn a_device_that_gives_no_answers_passes_nothing_and_takes_under_a_minute() {
    for fault in [Fault::Silent, Fault::Flood, Fault::Late] {
        let bench = Bench::one_card("", &[fault]).await;
        let report = bench.judge(&bench.read_only()).await;
        println!("{fault:?}: {:?}", report.took);
        assert_eq!(report.results.len(), DEVICE_RULES.len());
        assert_eq!(ids(&report, Draft, Pass), [""; 0], "{fault:?}");
        for rule in ["MCTP-6", "SPDM-1", "PLDM-1"] {
            assert!(ids(&report, Draft, Fail).contains(&rule), "{fault:?} {rule}");
        }
        assert!(report.took < Duration::from_secs(60), "{fault:?} took {:?}", report.took);
    }
}

#[tokio::test(start_paused = true)]
async fn garbage_gets_verdicts_in_bounded_time() {
    for seed in 0..24 {
        let bench = Bench::one_card(&format!("seed = {seed}"), &[Fault::Garbage]).await;
        let report = bench.judge(&Options { allowed: bench.everything().allowed, ..bench.read_only() }).await;
        assert_eq!(report.results.len(), DEVICE_RULES.len());
        assert!(report.count(Fail) >= 5, "seed {seed}: {:?}", ids(&report, Draft, Fail));
        assert!(report.took < Duration::from_secs(120), "seed {seed} took {:?}", report.took);
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_bus_is_a_failure() {
    let bench = Bench::new(&flat(1).default_sku, "", &[]).await;
    bench.hardware.inject(SLOT, Fault::Removed).unwrap();
    assert_eq!(ids(&bench.judge(&bench.read_only()).await, Draft, Fail), ["MCTP-6"]);
}
