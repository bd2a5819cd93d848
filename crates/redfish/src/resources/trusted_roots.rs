//! The roots that vouch for devices, under the manager's security policy.

use hyper::StatusCode;
use serde_json::Value;
use sideband_model::trust::{RootRefusal, TrustedRoot};
use sideband_service::Privilege::ConfigureManager;
use sideband_service::{ServiceError, off_thread};

use super::{View, x509};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::router::Router;
use crate::schema::{self, link};

const POLICY: &str = "/redfish/v1/Managers/BMC/SecurityPolicy";
const ROOTS: &str = "/redfish/v1/Managers/BMC/SecurityPolicy/SPDM/TrustedCertificates";
const TEXT: &str = "CertificateString";

pub(super) fn routes(router: &mut Router) {
    router.fixed(POLICY, |_| policy()).linked();
    router.fixed(ROOTS, collection).readable_by(ConfigureManager).post(ConfigureManager, add);
    router
        .at(&format!("{ROOTS}/{{}}"), |view, [id]| {
            view.site.roots.list().iter().find(|root| root.id == id).map(describe)
        })
        .readable_by(ConfigureManager)
        .delete(ConfigureManager, remove);
}

fn uri(root: &TrustedRoot) -> String {
    format!("{ROOTS}/{}", root.id)
}

fn policy() -> Value {
    let spdm = json!({"Enabled": true, "VerifyCertificate": true, "TrustedCertificates": link(ROOTS)});
    schema::SECURITY_POLICY.resource(POLICY, "Security Policy", json!({"SPDM": spdm}))
}

fn collection(view: &View) -> Value {
    schema::CERTIFICATE.collection(
        ROOTS,
        "Roots that vouch for devices",
        view.site.roots.list().iter().map(uri),
    )
}

fn describe(root: &TrustedRoot) -> Value {
    let name = if root.built_in { "Built-in root" } else { "Added root" };
    x509::describe(&uri(root), name, &[&root.der], json!({"CertificateUsageTypes": ["Device"]}))
}

async fn add(mut call: Call, []: [String; 0]) -> Outcome {
    let text: String = call.body.required(TEXT)?;
    call.body.choice("CertificateType", &[("PEM", ())])?;
    call.body.optional::<Vec<String>>("CertificateUsageTypes")?;
    call.body.finish()?;
    let roots = call.site.roots.clone();
    let added = off_thread(move || Ok(roots.add(&text))).await?;
    added.map(|root| Reply::Created(uri(&root))).map_err(|refusal| refused(&call, refusal))
}

async fn remove(call: Call, [id]: [String; 1]) -> Outcome {
    let roots = call.site.roots.clone();
    let removed = off_thread(move || Ok(roots.remove(&id))).await?;
    removed.map(|()| Reply::Done).map_err(|refusal| refused(&call, refusal))
}

fn refused(call: &Call, refusal: RootRefusal) -> Failure {
    let conflict = |message, arguments: &[&str]| Failure::new(StatusCode::CONFLICT, message, arguments);
    match &refusal {
        RootRefusal::Malformed(why) => call.body.invalid(TEXT).with_detail(format!("As a root, {why}.")),
        RootRefusal::AlreadyTrusted(id) => conflict(&messages::ALREADY_EXISTS, &["Certificate", "Id", id]),
        RootRefusal::Full => conflict(&messages::CREATE_LIMIT, &[]).with_detail(format!("{refusal}.")),
        RootRefusal::NotAdded => conflict(&messages::CANNOT_BE_DELETED, &[])
            .with_detail("It came with the board or the command line."),
        RootRefusal::NotStored(_) => ServiceError::Internal(refusal.to_string()).into(),
    }
}
