//! Who is asking: a token, Basic credentials, or a login that opens a session.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, StatusCode};
use serde_json::{Map, Value};
use sideband_service::Caller;

use super::response::{self, Response, with_headers};
use crate::body::{Body, Purpose};
use crate::connection::Client;
use crate::failure::{Failure, message_object};
use crate::messages;
use crate::resources::{Site, accounts, sessions};
use crate::router::trimmed;
use crate::schema::merge;

const X_AUTH_TOKEN: HeaderName = HeaderName::from_static("x-auth-token");

pub(super) async fn authenticate(site: &Site, headers: &HeaderMap) -> Result<Caller, Failure> {
    let by_token = headers.get(X_AUTH_TOKEN).and_then(|token| site.service.resume(token.as_bytes()));
    if let Some(caller) = by_token {
        return Ok(caller);
    }
    let credentials = headers.get(header::AUTHORIZATION).and_then(basic_credentials);
    let (user, password) =
        credentials.as_ref().and_then(|pair| pair.split_once(':')).ok_or_else(Failure::unauthorized)?;
    Ok(site.service.accounts().authenticate(user, password).await?)
}

fn basic_credentials(header: &HeaderValue) -> Option<String> {
    let (_, encoded) =
        header.to_str().ok()?.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Basic"))?;
    let bytes = BASE64_STANDARD.decode(encoded.trim()).ok()?;
    // curl sends UTF-8, and Python's `requests` Latin-1.
    Some(
        String::from_utf8(bytes)
            .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect()),
    )
}

/// Whoever must change a password can only read and change that account, and log out.
pub(super) fn check_password_change(caller: &Caller, method: &Method, path: &str) -> Result<(), Failure> {
    if !caller.must_change_password {
        return Ok(());
    }
    let account = accounts::uri(&caller.user);
    let allowed = match *method {
        Method::GET | Method::HEAD | Method::PATCH => trimmed(path) == account,
        Method::DELETE => caller.session.as_ref().is_some_and(|id| trimmed(path) == sessions::uri(id)),
        _ => false,
    };
    allowed
        .then_some(())
        .ok_or_else(|| Failure::new(StatusCode::FORBIDDEN, &messages::PASSWORD_CHANGE_REQUIRED, &[&account]))
}

/// Other properties are ignored, since clients send many.
pub(super) async fn log_in(
    site: &Site,
    client: &Client,
    fields: Map<String, Value>,
) -> Result<Response, Failure> {
    let mut body = Body::new(fields, Purpose::Create);
    let (user, password): (String, String) = (body.required("UserName")?, body.required("Password")?);
    let caller = site.service.accounts().authenticate(&user, &password).await?;
    client.mark_known();
    let (session, token) = site.service.sessions().open(&user, client.address)?;
    let mut created = sessions::session(&site.view(Some(&caller)), &session);
    if caller.must_change_password {
        let notice = messages::PASSWORD_CHANGE_REQUIRED.with(&[&accounts::uri(&user)]);
        created = merge(created, json!({"@Message.ExtendedInfo": [message_object(&notice)]}));
    }
    let headers = [(header::LOCATION, sessions::uri(&session.id)), (X_AUTH_TOKEN, token)];
    Ok(with_headers(response::json(StatusCode::CREATED, &created), headers))
}
