//! Devices that take too long, or say too much.

use sideband_attest::Plan;
use sideband_model::inventory::AttestationStatus::Failed;
use sideband_responder::spdm::{Config, Deferral};
use sideband_wire::Wire;
use sideband_wire::spdm::{Certificate, ChunkResponse, Code};
use tokio::time::Instant;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_not_in_time_starts_the_conversation_again() {
    for (code, ct_exponent, milliseconds) in [
        (Code::GET_DIGESTS, 255, 500),
        (Code::CHALLENGE, 0, 1000),
        (Code::CHALLENGE, 21, 2098 + 500),
        (Code::GET_MEASUREMENTS, 255, 30_000),
    ] {
        let (mut device, mut is_lost) = (configured(Config { ct_exponent, ..Config::default() }), true);
        let link = Link::scripted(move |request| {
            (Code(request[1]) != code || !std::mem::take(&mut is_lost)).then(|| device.handle(request))
        });
        let start = Instant::now();
        passed(&link.attest().await);
        // The second conversation follows a pause of 250 ms.
        assert_eq!((link.count(Code::GET_VERSION), start.elapsed().as_millis()), (2, milliseconds + 250));
    }
}

#[tokio::test(start_paused = true)]
async fn not_ready_is_waited_on_for_30_seconds_for_each_request() {
    // Each wait is 4.2 s.
    let deferring = |times| {
        let deferral = Some(Deferral { times, rdt_exponent: 22, rdt_multiplier: 1 });
        Link::to(configured(Config { deferral, ..Config::default() }))
    };
    passed(&deferring(7).attest().await);
    assert_ends(&deferring(8).attest().await, Failed, "limit of 30 s for the answer to CHALLENGE");
}

#[tokio::test(start_paused = true)]
async fn a_conversation_ends_at_4096_exchanges_1_mib_or_300_seconds() {
    // A chain comes a byte at a time, each after so many Busy errors of such a size.
    for (errors, size, exchanges, seconds) in
        [(0, 4, 4096..4097, 0..1), (1, 16_384, 130..135, 6..7), (5, 4, 580..590, 300..302)]
    {
        let (mut device, mut asked) = (device(None), 0);
        let link = Link::scripted(move |request| {
            if Code(request[1]) != Code::GET_CERTIFICATE {
                return Some(device.handle(request));
            }
            asked += 1;
            let remainder = 60_000 - u16::decode(&request[4..]).unwrap();
            let portion = Certificate { slot: 0, model: 0, remainder, portion: vec![0] };
            Some(match asked % (errors + 1) {
                0 => [vec![0x12, 0x02], portion.encode()].concat(),
                _ => [vec![0x12, 0x7f, 0x03], vec![0; size - 3]].concat(),
            })
        });
        let start = Instant::now();
        assert_ends(&link.attest().await, Failed, "limit of 4096 exchanges, 1048576 bytes or 300 s");
        let sent: usize = (0..=255).map(|code| link.count(Code(code))).sum();
        let elapsed = start.elapsed();
        assert!(exchanges.contains(&sent) && seconds.contains(&elapsed.as_secs()), "{sent} in {elapsed:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_chunked_answer_over_64_kib_fails() {
    const CHUNK: usize = 512;
    let attest = async |size: u32| {
        let (mut device, mut whole) = (device(None), Vec::new());
        let link = Link::scripted(move |request| match Code(request[1]) {
            // Digests may end with any number of bytes about their keys.
            Code::GET_DIGESTS => {
                whole = device.handle(request);
                whole.resize(65_536, 0);
                Some(vec![0x12, 0x7f, 0x0f, 0, 7])
            }
            Code::CHUNK_GET => {
                let sequence = u16::decode(&request[4..]).unwrap();
                let chunk = whole.chunks(CHUNK).nth(sequence.into()).unwrap().to_vec();
                let last = (usize::from(sequence) + 1) * CHUNK == whole.len();
                let total_size = (sequence == 0).then_some(size);
                Some(
                    [
                        vec![0x12, 0x06],
                        ChunkResponse { last, handle: 7, sequence, total_size, chunk }.encode(),
                    ]
                    .concat(),
                )
            }
            _ => Some(device.handle(request)),
        });
        // A challenge would cover the digests, which the device sent shorter.
        link.try_attest(&Plan { challenge: None, ..Plan::default() }).await.unwrap()
    };
    passed(&attest(65_536).await);
    for size in [65_537, u32::MAX] {
        assert_ends(&attest(size).await, Failed, "above the limit of 65536");
    }
}
