//! The links between slots.

use std::collections::HashSet;
use std::str::FromStr;

use sideband_model::platform::{Fabric, LinkEnd, Sku};

use super::Resolver;
use crate::description::{Key, entries};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

impl Resolver<'_> {
    /// A link to a slot that is not there is left out, so that a slot can be taken off a board in one line.
    pub(super) fn fabrics(&mut self, sku: &mut Sku, removed: &[String]) {
        let defined = self.description.names("slots");
        let lacks_all = removed.iter().any(|path| path == "slots");
        let lacking = removed.iter().filter_map(|path| path.strip_prefix("slots."));
        let mut known: HashSet<String> = defined.iter().copied().chain(lacking).map(Into::into).collect();
        sku.fabrics = self.section("fabrics", |this, key, entry: entries::Fabric| {
            let mut end = |place: Key| {
                let end: LinkEnd = this.parsed(place.as_str()?, place.span(), "a port")?;
                if !lacks_all && !this.report.is_full() && known.insert(end.slot.clone()) {
                    let message = format!("no slot is named `{}`, so its links are left out", end.slot);
                    this.report.add(Diagnostic::warning(place.span(), message).suggest(&end.slot, &defined));
                }
                Some(end)
            };
            let mut links = Vec::with_capacity(entry.links.len());
            for pair in key.get("links").into_iter().flat_map(Key::items) {
                let ends: Vec<_> = pair.items().map(&mut end).collect();
                match <[_; 2]>::try_from(ends) {
                    Ok([Some(one), Some(other)]) => links.push([one, other]),
                    Ok(_) => {}
                    Err(_) => return Diagnostic::error(pair.span(), "a link has two ends").into(),
                }
            }
            Ok(Some(Fabric { name: key.name().to_owned(), protocol: entry.protocol.into(), links }))
        });
        sku.drop_loose_ends();
    }

    pub(super) fn parsed<T: FromStr<Err = &'static str>>(
        &mut self,
        text: &str,
        span: Span,
        what: &str,
    ) -> Option<T> {
        let refuse =
            |help| self.report.add(Diagnostic::error(span, format!("`{text}` is not {what}")).help(help));
        text.parse().map_err(refuse).ok()
    }
}
