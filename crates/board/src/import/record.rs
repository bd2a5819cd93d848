//! The records under `Exposes` in an entity-manager file.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::knobs::parse_number;

/// Why a record is not carried over.
pub(super) type Reason = String;

/// Remembers which keys were read, so that the others can be listed.
pub(super) struct Record {
    fields: Map<String, Value>,
    read: RefCell<BTreeSet<String>>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Record>, String> {
    let text = without_comments(text.trim_start_matches('\u{feff}'))?;
    let boards = match serde_json::from_slice(&text).map_err(|error| error.to_string())? {
        Value::Array(boards) => boards,
        board => vec![board],
    };
    let mut records = Vec::new();
    for mut board in boards {
        let Some(Value::Array(exposed)) = board.get_mut("Exposes").map(Value::take) else {
            return Err("it has no list `Exposes`, so it is not an entity-manager configuration".into());
        };
        for (record, number) in exposed.iter().zip(1..) {
            let record = Record::new(record).filter(|it| it.text("Name").and(it.text("Type")).is_some());
            records.push(record.ok_or(format!("entry {number} of `Exposes` needs a `Name` and a `Type`"))?);
        }
    }
    Ok(records)
}

/// Comments become spaces, so that an error's line and column are the file's.
fn without_comments(text: &str) -> Result<Vec<u8>, String> {
    let (mut plain, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    let mut is_in_string = false;
    loop {
        let (length, is_comment) = match rest {
            [] => return Ok(plain),
            [b'\\', _, ..] if is_in_string => (2, false),
            [b'/', b'/', ..] if !is_in_string => {
                (rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len()), true)
            }
            [b'/', b'*', body @ ..] if !is_in_string => match body.windows(2).position(|it| it == b"*/") {
                Some(end) => (end + 4, true),
                None => {
                    let line = plain.split(|byte| *byte == b'\n').count();
                    return Err(format!("the comment that starts at line {line} has no end"));
                }
            },
            [byte, ..] => {
                is_in_string ^= *byte == b'"';
                (1, false)
            }
        };
        let (taken, after) = rest.split_at(length);
        plain.extend(taken.iter().map(|&byte| if is_comment && byte != b'\n' { b' ' } else { byte }));
        rest = after;
    }
}

impl Record {
    pub(super) fn new(value: &Value) -> Option<Self> {
        Some(Self { fields: value.as_object()?.clone(), read: RefCell::default() })
    }

    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        self.read.borrow_mut().insert(key.into());
        self.fields.get(key)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub(super) fn name(&self) -> &str {
        self.text("Name").unwrap_or_default()
    }

    pub(super) fn kind(&self) -> &str {
        self.text("Type").unwrap_or_default()
    }

    pub(super) fn list(&self, key: &str) -> Result<&[Value], Reason> {
        self.get(key).map_or(Ok(Default::default()), |it| {
            it.as_array().map(Vec::as_slice).ok_or(format!("`{key}` is not a list"))
        })
    }

    pub(super) fn texts(&self, key: &str) -> Result<Vec<&str>, Reason> {
        self.list(key)?
            .iter()
            .map(|it| it.as_str().ok_or(format!("`{key}` holds {it}, which is no text")))
            .collect()
    }

    pub(super) fn numbers(&self, key: &str) -> Result<Vec<f64>, Reason> {
        self.list(key)?.iter().map(|it| number(key, it)).collect()
    }

    pub(super) fn optional(&self, key: &str) -> Result<Option<f64>, Reason> {
        self.get(key).map(|it| number(key, it)).transpose()
    }

    pub(super) fn number(&self, key: &str) -> Result<f64, Reason> {
        self.optional(key)?.ok_or(format!("`{key}` is missing"))
    }

    pub(super) fn whole(&self, key: &str) -> Result<u16, Reason> {
        whole(key, self.number(key)?)
    }

    pub(super) fn unread(&self) -> Vec<&str> {
        self.fields.keys().filter(|key| !self.read.borrow().contains(*key)).map(String::as_str).collect()
    }
}

pub(super) fn whole(key: &str, number: f64) -> Result<u16, Reason> {
    let whole = number as u16;
    if f64::from(whole) == number {
        Ok(whole)
    } else {
        Err(format!("`{key}` is {number}, and not 0 to 65535"))
    }
}

/// entity-manager turns text such as `"0x4c"` into a number.
fn number(key: &str, value: &Value) -> Result<f64, Reason> {
    let number = match value.as_str().map(str::trim) {
        Some(text) if text.contains('$') => return Err(format!("`{key}` comes from probing, as {value}")),
        Some(text) => parse_number(text).map(|it| it as f64).or_else(|| text.parse().ok()),
        None => value.as_f64(),
    };
    number.filter(|it| it.is_finite()).ok_or_else(|| format!("`{key}` is {value}, which is no number"))
}
