//! The certificates that a subscriber's own is checked against.

use std::fmt::Display;

use sideband_service::Privilege::ConfigureManager;

use super::subscriptions::{self, edit, find};
use crate::call::{Call, Outcome};
use crate::resources::trusted_servers;
use crate::router::Router;

pub(super) fn routes(router: &mut Router) {
    router
        .at(&collection_uri("{}"), |view, [id]| Some(find(view, id)?.certificates.list(&collection_uri(id))))
        .readable_by(ConfigureManager)
        .post(ConfigureManager, add);
    router
        .at(&(collection_uri("{}") + "/{}"), |view, [id, certificate]| {
            find(view, id)?.certificates.describe(&collection_uri(id), certificate)
        })
        .readable_by(ConfigureManager)
        .delete(ConfigureManager, remove);
}

pub(super) fn collection_uri(subscription: impl Display) -> String {
    subscriptions::uri(subscription) + "/Certificates"
}

async fn add(mut call: Call, [id]: [String; 1]) -> Outcome {
    let pem = trusted_servers::read_pem(&mut call.body)?;
    edit(&call, &id, |subscription| subscription.certificates.add(&collection_uri(&id), pem)).await
}

async fn remove(call: Call, [id, certificate]: [String; 2]) -> Outcome {
    edit(&call, &id, |subscription| subscription.certificates.remove(&certificate)).await
}
