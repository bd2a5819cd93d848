//! The chassis, board and product areas (sections 10 to 12).

use super::{Date, Field};

/// What the three areas share: named fields in a fixed order, then custom ones.
pub trait InfoArea {
    fn fields(&self) -> Vec<(&'static str, &Field)>;
    fn fields_mut(&mut self) -> Vec<(&'static str, &mut Field)>;
    fn custom(&self) -> &[Field];
    fn custom_mut(&mut self) -> &mut Vec<Field>;
}

macro_rules! info_area {
    ($name:ident { $($lead:ident: $kind:ty),* } [$($field:ident),*]) => {
        #[derive(Debug, Clone, PartialEq, Eq, Default)]
        pub struct $name {
            $(pub $lead: $kind,)*
            $(pub $field: Field,)*
            pub custom: Vec<Field>,
        }

        impl InfoArea for $name {
            fn fields(&self) -> Vec<(&'static str, &Field)> {
                vec![$((stringify!($field), &self.$field)),*]
            }

            fn fields_mut(&mut self) -> Vec<(&'static str, &mut Field)> {
                vec![$((stringify!($field), &mut self.$field)),*]
            }

            fn custom(&self) -> &[Field] {
                &self.custom
            }

            fn custom_mut(&mut self) -> &mut Vec<Field> {
                &mut self.custom
            }
        }
    };
}

info_area!(ChassisArea { kind: ChassisType } [part_number, serial_number]);
info_area!(BoardArea { language: Language, date: Date } [manufacturer, name, serial_number, part_number, file_id]);
info_area!(ProductArea { language: Language } [manufacturer, name, part_number, version, serial_number, asset_tag, file_id]);

/// A code from section 15. Text in any language but English is UTF-16.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Language(pub u8);

impl Language {
    pub const ENGLISH: Self = Self(25);

    /// Whether text in the field of this name is UTF-16. Identifiers are always read as English.
    pub(super) fn is_wide(self, field: &str) -> bool {
        !matches!(self.0, 0 | 25) && !matches!(field, "serial_number" | "file_id")
    }
}

impl Default for Language {
    fn default() -> Self {
        Self::ENGLISH
    }
}

crate::codes! {
    /// SMBIOS's enclosure types.
    pub struct ChassisType(u8) {
        OTHER = 0x01 "Other",
        UNKNOWN = 0x02 "Unknown",
        DESKTOP = 0x03 "Desktop",
        LOW_PROFILE_DESKTOP = 0x04 "Low Profile Desktop",
        PIZZA_BOX = 0x05 "Pizza Box",
        MINI_TOWER = 0x06 "Mini Tower",
        TOWER = 0x07 "Tower",
        PORTABLE = 0x08 "Portable",
        LAPTOP = 0x09 "Laptop",
        NOTEBOOK = 0x0a "Notebook",
        HAND_HELD = 0x0b "Hand Held",
        DOCKING_STATION = 0x0c "Docking Station",
        ALL_IN_ONE = 0x0d "All in One",
        SUB_NOTEBOOK = 0x0e "Sub Notebook",
        SPACE_SAVING = 0x0f "Space-saving",
        LUNCH_BOX = 0x10 "Lunch Box",
        MAIN_SERVER = 0x11 "Main Server Chassis",
        EXPANSION = 0x12 "Expansion Chassis",
        SUB_CHASSIS = 0x13 "SubChassis",
        BUS_EXPANSION = 0x14 "Bus Expansion Chassis",
        PERIPHERAL = 0x15 "Peripheral Chassis",
        RAID = 0x16 "RAID Chassis",
        RACK_MOUNT = 0x17 "Rack Mount Chassis",
        SEALED_CASE = 0x18 "Sealed-case PC",
        MULTI_SYSTEM = 0x19 "Multi-system Chassis",
        COMPACT_PCI = 0x1a "Compact PCI",
        ADVANCED_TCA = 0x1b "Advanced TCA",
        BLADE = 0x1c "Blade",
        BLADE_ENCLOSURE = 0x1d "Blade Enclosure",
    }
}
