//! Framing and reassembly, on literal bytes and on seeded noise.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sideband_wire::mctp::{
    Binding, Deframer, Eid, Frame, FrameError, MAX_MESSAGE, Message, Packet, Reassembler, ReassemblyError,
    Tag,
};

fn message(bytes: Vec<u8>) -> Message {
    Message { destination: Eid(9), source: Eid(8), tag: Tag { owner: true, value: 0 }, bytes }
}

fn frames(binding: Binding, message: &Message) -> Vec<Vec<u8>> {
    let (to, from) = if binding == Binding::Smbus { (0x32, 0x10) } else { (0, 0) };
    message.packets(0).map(|packet| binding.frame(&Frame { to, from, packet })).collect()
}

fn receive(binding: Binding, stream: &[u8], piece: usize) -> Vec<Message> {
    let (mut deframer, mut reassembler) = (Deframer::new(binding), Reassembler::default());
    let mut messages = Vec::new();
    for piece in stream.chunks(piece) {
        deframer.push(piece);
        messages.extend(deframer.by_ref().flatten().filter_map(|frame| reassembler.push(frame.packet).ok()?));
    }
    messages
}

#[test]
fn a_serial_frame_has_an_uninverted_check_with_its_high_byte_first() {
    assert_eq!(
        hex::encode(frames(Binding::Serial, &message(vec![0, 0x80, 2])).concat()),
        "7e0107010908c80080020eb27e"
    );
}

#[test]
fn a_wrong_pec_costs_that_frame_alone() {
    let good = frames(Binding::Smbus, &message(vec![0, 0x80, 2])).concat();
    let mut bad = good.clone();
    *bad.last_mut().unwrap() ^= 1;
    let mut deframer = Deframer::new(Binding::Smbus);
    deframer.push(&[bad, good].concat());
    assert!(matches!(deframer.next(), Some(Err(FrameError::Checksum { .. }))));
    assert_eq!(deframer.next().unwrap().unwrap().packet.payload, [0, 0x80, 2]);
}

#[test]
fn a_cut_serial_frame_costs_that_frame_alone() {
    let sent = message(vec![1; 40]);
    let whole = frames(Binding::Serial, &sent).concat();
    for cut in 1..whole.len() - 1 {
        assert_eq!(
            receive(Binding::Serial, &[&whole[..cut], &whole].concat(), 7),
            std::slice::from_ref(&sent),
            "cut at {cut}"
        );
    }
}

#[test]
fn a_count_of_zero_followed_by_noise_is_survived() {
    let sent = message(vec![0, 0x80, 2]);
    let stream = [vec![0x7e, 1, 0], vec![0x55; 600], frames(Binding::Serial, &sent).concat()].concat();
    assert_eq!(receive(Binding::Serial, &stream, 64), [sent]);
}

#[test]
fn a_sequence_gap_drops_the_message_and_a_new_start_replaces_it() {
    let sent = message(vec![7; 200]);
    let packets: Vec<Packet> = sent.packets(3).collect();
    let mut reassembler = Reassembler::default();
    let mut push = |index: usize| reassembler.push(packets[index].clone());
    assert_eq!(push(0), Ok(None));
    assert_eq!(push(2), Err(ReassemblyError::SequenceGap { expected: 0, got: 1 }));
    assert_eq!(push(3), Err(ReassemblyError::NoStart));
    assert_eq!([0, 1, 0, 1, 2].map(&mut push), [const { Ok(None) }; 5]);
    assert_eq!(push(3), Ok(Some(sent)));
}

#[test]
fn an_endless_message_is_refused_at_the_limit() {
    let mut reassembler = Reassembler::default();
    let error =
        message(vec![0; MAX_MESSAGE + 1]).packets(0).find_map(|packet| reassembler.push(packet).err());
    assert_eq!(error, Some(ReassemblyError::TooLarge));
    let largest = message(vec![0; 16 * 1024]);
    assert_eq!(
        largest.packets(0).find_map(|packet| reassembler.push(packet).unwrap()),
        Some(largest.clone())
    );
}

#[test]
fn a_33rd_message_in_reassembly_drops_the_oldest() {
    let from = |eid| Message { source: Eid(eid), ..message(vec![eid; 100]) };
    let mut reassembler = Reassembler::default();
    let mut push = |eid, index| reassembler.push(from(eid).packets(0).nth(index).unwrap());
    (0..33).for_each(|eid| assert_eq!(push(eid, 0), Ok(None)));
    assert_eq!(push(0, 1), Err(ReassemblyError::NoStart));
    (1..33).for_each(|eid| assert_eq!(push(eid, 1), Ok(Some(from(eid)))));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_message_arrives_however_the_stream_is_cut_and_whatever_came_before(
        noise in vec(prop_oneof![Just(0x7e), Just(0x7d), Just(1), Just(0x0f), any::<u8>()], 0..60),
        bytes in vec(prop_oneof![Just(0x7e), Just(0x7d), any::<u8>()], 1..400),
        piece in 1usize..90,
    ) {
        let sent = message(bytes);
        for binding in [Binding::Smbus, Binding::Serial] {
            // Noise can claim a long frame, which later traffic has to fill.
            let stream = [noise.clone(), frames(binding, &sent).concat(), vec![0; 260]].concat();
            prop_assert_eq!(receive(binding, &stream, piece), std::slice::from_ref(&sent));
        }
    }
}
