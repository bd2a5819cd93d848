//! The roles that `[gpios]` and `[leds]` give out.

use sideband_model::platform::{GpioRole, LedRole};

pub(crate) struct Role {
    pub(crate) role: GpioRole,
    pub(crate) key: &'static str,
    pub(crate) is_output: bool,
    pub(crate) help: &'static str,
}

impl Role {
    /// The line that is looked for when a feature needs the role and `[gpios]` does not give it.
    pub(crate) fn standard_line(&self) -> String {
        match self.role {
            // OpenBMC's naming design has these two.
            GpioRole::PowerControl => "power-chassis-control".to_owned(),
            GpioRole::PowerGood => "power-chassis-good".to_owned(),
            _ => self.key.replace('_', "-"),
        }
    }

    /// x86-power-control's name for it. That is only ever suggested, since some boards have it on another signal.
    pub(crate) fn rival_line(&self) -> Option<&'static str> {
        match self.role {
            GpioRole::PowerControl => Some("POWER_OUT"),
            GpioRole::PowerGood => Some("PS_PWROK"),
            _ => None,
        }
    }
}

const fn input(role: GpioRole, key: &'static str, help: &'static str) -> Role {
    Role { role, key, is_output: false, help }
}

const fn output(role: GpioRole, key: &'static str, help: &'static str) -> Role {
    Role { role, key, is_output: true, help }
}

pub(crate) const GPIO_ROLES: [Role; 18] = [
    output(GpioRole::PowerControl, "power_control", "Switches the host."),
    input(GpioRole::PowerGood, "power_good", "The host has power."),
    input(GpioRole::PowerButton, "power_button", "The power button is pressed."),
    output(GpioRole::ResetControl, "reset_control", "Resets the host."),
    input(GpioRole::ResetButton, "reset_button", "The reset button is pressed."),
    output(GpioRole::NmiControl, "nmi_control", "Sends the host an NMI."),
    input(GpioRole::NmiButton, "nmi_button", "The NMI button is pressed."),
    input(GpioRole::IdentifyButton, "identify_button", "The identify button is pressed."),
    input(GpioRole::PostComplete, "post_complete", "The host's firmware has finished."),
    output(GpioRole::BiosSpiSelect, "bios_spi_select", "Takes the BIOS flash, at BIOS_SPI_GPIO_BMC_LEVEL."),
    input(GpioRole::NodeId0, "node_id0", "Bit 0 of this node's position."),
    input(GpioRole::NodeId1, "node_id1", "Bit 1 of this node's position."),
    input(GpioRole::NodeId2, "node_id2", "Bit 2 of this node's position."),
    output(GpioRole::BmcReady, "bmc_ready", "Tells the board that the BMC is up."),
    input(GpioRole::ManufacturingMode, "manufacturing_mode", "The assembly line's jumper is fitted."),
    input(GpioRole::FactoryReset, "factory_reset", "The factory reset jumper is fitted."),
    input(GpioRole::Intrusion, "intrusion", "The chassis is open."),
    output(GpioRole::BatteryReadEnable, "battery_read_enable", "Connects the RTC battery to the ADC."),
];

pub(crate) const LED_ROLES: [(LedRole, &str); 4] = [
    (LedRole::Identify, "identify"),
    (LedRole::Fault, "fault"),
    (LedRole::Power, "power"),
    (LedRole::Heartbeat, "heartbeat"),
];
