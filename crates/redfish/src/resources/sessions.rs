//! The session service and its sessions.

use serde_json::{Value, json};
use sideband_service::{SESSION_TIMEOUT, Session};

use super::View;
use crate::call::{Call, Outcome, Reply};
use crate::router::Access::OwnerOr;
use crate::router::{Router, trimmed};
use crate::schema::{self, link};
use sideband_service::Privilege::ConfigureManager;

pub(super) const SESSION_SERVICE: &str = "/redfish/v1/SessionService";
pub(super) const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";

pub(super) fn routes(router: &mut Router) {
    router.fixed(SESSION_SERVICE, |_| service()).linked();
    router.fixed(SESSIONS, collection);
    router
        .at(&format!("{SESSIONS}/{{}}"), |view, [id]| Some(session(view, &find(view, id)?)))
        .owned_by(|view, [id]| Some(find(view, id)?.caller.user.to_string()))
        .readable_by(OwnerOr(ConfigureManager))
        .delete(OwnerOr(ConfigureManager), log_out);
}

fn find(view: &View, id: &str) -> Option<Session> {
    view.site.service.sessions().list().into_iter().find(|session| session.id == id)
}

async fn log_out(call: Call, [id]: [String; 1]) -> Outcome {
    call.site.service.sessions().close(&id);
    Ok(Reply::Done)
}

/// A POST to a collection's `Members` is a POST to the collection.
pub(crate) fn is_login_uri(path: &str) -> bool {
    matches!(trimmed(path).strip_prefix(SESSIONS), Some("" | "/Members"))
}

pub(crate) fn uri(session: &Session) -> String {
    format!("{SESSIONS}/{}", session.id)
}

pub(super) fn service() -> Value {
    let properties = json!({
        "ServiceEnabled": true,
        "SessionTimeout": SESSION_TIMEOUT.as_secs(),
        "Status": {"State": "Enabled", "Health": "OK"},
        "Sessions": link(SESSIONS),
    });
    schema::SESSION_SERVICE.resource(SESSION_SERVICE, "Session Service", properties)
}

pub(super) fn collection(view: &View) -> Value {
    schema::SESSION.collection(SESSIONS, "Sessions", view.site.service.sessions().list().iter().map(uri))
}

pub(super) fn session(view: &View, session: &Session) -> Value {
    let properties = json!({
        "UserName": session.caller.user,
        "Password": null,
        "SessionType": "Redfish",
        "ClientOriginIPAddress": session.origin,
        "CreatedTime": view.time_of(session.opened),
    });
    schema::SESSION.resource(&uri(session), "Session", properties)
}
