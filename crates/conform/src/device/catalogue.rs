//! Each clause for a discrete device, with the function that judges it.

use super::subject::Device;
use super::{fru, mctp, pldm, spdm, vdm};
use crate::{Findings, Level, Rule};

macro_rules! rules {
    ($($id:literal $clause:literal $level:ident $judge:path, $title:literal;)*) => {
        pub const DEVICE_RULES: &[Rule] = &[$(Rule::new($id, $clause, Level::$level, $title)),*];

        pub(super) async fn judge(rule: &Rule, device: &Device<'_>, findings: &mut Findings) {
            $(if rule.id == $id {
                Box::pin($judge(device, findings)).await;
            })*
        }
    };
}

rules! {
    "FRU-1" "3.2.1" Mandatory fru::source, "FRU data come from an EEPROM, or from a virtual one";
    "FRU-2" "3.2.2" Mandatory fru::auxiliary_power, "The FRU can be read on auxiliary power";
    "FRU-3" "3.2.3" Mandatory fru::format, "IPMI FRU 1.3 format, in at least 512 bytes";
    "FRU-4" "3.2.3" Mandatory fru::areas, "A board area, a product area of 80 bytes or more, and multi-records last";
    "FRU-5" "3.2.4" Mandatory fru::fields, "Valid maker, name, part number and serial number in both areas";
    "FRU-6" "3.2.4" Mandatory fru::one_reader, "One agent at a time reads a FRU source";
    "FRU-7" "2.1.1" Mandatory fru::pointer, "A multi-record points to DSP0220 data";
    "FRU-8" "2.1.1" Recommended pldm::fru_table::offered, "FRU data are also offered by PLDM type 4";
    "MCTP-1" "2.1" Mandatory mctp::base, "DSP0236 1.3.1 or later";
    "MCTP-2" "3.3.1" Mandatory mctp::eids, "EIDs come from the topmost bus owner, and through each bridge's pool";
    "MCTP-3" "3.3.2" Mandatory mctp::rediscovery, "Discovery works again after a power cycle or a reset";
    "MCTP-4" "3.3.2" Recommended mctp::readiness, "Ready within 60 s of power on";
    "MCTP-5" "3.3.2" Mandatory mctp::enumeration, "PCIe enumeration does not disturb the link";
    "MCTP-6" "3.3.3" Mandatory mctp::mandatory_commands, "Control commands 01, 02, 04 and 05";
    "MCTP-7" "3.3.3" Conditional mctp::conditional_commands, "The conditional control commands, where they apply";
    "MCTP-8" "3.3.3" Optional mctp::optional_commands, "Optional control commands are answered or refused, and bridges take 08";
    "SPDM-1" "2.1, 3.4" Mandatory spdm::responder, "An SPDM responder, DSP0274 1.2.1 or later";
    "SPDM-2" "3.4" Mandatory spdm::authentication, "The device can be authenticated";
    "SPDM-3" "2.1.3" Mandatory spdm::measurements, "Negotiation, authentication and measurements, repeatable at any time";
    "PLDM-1" "2.1" Mandatory pldm::base::types, "PLDM types 0 (1.1.0), 2 (1.2.2) and 5 (1.2.0), or later";
    "PLDM-2" "3.1" Mandatory pldm::sensors::rate, "Sensors can be read once a second, reliably";
    "PLDM-3" "3.5.1, 3.5.5" Mandatory pldm::entities::card, "An add-in card with a controller, accelerators, links and PCIe";
    "PLDM-4" "3.5.2.1" Conditional pldm::sensors::numeric, "Temperature, power and regulator sensors";
    "PLDM-5" "3.5.2.1" Conditional pldm::sensors::health, "A health sensor on each entity, and a composite one on the card";
    "PLDM-6" "3.5.4.3" Mandatory pldm::effecters::power_cap, "A power-cap effecter on the card";
    "PLDM-7" "3.5.2.2" Conditional pldm::effecters::resets, "Reset and reset-to-defaults effecters on the management controller";
    "PLDM-8" "3.5.3" Mandatory pldm::entities::associations, "Entity associations give the physical tree and logical groups";
    "PLDM-9" "3.5.4" Mandatory pldm::entities::mapping, "Every sensor and effecter maps to its entity";
    "PLDM-10" "2.1.6" Mandatory pldm::firmware::inventory_and_update, "Firmware inventory and update by type 5";
    "PLDM-11" "3.1" Optional pldm::files::logs, "Dumps and debug logs by type 7";
    "VDM-1" "3.6.1" Conditional vdm::binding, "Control command 06 gives the binding of vendor messages";
    "VDM-2" "3.6.1-3" Conditional vdm::formats, "OCP's header, payloads and specific completion codes";
    "VDM-3" "3.6.4" Conditional vdm::events, "Events are datagrams, or one at a time is retried until acknowledged";
    "VDM-4" "3.6.5" Conditional vdm::answer_time, "Vendor messages are answered within 100 ms";
}
