//! The session service and its sessions.

use serde_json::{Value, json};
use sideband_service::{SESSION_TIMEOUT, Session};

use super::{View, trimmed};
use crate::schema::{self, link};

pub(super) const SESSION_SERVICE: &str = "/redfish/v1/SessionService";
pub(super) const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";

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
