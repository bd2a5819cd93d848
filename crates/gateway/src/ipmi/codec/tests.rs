use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cipher::Keys;
use super::message::Code;
use super::packet::Packet;
use super::request::{Capabilities, Request};
use super::*;

/// The first packet that ipmitool sends.
const CAPABILITIES: [u8; 23] =
    [6, 0, 0xff, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0x20, 0x18, 0xc8, 0x81, 0, 0x38, 0x8e, 4, 0xb5];

#[test]
fn a_clients_first_packet_is_understood_and_answered() {
    let Some(Packet::Legacy(bytes)) = packet::decode(&CAPABILITIES) else { panic!() };
    let (header, data) = message::decode(bytes).unwrap();
    let expected = Request::Capabilities(Capabilities::Authentication { wants_v2: true });
    assert_eq!(request::decode(header, data), Ok(expected));
    assert_eq!(header.respond(&Err(Code::BUSY).into()), [0x81, 0x1c, 0x63, 0x20, 0, 0x38, 0xc0, 0xe8]);
    for cut in 0..CAPABILITIES.len() {
        assert_eq!(packet::decode(&CAPABILITIES[..cut]), None);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_sealed_message_opens_and_no_altered_one_does(
        message in prop::collection::vec(any::<u8>(), 0..80),
        place in any::<prop::sample::Index>(),
    ) {
        let keys = Keys::derive(b"key");
        let open = |bytes: &[u8]| match packet::decode(bytes)? {
            Packet::Plus(plus) if keys.is_authentic(&plus) => keys.decrypt(plus.payload),
            _ => None,
        };
        let mut sealed = keys.seal(7, 9, [3; 16], &message);
        prop_assert_eq!(open(&sealed), Some(message));
        let place = 4 + place.index(sealed.len() - 4);
        sealed[place] ^= 1;
        prop_assert_eq!(open(&sealed), None);
    }

    #[test]
    fn any_request_is_decoded_or_refused(net_fn in 0..32u8, data in prop::collection::vec(any::<u8>(), 0..16)) {
        let sum = |bytes: &[u8]| bytes.iter().fold(0u8, |sum, byte| sum.wrapping_sub(*byte));
        for command in 0..0x60 {
            let (address, body) = ([0x20, net_fn << 3], [&[0x81, 0, command][..], &data].concat());
            let bytes = [&address[..], &[sum(&address)], &body, &[sum(&body)]].concat();
            let (header, found) = message::decode(&bytes).unwrap();
            prop_assert_eq!(found, &data[..]);
            prop_assert_ne!(request::decode(header, found), Err(Code::DONE));
            prop_assert_eq!(handshake::decode(handshake::RAKP_1, &bytes), None);
        }
    }
}
