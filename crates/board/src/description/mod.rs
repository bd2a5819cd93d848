//! `platform.toml`, as a tree that keeps its positions, so that a SKU can be laid over the base.

pub(crate) mod entries;
pub(crate) mod roles;
mod schema;
mod skus;

use std::sync::Arc;

pub use schema::platform_schema;
use serde::de::DeserializeOwned;
pub(crate) use skus::{Variant, variants};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::diagnostic::{Diagnostic, Report};
use crate::source::{SourceFile, Span};

const VERSION: u32 = 1;
const MAX_ENTRIES: usize = 1024;
/// Of a larger file, only the first syntax error is looked for: each byte may be one, and each takes memory.
const MAX_RECOVERED_BYTES: usize = 256 << 10;

/// The whole file, or a SKU's view of it.
#[derive(Clone)]
pub(crate) struct Description<'a> {
    file: &'a Arc<SourceFile>,
    table: DeTable<'a>,
}

/// One value of the file, under its key.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    file: &'a Arc<SourceFile>,
    key: &'a Spanned<std::borrow::Cow<'a, str>>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Description<'a> {
    pub(crate) fn parse(file: &'a Arc<SourceFile>, report: &mut Report) -> Option<Self> {
        let table = match DeTable::parse(&file.text) {
            Ok(table) => table.into_inner(),
            Err(first) => {
                report_syntax(file, first, report);
                return None;
            }
        };
        let description = Self { file, table };
        if let Some(key) = description.get("version")
            && let Some(version) = key.read::<u32>(report).filter(|version| *version != VERSION)
        {
            let message = format!("this file has version {version}, and this tool reads version {VERSION}");
            report.add(
                Diagnostic::error(key.span(), message)
                    .help("use the release of `sideband` that it was written for"),
            );
            return None;
        }
        schema::check(&DeValue::Table(description.table.clone()), &file.whole(), report);
        Some(description)
    }

    pub(crate) fn get(&self, name: &str) -> Option<Key<'_>> {
        self.table.get_key_value(name).map(|(key, value)| Key { file: self.file, key, value })
    }

    pub(crate) fn span(&self) -> Span {
        self.file.whole()
    }

    /// The names in a section, also of entries that have mistakes.
    pub(crate) fn names(&self, section: &str) -> Vec<&str> {
        self.get(section).into_iter().flat_map(Key::children).map(Key::name).take(MAX_ENTRIES).collect()
    }

    /// The entries of a section that can be read, in the file's order.
    pub(crate) fn entries<T: DeserializeOwned>(
        &self,
        section: &str,
        report: &mut Report,
    ) -> Vec<(Key<'_>, T)> {
        let Some(key) = self.get(section) else { return Vec::new() };
        if !key.value.as_ref().is_table() {
            let error =
                Diagnostic::error(key.name_span(), format!("`{section}` must be a table of named entries"));
            report.add(error.help(format!("write `[{section}]`, and then `NAME = {{ ... }}` for each")));
        }
        if let Some(extra) = key.children().nth(MAX_ENTRIES) {
            report.add(Diagnostic::error(
                extra.name_span(),
                format!("`{section}` has more than the limit of {MAX_ENTRIES} entries"),
            ));
        }
        key.children().take(MAX_ENTRIES).filter_map(|entry| Some((entry, entry.read(report)?))).collect()
    }
}

impl<'a> Key<'a> {
    pub(crate) fn name(self) -> &'a str {
        self.key.as_ref()
    }

    pub(crate) fn name_span(self) -> Span {
        self.file.span(self.key.span())
    }

    pub(crate) fn span(self) -> Span {
        self.file.span(self.value.span())
    }

    fn children(self) -> impl Iterator<Item = Key<'a>> {
        self.value.as_ref().as_table().into_iter().flatten().map(move |(key, value)| Key {
            key,
            value,
            ..self
        })
    }

    pub(crate) fn get(self, name: &str) -> Option<Key<'a>> {
        self.value.as_ref().as_table()?.get_key_value(name).map(|(key, value)| Key { key, value, ..self })
    }

    /// The items of an array, each under the array's key.
    pub(crate) fn items(self) -> impl Iterator<Item = Key<'a>> {
        self.value.as_ref().as_array().into_iter().flatten().map(move |value| Key { value, ..self })
    }

    pub(crate) fn as_str(self) -> Option<&'a str> {
        self.value.as_ref().as_str()
    }

    /// Where one of its keys is set, or else where it is named.
    pub(crate) fn at(self, name: &str) -> Span {
        self.get(name).map_or_else(|| self.name_span(), Key::span)
    }

    pub(crate) fn read<T: DeserializeOwned>(self, report: &mut Report) -> Option<T> {
        let value = T::deserialize(ValueDeserializer::from(self.value.clone()));
        value.map_err(|error| report.add(toml_error(self.file, &error))).ok()
    }
}

/// One error for each line that has any.
fn report_syntax(file: &Arc<SourceFile>, first: toml::de::Error, report: &mut Report) {
    let mut errors = match file.text.len() {
        ..=MAX_RECOVERED_BYTES => DeTable::parse_recoverable(&file.text).1,
        _ => vec![first],
    };
    let line = |error: &toml::de::Error| file.span(error.span()?).line();
    errors.sort_by_cached_key(line);
    errors.dedup_by_key(|error| line(error));
    errors.iter().for_each(|error| report.add(toml_error(file, error)));
}

fn toml_error(file: &Arc<SourceFile>, error: &toml::de::Error) -> Diagnostic {
    // Serde speaks of Rust's types.
    const WORDS: [(&str, &str); 9] = [
        ("a nonzero u32", "a whole number from 1 to 4294967295"),
        ("expected u8", "expected a whole number from 0 to 255"),
        ("expected u32", "expected a whole number from 0 to 4294967295"),
        ("expected usize", "expected a whole number, 0 or more"),
        ("expected f64", "expected a number"),
        ("expected struct ", "expected a table, { key = value }, for this "),
        ("a sequence", "a list in [ ]"),
        ("missing field", "missing key"),
        ("unknown variant", "unknown value"),
    ];
    let message =
        WORDS.iter().fold(error.message().to_owned(), |message, (rust, plain)| message.replace(rust, plain));
    Diagnostic::syntax(error.span().map_or_else(|| file.whole(), |range| file.span(range)), message)
}
