//! Control, PLDM and vendor messages and PDRs, on literal bytes and on seeded noise.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sideband_wire::command::{Described, Header};
use sideband_wire::pldm::pdr::{Pdr, Scale};
use sideband_wire::pldm::text::Utf16Z;
use sideband_wire::pldm::{DataSize, Number, fru};
use sideband_wire::vdm::{Aggregate, Sample};
use sideband_wire::version::{MctpVersion, PldmVersion};
use sideband_wire::{DecodeError, Field, Reader, Wire};

fn describe(bytes: &[u8]) -> Result<(Described, Vec<Field>), DecodeError> {
    let mut reader = Reader::listing(bytes);
    let described = reader.read::<Header>("header")?.describe(&mut reader)?;
    Ok((described, reader.into_fields()))
}

#[test]
fn versions_run_in_opposite_orders() {
    assert_eq!(MctpVersion::decode(&[0xf1, 0xf3, 0xf1, 0]).unwrap().0.to_string(), "1.3.1");
    assert_eq!(PldmVersion::decode(&[b'a', 0xff, 0x10, 0xf1]).unwrap().0.to_string(), "1.10a");
}

#[test]
fn a_refusal_ends_at_its_completion_code() {
    let (described, fields) = describe(&[1, 0x02, 2, 0x11, 0x80]).unwrap();
    assert_eq!(
        (described.name.as_str(), fields.last().unwrap().name.as_str()),
        ("GetSensorReading", "completion_code")
    );
}

#[test]
fn a_name_ends_only_at_a_whole_zero_unit() {
    assert_eq!(Utf16Z::decode(&[1, 0, 0, b'a', 0, 0, 9]).unwrap().0, "\u{100}a");
}

#[test]
fn scaling_is_exact_and_reversible() {
    let scale = Scale { resolution: 0.5, offset: 100.0, modifier: -3 };
    assert_eq!(scale.value(Number::S32(90_402)), 45.301);
    assert_eq!(scale.raw(45.301, DataSize::S32), Some(Number::S32(90_402)));
    assert_eq!(scale.raw(45.301, DataSize::U8), None);
}

#[test]
fn a_vendor_temperature_is_fixed_point() {
    let (described, fields) = describe(&hex::decode("7e10de038903000000000400802d0000").unwrap()).unwrap();
    assert_eq!(described.name, "GetTemperature");
    assert_eq!(fields.last().unwrap().meaning.as_deref(), Some("45.5"));
}

#[test]
fn the_iana_binding_has_a_big_endian_number_and_the_long_format_a_wide_size() {
    let bytes = hex::decode("7f0000a67f838a030000010000002a").unwrap();
    let (described, fields) = describe(&bytes).unwrap();
    assert_eq!((described.encoded, fields.last().unwrap().offset), (bytes, 14));
}

#[test]
fn an_invalid_sample_still_takes_its_bytes() {
    let bytes = hex::decode("0200 0004aabbccdd 0187010203".replace(' ', "")).unwrap();
    let expected = Aggregate(vec![
        Sample { tag: 0, valid: false, value: vec![0xaa, 0xbb, 0xcc, 0xdd] },
        Sample { tag: 1, valid: true, value: vec![1, 2, 3] },
    ]);
    assert_eq!((Aggregate::decode(&bytes).unwrap(), expected.encode()), (expected, bytes));
}

fn mostly_small() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![Just(0u8), 0u8..8, any::<u8>()], 0..130)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn whatever_message_decodes_encodes_to_a_fixed_point(
        prefix in prop_oneof![
            (0u8..0x15).prop_map(|command| (vec![0], vec![command])),
            (0u8..8, 0u8..0x54).prop_map(|(pldm_type, command)| (vec![1], vec![pldm_type, command])),
            (0u8..4, 0u8..0x48).prop_map(|(kind, command)| (vec![0x7e, 0x10, 0xde], vec![0x89, kind, command])),
        ],
        flags: u8,
        body in mostly_small(),
    ) {
        let bytes = [prefix.0, vec![flags], prefix.1, body].concat();
        if let Ok((first, _)) = describe(&bytes) {
            prop_assert_eq!(describe(&first.encoded).unwrap().0, first);
        }
    }

    #[test]
    fn whatever_record_decodes_encodes_to_a_fixed_point(pdr_type in 0u8..32, body in mostly_small()) {
        let bytes = [vec![1, 0, 0, 0, 1, pdr_type, 0, 0, body.len() as u8, 0], body.clone()].concat();
        if let Ok(encoded) = Pdr::decode(&bytes).map(|record| record.encode()) {
            prop_assert_eq!(Pdr::decode(&encoded).unwrap().encode(), encoded);
        }
        if let Ok(record) = fru::Record::decode(&body) {
            prop_assert!(body.starts_with(&record.encode()));
        }
    }
}
