//! Many faults at random.

use std::collections::BTreeSet;

use sideband_model::inventory::AttestationStatus;
use sideband_sim::{Fault, Random};

use crate::boards::bridged;
use crate::rig::{Rig, wait};

const FAULTS: usize = 10_000;

#[tokio::test(start_paused = true)]
async fn after_ten_thousand_faults_every_device_is_ready_and_nothing_has_leaked() {
    let rig = Rig::ready(bridged(), "seed = 7").await;
    let sorted_leases = || {
        let leased = rig.handle.networks.leased_eids().into_iter();
        let mut leases: Vec<_> = leased.map(|(network, _, holder)| (network, holder)).collect();
        leases.sort();
        leases
    };
    let (healthy_leases, mut random) = (sorted_leases(), Random::new(7));
    // Those from `Flood` on are the conformance checker's.
    let of_devices = Fault::ALL.split(|fault| *fault == Fault::Flood).next().unwrap();
    for _ in 0..FAULTS {
        let target = random.pick(rig.hardware.targets()).unwrap();
        let faults = if target.starts_with("OAM") { of_devices } else { &[Fault::Silent, Fault::Reset] };
        if random.fraction() < 0.7 {
            rig.clear(target);
        }
        rig.inject(target, *random.pick(faults).unwrap());
        // Mostly in the middle of something, and now and then after all has come to rest.
        wait(if random.fraction() < 0.01 { 8.0 } else { random.fraction() * 0.2 }).await;
        if !target.starts_with("OAM") && random.fraction() < 0.9 {
            rig.clear(target);
        }
    }
    rig.hardware.targets().iter().for_each(|target| rig.clear(target));
    wait(70.0).await;
    rig.until_all_ready(0).await;

    for module in rig.modules() {
        let name = &module.slot.name;
        println!("{name} was attested {} times", rig.attestations(name));
        assert_eq!((module.attestation.status, rig.fresh(name)), (AttestationStatus::Passed, 34), "{name}");
        assert!(rig.attestations(name) > 50, "the faults left {name} no time to be discovered");
        assert_eq!(rig.events(name, |event| event.to_string().contains("panicked")), []);
    }
    assert_eq!(sorted_leases(), healthy_leases);
    assert_eq!(rig.modules()[..4].iter().map(|module| module.eid).collect::<BTreeSet<_>>().len(), 4);
    // Between two requests nothing holds a tag or an instance ID, unless it has leaked.
    rig.until(5, |rig| rig.handle.networks.buses().all(|bus| bus.ids_in_use() == 0)).await;
}
