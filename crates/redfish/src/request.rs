//! One request: who asks, for what, and the answer.

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use sideband_service::Caller;

use crate::connection::Client;
use crate::failure::Failure;
use crate::messages;
use crate::query::{Expand, Query};
use crate::render::render;
use crate::resources::{Resource, Site, sessions};

const MAX_BODY_BYTES: usize = 16 * 1024;
const JSON: &str = "application/json; charset=utf-8";
const XML: &str = "application/xml; charset=utf-8";
const X_AUTH_TOKEN: HeaderName = HeaderName::from_static("x-auth-token");
const ODATA_VERSION: HeaderName = HeaderName::from_static("odata-version");

type Response = hyper::Response<Full<Bytes>>;

pub(crate) async fn answer(site: &Site, client: &Client, request: Request<Incoming>) -> Response {
    dispatch(site, client, request).await.unwrap_or_else(|failure| {
        let body = failure.body().to_string().into_bytes();
        with_headers(respond(failure.status, JSON, body), failure.header)
    })
}

async fn dispatch(site: &Site, client: &Client, request: Request<Incoming>) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let query = Query::parse(head.uri.query().unwrap_or_default());
    let reads = matches!(head.method, Method::GET | Method::HEAD);
    let is_login = head.method == Method::POST && sessions::is_login_uri(&path);
    // `$expand` would lead from an open resource to closed ones.
    let is_open = reads && Resource::open_at(&path).is_some() && !query.as_ref().is_ok_and(|q| !q.is_empty());
    if !is_login && !is_open {
        authenticate(site, &head.headers).await?;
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

    let view = site.view();
    let missing = || Failure::new(StatusCode::NOT_FOUND, &messages::RESOURCE_MISSING, &[&path]);
    let resource = view.find(&path).ok_or_else(missing)?;
    match &resource {
        Resource::Metadata | Resource::OData | Resource::Versions if !query.is_empty() => {
            Err(Failure::bad_request(&messages::QUERY_NOT_ON_RESOURCE, &[]))
        }
        _ if reads => {
            let kind = if matches!(resource, Resource::Metadata) { XML } else { JSON };
            let mut response = respond(StatusCode::OK, kind, render(&view, &resource, query.expand)?);
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(resource.methods()));
            Ok(response)
        }
        Resource::Session(session) if head.method == Method::DELETE => {
            site.service.sessions().close(&session.id);
            Ok(respond(StatusCode::NO_CONTENT, JSON, Vec::new()))
        }
        _ => Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, &messages::OPERATION_NOT_ALLOWED, &[])
            .with_header(header::ALLOW, resource.methods())),
    }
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
    let headers = [(header::LOCATION, sessions::uri(&session)), (X_AUTH_TOKEN, token)];
    let body = render(&site.view(), &Resource::Session(session), Expand::default())?;
    Ok(with_headers(respond(StatusCode::CREATED, JSON, body), headers))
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
