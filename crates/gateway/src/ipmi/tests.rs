use super::codec::request::Read;
use super::*;
use crate::lan::rig;

#[tokio::test]
async fn a_flood_is_read_at_2000_packets_a_second() {
    const PING: [u8; 12] = [6, 0, 0xff, 6, 0, 0, 0x11, 0xbe, 0x80, 1, 0, 0];
    let (parts, _folder) = rig::parts(0);
    rig::assert_paced(&rig::start(&parts, Protocol::Ipmi, Gateway::serve_ipmi).await, &PING).await;
}

#[tokio::test]
async fn a_packet_over_512_bytes_is_dropped() {
    let (parts, _folder) = rig::parts(0);
    let (client, mut answer) = (rig::start(&parts, Protocol::Ipmi, Gateway::serve_ipmi).await, [0; 512]);
    for (sequence, length) in [(4u8, 60_000), (8, 513), (12, 512)] {
        let capabilities = [0x20, 0x18, 0xc8, 0x81, sequence, 0x38, 0x8e, 0x04, 0xb5 - sequence];
        let mut packet = codec::packet::plus(0, 0, 0, &capabilities);
        packet.resize(length, 0);
        client.send(&packet).await.unwrap();
    }
    tokio::time::timeout(Duration::from_secs(30), client.recv(&mut answer)).await.unwrap().unwrap();
    assert_eq!(answer[20], 12, "the first answer is not to the last request");
}

#[tokio::test]
async fn sensors_beyond_765_are_left_out() {
    // The board and the slot each have one more, for their health.
    for (sensors, records) in [(762, 764u16), (763, 765), (10_000, 765)] {
        let (parts, _folder) = rig::parts(sensors);
        let sessions = Sessions::new(parts.service.clone(), [9; 16]);
        let mut controller = Controller::new(parts, [9; 16]);
        controller.tick().await;
        assert_eq!(controller.read(Read::SdrInfo, &sessions).data[1..3], records.to_le_bytes());
    }
}
