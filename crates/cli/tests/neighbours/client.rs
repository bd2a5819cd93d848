//! What the commands for any BMC take from one.

use serde_json::json;
use sideband_client::{ClientError, Redfish, Trust};
use tokio::time::Instant;

use crate::stand_in::{self, MIB, SILENCE, answer, dense, link, padded, step_the_clock};

async fn client(say: impl Fn(&str) -> String + Send + Sync + 'static) -> Redfish {
    Redfish::new(stand_in::start(None, move |path, _| say(path)).await, Trust::Anyone, "admin", "any")
}

#[tokio::test]
async fn headers_over_16_kib_and_json_over_16_mib_are_errors() {
    let header = |bytes| format!("HTTP/1.1 200 -\r\nContent-Length: 0\r\nPad: {}\r\n\r\n", "x".repeat(bytes));
    for (said, refusal) in [
        (header(16_000), None),
        (header(16_384), Some("cannot talk to")),
        (answer(200, padded("", 16 * MIB)), None),
        (answer(200, padded("", 16 * MIB + 1)), Some("is over 16777216 bytes")),
        (answer(200, dense(MIB)), Some("too many values")),
    ] {
        let error = client(move |_| said.clone()).await.get("/").await.err().map(|error| error.to_string());
        assert_eq!(error.is_some(), refusal.is_some(), "{error:?}, for {refusal:?}");
        assert!(error.iter().zip(refusal).all(|(error, words)| error.contains(words)), "{error:?}");
    }
}

#[tokio::test]
async fn a_collection_of_over_1000_pages_is_an_error() {
    let client = client(|path| {
        let left: u32 = path.trim_start_matches('/').parse().unwrap();
        answer(
            200,
            json!({"Members": [], "Members@odata.nextLink": (left > 1).then(|| format!("/{}", left - 1))}),
        )
    });
    let client = client.await;
    assert!(client.members(Some(&link("/1000"))).await.is_ok());
    let error = client.members(Some(&link("/1001"))).await.unwrap_err().to_string();
    assert!(error.ends_with("has more than 1000 pages"), "{error}");
}

#[tokio::test]
async fn a_collection_of_over_64_mib_is_an_error() {
    let client = client(|_| SILENCE).await;
    // A value counts as at least 16 bytes, so the second fills a mebibyte too.
    let short = json!(["x".repeat(MIB - 16 * 1002), vec![0; 1000]]);
    let long = json!("x".repeat(MIB));
    for member in [long, short] {
        let read = async |count: usize| {
            let in_full = |_| std::future::ready(Ok(member.clone()));
            client
                .members_from(json!({"Members": vec![link("/1"); count]}), in_full)
                .await
                .map(|all| all.len())
        };
        assert_eq!(read(64).await.unwrap(), 64);
        let error = read(65).await.unwrap_err().to_string();
        assert!(error.ends_with("holds more than 64 MiB"), "{error}");
    }
}

#[tokio::test]
async fn a_bmc_is_lost_after_60_seconds_of_silence() {
    step_the_clock(20);
    for said in ["", "HTTP/1.1 200 -\r\nContent-Length: 2\r\n\r\n{"] {
        let (client, start) = (client(move |_| said.into()).await, Instant::now());
        let error = client.get("/").await.unwrap_err();
        assert!(matches!(error, ClientError::Unreachable { .. }), "{error}");
        assert_eq!(start.elapsed().as_secs(), 60);
    }
}
