//! A collection of certificates that vouch for a server which the BMC calls.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_client::Trust;

use super::{certificates, number};
use crate::body::Body;
use crate::call::{Outcome, Reply};
use crate::failure::Failure;
use crate::{schema, tls};

const MAX_CERTIFICATES: usize = 4;
const MAX_PEM_BYTES: usize = 8 * 1024;

/// PEM texts, by their IDs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct TrustedServers(BTreeMap<u64, String>);

/// The certificate that a POST brings.
pub(super) fn read_pem(body: &mut Body) -> Result<String, Failure> {
    let pem = tls::chain_pem(&certificates::read_chain(body)?.0);
    body.finish()?;
    if pem.len() > MAX_PEM_BYTES { Err(Failure::too_large(MAX_PEM_BYTES)) } else { Ok(pem) }
}

impl TrustedServers {
    pub(super) fn list(&self, collection: &str) -> Value {
        let members = self.0.keys().map(|id| format!("{collection}/{id}"));
        schema::CERTIFICATE.collection(collection, "Trusted Certificates", members)
    }

    pub(super) fn describe(&self, collection: &str, id: &str) -> Option<Value> {
        let chain = tls::read_chain(self.0.get(&number(id)?)?.as_bytes()).ok()?;
        Some(certificates::describe(&format!("{collection}/{id}"), "Trusted Certificate", &chain))
    }

    pub(super) fn add(&mut self, collection: &str, pem: String) -> Outcome {
        if self.0.len() >= MAX_CERTIFICATES {
            return Err(Failure::full(MAX_CERTIFICATES));
        }
        let id = self.0.keys().next_back().map_or(1, |last| last.saturating_add(1));
        self.0.insert(id, pem);
        Ok(Reply::Created(format!("{collection}/{id}")))
    }

    pub(super) fn remove(&mut self, id: &str) -> Outcome {
        self.0.retain(|kept, _| Some(*kept) != number(id));
        Ok(Reply::Done)
    }

    pub(super) fn trust(&self, verifies: bool) -> Trust {
        tls::trust(verifies, self.0.values())
    }
}
