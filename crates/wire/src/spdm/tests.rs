use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Value;

const SHAPE: Shape = Shape { hash_size: 4, summary: true };

fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}

#[test]
fn a_signed_request_carries_its_context_only_from_1_3() {
    let request = Request::GetMeasurements(GetMeasurements {
        raw: true,
        pending: false,
        operation: 7,
        signature: Some(SignatureRequest { nonce: [0xaa; 32], slot: 2 }),
        context: [0xcc; 8],
    });
    let nonce = "aa".repeat(32);
    assert_eq!(request.encode(Version::V1_2), bytes(&format!("12e00307 {nonce} 02")));
    assert_eq!(request.encode(Version::V1_3), bytes(&format!("13e00307 {nonce} 02 cccccccccccccccc")));
}

#[test]
fn measurements_are_read_with_their_blocks_and_signature() {
    let message =
        bytes(&format!("12600021 01 090000 1001 0500 87 0200 0700 {} 0100 ee 5151", "bb".repeat(32)));
    let (_, Response::Measurements(read)) = Response::decode(&message, None).unwrap() else { panic!() };
    assert_eq!((read.slot, read.content_changed), (1, 2));
    assert_eq!(
        read.blocks,
        [Block { index: 16, kind: MeasurementKind::SECURITY_VERSION, raw: true, value: vec![7, 0] }]
    );
    assert_eq!((&read.opaque[..], &read.signature[..]), (&[0xee][..], &[0x51, 0x51][..]));
    assert_eq!(Response::Measurements(read).encode(Version::V1_2), message);
}

#[test]
fn a_record_with_more_than_its_blocks_is_refused() {
    let message = bytes(&format!("12600000 00 010000 ff {} 0000", "bb".repeat(32)));
    let error = Response::decode(&message, None).unwrap_err();
    assert_eq!(error.to_string(), "end at byte 8: 1 bytes follow the last field");
}

#[test]
fn the_log_specification_has_another_place_in_an_offer_than_in_a_selection() {
    let offer = Algorithms { log_specification: 1, ..Algorithms::default() };
    let selection = Algorithms { measurement_hash: Some(MeasurementHash(0)), ..offer.clone() };
    assert_eq!(Request::NegotiateAlgorithms(offer).encode(Version::V1_3)[27..], [0, 0, 0, 0, 1]);
    assert_eq!(Response::Algorithms(selection).encode(Version::V1_3)[31..], [1, 0, 0, 0, 0]);
}

#[test]
fn digests_follow_the_slot_mask() {
    let (_, Response::Digests(read)) =
        Response::decode(&bytes("13010705 11111111 22222222"), Some(SHAPE)).unwrap()
    else {
        panic!()
    };
    assert_eq!(read.slots, [(0, vec![0x11; 4]), (2, vec![0x22; 4])]);
}

#[test]
fn without_a_connection_the_undecidable_tail_is_listed_as_bytes() {
    let message = bytes("12030001 a1a2a3");
    let mut reader = Reader::listing(&message);
    assert_eq!(describe(&mut reader).unwrap(), "CHALLENGE_AUTH");
    let fields = reader.into_fields();
    let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
    assert_eq!(names, ["version", "code", "slot", "slot_mask", "body"]);
    assert_eq!(fields[0].meaning.as_deref(), Some("1.2"));
    assert_eq!(fields[4].value, Value::Bytes(vec![0xa1, 0xa2, 0xa3]));
}

/// A known header, then mostly small bytes, so that lengths and counts often fit.
fn message() -> impl Strategy<Value = Vec<u8>> {
    let codes: Vec<u8> = (0..=255).filter(|code| Code(*code).name().is_some()).collect();
    let byte = prop_oneof![6 => Just(0u8), 2 => 0u8..48, 1 => any::<u8>()];
    (0x10u8..0x15, prop::sample::select(codes), prop::collection::vec(byte, 0..90))
        .prop_map(|(version, code, body)| [vec![version, code], body].concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(274), ..ProptestConfig::default() })]

    #[test]
    fn whatever_decodes_survives_encoding(message in message()) {
        let _ = describe(&mut Reader::listing(&message));
        if let Ok((version, request)) = Request::decode(&message) {
            prop_assert_eq!(Request::decode(&request.encode(version)), Ok((version, request)));
        }
        if let Ok((version, response)) = Response::decode(&message, Some(SHAPE)) {
            prop_assert_eq!(Response::decode(&response.encode(version), Some(SHAPE)), Ok((version, response)));
        }
    }
}
