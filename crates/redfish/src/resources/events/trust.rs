//! The certificates that a subscriber's own is checked against.

use std::fmt::Display;

use sideband_service::Privilege::ConfigureManager;

use super::subscriptions::{self, Subscription, edit, find};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::resources::{certificates, number};
use crate::router::Router;
use crate::{schema, tls};

const MAX_CERTIFICATES: usize = 4;
const MAX_PEM_BYTES: usize = 8 * 1024;

pub(super) fn routes(router: &mut Router) {
    router
        .at(&collection_uri("{}"), |view, [id]| {
            let members = find(view, id)?.certificates.into_keys().map(|certificate| uri(id, certificate));
            Some(schema::CERTIFICATE.collection(&collection_uri(id), "Trusted Certificates", members))
        })
        .readable_by(ConfigureManager)
        .post(ConfigureManager, add);
    router
        .at(&uri("{}", "{}"), |view, [id, certificate]| {
            let chain =
                tls::read_chain(find(view, id)?.certificates.get(&number(certificate)?)?.as_bytes()).ok()?;
            Some(certificates::describe(&uri(id, certificate), "Trusted Certificate", &chain))
        })
        .readable_by(ConfigureManager)
        .delete(ConfigureManager, remove);
}

pub(super) fn collection_uri(subscription: impl Display) -> String {
    subscriptions::uri(subscription) + "/Certificates"
}

fn uri(subscription: &str, certificate: impl Display) -> String {
    format!("{}/{certificate}", collection_uri(subscription))
}

async fn add(mut call: Call, [id]: [String; 1]) -> Outcome {
    let pem = tls::chain_pem(&certificates::read_chain(&mut call.body)?.0);
    call.body.finish()?;
    if pem.len() > MAX_PEM_BYTES {
        return Err(Failure::too_large(MAX_PEM_BYTES));
    }
    let add = |subscription: &mut Subscription| {
        if subscription.certificates.len() >= MAX_CERTIFICATES {
            return Err(Failure::full(MAX_CERTIFICATES));
        }
        let certificate =
            subscription.certificates.keys().next_back().map_or(1, |last| last.saturating_add(1));
        subscription.certificates.insert(certificate, pem);
        Ok(Reply::Created(uri(&id, certificate)))
    };
    edit(&call, &id, add).await
}

async fn remove(call: Call, [id, certificate]: [String; 2]) -> Outcome {
    let remove = |subscription: &mut Subscription| {
        subscription.certificates.retain(|kept, _| Some(*kept) != number(&certificate));
        Ok(Reply::Done)
    };
    edit(&call, &id, remove).await
}
