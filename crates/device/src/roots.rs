//! The attestation policy, with the roots that an administrator has added to it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use sideband_attest::crypto::Hash;
use sideband_attest::{Policy, Reference};
use sideband_model::trust::{MAX_ADDED_ROOTS, MAX_ROOT_BYTES, RootRefusal, TrustedRoot, TrustedRoots};
use sideband_store::{Document, Store, StoreError};
use tokio::sync::watch;

use crate::lock;

const ID_BYTES: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
struct RootsFile {
    /// PEM texts, by ID.
    roots: BTreeMap<String, String>,
}

impl Document for RootsFile {
    const NAME: &'static str = "trusted-roots.json";
    const VERSION: u32 = 1;
}

pub(crate) struct Roots {
    board_policy: Policy,
    store: Store,
    /// Held through a change. Readers take `policy`, so they never wait for the flash.
    added: Mutex<RootsFile>,
    pub(crate) policy: watch::Sender<Arc<Policy>>,
}

fn named(der: &[u8], built_in: bool) -> TrustedRoot {
    let id = hex::encode(Hash::Sha256.digest(der).get(..ID_BYTES).unwrap_or_default());
    TrustedRoot { id, der: der.to_vec(), built_in }
}

fn extended(policy: &Policy, added: &RootsFile) -> Result<Arc<Policy>, String> {
    let mut policy = policy.clone();
    added.roots.values().try_for_each(|pem| policy.roots.add_pem(pem)).map_err(|why| why.to_string())?;
    Ok(Arc::new(policy))
}

impl Roots {
    pub(crate) fn load(board_policy: Policy, store: &Store) -> Result<Self, StoreError> {
        let added: RootsFile = store.load()?.unwrap_or_default();
        let policy = extended(&board_policy, &added)
            .map_err(|why| StoreError::Damaged { path: store.path(RootsFile::NAME), why })?;
        Ok(Self {
            board_policy,
            store: store.clone(),
            added: Mutex::new(added),
            policy: watch::Sender::new(policy),
        })
    }

    /// They count for the models and versions that the board has none for.
    pub(crate) fn add_references(&self, references: Vec<Reference>) {
        self.policy.send_modify(|policy| {
            let mut extended = Policy::clone(policy);
            extended.references.extend(references.into_iter().filter(|new| !policy.references.contains(new)));
            *policy = Arc::new(extended);
        });
    }

    fn change(
        &self,
        edit: impl FnOnce(&mut RootsFile) -> Result<(), RootRefusal>,
    ) -> Result<(), RootRefusal> {
        let mut kept = lock(&self.added);
        let mut added = kept.clone();
        edit(&mut added)?;
        let current =
            Policy { references: self.policy.borrow().references.clone(), ..self.board_policy.clone() };
        let policy = extended(&current, &added).map_err(RootRefusal::Malformed)?;
        self.store.save(&added).map_err(|error| RootRefusal::NotStored(error.to_string()))?;
        *kept = added;
        self.policy.send_replace(policy);
        Ok(())
    }
}

impl TrustedRoots for Roots {
    fn list(&self) -> Vec<TrustedRoot> {
        let (all, built_in) = (self.policy.borrow().clone(), self.board_policy.roots.certificates());
        let roots = all.roots.certificates().iter().map(|der| named(der, built_in.contains(der)));
        // A later image may bring a root that had been added.
        let by_id: BTreeMap<_, _> = roots.map(|root| (root.id.clone(), root)).collect();
        by_id.into_values().collect()
    }

    fn add(&self, text: &str) -> Result<TrustedRoot, RootRefusal> {
        if text.len() > MAX_ROOT_BYTES {
            return Err(RootRefusal::Malformed(format!("it is over the limit of {MAX_ROOT_BYTES} bytes")));
        }
        let mut given = sideband_attest::Roots::default();
        given.add_pem(text).map_err(|why| RootRefusal::Malformed(why.to_string()))?;
        let [der] = given.certificates() else {
            return Err(RootRefusal::Malformed("it holds several certificates: add one at a time".into()));
        };
        let root = named(der, false);
        self.change(|added| {
            if self.list().iter().any(|known| known.id == root.id) {
                return Err(RootRefusal::AlreadyTrusted(root.id.clone()));
            }
            if added.roots.len() >= MAX_ADDED_ROOTS {
                return Err(RootRefusal::Full);
            }
            // Only the certificate is kept: the text may have come with a key.
            added.roots.insert(root.id.clone(), pem::encode(&pem::Pem::new("CERTIFICATE", root.der.clone())));
            Ok(())
        })?;
        Ok(root)
    }

    fn remove(&self, id: &str) -> Result<(), RootRefusal> {
        self.change(|added| added.roots.remove(id).map(drop).ok_or(RootRefusal::NotAdded))
    }
}
