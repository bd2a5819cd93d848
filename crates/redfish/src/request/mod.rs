//! One request: who asks, for what, and the answer. Nothing of a body is read until its sender has been admitted.

mod beside;
mod change;
pub(crate) mod json;
mod login;
mod response;
mod transfer;

use std::sync::Arc;

use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderName};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::connection::Client;
use crate::failure::{Failure, error_object};
use crate::query::Query;
use crate::render::{follow, not_a_collection, render_tagged, tree_of};
use crate::resources::{Content, Site, View, events, sessions};
use crate::router::{Access, trimmed};
use crate::{etag, messages};
pub(crate) use change::Turns;
pub(crate) use response::Unsent;
use response::{EVENT_STREAM, JSON, Response, XML, with_headers};
pub(crate) use transfer::{Download, Origin, Upload};

const ODATA_VERSION: HeaderName = HeaderName::from_static("odata-version");

pub(crate) async fn answer(site: &Arc<Site>, client: &Arc<Client>, request: Request<Incoming>) -> Response {
    dispatch(site, client, request).await.unwrap_or_else(|failure| {
        with_headers(response::json(failure.status, &error_object(&failure.notices)), failure.header)
    })
}

async fn dispatch(
    site: &Arc<Site>,
    client: &Arc<Client>,
    request: Request<Incoming>,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    if !head.uri.path().starts_with("/redfish")
        && let Some(response) = Box::pin(beside::answer(site, client, &head)).await?
    {
        return Ok(response);
    }
    let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
    // A POST to a collection's `Members` is a POST to the collection.
    let path =
        trimmed(&path).strip_suffix("/Members").filter(|_| head.method == Method::POST).unwrap_or(&path);
    let query = Query::parse(head.uri.query().unwrap_or_default(), trimmed(path) == events::STREAM);
    let is_sessions = trimmed(path) == sessions::SESSIONS;
    let is_login = is_sessions && head.method == Method::POST;
    // A query could lead from an open resource to closed ones.
    let is_open = site.router.is_open(&head.method, path) && !query.as_ref().is_ok_and(|q| !q.is_empty());
    let caller =
        if is_login || is_open { None } else { Some(login::authenticate(site, &head.headers).await?) };
    if let Some(caller) = &caller {
        client.mark_known();
        login::check_password_change(caller, &head.method, path)?;
    }
    check_headers(&head)?;
    let query = query?;
    if !matches!(head.method, Method::GET | Method::HEAD) && !query.is_empty() {
        return Err(Failure::bad_request(&messages::QUERY_NOT_ON_OPERATION, &[]));
    } else if is_login {
        return Box::pin(async {
            login::log_in(site, client, json::read_object(&head.headers, body).await?).await
        })
        .await;
    }

    let view = site.view(caller.as_ref());
    let found = view.find(path).ok_or_else(|| Failure::not_found(path))?;
    let methods = found.route.methods(is_sessions.then_some("POST"));
    let Some(access) = found.route.access(&head.method) else {
        return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, &messages::OPERATION_NOT_ALLOWED, &[])
            .with_header(header::ALLOW, methods.to_str().unwrap_or_default()));
    };
    if !found.admits(&view, access) {
        return Err(Failure::forbidden());
    }
    let mut response = match (found.route.operation(&head.method), &caller, access, found.content) {
        (Some(operation), Some(caller), Access::Needs(privilege) | Access::OwnerOr(privilege), _) => {
            // Boxed, so that every connection does not carry room for it.
            let change = async {
                let input = if operation.takes_upload {
                    (Map::new(), Some(Upload { headers: head.headers.clone(), body, client: client.clone() }))
                } else {
                    (json::read_object(&head.headers, body).await?, None)
                };
                change::run(site, (client, caller, privilege), (&head, trimmed(path)), input).await
            };
            return Box::pin(change).await;
        }
        (.., Content::Outcome(outcome)) => change::answer(&view, outcome?)?,
        (_, Some(caller), _, Content::EventStream) => {
            check_accept(&head.headers, EVENT_STREAM)?;
            let last_seen = head.headers.get("last-event-id").map(|id| id.to_str().unwrap_or_default());
            response::streamed(
                EVENT_STREAM,
                events::open_stream(site, caller, query, last_seen)?,
                client.clone(),
            )
        }
        (.., Content::File(file)) => Box::pin(file.respond(site, client.clone())).await?,
        (.., content) => read(&view, content, &query, &head.headers)?,
    };
    response.headers_mut().insert(header::ALLOW, methods);
    Ok(response)
}

fn read(view: &View, mut content: Content, query: &Query, headers: &HeaderMap) -> Result<Response, Failure> {
    let media_type = if matches!(content, Content::Xml(_)) { XML } else { JSON };
    check_accept(headers, media_type)?;
    if query.only {
        let collection = tree_of(view, &content).into_owned();
        if let [member] =
            collection.get("Members").and_then(Value::as_array).ok_or_else(not_a_collection)?.as_slice()
        {
            content = follow(view, member).ok_or_else(Failure::forbidden)?;
        }
    }
    let schema = content.described_by();
    if schema.is_none() && !query.is_empty() {
        return Err(Failure::bad_request(&messages::QUERY_NOT_ON_RESOURCE, &[]));
    }
    let mut body = render_tagged(view, &content, query)?;
    let tag = content.etag().filter(|_| query.expand.levels == 0).unwrap_or_else(|| body.tag());
    let mut response = if etag::is_cached(headers, &tag) {
        response::whole(StatusCode::NOT_MODIFIED, media_type, Bytes::new())
    } else {
        response::whole(StatusCode::OK, media_type, view.site.unsent.admit(body.bytes)?)
    };
    for (name, value) in [(header::ETAG, tag.try_into().ok()), (header::LINK, schema)] {
        value.map(|value| response.headers_mut().insert(name, value));
    }
    Ok(response)
}

fn check_headers(Parts { headers, method, .. }: &Parts) -> Result<(), Failure> {
    if headers.get(ODATA_VERSION).is_some_and(|version| version != "4.0") {
        return Err(Failure::bad_header(
            StatusCode::PRECONDITION_FAILED,
            "OData-Version",
            "Only 4.0 is spoken.",
        ));
    }
    // A browser adds the Basic credentials that it remembers to a form on anyone's page.
    let host = headers.get(header::HOST).map(|host| host.as_bytes());
    let origin = headers.get(header::ORIGIN).filter(|_| !method.is_safe());
    if origin.is_some_and(|origin| host.is_none() || origin.as_bytes().strip_prefix(b"https://") != host) {
        return Err(Failure::bad_header(
            StatusCode::FORBIDDEN,
            "Origin",
            "A page from another site cannot change anything.",
        ));
    }
    Ok(())
}

fn check_accept(headers: &HeaderMap, content_type: &str) -> Result<(), Failure> {
    let ours = media_type(content_type);
    let admits = |range: &str| match media_type(range) {
        "" | "*/*" => true,
        range => {
            range.eq_ignore_ascii_case(ours)
                || range.strip_suffix('*').is_some_and(|kind| ours.starts_with(kind))
        }
    };
    let mut lines = headers.get_all(header::ACCEPT).iter().filter_map(|line| line.to_str().ok()).peekable();
    if lines.peek().is_none() || lines.flat_map(|line| line.split(',')).any(admits) {
        return Ok(());
    }
    Err(Failure::bad_header(StatusCode::NOT_ACCEPTABLE, "Accept", &format!("This resource is {ours}.")))
}

/// Without its parameters.
fn media_type(text: &str) -> &str {
    text.split(';').next().unwrap_or_default().trim()
}
