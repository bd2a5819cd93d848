//! SKUs: `[[skus]]` laid over the base, and the list in `config.json`.

use std::path::Path;

use serde::Deserialize;
use sideband_model::platform::{is_chassis_id, is_file_name};
use toml::de::{DeTable, DeValue};

use super::entries::SkuHeader;
use super::{Description, Key};
use crate::diagnostic::{Checked, Diagnostic, Report};
use crate::source::{Sources, Span};

const MAX_SKUS: usize = 64;
/// Each SKU is a copy of the base, which on a real board has under a thousand values.
const MAX_COPIED_VALUES: usize = 500_000;

/// One SKU, or the base where that is the default.
pub(crate) struct Variant<'a> {
    pub(crate) chassis_id: Option<(String, Span)>,
    pub(crate) dts: Option<(String, Span)>,
    pub(crate) hook: Option<String>,
    /// What it lacks of the base, such as `slots.SLOT_2`.
    pub(crate) removed: Vec<String>,
    pub(crate) description: Description<'a>,
}

/// The default comes first.
pub(crate) fn variants<'a>(
    base: &'a Description<'a>,
    folder: &Path,
    sources: &mut Sources,
    report: &mut Report,
) -> Vec<Variant<'a>> {
    let mut bare = base.clone();
    bare.table.remove("skus");
    let plain = |chassis_id| Variant {
        chassis_id,
        dts: None,
        hook: None,
        removed: Vec::new(),
        description: bare.clone(),
    };
    let listed = listed_skus(folder, sources, report);
    let count = base.get("skus").into_iter().flat_map(Key::items).count().max(listed.len()).min(MAX_SKUS);
    if count * bare.table.values().map(|value| count_values(value.as_ref())).sum::<usize>()
        > MAX_COPIED_VALUES
    {
        let message =
            format!("the SKUs copy more than the limit of {MAX_COPIED_VALUES} values from the base");
        report.add(Diagnostic::error(base.span(), message));
        return vec![plain(None)];
    }
    let mut variants = Vec::new();
    let mut default: Option<(usize, Span)> = None;
    if let Some(skus) = base.get("skus").filter(|skus| !skus.value.as_ref().is_array()) {
        let error = Diagnostic::error(skus.name_span(), "`skus` must be a list of tables");
        report.add(error.help("start each with `[[skus]]`, and give it a `chassis_id`"));
    }
    for key in base.get("skus").into_iter().flat_map(Key::items).take(MAX_SKUS + 1) {
        let Some(header) = key.read::<SkuHeader>(report) else { continue };
        let mut variant = plain(Some((header.chassis_id, key.at("chassis_id"))));
        variant.dts = header.dts.map(|dts| (dts, key.at("dts")));
        variant.hook = header.hook.and_then(|hook| report.take(existing_hook(hook, key.at("hook"), folder)));
        for (path, item) in
            header.remove.iter().flatten().zip(key.get("remove").into_iter().flat_map(Key::items))
        {
            report.take(remove(&mut variant.description.table, path, item.span()));
        }
        key.value
            .as_ref()
            .as_table()
            .into_iter()
            .for_each(|table| overlay(&mut variant.description.table, table));
        if header.default == Some(true)
            && let Some((_, first)) = default.replace((variants.len(), key.at("default")))
        {
            report.add(
                Diagnostic::error(key.at("default"), "two SKUs are the default").related(first, "the other"),
            );
        }
        variant.removed = header.remove.unwrap_or_default();
        variants.push(variant);
    }
    // An ID may be in both files, so that `[[skus]]` can add differences to a SKU that config.json lists.
    let mut unlisted: Vec<usize> = (0..variants.len()).collect();
    for (id, span, hook) in listed.into_iter().take(MAX_SKUS + 1) {
        let agrees = |it: &Variant| {
            it.chassis_id.as_ref().is_some_and(|(own, _)| *own == id)
                && (it.hook.is_none() || hook.is_none() || it.hook == hook)
        };
        let twin = unlisted.iter().position(|index| variants.get(*index).is_some_and(agrees));
        match twin.and_then(|twin| variants.get_mut(unlisted.remove(twin))) {
            Some(twin) => twin.hook = twin.hook.take().or(hook),
            None => variants.push(Variant { hook, ..plain(Some((id, span))) }),
        }
    }
    check_ids(&variants, report);
    let first = default.map_or_else(|| plain(None), |(index, _)| variants.remove(index));
    std::iter::once(first).chain(variants).take(MAX_SKUS + 1).collect()
}

fn count_values(value: &DeValue) -> usize {
    let entries = value.as_table().into_iter().flat_map(DeTable::values);
    let inner = entries.chain(value.as_array().into_iter().flatten());
    1 + inner.map(|value| count_values(value.as_ref())).sum::<usize>()
}

fn check_ids(variants: &[Variant], report: &mut Report) {
    let ids: Vec<_> = variants.iter().filter_map(|variant| variant.chassis_id.as_ref()).collect();
    for (index, (id, span)) in ids.iter().enumerate() {
        let error = |message| Diagnostic::error(span.clone(), message);
        if index == MAX_SKUS {
            report.add(error(format!("there are more than the limit of {MAX_SKUS} SKUs")));
        } else if !is_chassis_id(id) {
            let help = "it goes into a boot script, so use up to 64 letters, digits, `_`, `-` and `.`";
            report.add(error(format!("`{id}` cannot be a chassis ID")).help(help));
        } else if let Some((_, first)) = ids.iter().take(index).find(|(earlier, _)| earlier == id) {
            let error =
                error(format!("the chassis ID `{id}` is repeated")).related(first.clone(), "first used here");
            report.add(error.help("each SKU needs an ID of its own"));
        }
    }
}

fn existing_hook(hook: String, span: Span, folder: &Path) -> Checked<String> {
    let hooks = crate::source::file_names(&folder.join("hooks"));
    if !is_file_name(&hook) {
        let error = Diagnostic::error(span, format!("the hook `{hook}` is not a plain file name"));
        error.help("name one file in the board's `hooks/`, with no folder and no arguments").into()
    } else if !hooks.contains(&hook) {
        Diagnostic::error(span, format!("there is no `hooks/{hook}` in the board's folder"))
            .suggest(&hook, hooks)
            .into()
    } else {
        Ok(hook)
    }
}

/// Tables merge key by key. Anything else is replaced whole.
fn overlay<'a>(base: &mut DeTable<'a>, differences: &DeTable<'a>) {
    for (key, value) in differences {
        match (base.get_mut(key).map(|old| old.get_mut()), value.as_ref()) {
            (Some(DeValue::Table(old)), DeValue::Table(new)) => overlay(old, new),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

fn remove(table: &mut DeTable, path: &str, span: Span) -> Checked<()> {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    match (table.get_mut(name).map(|value| value.get_mut()), rest) {
        (Some(_), None) => {
            table.remove(name);
            Ok(())
        }
        (Some(DeValue::Table(inner)), Some(rest)) => remove(inner, rest, span),
        _ => Diagnostic::error(span, format!("the base has no `{name}` to remove"))
            .suggest(name, table.keys().map(|key| key.get_ref()))
            .help("name it with its section, as in `slots.SLOT_2`")
            .into(),
    }
}

/// Each entry of `config.json`: its ID, where that is, and its hook.
fn listed_skus(
    folder: &Path,
    sources: &mut Sources,
    report: &mut Report,
) -> Vec<(String, Span, Option<String>)> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Listed {
        chassisid: String,
        run: Option<String>,
    }
    let path = folder.join("config.json");
    let Some(file) = path.exists().then(|| sources.text(&path, report)).flatten() else { return Vec::new() };
    let listed = match file.text.trim_start().starts_with('{') {
        true => serde_json::from_str(&file.text).map(|one| vec![one]),
        false => serde_json::from_str::<Vec<Listed>>(&file.text),
    };
    let listed = listed.unwrap_or_else(|error| {
        let span = file.line_span(error.line());
        let has_comment = ["//", "/*"].iter().any(|mark| span.line_text().contains(mark));
        let mut error = Diagnostic::syntax(span, format!("this is not a list of SKUs: {error}"));
        if has_comment {
            error = error.help("JSON has no comments");
        }
        report.add(error.help(r#"write [ { "chassisid": "ID", "run": "hook.sh" }, ... ]"#));
        Vec::new()
    });
    // serde_json keeps no positions, but each entry has this key exactly once.
    let mut places = file.text.match_indices("\"chassisid\"").map(|(at, key)| file.span(at..at + key.len()));
    let entry = |Listed { chassisid, run }| {
        let span = places.next().unwrap_or_else(|| file.whole());
        let hook = run
            .filter(|run| !run.is_empty())
            .and_then(|run| report.take(existing_hook(run, span.clone(), folder)));
        (chassisid, span, hook)
    };
    listed.into_iter().map(entry).collect()
}
