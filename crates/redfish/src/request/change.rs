//! PATCH, POST and DELETE: the precondition, the handler, the audit log and the answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use hyper::header::{self, HeaderMap};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use serde_json::{Map, Value};
use sideband_service::{Caller, Privilege, lock};

use super::Upload;
use super::response::{self, JSON, Response, with_headers};
use crate::body::{Body, Purpose};
use crate::call::{Call, Reply};
use crate::connection::Client;
use crate::failure::{Failure, error_object, message_object};
use crate::query::Query;
use crate::render::{render, render_tagged};
use crate::resources::{Content, Site, View, audit, tasks};
use crate::schema::merge;
use crate::{etag, messages};

/// Of two writes with the same `If-Match`, the second must see what the first did. Other URIs do not wait.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl Turns {
    fn of(&self, uri: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = lock(&self.0);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(uri).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(uri.into(), Arc::downgrade(&turn));
        turn
    }
}

/// For a caller that has `privilege`, or owns the resource.
pub(super) async fn run(
    site: &Arc<Site>,
    (client, caller, privilege): (&Client, &Caller, Privilege),
    (head, uri): (&Parts, &str),
    (fields, upload): (Map<String, Value>, Option<Upload>),
) -> Result<Response, Failure> {
    let is_conditional = head.headers.contains_key(header::IF_MATCH);
    let turn = if is_conditional { Some(site.turns.of(uri).lock_owned().await) } else { None };
    // The body and the turn took time, so the resource is looked up again.
    let view = site.view(Some(caller));
    let found = view.find(uri).ok_or_else(|| Failure::not_found(uri))?;
    let operation = found.route.operation(&head.method).ok_or_else(|| Failure::not_found(uri))?;
    if is_conditional && found.route.action.is_none() {
        check_precondition(&view, &found.content, &head.headers)?;
    }
    let purpose = match (found.route.action, found.content) {
        (Some(action), _) => Purpose::Action(action),
        (None, Content::Tree(resource)) if head.method == Method::PATCH => Purpose::Patch { resource },
        _ => Purpose::Create,
    };
    let body = Body::new(fields, purpose);
    let receipt = body.receipt();
    let (caller, method) = (caller.clone(), head.method.clone());
    let call = Call {
        site: site.clone(),
        caller,
        client: client.address,
        method,
        uri: uri.into(),
        privilege,
        body,
        upload,
    };
    let audit = audit::begin(&call);
    let work = (operation.handler)(call, &found.ids);
    let audited = async move {
        let outcome = work.await;
        drop(turn);
        audit.end(&outcome).await;
        outcome
    };
    let reply = site.spawn(audited).await?;

    let view = site.view(view.caller);
    let patched = (head.method == Method::PATCH).then(|| view.find(uri)).flatten();
    let (Reply::Done, Some(Content::Tree(mut resource))) = (&reply, patched.map(|found| found.content))
    else {
        return answer(&view, reply);
    };
    let ignored = Vec::from_iter(lock(&receipt).ignored.iter().map(message_object));
    if !ignored.is_empty() {
        resource = merge(resource, json!({"@Message.ExtendedInfo": ignored}));
    }
    Ok(with_headers(
        response::json(StatusCode::OK, &resource),
        etag::stamped(&resource).map(|tag| (header::ETAG, tag)),
    ))
}

fn check_precondition(view: &View, content: &Content, headers: &HeaderMap) -> Result<(), Failure> {
    let tag = content
        .etag()
        .map_or_else(|| render_tagged(view, content, &Query::default()).map(|mut answer| answer.tag()), Ok)?;
    let failed = || Failure::new(StatusCode::PRECONDITION_FAILED, &messages::PRECONDITION_FAILED, &[]);
    etag::is_unchanged(headers, &tag).then_some(()).ok_or_else(failed)
}

pub(super) fn answer(view: &View, reply: Reply) -> Result<Response, Failure> {
    let (status, uri, location) = match reply {
        Reply::Done => {
            return Ok(response::json(StatusCode::OK, &error_object(&[messages::SUCCESS.with(&[])])));
        }
        Reply::Json(results) => return Ok(response::json(StatusCode::OK, &results)),
        Reply::Created(uri) => (StatusCode::CREATED, uri.clone(), uri),
        Reply::Task(id) => (StatusCode::ACCEPTED, tasks::uri(id), tasks::monitor_uri(id)),
    };
    let found = view.find(&uri).ok_or_else(|| Failure::not_found(&uri))?;
    let response = response::whole(status, JSON, render(view, &found.content, &Query::default())?.into());
    let retry = (status == StatusCode::ACCEPTED).then(|| (header::RETRY_AFTER, "1".into()));
    let tag = found.content.etag().map(|tag| (header::ETAG, tag));
    Ok(with_headers(response, [(header::LOCATION, location)].into_iter().chain(retry).chain(tag)))
}
