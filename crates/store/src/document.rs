//! Versioned JSON files that old and new builds can share.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Access, Store, StoreError};

const VERSION_KEY: &str = "version";

/// A struct that is stored as one JSON object, beside a `version` key that the store adds.
///
/// Keys that this build does not know survive a save, at any depth of objects. So keep lists of
/// records as maps, and add a field without raising the version, with a default for older files.
pub trait Document: Serialize + DeserializeOwned {
    /// Its file in the state folder, such as `accounts.json`.
    const NAME: &'static str;
    /// Raised only when older builds must no longer read or write the file.
    const VERSION: u32;
    const ACCESS: Access = Access::Public;
}

/// A [`Document`] without its type, so that the daemon has one copy of the code below.
struct Format {
    name: &'static str,
    version: u32,
    access: Access,
    /// A file's fields, as this build understands them.
    understood: fn(&Value) -> Option<Value>,
}

impl Store {
    /// `None` if it was never saved.
    pub fn load<T: Document>(&self) -> Result<Option<T>, StoreError> {
        let stored = self.stored(T::NAME, T::VERSION)?;
        stored.map(|stored| T::deserialize(&stored).map_err(|why| self.damaged(T::NAME, &why))).transpose()
    }

    /// Refuses to overwrite a file of a newer version. A damaged file is replaced.
    pub fn save<T: Document>(&self, document: &T) -> Result<(), StoreError> {
        let understood = |stored: &Value| serde_json::to_value(&T::deserialize(stored).ok()?).ok();
        self.save_tree(
            &Format { name: T::NAME, version: T::VERSION, access: T::ACCESS, understood },
            serde_json::to_value(document).ok(),
        )
    }

    fn save_tree(&self, format: &Format, tree: Option<Value>) -> Result<(), StoreError> {
        let writer = self.writer()?;
        let Some(Value::Object(mut fields)) = tree else {
            return Err(self.damaged(format.name, &"it is not a JSON object"));
        };
        match self.stored(format.name, format.version) {
            Ok(Some(stored)) => {
                if let (Some(Value::Object(known)), Value::Object(stored)) =
                    ((format.understood)(&stored), stored)
                {
                    keep_unknown(stored, &known, &mut fields);
                }
            }
            Ok(None) | Err(StoreError::Damaged { .. }) => {}
            Err(error) => return Err(error),
        }
        fields.shift_insert(0, VERSION_KEY.into(), format.version.into());
        writer.replace(format.name, format!("{:#}\n", Value::Object(fields)).as_bytes(), format.access)
    }

    /// The file's object, without its version.
    fn stored(&self, name: &str, known: u32) -> Result<Option<Value>, StoreError> {
        let Some(bytes) = self.read(name)? else { return Ok(None) };
        let mut fields: Map<_, _> = serde_json::from_slice(&bytes).map_err(|why| self.damaged(name, &why))?;
        match fields.shift_remove(VERSION_KEY).as_ref().and_then(Value::as_u64) {
            None => Err(self.damaged(name, &"it has no integer \"version\"")),
            Some(found) if found > known.into() => {
                Err(StoreError::Newer { path: self.path(name), found, known })
            }
            Some(_) => Ok(Some(fields.into())),
        }
    }

    fn damaged(&self, name: &str, why: &dyn ToString) -> StoreError {
        StoreError::Damaged { path: self.path(name), why: why.to_string() }
    }
}

/// `known` is `stored` as this build understood it, so what it lacks is another build's. That tells an
/// unknown key from one that was just removed.
fn keep_unknown(stored: Map<String, Value>, known: &Map<String, Value>, new: &mut Map<String, Value>) {
    for (key, stored) in stored {
        match (stored, known.get(&key), new.get_mut(&key)) {
            (stored, None, None) => {
                new.insert(key, stored);
            }
            (Value::Object(stored), Some(Value::Object(known)), Some(Value::Object(new))) => {
                keep_unknown(stored, known, new);
            }
            (stored @ Value::Array(_), Some(known), Some(new)) if known == new => *new = stored,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Caps {
        slots: BTreeMap<String, Cap>,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Cap {
        watts: u32,
    }

    impl Document for Caps {
        const NAME: &'static str = "caps.json";
        const VERSION: u32 = 2;
    }

    fn store_holding(text: &str) -> (tempfile::TempDir, Store) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        assert_eq!(store.load::<Caps>().unwrap(), None);
        store.write(Caps::NAME, text.as_bytes(), Access::Public).unwrap();
        (folder, store)
    }

    #[test]
    fn unknown_keys_are_kept_and_removed_entries_are_not() {
        let old =
            json!({"version": 1, "later": [1], "slots": {"a": {"watts": 1, "by": "x"}, "b": {"watts": 2}}});
        let (_folder, store) = store_holding(&old.to_string());
        let mut caps: Caps = store.load().unwrap().unwrap();
        caps.slots.remove("b");
        caps.slots.insert("a".into(), Cap { watts: 700 });
        store.save(&caps).unwrap();
        let saved: Value = serde_json::from_slice(&store.read(Caps::NAME).unwrap().unwrap()).unwrap();
        assert_eq!(saved, json!({"version": 2, "later": [1], "slots": {"a": {"watts": 700, "by": "x"}}}));
    }

    #[test]
    fn a_newer_version_is_neither_read_nor_overwritten() {
        let text = r#"{"version": 3, "slots": {}}"#;
        let (_folder, store) = store_holding(text);
        assert!(matches!(store.load::<Caps>(), Err(StoreError::Newer { found: 3, known: 2, .. })));
        assert!(matches!(store.save(&Caps::default()), Err(StoreError::Newer { .. })));
        assert_eq!(store.read(Caps::NAME).unwrap().unwrap(), text.as_bytes());
    }

    #[test]
    fn a_damaged_file_is_named_and_can_be_replaced() {
        let (_folder, store) = store_holding("{\"version\": 2, \"slo");
        let error = store.load::<Caps>().unwrap_err().to_string();
        assert!(error.contains("caps.json is damaged") && error.contains("line 1"), "{error}");
        store.save(&Caps::default()).unwrap();
        assert_eq!(store.load().unwrap(), Some(Caps::default()));
    }
}
