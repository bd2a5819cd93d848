use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sideband_wire::spdm::{Flags, MeasurementKind, Nonce, Shape};

use super::*;

/// The signatures of these tests are never checked.
struct Fixed;

impl Attester for Fixed {
    fn sign(&mut self, _: u8, _: &[u8]) -> Option<Vec<u8>> {
        Some(vec![0x51; 96])
    }

    fn measure(&mut self) -> Vec<Measured> {
        vec![Measured { index: 5, kind: MeasurementKind::FIRMWARE, content: vec![1, 2] }]
    }

    fn nonce(&mut self) -> Option<Nonce> {
        Some([0; 32])
    }
}

fn send(responder: &mut Responder<Fixed>, request: &str) -> String {
    hex::encode(responder.handle(&hex::decode(request.replace(' ', "")).unwrap()))
}

/// At SPDM 1.2, with a requester that has chunks and takes 64 bytes at once.
fn connected(config: Config) -> Responder<Fixed> {
    let mut responder =
        Responder::new(Config { chains: [(0, vec![vec![0xce; 300]])].into(), ..config }, Fixed);
    send(&mut responder, "10840000");
    send(&mut responder, "12e10000 00000000 00000200 40000000 00100000");
    let algorithms =
        send(&mut responder, &format!("12e30000 2000 0102 80000000 02000000 {}", "00".repeat(16)));
    assert!(algorithms.starts_with("1263"), "{algorithms}");
    responder
}

fn slow_and_chunking() -> Config {
    let deferral = Some(Deferral { times: 1, rdt_exponent: 10, rdt_multiplier: 4 });
    Config { deferral, flags: Config::default().flags.with(Flags::CHUNKS), ..Config::default() }
}

#[test]
fn without_chunks_an_answer_is_shortened_or_refused() {
    let mut responder = connected(Config::default());
    assert_eq!(send(&mut responder, "12820000 0000 ffff").len(), 2 * 64);
    assert_eq!(send(&mut responder, "12e000ff"), "127f0d00");
    assert!(send(&mut responder, "12e00205").starts_with("12600000010900000501050081020001"));
}

#[test]
fn a_deferred_answer_needs_its_token_and_then_comes_in_chunks() {
    let mut responder = connected(slow_and_chunking());
    let challenge = format!("12830000 {}", "aa".repeat(32));
    assert_eq!(send(&mut responder, &challenge), "127f42000a830104");
    assert_eq!(send(&mut responder, "12ff8309"), "127f0100");
    assert_eq!(send(&mut responder, &challenge), "127f42000a830204");
    assert_eq!(send(&mut responder, "12ff8302"), "127f0f0003");
    let first = send(&mut responder, "12860003 0000");
    assert!(first.starts_with("120600030000000030000000b60000001203"), "{first}");
    assert_eq!(send(&mut responder, "12860003 0200"), "127f0100");
}

#[test]
fn a_transcript_cannot_grow_without_end() {
    let mut responder = connected(Config::default());
    let refusal = (0..5000)
        .map(|_| send(&mut responder, "12820000 0000 ffff"))
        .find(|answer| answer.starts_with("127f"));
    assert_eq!(refusal.as_deref(), Some("127f4300"));
    assert_eq!(send(&mut responder, "10840000"), "10040000000200110012");
}

fn request() -> impl Strategy<Value = Vec<u8>> {
    let code = prop::sample::select(vec![0x81u8, 0x82, 0x83, 0x86, 0xe0, 0xe1, 0xe3, 0xff, 0x01]);
    let byte = prop_oneof![5 => 0u8..3, 1 => any::<u8>()];
    (code, prop::collection::vec(byte, 0..60)).prop_map(|(code, body)| [vec![0x12, code], body].concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(274), ..ProptestConfig::default() })]

    #[test]
    fn any_request_gets_a_well_formed_answer_that_fits(requests in prop::collection::vec(request(), 1..20)) {
        let mut responder = connected(slow_and_chunking());
        for request in requests {
            let answer = responder.handle(&request);
            prop_assert!(answer.len() <= 64);
            let decoded = Response::decode(&answer, Some(Shape { hash_size: 48, summary: false }));
            prop_assert!(decoded.is_ok(), "{decoded:?}");
        }
    }
}
