//! Large repositories, and large things in them.

use sideband_responder::pldm::{Platform, Repository, Terminus};
use sideband_wire::pldm::pdr::*;
use sideband_wire::pldm::repository::GetPdr;
use sideband_wire::pldm::sensor::GetStateSensorReadings;
use sideband_wire::pldm::vocabulary::{EntityType, StateSet, Unit};
use sideband_wire::{Counted, Rest, Wire};

use super::*;

const PDR_HEADER: usize = 10;

pub(super) fn serving(
    bodies: impl IntoIterator<Item = Body>,
) -> impl FnMut(&Call<'_>) -> Option<Vec<u8>> + Send + 'static {
    let encode = |(body, record_handle)| Pdr { record_handle, record_change_number: 0, body }.encode();
    let repository = Repository { records: bodies.into_iter().zip(1..).map(encode).collect() };
    let mut terminus =
        Terminus { platform: Some(Platform { repository, ..Platform::default() }), ..Terminus::default() };
    move |call| {
        (call.header.is::<GetPdr>() || call.header.is::<GetStateSensorReadings>())
            .then(|| terminus.serve(call))
    }
}

async fn describing(bodies: impl IntoIterator<Item = Body>) -> Rig {
    scripted("devices.vendor_binding = 'none'", serving(bodies)).await
}

fn part(entity_instance: u16) -> Entity {
    Entity { entity_type: EntityType::INTER_ACCELERATOR_LINK, entity_instance, entity_container_id: 0 }
}

/// A record of `size` bytes that shows as one entity.
fn naming(instance: u16, size: usize) -> Body {
    let mut body =
        EntityNames { entity: part(instance), shared_name_count: 0, names: Names::english("x") }.encode();
    body.resize(size - PDR_HEADER, 0);
    Body::Other(16, Rest(body))
}

fn holding(container: u16, parts: impl IntoIterator<Item = u16>) -> Body {
    Body::EntityAssociation(EntityAssociation {
        container_id: container,
        association_type: AssociationKind::PHYSICAL,
        container: part(container),
        contained: Counted(parts.into_iter().map(part).collect()),
    })
}

fn health_sensor(sensor_id: u16, members: usize) -> Body {
    let health = PossibleStates::decode(&(StateSet::HEALTH, [1u8, 2]).encode()).unwrap();
    Body::StateSensor(StateSensor {
        terminus_handle: 0,
        sensor_id,
        entity: part(sensor_id),
        sensor_init: 0,
        has_aux_names_pdr: 0,
        members: Counted(vec![health; members]),
    })
}

/// From 0 to 200 W.
fn cap(effecter_id: u16) -> Body {
    let mut cap = NumericEffecter::decode(&[0; 64]).unwrap();
    (cap.effecter_id, cap.units.base_unit, cap.conversion.resolution) = (effecter_id, Unit::WATTS, 1.0);
    cap.max_settable = cap.conversion.data_size.nearest(200.0).unwrap();
    Body::NumericEffecter(cap)
}

#[tokio::test(start_paused = true)]
async fn a_record_over_4_kib_is_left_out() {
    let skipped = Some("PDR 0 is skipped: it is over the limit of 4096 bytes");
    for (size, entities, defect) in [(4096, 2, None), (4097, 1, skipped), (65_000, 1, skipped)] {
        let rig = describing([naming(1, size), naming(2, 32)]).await;
        assert_eq!(rig.module(SLOT).entities.len(), entities);
        assert_defect(&rig, defect);
    }
}

#[tokio::test(start_paused = true)]
async fn a_repository_is_cut_off_at_4096_records_or_1_mib() {
    let cut_off = Some("the limit is 4096 records and 1048576 bytes");
    for (records, size, read, defect) in
        [(4096, 32, 4096, None), (4097, 32, 4096, cut_off), (256, 4096, 256, None), (257, 4096, 256, cut_off)]
    {
        let rig = describing((0..records).map(|instance| naming(instance, size))).await;
        assert_eq!(rig.module(SLOT).entities.len(), read);
        assert_defect(&rig, defect);
    }
}

#[tokio::test(start_paused = true)]
async fn a_repository_full_of_one_power_cap_gives_it_once() {
    let rig = describing(vec![cap(1); 4096]).await;
    assert_eq!(rig.module(SLOT).power_caps.len(), 1);
    assert_defect(&rig, Some("two PDRs describe power cap 1"));
}

#[tokio::test(start_paused = true)]
async fn a_repository_full_of_state_sensors_is_polled() {
    let rig = describing((0..4096).map(|id| health_sensor(id, 8))).await;
    let requests = || rig.handle.networks.buses().next().unwrap().counters.requests.get();
    let before = requests();
    wait(5.0).await;
    assert_eq!(rig.module(SLOT).states.len(), 8 * 4096);
    assert!(requests() - before >= 4096);
}

#[tokio::test(start_paused = true)]
async fn a_part_inside_16_others_holds_none_in_whichever_order_they_are_described() {
    for (levels, defect) in [(16, None), (17, Some("over 16 deep"))] {
        for order in [Vec::from_iter(0..levels), Vec::from_iter((0..levels).rev())] {
            let rig = describing(order.into_iter().map(|level| holding(level, [level + 1]))).await;
            let entities = &rig.module(SLOT).entities;
            assert!(entities.iter().all(|it| it.parent.is_some() == (1..=16).contains(&it.instance)));
            assert_eq!(entities.len(), usize::from(levels) + 1);
            assert_defect(&rig, defect);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn parts_beyond_4096_are_left_out() {
    for (parts, defect) in [(4096, None), (4097, Some("limit of 4096")), (65_535, Some("limit of 4096"))] {
        let rig =
            describing(Vec::from_iter(1..parts).chunks(255).map(|parts| holding(0, parts.to_vec()))).await;
        assert_eq!(rig.module(SLOT).entities.len(), 4096);
        assert_defect(&rig, defect);
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_is_cut_to_64_characters_in_an_id() {
    let members = Counted(vec![Names::english(&"x".repeat(2000))]);
    let named =
        |id| [cap(id), Body::EffecterNames(MemberNames { terminus_handle: 0, id, members: members.clone() })];
    let module = describing([1, 2].into_iter().flat_map(named)).await.module(SLOT);
    let ids = Vec::from_iter(module.power_caps.iter().map(|cap| cap.id.clone()));
    assert_eq!(ids, ["x".repeat(64), "x".repeat(64) + "_2"]);
}

#[tokio::test(start_paused = true)]
async fn defects_beyond_32_are_not_reported() {
    let rig = describing(vec![Body::Other(16, Rest(Vec::new())); 1000]).await;
    let events = rig.events(SLOT, |event| matches!(event, EventKind::Defect(_)));
    assert_eq!((rig.module(SLOT).defects.len(), events.len()), (32, 32));
}

#[tokio::test(start_paused = true)]
async fn members_of_a_state_sensor_beyond_8_are_left_out() {
    assert_eq!(describing([health_sensor(1, 9)]).await.module(SLOT).states.len(), 8);
}
