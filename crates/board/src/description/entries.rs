//! The keys of `platform.toml`. Their comments are the help that editors show, through the JSON Schema.

use schemars::JsonSchema;
use serde::Deserialize;

/// Declares a table of the file.
macro_rules! table {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Deserialize, JsonSchema)]
        #[schemars(deny_unknown_fields)]
        pub(crate) struct $name { $($(#[$field_meta])* pub(crate) $field: $kind,)* }
    )*};
}

/// Declares a key that takes one of a few words, each the name of a variant of the model's enum.
macro_rules! words {
    ($($name:ident { $($variant:ident),* })*) => {$(
        #[derive(Clone, Copy, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum $name { $($variant),* }

        impl From<$name> for sideband_model::platform::$name {
            fn from(word: $name) -> Self {
                match word { $($name::$variant => Self::$variant),* }
            }
        }
    )*};
}

words! {
    AttestationPolicy { Report, Enforce }
    BusOwner { Sideband, External }
    ComponentKind { Cpu, Dimm, Drive, Supply, Nic }
    FabricProtocol { Pcie, Nvlink, Ualink, Ethernet, Other }
    RestorePolicy { AlwaysOn, AlwaysOff, LastState }
    SlotKind { Module, Card, PcieSwitch, Retimer }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Level {
    High,
    Low,
}

table! {
    struct Attestation {
        /// `report` (the default) shows each verdict; `enforce` also refuses control of a device that failed.
        policy: Option<AttestationPolicy>,
        /// Between periodic attestations of a device. 3600 by default.
        interval_seconds: Option<std::num::NonZeroU32>,
    }

    struct Update {
        /// The BMC's folder for uploads and dumps, on tmpfs or eMMC. `/run/sideband/staging` by default.
        staging: Option<String>,
        /// The largest upload, which Redfish shows as MaxImageSizeBytes. 64 by default.
        max_package_mib: Option<u32>,
        /// For all dumps together. 16 by default.
        max_dumps_mib: Option<u32>,
        /// What an operator must see to before cycling this board's power to activate firmware.
        power_cycle_precondition: Option<String>,
    }

    /// One MCTP link of the BMC. It has exactly one of `i2c`, `serial` and `kernel`.
    struct Bus {
        /// A controller or mux channel: its label in the dts, or a path such as `i2c2/0x70.3`.
        i2c: Option<String>,
        /// A UART: its label in the dts, or a device such as `/dev/ttyUSB0`.
        serial: Option<String>,
        /// Any other MCTP interface of the kernel, such as `mctpusb0`.
        kernel: Option<String>,
        /// Only where the dts cannot say. By default 115200 for `serial`, and 12000000 for `kernel`.
        bits_per_second: Option<u32>,
        /// Buses of one network share their EIDs. 1 by default.
        network: Option<u32>,
        /// The BMC's EID in that network. 8 by default.
        local_eid: Option<u8>,
        /// `external` leaves the assigning of EIDs to another program or controller.
        owner: Option<BusOwner>,
    }

    struct Bridge {
        /// The bus that it is on. Not needed if there is only one.
        bus: Option<String>,
        /// The bridge that it is behind.
        bridge: Option<String>,
        /// Its seven-bit address on that bus, or behind that bridge.
        address: Option<u8>,
        /// An EID that it must have.
        eid: Option<u8>,
    }

    struct Slot {
        /// The bus that it is on. Not needed if there is only one.
        bus: Option<String>,
        /// The bridge that it is behind.
        bridge: Option<String>,
        /// The device's seven-bit MCTP address on that bus, or behind that bridge.
        address: Option<u8>,
        /// An EID that it must have.
        eid: Option<u8>,
        /// An EEPROM in the dts, by label or as `i2c2/0x70.3/0x50`; or a file's absolute path. Without it, the device is asked.
        fru: Option<String>,
        /// `module` (the default) or `card` for an accelerator; `pcie_switch` or `retimer` for a part on the board.
        kind: Option<SlotKind>,
        /// Names the device. An accelerator is by default `GPU_` and the number that ends the slot's name.
        processor: Option<String>,
        /// What is printed on the board. The slot's name by default.
        label: Option<String>,
        /// Where the host always finds the device, such as `0000:1b:00.0`. Leave it out if that can change.
        pci_address: Option<String>,
    }

    struct Fabric {
        protocol: FabricProtocol,
        /// Pairs of ports, each as `SLOT.PORT`. Ports count from 0, and PCIe port 0 faces the host.
        links: Vec<[String; 2]>,
    }

    struct Gpio {
        /// A name in `gpio-line-names`.
        line: String,
        /// The level that means yes. `high` by default.
        active: Option<Level>,
        /// The controller, by label or I2C path, where two have a line of this name.
        chip: Option<String>,
    }

    /// Present if the BMC switches a host. It needs the roles `power_control` and `power_good`.
    struct Power {
        /// `power_control` is pulsed for this long, as a button. Without it, the line is held while the host is on.
        pulse_ms: Option<u32>,
        /// The pulse that forces the host off. 6000 by default.
        force_off_ms: Option<u32>,
        /// How long `power_good` may take. 10000 by default.
        good_timeout_ms: Option<u32>,
        /// What the host does when AC returns. `last_state` by default.
        restore: Option<RestorePolicy>,
    }

    struct Sensor {
        /// A node of the dts: its label, or an I2C path such as `i2c0/0x4c`.
        part: String,
        /// As hwmon names it (`temp1`, `in2`, `curr1`, `power1`, `energy1`), or an ADC's channel (`adc3`). `temp1` by default.
        input: Option<String>,
        /// Multiplies each reading.
        scale: Option<f64>,
        /// The resistors above and below an ADC's pin, in ohms.
        divider: Option<(f64, f64)>,
        lower_critical: Option<f64>,
        lower_warning: Option<f64>,
        warning: Option<f64>,
        critical: Option<f64>,
        fatal: Option<f64>,
        /// How far a reading must come back before a threshold clears.
        hysteresis: Option<f64>,
        /// It has no power while the host is off.
        host_on_only: Option<bool>,
    }

    /// Its default duty is the knob `<NAME>_DEFAULT_DUTY`, or else `FAN_DEFAULT_DUTY`.
    struct Fan {
        /// The fan controller in the dts: its label, or an I2C path.
        part: String,
        /// hwmon's `pwm` channel, from 1.
        pwm: u32,
        /// hwmon's `fan` channel for each rotor. The same as `pwm` by default.
        tach: Option<Vec<u32>>,
        /// Slower than this is a stall. 500 by default.
        min_rpm: Option<u32>,
        /// It has no power while the host is off.
        host_on_only: Option<bool>,
    }

    /// In its lists of names, one that ends in `*` stands for all that start so.
    struct Zone {
        fans: Vec<String>,
        /// The fans run at the highest duty that any loop asks for.
        loops: Vec<Loop>,
        /// In percent. 20 by default.
        min_duty: Option<u8>,
        /// For when an input is stale or a fan has failed. 100 by default.
        failsafe_duty: Option<u8>,
        /// How many fans may fail without loss of cooling.
        spare_fans: Option<u32>,
        /// The fans are the enclosure's, driven by the node at MULTI_NODE_FAN_OWNER.
        shared: Option<bool>,
    }

    /// Acts on the hottest of its inputs, by either `curve` or `pid`.
    struct Loop {
        sensors: Option<Vec<String>>,
        slots: Option<Vec<String>>,
        /// Their accelerators. `*` is every baseboard, those that are added through Redfish too.
        baseboards: Option<Vec<String>>,
        /// Pairs of reading and duty.
        curve: Option<Vec<(f64, f64)>>,
        pid: Option<Pid>,
    }

    /// Gains are in percent for each degree above the setpoint, with time in seconds.
    struct Pid {
        setpoint: f64,
        p: f64,
        i: Option<f64>,
        d: Option<f64>,
    }

    /// Its password and certificate are set for each unit, through Redfish.
    struct Baseboard {
        /// Of its controller's Redfish: `https://HOST` or `https://HOST:PORT`.
        url: String,
        /// The account there.
        user: Option<String>,
    }

    struct LedGroup {
        /// LEDs of the dts, by their names in `/sys/class/leds`.
        leds: Vec<String>,
        blink: Option<bool>,
    }

    struct Component {
        kind: ComponentKind,
        /// A line that is active while it is fitted.
        presence: Option<Gpio>,
        /// An EEPROM in the dts, or a file's absolute path.
        fru: Option<String>,
        /// For a drive bay: its controller's place in RAID_I2C_BUS_MAP, from 0.
        raid_controller: Option<usize>,
    }

    /// In the sensor's unit. Each that is given replaces what the device says.
    struct SensorLimits {
        min: Option<f64>,
        max: Option<f64>,
        lower_fatal: Option<f64>,
        lower_critical: Option<f64>,
        lower_warning: Option<f64>,
        warning: Option<f64>,
        critical: Option<f64>,
        fatal: Option<f64>,
    }

    /// What only a SKU has.
    struct SkuHeader {
        /// As written in the EEPROM.
        chassis_id: String,
        /// Also taken for a blank or unknown ID. If no SKU is, the base is.
        default: Option<bool>,
        /// A dts of its own, which includes the board's.
        dts: Option<String>,
        /// A program in `hooks/`, run once the SKU has been chosen.
        hook: Option<String>,
        /// What it lacks of the base, such as `slots.SLOT_2`, `fans.FAN1.tach` or `power`.
        remove: Option<Vec<String>>,
    }
}

// Entries are read one at a time, so that each mistake is found. These types give the whole file's schema.

/// A board's structure: its slots, sensors, fans, LEDs, GPIO roles and SKUs.
#[derive(JsonSchema)]
#[schemars(title = "platform.toml", deny_unknown_fields)]
#[expect(dead_code)]
pub(super) struct File {
    /// The version of this format.
    #[schemars(range(min = 1, max = 1))]
    version: Option<u32>,
    /// Names the system and its chassis in Redfish. `System` by default.
    system: Option<String>,
    attestation: Option<Attestation>,
    update: Option<Update>,
    /// Corrects an accelerator's own limits: by its model, as its FRU gives it, and then by the ID in the sensor's URI.
    quirks: Named<Named<SensorLimits>>,
    #[schemars(flatten)]
    base: Sections,
    /// Each holds only its differences from the base.
    skus: Vec<Sku>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code)]
struct Sku {
    #[schemars(flatten)]
    header: SkuHeader,
    #[schemars(flatten)]
    differences: Sections,
}

#[derive(JsonSchema)]
#[expect(dead_code)]
struct Sections {
    /// Names the chassis that this node shares with others. See MULTI_NODE_COUNT.
    enclosure: Option<String>,
    buses: Named<Bus>,
    bridges: Named<Bridge>,
    /// Accelerators, PCIe switches and retimers, by the name of the slot's chassis.
    slots: Named<Slot>,
    /// What the slots' ports are wired to.
    fabrics: Named<Fabric>,
    /// Baseboards with a controller of their own, by the name that their resources here start with.
    baseboards: Named<Baseboard>,
    /// Which line does what.
    #[schemars(schema_with = "super::schema::gpio_roles")]
    gpios: (),
    power: Option<Power>,
    sensors: Named<Sensor>,
    fans: Named<Fan>,
    zones: Named<Zone>,
    #[schemars(schema_with = "super::schema::led_roles")]
    leds: (),
    /// CPUs, DIMMs, drive bays, supplies and NICs.
    components: Named<Component>,
}

pub(crate) type Named<T> = std::collections::BTreeMap<String, T>;
