//! What a server is given, and a client on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sideband_model::board::BoardCommands;
use sideband_model::platform::Platform;
use sideband_service::{Protocol, Service};
use sideband_store::{Document, Store};
use tempfile::TempDir;
use tokio::net::UdpSocket;

use crate::{Gateway, Listen, Parts, samples};

/// Its slot has so many sensors.
pub(crate) fn parts(sensors: usize) -> (Parts, TempDir) {
    let (folder, inventory) = (tempfile::tempdir().unwrap(), samples::one_slot());
    samples::discover(&inventory, 0..sensors);
    let store = Store::open(folder.path()).unwrap();
    let parts = Parts {
        platform: Arc::new(Platform { system: "UBB".into(), ..Platform::default() }),
        sku: Arc::default(),
        inventory,
        commands: Default::default(),
        board: BoardCommands::new().0,
        service: Service::open(store.clone()).unwrap(),
        store,
    };
    (parts, folder)
}

/// Starts a server, and gives a socket that is connected to it.
pub(crate) async fn start(
    parts: &Parts,
    protocol: Protocol,
    serve: fn(&mut Gateway, Listen, [u8; 16]),
) -> UdpSocket {
    let (mut gateway, at) =
        (Gateway::new(parts.clone()), |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    serve(&mut gateway, Listen::At(at(0)), [9; 16]);
    tokio::spawn(gateway.run());
    let offer = || parts.service.protocols().get(protocol).unwrap();
    while offer().port == 0 {
        assert!(!offer().is_failing);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let client = UdpSocket::bind(at(0)).await.unwrap();
    client.connect(at(offer().port)).await.unwrap();
    client
}

/// Sends a burst, and steps the clock: 2,000 a second are 2 a millisecond.
pub(crate) async fn assert_paced(client: &UdpSocket, request: &[u8]) {
    const BURST: usize = 80;
    tokio::time::pause();
    for _ in 0..BURST {
        client.send(request).await.unwrap();
    }
    let mut answered = 0;
    for millis in (10..1000).step_by(10) {
        for _ in 0..200 {
            tokio::task::yield_now().await;
            answered += usize::from(client.try_recv(&mut [0; 512]).is_ok());
        }
        // One was let in before the burst came.
        assert!(answered <= 2 * millis + 1, "{answered} in {millis} ms");
        tokio::time::advance(Duration::from_millis(10)).await;
    }
    assert_eq!(answered, BURST);
}

/// A file that does not open costs only a warning, so no test of the daemon would notice.
pub(crate) fn assert_stored_files_open<T: Document>() {
    let versions = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../cli/tests/run/stored")).unwrap();
    for version in versions {
        let store = Store::open(version.unwrap().path().join("services")).unwrap();
        let read = serde_json::to_value(store.load::<T>().unwrap().unwrap()).unwrap();
        let written: BTreeMap<String, Value> =
            serde_json::from_slice(&store.read(T::NAME).unwrap().unwrap()).unwrap();
        assert!(written.iter().all(|(key, value)| key == "version" || read[key] == *value), "{read}");
    }
}
