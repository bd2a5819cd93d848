//! Reading a request's body as one JSON object.

use std::collections::HashSet;
use std::fmt;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderMap};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::failure::Failure;
use crate::messages;

/// A chain of RSA certificates and its key fit.
const MAX_BODY_BYTES: usize = 32 * 1024;
const MAX_DEPTH: usize = 16;
/// The second is what `curl -d` calls everything.
const JSON_TYPES: [&str; 2] = ["application/json", "application/x-www-form-urlencoded"];

/// No body is an empty object.
pub(super) async fn read_object(headers: &HeaderMap, body: Incoming) -> Result<Map<String, Value>, Failure> {
    let too_large = || Failure::too_large(MAX_BODY_BYTES);
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let bytes = match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(collected) => collected.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(_) => return Err(Failure::bad_request(&messages::UNRECOGNIZED_BODY, &[])),
    };
    let media_type =
        headers.get(CONTENT_TYPE).map(|header| super::media_type(header.to_str().unwrap_or_default()));
    if bytes.is_empty() {
        Ok(Map::new())
    } else if media_type
        .is_some_and(|theirs| !JSON_TYPES.iter().any(|ours| ours.eq_ignore_ascii_case(theirs)))
    {
        Err(Failure::bad_header(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Type", "Send application/json."))
    } else {
        parse_object(&bytes)
    }
}

pub(crate) fn parse_object(bytes: &[u8]) -> Result<Map<String, Value>, Failure> {
    match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes) {
        [] => Ok(Map::new()),
        text => parse(text),
    }
}

fn parse(bytes: &[u8]) -> Result<Map<String, Value>, Failure> {
    let mut flaw = None;
    let checked =
        Shape { depth: 0, flaw: &mut flaw }.deserialize(&mut serde_json::Deserializer::from_slice(bytes));
    // The parser's own message may quote the body, which may hold a password.
    checked.and_then(|()| serde_json::from_slice(bytes)).map_err(|error| {
        let failure = flaw.unwrap_or_else(|| Failure::bad_request(&messages::MALFORMED_JSON, &[]));
        failure.with_detail(format!("See line {}, column {}.", error.line(), error.column()))
    })
}

/// Finds deep nesting, and a property that is given twice, of which a parser would silently keep one.
struct Shape<'a> {
    depth: usize,
    flaw: &'a mut Option<Failure>,
}

impl Shape<'_> {
    fn inside(&mut self) -> Shape<'_> {
        Shape { depth: self.depth + 1, flaw: self.flaw }
    }

    /// For the start of an object or an array.
    fn check_depth<E: de::Error>(&mut self) -> Result<(), E> {
        if self.depth < MAX_DEPTH {
            return Ok(());
        }
        let failure = Failure::bad_request(&messages::UNRECOGNIZED_BODY, &[]);
        self.refuse(failure.with_detail(format!("It nests deeper than {MAX_DEPTH} levels.")))
    }

    fn refuse<E: de::Error>(&mut self, failure: Failure) -> Result<(), E> {
        *self.flaw = Some(failure);
        Err(E::custom("flawed"))
    }
}

impl<'de> DeserializeSeed<'de> for Shape<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($type:ty)?))*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Shape<'_> {
    type Value = ();

    accept!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.check_depth::<A::Error>()?;
        while items.next_element_seed(self.inside())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        self.check_depth::<A::Error>()?;
        let mut seen = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            if let Some(twice) = seen.replace(key) {
                return self.refuse(Failure::bad_request(&messages::PROPERTY_DUPLICATE, &[&twice]));
            }
            fields.next_value_seed(self.inside())?;
        }
        Ok(())
    }
}
