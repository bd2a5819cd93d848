//! Records that name sensors, effecters and entities.

use super::Entity;
use crate::pldm::text::{AsciiZ, Utf16Z};
use crate::{Counted, layout};

layout! {
    pub struct Name { pub language_tag: AsciiZ, pub name: Utf16Z }
    /// One name, in several languages.
    pub struct Names { pub names: Counted<Name> }
    /// For a sensor or an effecter: one name for each member of a composite.
    pub struct MemberNames { pub terminus_handle: u16, pub id: u16, pub members: Counted<Names> }
    pub struct EntityNames { pub entity: Entity, pub shared_name_count: u8, pub names: Names }
}

impl Names {
    pub fn english(name: &str) -> Self {
        Self { names: Counted(vec![Name { language_tag: AsciiZ("en".into()), name: Utf16Z(name.into()) }]) }
    }

    /// The English name, or else the first.
    pub fn preferred(&self) -> Option<&str> {
        let names = || self.names.0.iter().filter(|name| !name.name.0.is_empty());
        let english = names().find(|name| name.language_tag.0.to_ascii_lowercase().starts_with("en"));
        english.or_else(|| names().next()).map(|name| name.name.0.as_str())
    }
}
