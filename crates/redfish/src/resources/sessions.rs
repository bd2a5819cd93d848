//! The session service and its sessions.

use serde_json::Value;
use sideband_service::{LoginPolicy, Session};

use super::View;
use crate::call::{Call, Outcome, Reply};
use crate::router::Access::OwnerOr;
use crate::router::Router;
use crate::schema::{self, link};
use sideband_service::Privilege::ConfigureManager;

pub(super) const SESSION_SERVICE: &str = "/redfish/v1/SessionService";
pub(crate) const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";

pub(super) fn routes(router: &mut Router) {
    router.fixed(SESSION_SERVICE, service).patch(ConfigureManager, set_timeout).linked();
    router.fixed(SESSIONS, collection);
    router
        .at(&format!("{SESSIONS}/{{}}"), |view, [id]| Some(session(view, &find(view, id)?)))
        .owned_by(|view, [id]| Some(find(view, id)?.user.to_string()))
        .readable_by(OwnerOr(ConfigureManager))
        .delete(OwnerOr(ConfigureManager), log_out);
}

fn find(view: &View, id: &str) -> Option<Session> {
    view.site.service.sessions().list().into_iter().find(|session| *session.id == *id)
}

async fn log_out(call: Call, [id]: [String; 1]) -> Outcome {
    call.site.service.sessions().close(&id);
    Ok(Reply::Done)
}

async fn set_timeout(mut call: Call, []: [String; 0]) -> Outcome {
    let seconds = call.body.within("SessionTimeout", 30..=86_400)?;
    call.body.finish()?;
    let change = |policy: &mut LoginPolicy| {
        policy.session_seconds = seconds.unwrap_or(policy.session_seconds);
        Ok(())
    };
    call.site.service.accounts().change_policy(change).await.map(|()| Reply::Done)
}

pub(crate) fn uri(id: &str) -> String {
    format!("{SESSIONS}/{id}")
}

fn service(view: &View) -> Value {
    let properties = json!({
        "ServiceEnabled": true,
        "SessionTimeout": view.site.service.accounts().policy().session_seconds,
        "Status": {"State": "Enabled", "Health": "OK"},
        "Sessions": link(SESSIONS),
    });
    schema::SESSION_SERVICE.resource(SESSION_SERVICE, "Session Service", properties)
}

fn collection(view: &View) -> Value {
    schema::SESSION.collection(
        SESSIONS,
        "Sessions",
        view.site.service.sessions().list().iter().map(|session| uri(&session.id)),
    )
}

pub(crate) fn session(view: &View, session: &Session) -> Value {
    let properties = json!({
        "UserName": session.user,
        "Password": null,
        "SessionType": "Redfish",
        "ClientOriginIPAddress": session.origin,
        "CreatedTime": view.time_of(session.opened),
    });
    schema::SESSION.resource(&uri(&session.id), "Session", properties)
}
