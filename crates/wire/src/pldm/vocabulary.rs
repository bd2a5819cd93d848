//! Units (DSP0248), and entity types and state sets (DSP0249).

use crate::codes;

codes! {
    pub struct Unit(u8) {
        NONE = 0 "none", CELSIUS = 2 "degrees C", FAHRENHEIT = 3 "degrees F", KELVINS = 4 "kelvins", VOLTS = 5 "volts",
        AMPERES = 6 "amperes", WATTS = 7 "watts", JOULES = 8 "joules", RPM = 19 "RPM", HERTZ = 20 "hertz",
        SECONDS = 21 "seconds", BITS = 60 "bits", BYTES = 61 "bytes", PERCENT = 65 "percent", COUNTS = 67 "counts",
        ERRORS = 79 "errors", CORRECTED_ERRORS = 80 "corrected errors", UNCORRECTABLE_ERRORS = 81 "uncorrectable errors",
    }
    /// Bit 15 marks a logical entity.
    pub struct EntityType(u16) {
        FILE = 9 "file", DIRECTORY = 10 "directory", MEMORY_MODULE = 66 "memory module", ADD_IN_CARD = 68 "add-in card",
        COOLING_SUBSYSTEM = 91 "cooling subsystem", DC_DC_CONVERTER = 124 "DC-DC converter",
        PROCESSOR = 135 "processor", MANAGEMENT_CONTROLLER = 137 "management controller",
        ACCELERATOR = 149 "accelerator", PCIE_BUS = 166 "PCIe bus", INTER_PROCESSOR_BUS = 174 "inter-processor bus",
        INTER_ACCELERATOR_LINK = 175 "inter-accelerator link",
    }
    pub struct StateSet(u16) {
        HEALTH = 1 "health", PRESENCE = 13 "presence", THERMAL_TRIP = 21 "thermal trip", LINK = 33 "link state",
        SOFTWARE_TERMINATION = 129 "software termination", RESTART_CAUSE = 192 "restart cause",
        RESTART_REQUEST = 193 "restart request", RESET_TO_DEFAULTS = 40000 "OCP reset to defaults",
    }
}

impl EntityType {
    const LOGICAL: u16 = 0x8000;

    pub const fn logical(self) -> Self {
        Self(self.0 | Self::LOGICAL)
    }

    pub const fn physical(self) -> Self {
        Self(self.0 & !Self::LOGICAL)
    }
}
