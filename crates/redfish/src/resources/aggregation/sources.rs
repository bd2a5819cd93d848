//! Each AMC's address, account and certificate. The board's files may give the first two, and Redfish gives any.

use std::collections::{BTreeMap, BTreeSet};

use hyper::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_client::http::Url;
use sideband_mirror::{COLLECTIONS, Link, Login};
use sideband_model::platform::{Baseboard, MAX_BASEBOARDS};
use sideband_service::MAX_PASSWORD_BYTES;
use sideband_service::Privilege::ConfigureManager;
use sideband_store::{Access, Document};

use super::watch;
use crate::body::Body;
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::resources::{Site, View};
use crate::router::Router;
use crate::schema::{self, links};
use crate::{messages, tls};

const SERVICE: &str = "/redfish/v1/AggregationService";
const SOURCES: &str = "/redfish/v1/AggregationService/AggregationSources";
/// DMTF's schema has no place for it.
const CERTIFICATE: &str = "Oem/Sideband/CertificateString";
const MAX_PEM_BYTES: usize = 8 * 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Stored {
    sources: BTreeMap<String, Source>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Source {
    url: Option<String>,
    user: Option<String>,
    password: Option<String>,
    /// PEM: the AMC's own, or its issuer's.
    certificate: Option<String>,
}

impl Document for Stored {
    const NAME: &'static str = "aggregation-sources.json";
    const VERSION: u32 = 1;
    const ACCESS: Access = Access::Secret;
}

pub(in crate::resources) fn routes(router: &mut Router) {
    router.fixed(SERVICE, service).linked();
    router
        .fixed(SOURCES, |view| {
            let members = ids(view.site).into_iter().map(|id| uri(&id));
            schema::AGGREGATION_SOURCE.collection(SOURCES, "Aggregation Sources", members)
        })
        .post(ConfigureManager, create)
        .linked();
    router
        .at(&uri("{}"), |view, [id]| declared(view.site, id).and_then(|_| describe(view, id)))
        .patch(ConfigureManager, edit);
    router
        .at(&uri("{}"), |view, [id]| describe(view, id))
        .patch(ConfigureManager, edit)
        .delete(ConfigureManager, remove);
}

pub(super) fn uri(id: &str) -> String {
    format!("{SOURCES}/{id}")
}

pub(super) fn ids(site: &Site) -> BTreeSet<String> {
    let declared = site.sku.baseboards.iter().map(|baseboard| baseboard.name.clone());
    declared.chain(site.aggregation.sources.get().sources.keys().cloned()).collect()
}

fn declared<'a>(site: &'a Site, id: &str) -> Option<&'a Baseboard> {
    site.sku.baseboards.iter().find(|baseboard| baseboard.name == id)
}

/// What Redfish has set, over what the board says.
fn source(site: &Site, id: &str) -> Option<Source> {
    let stored = site.aggregation.sources.get().sources.get(id).cloned();
    let Some(Baseboard { url, user, .. }) = declared(site, id).cloned() else { return stored };
    Some(stored.unwrap_or_default().over(Source { url: Some(url), user, ..Source::default() }))
}

/// `None` until it has all that it needs.
pub(super) fn login(site: &Site, id: &str) -> Option<Login> {
    let Source { url, user, password, certificate } = source(site, id)?;
    let trust = tls::trust(true, [&certificate?].into_iter());
    Some(Login { url: Url::parse(&url?)?, trust, user: user?, password: password? })
}

impl Source {
    fn read(body: &mut Body) -> Result<Self, Failure> {
        let url: Option<String> = body.optional("HostName")?;
        if url.as_deref().is_some_and(|url| !Baseboard::is_url(url) || Url::parse(url).is_none()) {
            // It may hold a password, so it is not quoted.
            return Err(body.invalid("HostName").with_detail("Give https://HOST or https://HOST:PORT."));
        }
        let mut credential = |name, forbidden: &[char]| {
            let is_fit =
                |text: &String| (1..=MAX_PASSWORD_BYTES).contains(&text.len()) && !text.contains(forbidden);
            let text: Option<String> = body.optional(name)?;
            if text.as_ref().is_none_or(is_fit) { Ok(text) } else { Err(body.invalid(name)) }
        };
        let (user, password) = (credential("UserName", &[':'])?, credential("Password", &[])?);
        let certificate = body.optional::<String>(CERTIFICATE)?.map(|text| {
            // It may have come with its key.
            body.hide(CERTIFICATE);
            let chain = tls::read_chain(text.as_bytes());
            let pem =
                tls::chain_pem(&chain.map_err(|why| {
                    body.invalid(CERTIFICATE).with_detail(format!("As a certificate, {why}."))
                })?);
            if pem.len() > MAX_PEM_BYTES { Err(Failure::too_large(MAX_PEM_BYTES)) } else { Ok(pem) }
        });
        Ok(Self { url, user, password, certificate: certificate.transpose()? })
    }

    fn over(self, other: Self) -> Self {
        Self {
            url: self.url.or(other.url),
            user: self.user.or(other.user),
            password: self.password.or(other.password),
            certificate: self.certificate.or(other.certificate),
        }
    }

    fn first_missing(&self) -> Option<&'static str> {
        let Self { url, user, password, certificate } = self;
        let all = [("HostName", url), ("UserName", user), ("Password", password), (CERTIFICATE, certificate)];
        all.into_iter().find(|(_, value)| value.is_none()).map(|(name, _)| name)
    }
}

fn status(view: &View, id: &str) -> Value {
    let link = view.site.aggregation.mirror(id).map(|mirror| mirror.link().borrow().clone());
    let (state, message, detail) = match link {
        Some(Link::Online) => return json!({"State": "Enabled", "Health": "OK", "Conditions": []}),
        Some(Link::Starting) => return json!({"State": "Starting", "Health": null, "Conditions": []}),
        Some(Link::Lost(_)) if view.board.is_host_on() == Some(false) => {
            return json!({"State": "StandbyOffline", "Health": null, "Conditions": []});
        }
        Some(Link::Lost(cause)) => ("UnavailableOffline", &messages::HEALTH_CRITICAL, watch::loss(&cause)),
        None => {
            let missing = source(view.site, id).and_then(|source| source.first_missing());
            (
                "Disabled",
                &messages::HEALTH_WARNING,
                format!("It needs its {}.", missing.unwrap_or("HostName")),
            )
        }
    };
    let condition = crate::resources::status::condition(message, &[id, message.severity], &detail);
    json!({"State": state, "Health": message.severity, "Conditions": [condition]})
}

fn service(view: &View) -> Value {
    let all = Vec::from_iter(ids(view.site).iter().map(|id| status(view, id)));
    let is_had = |health: &&str| all.iter().any(|status| status.get("Health").is_some_and(|it| it == health));
    let worst = ["Critical", "Warning"].into_iter().find(is_had).unwrap_or("OK");
    let status = json!({"State": "Enabled", "Health": "OK", "HealthRollup": worst});
    let properties = json!({"ServiceEnabled": true, "Status": status});
    schema::AGGREGATION_SERVICE.resource(SERVICE, "Aggregation Service", properties)
}

fn describe(view: &View, id: &str) -> Option<Value> {
    let (source, mirror) = (source(view.site, id)?, view.site.aggregation.mirror(id));
    let members = mirror.iter().flat_map(|mirror| COLLECTIONS.iter().flat_map(|it| mirror.members(it)));
    let properties = json!({
        "HostName": source.url,
        "UserName": source.user,
        "Password": null,
        "AggregationType": "Full",
        "Status": status(view, id),
        "Links": {"ResourcesAccessed": links(members)},
        "Oem": {"Sideband": {"@odata.type": "#Sideband.v1_0_0.Source", "CertificateString": source.certificate}},
    });
    Some(schema::AGGREGATION_SOURCE.resource(&uri(id), id, properties))
}

async fn create(mut call: Call, []: [String; 0]) -> Outcome {
    let id: Option<String> = call.body.optional("Id")?;
    if !id.as_deref().is_none_or(Baseboard::is_name) {
        return Err(call.body.malformed("Id").with_detail("Give up to 16 ASCII letters, digits and -."));
    }
    call.body.choice("AggregationType", &[("Full", ())])?;
    let source = Source::read(&mut call.body)?;
    call.body.finish()?;
    if let Some(name) = source.first_missing() {
        return Err(call.body.missing(name));
    }
    let add = |stored: &mut Stored| {
        let taken = ids(&call.site);
        let mut usual = ["AMC".to_owned()].into_iter().chain((2..).map(|number| format!("AMC{number}")));
        let id = id.or_else(|| usual.find(|id| !taken.contains(id))).unwrap_or_default();
        let exists = |name, value: &str| {
            Failure::new(StatusCode::CONFLICT, &messages::ALREADY_EXISTS, &["AggregationSource", name, value])
        };
        let mut others = taken.iter().filter_map(|id| self::source(&call.site, id)?.url);
        if taken.contains(&id) {
            Err(exists("Id", &id))
        } else if let Some(url) = others.find(|url| Some(url) == source.url.as_ref()) {
            Err(exists("HostName", &url))
        } else if taken.len() >= MAX_BASEBOARDS {
            Err(Failure::full(MAX_BASEBOARDS))
        } else {
            stored.sources.insert(id.clone(), source);
            Ok(id)
        }
    };
    let id = call.site.aggregation.sources.change(add).await?;
    watch::restart(&call.site, &id);
    Ok(Reply::Created(uri(&id)))
}

async fn edit(mut call: Call, [id]: [String; 1]) -> Outcome {
    let new = Source::read(&mut call.body)?;
    call.body.finish()?;
    let change = |stored: &mut Stored| {
        let old = source(&call.site, &id).ok_or_else(|| Failure::not_found(&call.uri))?;
        let is_new = |new: &Option<String>, old| new.is_some() && new != old;
        let is_another_server = is_new(&new.url, &old.url) || is_new(&new.certificate, &old.certificate);
        if is_another_server && old.password.is_some() && new.password.is_none() {
            let detail = "The stored password is not sent to another address or certificate.";
            return Err(call.body.missing("Password").with_detail(detail));
        }
        let own = stored.sources.remove(&id).unwrap_or_default();
        stored.sources.insert(id.clone(), new.over(own));
        Ok(Reply::Done)
    };
    call.site.aggregation.sources.change(change).await.inspect(|_| watch::restart(&call.site, &id))
}

async fn remove(call: Call, [id]: [String; 1]) -> Outcome {
    let aggregation = &call.site.aggregation;
    aggregation.sources.change(|stored| Ok::<_, Failure>(stored.sources.remove(&id))).await?;
    watch::restart(&call.site, &id);
    aggregation.remember(|remembered| drop(remembered.outlines.remove(&id))).await;
    Ok(Reply::Done)
}
