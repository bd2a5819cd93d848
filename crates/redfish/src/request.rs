//! One request: who asks, for what, and the answer.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body as _, Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};
use sideband_service::{Caller, lock};

use crate::body::{Body, Purpose};
use crate::call::{Call, Reply};
use crate::connection::Client;
use crate::failure::{Failure, error_object, message_object};
use crate::messages;
use crate::query::{Expand, Query};
use crate::render::render;
use crate::resources::{Content, Site, View, sessions, tasks};
use crate::router::{Access, trimmed};
use crate::schema::merge;

const MAX_BODY_BYTES: usize = 16 * 1024;
const JSON: &str = "application/json; charset=utf-8";
const XML: &str = "application/xml; charset=utf-8";
const X_AUTH_TOKEN: HeaderName = HeaderName::from_static("x-auth-token");
const ODATA_VERSION: HeaderName = HeaderName::from_static("odata-version");

type Response = hyper::Response<Full<Bytes>>;

pub(crate) async fn answer(site: &Arc<Site>, client: &Client, request: Request<Incoming>) -> Response {
    dispatch(site, client, request).await.unwrap_or_else(|failure| {
        with_headers(respond_json(failure.status, &error_object(&failure.notices)), failure.header)
    })
}

async fn dispatch(
    site: &Arc<Site>,
    client: &Client,
    request: Request<Incoming>,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let query = Query::parse(head.uri.query().unwrap_or_default());
    let is_login = head.method == Method::POST && sessions::is_login_uri(&path);
    // `$expand` would lead from an open resource to closed ones.
    let is_open = site.router.is_open(&head.method, &path) && !query.as_ref().is_ok_and(|q| !q.is_empty());
    let caller = if is_login || is_open { None } else { Some(authenticate(site, &head.headers).await?) };
    if caller.is_some() {
        client.mark_known();
    }

    if head.headers.get(ODATA_VERSION).is_some_and(|version| version != "4.0") {
        let failure =
            Failure::new(StatusCode::PRECONDITION_FAILED, &messages::HEADER_INVALID, &["OData-Version"]);
        return Err(failure.with_detail("Only 4.0 is spoken."));
    }
    let query = query?;
    if head.method != Method::GET && !query.is_empty() {
        return Err(Failure::bad_request(&messages::QUERY_NOT_ON_OPERATION, &[]));
    } else if is_login {
        return log_in(site, client, read_object(body).await?).await;
    }

    let view = site.view(caller.as_ref());
    let found = view.find(&path).ok_or_else(|| Failure::not_found(&path))?;
    let methods = found.route.methods() + if sessions::is_login_uri(&path) { ", POST" } else { "" };
    let Some(access) = found.route.access(&head.method) else {
        return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, &messages::OPERATION_NOT_ALLOWED, &[])
            .with_header(header::ALLOW, &methods));
    };
    if !found.admits(&view, access) {
        return Err(Failure::forbidden());
    }
    let (Some(operation), Some(caller), Access::Needs(privilege) | Access::OwnerOr(privilege)) =
        (found.route.operation(&head.method), caller.clone(), access)
    else {
        let kind = match found.content {
            Content::Outcome(outcome) => return reply(&view, outcome?),
            Content::Tree(ref tree) if tree.get("@odata.id").is_some() => JSON,
            Content::Xml(_) | Content::Tree(_) if !query.is_empty() => {
                return Err(Failure::bad_request(&messages::QUERY_NOT_ON_RESOURCE, &[]));
            }
            Content::Xml(_) => XML,
            _ => JSON,
        };
        let response = respond(StatusCode::OK, kind, render(&view, &found.content, query.expand)?);
        return Ok(with_headers(response, [(header::ALLOW, methods)]));
    };

    let ignored = Arc::default();
    let purpose = match (found.route.action, found.content) {
        (Some(action), _) => Purpose::Action(action),
        (None, Content::Tree(resource)) if head.method == Method::PATCH => {
            Purpose::Patch { resource, ignored: Arc::clone(&ignored) }
        }
        _ => Purpose::Create,
    };
    let body = Body::new(read_object(body).await?, purpose);
    let (method, uri) = (head.method.clone(), trimmed(&path).to_owned());
    let audited = format!("{} from {}: {method} {uri}", caller.user, client.address);
    let call = Call { site: site.clone(), caller, client: client.address, method, uri, privilege, body };
    let work = (operation.handler)(call, &found.ids);
    let outcome = site.spawn(async move { work.await.inspect(|_| tracing::info!("{audited}")) }).await?;
    let view = site.view(view.caller);
    match (outcome, view.find(&path).map(|found| found.content)) {
        (Reply::Done, Some(Content::Tree(mut resource))) if head.method == Method::PATCH => {
            let ignored = Vec::from_iter(lock(&ignored).iter().map(message_object));
            if !ignored.is_empty() {
                resource = merge(resource, json!({"@Message.ExtendedInfo": ignored}));
            }
            Ok(respond_json(StatusCode::OK, &resource))
        }
        (outcome, _) => reply(&view, outcome),
    }
}

fn reply(view: &View, reply: Reply) -> Result<Response, Failure> {
    let (status, uri, location) = match reply {
        Reply::Done => {
            return Ok(respond_json(StatusCode::OK, &error_object(&[messages::SUCCESS.with(&[])])));
        }
        Reply::Json(results) => return Ok(respond_json(StatusCode::OK, &results)),
        Reply::Created(uri) => (StatusCode::CREATED, uri.clone(), uri),
        Reply::Task(id) => (StatusCode::ACCEPTED, tasks::uri(id), tasks::monitor_uri(id)),
    };
    let found = view.find(&uri).ok_or_else(|| Failure::not_found(&uri))?;
    let body = render(view, &found.content, Expand::default())?;
    let retry = (status == StatusCode::ACCEPTED).then(|| (header::RETRY_AFTER, "1".into()));
    Ok(with_headers(respond(status, JSON, body), [(header::LOCATION, location)].into_iter().chain(retry)))
}

fn respond_json(status: StatusCode, body: &Value) -> Response {
    respond(status, JSON, body.to_string().into_bytes())
}

async fn authenticate(site: &Site, headers: &HeaderMap) -> Result<Caller, Failure> {
    let by_token =
        headers.get(X_AUTH_TOKEN).and_then(|token| site.service.sessions().authenticate(token.as_bytes()));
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

async fn log_in(site: &Site, client: &Client, body: Map<String, Value>) -> Result<Response, Failure> {
    let text = |name| match body.get(name) {
        None => Err(Failure::bad_request(&messages::PROPERTY_MISSING, &[name])),
        Some(Value::String(text)) => Ok(text.as_str()),
        Some(_) => {
            Err(Failure::bad_request(&messages::PROPERTY_VALUE_ERROR, &[name]).with_detail("Give a string."))
        }
    };
    let caller = site.service.accounts().authenticate(text("UserName")?, text("Password")?).await?;
    client.mark_known();
    let (session, token) = site.service.sessions().open(caller, client.address)?;
    let created = reply(&site.view(Some(&session.caller)), Reply::Created(sessions::uri(&session)))?;
    Ok(with_headers(created, [(X_AUTH_TOKEN, token)]))
}

async fn read_object(body: Incoming) -> Result<Map<String, Value>, Failure> {
    let too_large = || {
        Failure::new(StatusCode::PAYLOAD_TOO_LARGE, &messages::PAYLOAD_TOO_LARGE, &[])
            .with_detail(format!("The limit is {MAX_BODY_BYTES} bytes."))
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let bytes = match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(collected) => collected.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(_) => return Err(Failure::bad_request(&messages::UNRECOGNIZED_BODY, &[])),
    };
    if bytes.is_empty() {
        return Ok(Map::new());
    }
    // The parser's own message may quote the body, which holds a password.
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).map_err(|error| {
        Failure::bad_request(&messages::MALFORMED_JSON, &[]).with_detail(format!(
            "See line {}, column {}.",
            error.line(),
            error.column()
        ))
    })
}

fn respond(status: StatusCode, content_type: &'static str, body: Vec<u8>) -> Response {
    let has_body = !body.is_empty();
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    if has_body {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    }
    headers.insert(ODATA_VERSION, HeaderValue::from_static("4.0"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// The values are ours, and always fit for a header.
fn with_headers(mut response: Response, headers: impl IntoIterator<Item = (HeaderName, String)>) -> Response {
    let headers =
        headers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)));
    response.headers_mut().extend(headers);
    response
}
