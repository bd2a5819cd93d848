//! Images take the bus time that readings leave.

use std::time::Duration;

use tokio::time::Instant;

use super::*;
use crate::scheduling::longest_gap;

const SECONDS: u32 = 120;

fn bytes_sent(rig: &Rig) -> f64 {
    rig.job().parts().map(|part| f64::from(part.sent)).sum()
}

#[tokio::test(start_paused = true)]
async fn eight_updates_fill_the_bus_and_no_sensor_waits_a_second() {
    let rig = Rig::ready(flat(8), "reference").await;
    let used = || rig.hardware.time_used("smbus").unwrap().as_secs_f64() / f64::from(SECONDS);
    wait(10.0).await;
    let before = used();
    wait(SECONDS.into()).await;
    let polling = used() - before;

    rig.submit(&rig.sample_of(320 << 10), Job::default());
    let (start, opening_gap) = (Instant::now(), longest_gap(&rig, 0..8, 3).await);
    let (before, sent_before, estimate) =
        (used(), bytes_sent(&rig), rig.job().time_left.unwrap() + start.elapsed());
    let gap = longest_gap(&rig, 0..8, SECONDS).await;
    let busy = used() - before;
    let image = (bytes_sent(&rig) - sent_before) * 9.0 / 400_000.0 / f64::from(SECONDS);
    let mut closing_gap = Duration::ZERO;
    while !rig.job().ended {
        closing_gap = closing_gap.max(longest_gap(&rig, 0..8, 5).await);
    }
    let (gap, share) = (gap.max(opening_gap).max(closing_gap), image / (1.0 - polling));
    println!("longest gap {gap:?}; polling {polling:.3}, busy {busy:.3}, images {share:.3} of what is left");
    println!("estimated {estimate:?}, and took {:?}", start.elapsed());
    assert!(gap <= Duration::from_secs(1) && busy >= 0.95 && share >= 0.80);
    assert!(!rig.job().has_failed() && (0.8..1.2).contains(&estimate.div_duration_f64(start.elapsed())));
}

#[tokio::test(start_paused = true)]
async fn a_faster_bus_is_used_and_a_full_one_still_gets_there() {
    for (bits_per_second, size, seconds) in [(12_500_000, 1 << 20, 20), (100_000, 1024, 120)] {
        let mut board = flat(8);
        board.default_sku.buses[0].bits_per_second = bits_per_second;
        let rig = Rig::start(board, "reference");
        rig.until_all_ready(600).await;
        rig.submit(&rig.sample_of(size), Job::default());
        let job = rig.ended(seconds).await;
        assert!(!job.has_failed(), "{job:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn f63_f64_staging_and_activation_each_stay_within_the_compliance_tools_600_s() {
    let (rig, limit) = (Rig::ready(flat(8), "default").await, Duration::from_secs(600));
    let start = Instant::now();
    assert!(!rig.update(&rig.sample_of(SampleOptions::DEFAULT_SIZE), Job::default()).await.has_failed());
    let (staging, rig) = (start.elapsed(), rig.cycle_ac().await);
    assert_eq!(active(&rig.module("OAM_7")), ["2", "2"]);
    assert!(staging < limit && start.elapsed() - staging < limit);
}
