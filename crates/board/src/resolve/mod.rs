//! Knobs, device tree and description, checked against each other, to the daemon's `Platform`.

mod accelerators;
mod eeprom;
mod fabrics;
mod flash;
mod gpios;
mod hardware;
mod host;
mod i2c;
mod quirks;
mod size;
mod thermal;
mod trust;
mod update;

pub(crate) use quirks::quirks;
use sideband_model::platform::{Hardware, Item, Sku};
pub(crate) use size::check_size;
pub(crate) use trust::attestation;
pub(crate) use update::update;

use crate::description::{Description, Key, Variant};
use crate::diagnostic::{Checked, Diagnostic, Report};
use crate::dts::Tree;
use crate::knobs::Knobs;
use crate::source::Span;
use crate::wiring::{I2c, Wiring};

/// The work on one SKU. An entry with a mistake is reported and left out, and so is whatever leans on it.
pub(crate) struct Resolver<'a> {
    knobs: &'a Knobs,
    tree: &'a Tree,
    wiring: &'a Wiring,
    i2c: I2c<'a>,
    description: &'a Description<'a>,
    report: &'a mut Report,
    /// I2C addresses that are in use although the dts does not list them.
    claims: Vec<i2c::Claim>,
}

pub(crate) struct Context<'a> {
    pub(crate) knobs: &'a Knobs,
    pub(crate) system: &'a str,
    /// Whether some SKU names an enclosure, so that the others stand alone.
    pub(crate) names_enclosure: bool,
    pub(crate) chassis_ids: &'a [(String, Span)],
}

pub(crate) fn resolve(
    context: &Context,
    variant: &Variant,
    tree: &Tree,
    wiring: &Wiring,
    report: &mut Report,
) -> (Sku, Hardware) {
    let description = &variant.description;
    let mut resolver = Resolver {
        knobs: context.knobs,
        tree,
        wiring,
        i2c: I2c::new(tree),
        description,
        report,
        claims: Vec::new(),
    };
    let hardware = resolver.hardware(context.chassis_ids);
    let chassis_id = variant.chassis_id.as_ref().map(|(id, _)| id.clone());
    let mut sku = Sku { chassis_id, hook: variant.hook.clone(), ..Sku::default() };
    resolver.accelerators(&mut sku);
    resolver.fabrics(&mut sku, &variant.removed);
    resolver.host(&mut sku, context.names_enclosure);
    resolver.thermal(&mut sku);
    resolver.check_dts_parts();
    resolver.check_addresses();
    resolver.check_consistency(&sku, context.system);
    (sku, hardware)
}

impl<'a> Resolver<'a> {
    /// Resolves each entry of a section that can be.
    fn section<Entry: serde::de::DeserializeOwned, T>(
        &mut self,
        section: &str,
        mut resolve: impl FnMut(&mut Self, Key<'a>, Entry) -> Checked<Option<T>>,
    ) -> Vec<T> {
        let entries = self.description.entries(section, self.report);
        let resolved = entries.into_iter().filter_map(|(key, entry)| {
            let resolved = resolve(self, key, entry);
            self.report.take(resolved).flatten()
        });
        resolved.collect()
    }

    fn undefined(&self, kind: &str, section: &str, name: &str, span: Span) -> Diagnostic {
        let error = Diagnostic::error(span, format!("no {kind} is named `{name}`"));
        let error =
            if self.report.is_full() { error } else { error.suggest(name, self.description.names(section)) };
        if error.help.is_empty() { error.help(format!("define it under `[{section}]`")) } else { error }
    }

    /// The checks that the daemon repeats when it loads `platform.json`.
    fn check_consistency(&mut self, sku: &Sku, system: &str) {
        let span = |item: &Item| {
            let entry = self.description.get(item.section).and_then(|section| section.get(&item.name));
            entry.map_or_else(|| self.description.span(), |entry| entry.at(item.key))
        };
        for problem in sku.problems(system) {
            let error = Diagnostic::error(span(&problem.item), problem.message).help(problem.remedy);
            self.report.add(
                problem.other.iter().fold(error, |error, other| error.related(span(other), "the other")),
            );
        }
    }
}
