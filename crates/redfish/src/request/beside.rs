//! What is served beside Redfish: the web page's files, and the metrics.

use hyper::body::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

use super::login;
use super::response::{self, Response, with_headers};
use crate::connection::Client;
use crate::failure::Failure;
use crate::resources::{Site, metrics};
use crate::{etag, messages, web};

/// `None` if the request is for neither.
pub(super) async fn answer(site: &Site, client: &Client, head: &Parts) -> Result<Option<Response>, Failure> {
    let (path, is_read) = (head.uri.path(), matches!(head.method, Method::GET | Method::HEAD));
    if path != metrics::PATH {
        return Ok(web::find(path).filter(|_| is_read).map(|file| of_page(head, file)));
    }
    let caller = login::authenticate(site, &head.headers).await?;
    client.mark_known();
    login::check_password_change(&caller, &head.method, path)?;
    if !is_read {
        return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, &messages::OPERATION_NOT_ALLOWED, &[])
            .with_header(header::ALLOW, "GET, HEAD"));
    }
    let text = metrics::render(&site.view(Some(&caller)));
    Ok(Some(response::whole(StatusCode::OK, metrics::MEDIA_TYPE, site.unsent.admit(text.into_bytes())?)))
}

fn of_page(head: &Parts, web::File { media_type, text }: web::File) -> Response {
    let tag = format!("\"{:016x}\"", etag::hash(text));
    let mut response = if etag::is_cached(&head.headers, &tag) {
        response::whole(StatusCode::NOT_MODIFIED, media_type, Bytes::new())
    } else {
        response::whole(StatusCode::OK, media_type, text.into())
    };
    // A browser may keep it, but must ask each time, so that it never runs the page of older firmware.
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    let headers = [
        (header::ETAG, tag),
        (header::CONTENT_SECURITY_POLICY, web::POLICY.into()),
        (header::REFERRER_POLICY, "no-referrer".into()),
    ];
    with_headers(response, headers)
}
