//! The audit log's entries. Every handler's outcome passes through here, so none can forget its own.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use hyper::Method;
use serde_json::Value;
use sideband_service::{Entry, lock};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use super::{Site, accounts, sessions};
use crate::body::{Receipt, clipped};
use crate::call::{Call, Outcome, Reply};
use crate::messages;

const MAX_VALUES_CHARS: usize = 600;

pub(crate) struct Audit {
    site: Arc<Site>,
    by: (String, String),
    method: Method,
    uri: String,
    receipt: Arc<Mutex<Receipt>>,
}

pub(crate) fn begin(call: &Call) -> Audit {
    Audit {
        site: call.site.clone(),
        by: call.by(),
        method: call.method.clone(),
        uri: call.uri.clone(),
        receipt: call.body.receipt(),
    }
}

impl Audit {
    /// A refusal changed nothing. Sessions are left out, since a client that logs in for each poll would write
    /// to flash for ever.
    pub(crate) async fn end(self, outcome: &Outcome) {
        let Self { site, by, method, uri, receipt } = self;
        let is_refused = outcome.as_ref().is_err_and(|failure| failure.status.is_client_error());
        if is_refused || uri.starts_with(sessions::SESSIONS) {
            return;
        }
        let resource = uri.split("/Actions/").next().unwrap_or(&uri);
        let (message, origin, ending) = match (outcome, &method) {
            (Err(failure), _) => {
                (&messages::OPERATION_FAILED, resource, format!(", which got {}", failure.status.as_u16()))
            }
            (Ok(Reply::Task(id)), _) => {
                (&messages::RESOURCE_CHANGED, resource, format!(", which goes on as task {id}"))
            }
            (Ok(Reply::Created(new)), _) => {
                (&messages::RESOURCE_CREATED, new.as_str(), format!(", which made {new}"))
            }
            (Ok(_), &Method::DELETE) => (&messages::RESOURCE_REMOVED, resource, String::new()),
            (Ok(_), &Method::PATCH) => (&messages::RESOURCE_CHANGED, resource, String::new()),
            (Ok(_), _) => (&messages::SUCCESS, resource, String::new()),
        };
        let values = Some(lock(&receipt).taken.clone()).filter(|taken| !taken.is_empty());
        let values =
            values.map(|taken| format!(" {}", clipped(&Value::Object(taken).to_string(), MAX_VALUES_CHARS)));
        let detail = format!("{} from {}: {method} {uri}{}{ending}", by.0, by.1, values.unwrap_or_default());
        tracing::info!("{detail}");
        let entry = Entry { by: Some(by), ..site.entry(message.explained(&[], &detail), origin) };
        site.service.audit_log().add([entry]).await;
    }
}

/// Single failed logins are not recorded, or a stranger could push everything else out of the log.
pub(super) async fn record_lockouts(site: &Site, mut lockouts: Receiver<String>) -> Infallible {
    loop {
        match lockouts.recv().await {
            Ok(user) => {
                let notice = messages::STATE_CHANGED.explained(&[&user, "Locked"], "Too many logins failed.");
                site.service.audit_log().add([site.entry(notice, &accounts::uri(&user))]).await;
            }
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return std::future::pending().await,
        }
    }
}
