//! Baseboards: names that fit a URI, addresses, and the loops that follow them.

use super::{Problems, item};
use crate::platform::{Baseboard, EVERY_BASEBOARD, MAX_BASEBOARDS, Sku};

pub(super) fn check(sku: &Sku, problems: &mut Problems) {
    for (index, Baseboard { name, url, .. }) in sku.baseboards.iter().enumerate() {
        let mut refuse = |key, fault: &str, remedy: &str| {
            problems.add(item("baseboards", name, key), format!("the baseboard `{name}` {fault}"), remedy);
        };
        if !Baseboard::is_name(name) {
            refuse("", "has a name that cannot be used", "use 1 to 16 ASCII letters, digits and `-`");
        }
        if !Baseboard::is_url(url) {
            refuse("url", "has a URL that cannot be used", "write https://HOST or https://HOST:PORT");
        }
        if index == MAX_BASEBOARDS {
            refuse("", "is one too many", &format!("the limit is {MAX_BASEBOARDS}"));
        }
    }
    let urls = sku.baseboards.iter().map(|it| (&it.url, item("baseboards", &it.name, "url")));
    problems.unique(urls, |_| "the same URL".to_owned());
    for zone in &sku.zones {
        for name in zone.loops.iter().flat_map(|control| &control.baseboards) {
            if name != EVERY_BASEBOARD && !sku.baseboards.iter().any(|baseboard| baseboard.name == *name) {
                problems.undefined(item("zones", &zone.name, "loops"), "baseboard", name);
            }
        }
    }
}
