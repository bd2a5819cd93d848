//! The JSON Schema of `platform.toml`. It is also what tells a known key from an unknown one.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};
use toml::de::DeValue;

use super::entries::{File, Gpio, LedGroup};
use super::roles::{GPIO_ROLES, LED_ROLES};
use crate::diagnostic::{Diagnostic, Report, quoted};
use crate::source::Span;

pub fn platform_schema() -> Value {
    let generator =
        SchemaSettings::draft07().with_transform(RecursiveTransform(fit_to_toml)).into_generator();
    generator.into_root_schema_for::<File>().to_value()
}

/// A SKU may give any key without the others, and TOML has no null.
fn fit_to_toml(schema: &mut Schema) {
    schema.remove("required");
    schema.remove("format");
    if let Some(Value::Array(mut choices)) = schema.remove("anyOf") {
        choices.truncate(1);
        schema.insert("allOf".to_owned(), choices.into());
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(kind) = schema.get_mut("type")
        && let Some(first) = kind.get(0).cloned()
    {
        *kind = first;
    }
}

pub(super) fn gpio_roles(generator: &mut SchemaGenerator) -> Schema {
    closed_table(GPIO_ROLES.iter().map(|role| {
        let mut schema = generator.subschema_for::<Gpio>();
        let direction = if role.is_output { "Output" } else { "Input" };
        schema.insert("description".to_owned(), format!("{direction}. {}", role.help).into());
        (role.key, schema)
    }))
}

pub(super) fn led_roles(generator: &mut SchemaGenerator) -> Schema {
    closed_table(LED_ROLES.iter().map(|(_, key)| (*key, generator.subschema_for::<LedGroup>())))
}

fn closed_table(keys: impl Iterator<Item = (&'static str, Schema)>) -> Schema {
    let properties: Map<_, _> = keys.map(|(key, schema)| (key.to_owned(), schema.to_value())).collect();
    json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
}

/// Reports what a deserializer would let through: unknown keys, and numbers that JSON cannot hold.
pub(super) fn check(file: &DeValue, span: &Span, report: &mut Report) {
    let root = platform_schema();
    check_value(file, span, &root, &root, report);
}

fn check_value(value: &DeValue, span: &Span, schema: &Value, root: &Value, report: &mut Report) {
    let schema = schema.pointer("/allOf/0").unwrap_or(schema);
    let target = schema.get("$ref").and_then(|target| root.pointer(target.as_str()?.strip_prefix('#')?));
    let schema = target.unwrap_or(schema);
    match value {
        DeValue::Table(table) if schema.get("type").is_some_and(|kind| kind == "object") => {
            let known = schema.get("properties").and_then(Value::as_object);
            let others = schema.get("additionalProperties").filter(|others| others.is_object());
            for (key, value) in table {
                match known.and_then(|known| known.get(key.as_ref().as_ref())).or(others) {
                    Some(schema) => {
                        check_value(value.as_ref(), &span.file.span(value.span()), schema, root, report)
                    }
                    None => report.add(unknown_key(key.as_ref(), span.file.span(key.span()), known)),
                }
            }
        }
        DeValue::Array(items) => {
            let schema = schema.get("items").unwrap_or(schema);
            items.iter().for_each(|item| {
                check_value(item.as_ref(), &span.file.span(item.span()), schema, root, report)
            });
        }
        DeValue::Float(number) if !number.as_str().parse().is_ok_and(f64::is_finite) => {
            report.add(Diagnostic::error(span.clone(), "this number is not finite"));
        }
        _ => {}
    }
}

fn unknown_key(key: &str, span: Span, known: Option<&Map<String, Value>>) -> Diagnostic {
    let known: Vec<_> = known.into_iter().flat_map(Map::keys).collect();
    let error = Diagnostic::error(span, format!("unknown key `{key}`")).suggest(key, &known);
    if error.help.is_empty() {
        error.help(format!("the keys here are {}", quoted(&known, ", ")))
    } else {
        error
    }
}
