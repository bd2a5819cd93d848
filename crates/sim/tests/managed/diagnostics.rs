//! Logs and self tests.

use sideband_model::diagnostics::Verdict;
use sideband_sim::Fault;

use crate::boards::flat;
use crate::rig::{Rig, wait};

#[tokio::test(start_paused = true)]
async fn logs_are_listed_and_read_whole_over_a_lossy_bus() {
    let rig = Rig::ready(flat(2), "default").await;
    let logs: Vec<_> =
        rig.module("OAM_1").logs.iter().map(|log| (log.id, log.name.clone(), log.class.clone())).collect();
    assert_eq!(
        logs,
        [(1, "boot.log".into(), "boot log".into()), (2, "crash.bin".into(), "crash dump".into())]
    );
    let read = async |slot, file| rig.handle.diagnostics.read_log(slot, file).await;
    assert!(String::from_utf8(read("OAM_1", 1).await.unwrap()).unwrap().contains("SIMA0001"));
    assert_eq!(read("OAM_1", 2).await, Ok(Vec::new()));

    ["OAM_0", "OAM_1"].iter().for_each(|slot| rig.inject(slot, Fault::GpuError));
    rig.inject("OAM_1", Fault::Lossy);
    let clean = read("OAM_0", 2).await.unwrap();
    assert_eq!(clean.len(), 6000);
    for _ in 0..20 {
        assert_eq!(read("OAM_1", 2).await.as_ref(), Ok(&clean));
    }
    rig.inject("OAM_1", Fault::Silent);
    assert!(read("OAM_1", 2).await.is_err() && read("OAM_0", 9).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn each_self_test_case_fails_for_its_own_fault() {
    let rig = Rig::ready(flat(1), "default").await;
    let failed = async || {
        let cases = rig.handle.diagnostics.self_test("OAM_0").await.unwrap();
        assert_eq!(cases.len(), 4);
        cases.iter().filter(|case| case.verdict != Verdict::Passed).map(|case| case.name).collect::<Vec<_>>()
    };
    assert_eq!(failed().await, [""; 0]);
    for (fault, case) in [
        (Fault::FruSilent, "identity"),
        (Fault::FailedSensor, "sensors"),
        (Fault::BadSignature, "attestation"),
    ] {
        rig.inject("OAM_0", fault);
        wait(8.0).await;
        assert_eq!(failed().await, [case]);
        rig.clear("OAM_0");
    }
    wait(8.0).await;
    rig.inject("OAM_0", Fault::Silent);
    assert!(rig.handle.diagnostics.self_test("OAM_0").await.is_err());
}
