//! `SimpleUpdate`: a package that is fetched from a server, and the certificates that vouch for such servers.

use std::time::Duration;

use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::{Method, StatusCode, header};
use sideband_client::Trust;
use sideband_client::http::{self, Problem, Url};
use sideband_service::Privilege::ConfigureManager;
use sideband_service::{Draft, Turn};
use tokio::time::timeout;

use super::{Order, TASK_NAME, hand_over, take_turn};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::resources::{Site, tasks, trusted_servers};
use crate::router::Router;

pub(super) const CERTIFICATES: &str = "/redfish/v1/UpdateService/RemoteServerCertificates";
pub(super) const PROTOCOLS: [&str; 2] = ["HTTP", "HTTPS"];
/// For an answer, and for each piece of it.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn routes(router: &mut Router) {
    router
        .fixed(CERTIFICATES, |view| view.site.updating.settings.get().server_certificates.list(CERTIFICATES))
        .readable_by(ConfigureManager)
        .post(ConfigureManager, trust);
    router
        .at(&format!("{CERTIFICATES}/{{}}"), |view, [id]| {
            view.site.updating.settings.get().server_certificates.describe(CERTIFICATES, id)
        })
        .readable_by(ConfigureManager)
        .delete(ConfigureManager, distrust);
}

async fn trust(mut call: Call, []: [String; 0]) -> Outcome {
    let pem = trusted_servers::read_pem(&mut call.body)?;
    call.site.updating.settings.change(|settings| settings.server_certificates.add(CERTIFICATES, pem)).await
}

async fn distrust(call: Call, [id]: [String; 1]) -> Outcome {
    call.site.updating.settings.change(|settings| settings.server_certificates.remove(&id)).await
}

pub(super) async fn simple_update(mut call: Call, []: [String; 0]) -> Outcome {
    let image: String = call.body.required("ImageURI")?;
    let protocol =
        call.body.choice("TransferProtocol", &PROTOCOLS.map(|name| (name, name.to_ascii_lowercase())))?;
    let image = match protocol {
        Some(scheme) if !image.contains("://") => format!("{scheme}://{image}"),
        _ => image,
    };
    let url = Url::parse(&image).ok_or_else(|| {
        call.body.hide("ImageURI");
        call.body
            .invalid("ImageURI")
            .with_detail("Give an http or https URL. Credentials go in Username and Password.")
    })?;
    let (user, password) =
        (call.body.optional::<String>("Username")?, call.body.optional::<String>("Password")?);
    let authorization = user.map(|user| http::basic(&user, &password.unwrap_or_default()));
    call.site.inventory.settle().await;
    let order = Order::read(&call.site, &mut call.body)?;
    call.body.finish()?;

    let (site, turn) = (call.site.clone(), take_turn(&call.site)?);
    let task = tasks::begin(&call, TASK_NAME).await;
    tasks::follow(&call.site, task, async move {
        let mut cancelled = site.updating.cancelled.subscribe();
        let draft = tokio::select! {
            draft = fetch(&site, turn, &url, authorization) => draft?,
            _ = async { cancelled.wait_for(|last| *last == task).await.map(drop) } => {
                return Err(not_fetched(&url, "the update was cancelled".into()));
            }
        };
        hand_over(&site, task, draft, order).await
    });
    Ok(Reply::Task(task))
}

fn not_fetched(url: &Url, why: Problem) -> Failure {
    let name = url.path().split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    Failure::new(StatusCode::BAD_GATEWAY, &messages::TRANSFER_FAILED, &[name, "BMC"])
        .with_detail(format!("It cannot be fetched from {}: {why}.", url.authority()))
}

async fn fetch(site: &Site, turn: Turn, url: &Url, authorization: Option<String>) -> Result<Draft, Failure> {
    let settings = site.updating.settings.get();
    let trust = settings.server_certificates.trust(!settings.trust_any_server);
    if url.is_https && trust == Trust::Only(Vec::new()) {
        let why = "no certificate is trusted. POST one to RemoteServerCertificates, or set VerifyRemoteServerCertificate to false";
        return Err(not_fetched(url, why.into()));
    }
    let mut request = url.request(Method::GET, url.path());
    if let Some(authorization) = authorization {
        request = request.header(header::AUTHORIZATION, authorization);
    }
    let ask = async { url.send(&trust, request.body(Empty::<Bytes>::new())?).await };
    let mut response = patiently(url, ask).await?;
    if response.status != StatusCode::OK {
        return Err(not_fetched(url, format!("it answered {}", response.status).into()));
    }
    let mut draft = site.updating.staging.begin(turn, response.length().unwrap_or(0)).await?;
    while let Some(chunk) = patiently(url, response.chunk()).await? {
        draft.write(&chunk).await?;
    }
    draft.finish().await?;
    Ok(draft)
}

async fn patiently<T>(url: &Url, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Failure> {
    let late = |_| Err(format!("it sent nothing for {} s", PATIENCE.as_secs()).into());
    timeout(PATIENCE, work).await.unwrap_or_else(late).map_err(|why| not_fetched(url, why))
}
