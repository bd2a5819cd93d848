//! How many connections there may be, how long they may wait, and what they may leave unread.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::io::AsyncBufReadExt;

use crate::clock::Clock;
use crate::listener::Stream;
use crate::rig::{BASIC, Connection, Rig, sensor};

const CHASSIS: &str = "/redfish/v1/Chassis";

fn is_closed(connection: &mut Connection) -> bool {
    connection.0.fill_buf().now_or_never().is_some()
}

async fn known(rig: &Rig) -> Connection {
    let mut connection = rig.connect().await;
    assert_eq!(connection.send("GET", CHASSIS, BASIC, "").await.status, 200);
    connection
}

#[tokio::test]
async fn the_129th_replaces_a_stranger_and_is_closed_if_there_is_none() {
    let (rig, _clock) = (Rig::start().await, Clock::stop());
    let (mut stranger, mut open) = (rig.connect().await, Vec::new());
    while open.len() < 128 {
        assert!(!is_closed(&mut stranger));
        open.push(known(&rig).await);
    }
    assert!(is_closed(&mut stranger));
    assert!(rig.try_connect().await.is_err());
    assert!(!open.iter_mut().any(is_closed));
}

#[tokio::test]
async fn a_slow_stranger_has_15_s_and_a_known_client_75_but_a_stream_lasts() {
    let (rig, clock) = (Rig::start().await, Clock::stop());
    let (mut stranger, mut admin) = (rig.connect().await, known(&rig).await);
    let mut stream = Stream::open(&rig, "", "").await;
    clock.pass_almost(&rig, 15).await;
    stranger.write("GET /redfish HTTP/1.1\r\n").await;
    assert!(!is_closed(&mut stranger));
    clock.pass_the_rest(&rig).await;
    assert!(is_closed(&mut stranger));

    assert_eq!(admin.send("GET", CHASSIS, BASIC, "").await.status, 200);
    clock.pass(&rig, 30).await;
    clock.pass_almost(&rig, 44).await;
    assert!(!is_closed(&mut admin));
    clock.pass(&rig, 1).await;
    assert!(is_closed(&mut admin));
    crate::events::raise_error(&rig, "OAM_0", 1);
    assert!(stream.next().await.is_some());
}

#[tokio::test]
async fn unread_answers_take_16_mib_until_their_readers_run_out_of_time() {
    let (rig, clock) = (Rig::start().await, Clock::stop());
    let sensors: Arc<[_]> = (0..200).map(|number| sensor(&format!("{number:04000}"))).collect();
    rig.inventory.update("OAM_0", |module| module.sensors = sensors);
    let begin = async |path: &str| {
        let mut connection = rig.connect().await;
        connection.ask("GET", path, BASIC, "").await;
        (connection.reply(false).await, connection)
    };
    let large = format!("{CHASSIS}/OAM_0/Sensors?$expand=.");
    let mut unread = vec![begin(&large).await];
    let length: usize = unread[0].0.headers["content-length"].parse().unwrap();
    while unread.len() < (16 << 20) / length {
        unread.push(begin(&large).await);
    }
    assert!(unread.iter().all(|(reply, _)| reply.status == 200));
    for path in [&large, "/metrics"] {
        let (reply, _) = begin(path).await;
        assert_eq!((reply.status, &*reply.headers["retry-after"]), (503, "1"), "{path}");
    }
    rig.get(CHASSIS).await;
    clock.pass(&rig, 75).await;
    assert_eq!(begin(&large).await.0.status, 200);
}
