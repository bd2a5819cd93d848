//! A request's JSON, taken apart by type. Each mistake gets the Base registry's message for it.
//!
//! A name such as `PowerLimitWatts/SetPoint` reaches into an object. Call [`Body::finish`] before changing anything.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sideband_service::{Notice, lock};

use crate::failure::Failure;
use crate::messages::{self, Message};

/// Of a value that an error quotes.
const MAX_QUOTED_CHARS: usize = 100;
const MAX_UNKNOWN_LISTED: usize = 16;

#[derive(Default)]
pub(crate) struct Body {
    fields: Value,
    purpose: Purpose,
    receipt: Arc<Mutex<Receipt>>,
}

#[derive(Default)]
pub(crate) enum Purpose {
    #[default]
    Create,
    Action(&'static str),
    Patch {
        resource: Value,
    },
}

/// What became of a body. It outlives the handler.
#[derive(Default)]
pub(crate) struct Receipt {
    /// For the audit log, so without secrets.
    pub(crate) taken: Map<String, Value>,
    /// What a PATCH could not set, for its answer.
    pub(crate) ignored: Vec<Notice>,
}

#[derive(Deserialize)]
pub(crate) struct Reference {
    #[serde(rename = "@odata.id")]
    pub(crate) uri: String,
}

impl Body {
    pub(crate) fn new(fields: Map<String, Value>, purpose: Purpose) -> Self {
        Self { fields: fields.into(), purpose, receipt: Arc::default() }
    }

    pub(crate) fn receipt(&self) -> Arc<Mutex<Receipt>> {
        self.receipt.clone()
    }

    /// Ask for an `Option` to accept null.
    pub(crate) fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        let Some(value) = self.value(name) else { return Ok(None) };
        let typed = T::deserialize(value).map_err(|_| match value {
            // A number, where another number would have done.
            Value::Number(_) if T::deserialize(Value::from(0)).is_ok() => self.out_of_range(name),
            _ => self.refuse(name, &messages::PROPERTY_TYPE, &messages::PARAMETER_TYPE),
        })?;
        lock(&self.receipt)
            .taken
            .insert(name.into(), if is_secret(name) { "(hidden)".into() } else { value.clone() });
        Ok(Some(typed))
    }

    pub(crate) fn required<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, Failure> {
        self.optional(name)?.ok_or_else(|| self.missing(name))
    }

    pub(crate) fn within(&mut self, name: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, Failure> {
        match self.optional(name)? {
            Some(number) if !range.contains(&number) => Err(self.out_of_range(name).with_detail(format!(
                "Give {} to {}.",
                range.start(),
                range.end()
            ))),
            number => Ok(number),
        }
    }

    /// Any number of a list of words.
    pub(crate) fn choices(&mut self, name: &str, choices: &[&str]) -> Result<Vec<String>, Failure> {
        let words: Vec<String> = self.optional(name)?.unwrap_or_default();
        let are_listed = words.iter().all(|word| choices.contains(&word.as_str()));
        are_listed.then_some(words).ok_or_else(|| {
            self.not_in_list(name).with_detail(format!("Give any of: {}.", choices.join(", ")))
        })
    }

    /// One of a list of words, as what it stands for.
    pub(crate) fn choice<T: Clone>(
        &mut self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Failure> {
        let Some(word) = self.optional::<String>(name)? else { return Ok(None) };
        let chosen = choices.iter().find(|(choice, _)| *choice == word).map(|(_, meaning)| meaning.clone());
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        chosen
            .map(Some)
            .ok_or_else(|| self.not_in_list(name).with_detail(format!("Give one of: {}.", words())))
    }

    /// Refuses whatever was not asked for. A PATCH that sets something else goes ahead, and its answer lists the rest.
    pub(crate) fn finish(&self) -> Result<(), Failure> {
        let mut left = Vec::new();
        self.list_untaken(&self.fields, "", &mut left);
        let refusals = left.iter().take(MAX_UNKNOWN_LISTED).map(|name| match &self.purpose {
            Purpose::Action(action) => messages::PARAMETER_UNKNOWN.with(&[action, &shortened(name)]),
            Purpose::Patch { resource, .. } if resource.pointer(&format!("/{name}")).is_some() => {
                messages::PROPERTY_NOT_WRITABLE.with(&[name])
            }
            _ => messages::PROPERTY_UNKNOWN.with(&[&shortened(name)]),
        });
        let mut receipt = lock(&self.receipt);
        match &self.purpose {
            Purpose::Patch { .. } if !receipt.taken.is_empty() => receipt.ignored = refusals.collect(),
            _ if !left.is_empty() => return Err(Failure::of_several(refusals.collect())),
            Purpose::Patch { .. } => return Err(Failure::bad_request(&messages::NO_OPERATION, &[])),
            _ => {}
        }
        Ok(())
    }

    /// For another service to judge. The audit log shows only values that cannot hold a secret.
    pub(crate) fn take_all(&mut self) -> Value {
        for (name, value) in self.fields.as_object().into_iter().flatten() {
            let text = format!("{name}{value}").to_ascii_lowercase();
            let is_risky = ["pass", "key", "token", "secret", "community", "certificate", "://"]
                .iter()
                .any(|it| text.contains(it));
            lock(&self.receipt)
                .taken
                .insert(name.clone(), if is_risky { "(hidden)".into() } else { value.clone() });
        }
        self.fields.take()
    }

    /// Adds a message to the answer of a PATCH.
    pub(crate) fn remark(&self, notice: Notice) {
        lock(&self.receipt).ignored.push(notice);
    }

    /// Has the audit log show what was taken from `other`, which came inside this request.
    pub(crate) fn adopt(&self, other: &Self) {
        lock(&self.receipt).taken.append(&mut lock(&other.receipt).taken);
    }

    /// Keeps a value that may hold a secret out of the audit log.
    pub(crate) fn hide(&self, name: &str) {
        lock(&self.receipt).taken.insert(name.into(), "(hidden)".into());
    }

    pub(crate) fn missing(&self, name: &str) -> Failure {
        match self.purpose {
            Purpose::Action(action) => Failure::bad_request(&messages::PARAMETER_MISSING, &[action, name]),
            _ => Failure::bad_request(&messages::PROPERTY_MISSING, &[name]),
        }
    }

    pub(crate) fn out_of_range(&self, name: &str) -> Failure {
        self.refuse(name, &messages::PROPERTY_OUT_OF_RANGE, &messages::PARAMETER_OUT_OF_RANGE)
    }

    pub(crate) fn not_in_list(&self, name: &str) -> Failure {
        self.refuse(name, &messages::PROPERTY_NOT_IN_LIST, &messages::PARAMETER_NOT_IN_LIST)
    }

    pub(crate) fn malformed(&self, name: &str) -> Failure {
        self.refuse(name, &messages::PROPERTY_FORMAT, &messages::PARAMETER_FORMAT)
    }

    /// Does not quote the value.
    pub(crate) fn invalid(&self, name: &str) -> Failure {
        match self.purpose {
            Purpose::Action(action) => {
                Failure::bad_request(&messages::PARAMETER_VALUE_ERROR, &[name, action])
            }
            _ => Failure::bad_request(&messages::PROPERTY_VALUE_ERROR, &[name]),
        }
    }

    fn value(&self, name: &str) -> Option<&Value> {
        name.split('/').try_fold(&self.fields, |object, key| object.get(key))
    }

    fn refuse(&self, name: &str, of_property: &'static Message, of_parameter: &'static Message) -> Failure {
        let value = match self.value(name) {
            _ if is_secret(name) => return self.invalid(name),
            Some(Value::String(text)) => shortened(text),
            other => shortened(&other.unwrap_or_default().to_string()),
        };
        match self.purpose {
            Purpose::Action(action) => Failure::bad_request(of_parameter, &[&value, name, action]),
            _ => Failure::bad_request(of_property, &[&value, name]),
        }
    }

    fn list_untaken(&self, object: &Value, prefix: &str, left: &mut Vec<String>) {
        // OData's annotations, such as `@odata.type`, are to be ignored.
        for (key, value) in
            object.as_object().into_iter().flatten().filter(|(key, _)| !key.contains("@odata."))
        {
            let name = format!("{prefix}{key}");
            if lock(&self.receipt).taken.contains_key(&name) {
            } else if value.is_object() && self.is_known_object(&name) {
                self.list_untaken(value, &format!("{name}/"), left);
            } else {
                left.push(name);
            }
        }
    }

    fn is_known_object(&self, name: &str) -> bool {
        let in_resource =
            |resource: &Value| resource.pointer(&format!("/{name}")).is_some_and(Value::is_object);
        lock(&self.receipt)
            .taken
            .keys()
            .any(|taken| taken.strip_prefix(name).is_some_and(|rest| rest.starts_with('/')))
            || matches!(&self.purpose, Purpose::Patch { resource, .. } if in_resource(resource))
    }
}

/// Whether a property's value must stay out of errors and logs.
fn is_secret(name: &str) -> bool {
    ["Password", "Key", "Community", "CommunityStrings"].iter().any(|end| name.ends_with(end))
        || matches!(name, "HttpHeaders" | "CertificateString" | "Token")
}

pub(crate) fn shortened(text: &str) -> String {
    clipped(text, MAX_QUOTED_CHARS)
}

pub(crate) fn clipped(text: &str, max_chars: usize) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() { start + "…" } else { start }
}
