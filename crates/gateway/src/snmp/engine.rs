//! The engine's ID and its count of starts, which together make an old packet useless (RFC 3414 section 2.2).

use async_snmp::{AuthoritativeEngine, PersistedAuthoritativeEngine};
use serde::{Deserialize, Serialize};
use sideband_store::{Document, Store};

use super::Failure;
use crate::Parts;

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(with = "hex")]
    id: Vec<u8>,
    boots: u32,
}

impl Document for Stored {
    const NAME: &'static str = "snmp-engine.json";
    const VERSION: u32 = 1;
}

/// Fails unless the flash takes the new count.
pub(super) async fn start(parts: &Parts, uuid: [u8; 16]) -> Result<AuthoritativeEngine, Failure> {
    /// RFC 3411's format for octets that the administrator assigns.
    const OCTETS: u8 = 5;
    let enterprise = (0x8000_0000 | super::system::enterprise(parts)).to_be_bytes();
    let (store, first_id) = (parts.store.clone(), [&enterprise[..], &[OCTETS], &uuid].concat());
    tokio::task::spawn_blocking(move || count_start(store, first_id)).await?
}

fn count_start(store: Store, first_id: Vec<u8>) -> Result<AuthoritativeEngine, Failure> {
    let stored = store.load::<Stored>()?;
    let save = move |engine: &PersistedAuthoritativeEngine| {
        store.save(&Stored { id: engine.engine_id().into(), boots: engine.engine_boots() })
    };
    Ok(match stored {
        Some(Stored { id, boots }) => {
            AuthoritativeEngine::restart(PersistedAuthoritativeEngine::new(id, boots)?, save)?
        }
        None => AuthoritativeEngine::install(first_id, save)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_stays_and_each_start_is_counted() {
        let folder = tempfile::tempdir().unwrap();
        for boots in 1..=3 {
            let engine = count_start(Store::open(folder.path()).unwrap(), vec![boots; 8]).unwrap();
            assert_eq!((engine.engine_id(), engine.engine_boots()), (&[1; 8][..], boots.into()));
        }
    }
}
