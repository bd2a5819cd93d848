//! One POST to a subscriber. A redirect is a failure like any other, so events go only where they were asked for.

use std::time::Duration;

use http_body_util::Full;
use hyper::{Method, header};
use sideband_client::Trust;
use sideband_client::http::{Problem, Url};

use super::subscriptions::Subscription;

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn post(subscription: &Subscription, payload: String) -> Result<(), Problem> {
    let sent = tokio::time::timeout(PATIENCE, send(subscription, payload)).await;
    sent.map_err(|_| format!("no answer within {} s", PATIENCE.as_secs()))?
}

async fn send(subscription: &Subscription, payload: String) -> Result<(), Problem> {
    let url = Url::parse(&subscription.destination).ok_or("not a URL")?;
    let mut request = url
        .request(Method::POST, url.path())
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::CONNECTION, "close");
    for (name, value) in &subscription.headers {
        request = request.header(name, value);
    }
    let trust = subscription.certificates.trust(subscription.verify);
    if url.is_https && trust == Trust::Only(Vec::new()) {
        return Err("no certificate is trusted. POST one to the subscription's Certificates, or set VerifyCertificate to false".into());
    }
    match url.send(&trust, request.body(Full::from(payload))?).await?.status {
        status if status.is_success() => Ok(()),
        status => Err(format!("it answered {status}").into()),
    }
}
