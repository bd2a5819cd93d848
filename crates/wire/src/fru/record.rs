//! Multi-records (sections 16 and 18). The numbers in each standard type are one table, read both ways.

crate::codes! {
    pub struct RecordType(u8) {
        POWER_SUPPLY = 0x00 "power supply",
        DC_OUTPUT = 0x01 "DC output",
        DC_LOAD = 0x02 "DC load",
        MANAGEMENT_ACCESS = 0x03 "management access",
        BASE_COMPATIBILITY = 0x04 "base compatibility",
        EXTENDED_COMPATIBILITY = 0x05 "extended compatibility",
        EXTENDED_DC_OUTPUT = 0x09 "extended DC output",
        EXTENDED_DC_LOAD = 0x0a "extended DC load",
        OEM = 0xc0 "OEM",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub kind: RecordType,
    pub data: Vec<u8>,
}

/// A little-endian run of bits. Its value is what is stored, times `step`.
struct Number {
    name: &'static str,
    first_bit: usize,
    bits: usize,
    signed: bool,
    step: i64,
}

const fn bits(name: &'static str, byte: usize, bit: usize, bits: usize) -> Number {
    Number { name, first_bit: byte * 8 + bit, bits, signed: false, step: 1 }
}

const fn bytes(name: &'static str, byte: usize, count: usize) -> Number {
    bits(name, byte, 0, count * 8)
}

const fn millivolts(name: &'static str, byte: usize) -> Number {
    Number { signed: true, step: 10, ..bytes(name, byte, 2) }
}

const POWER_SUPPLY: &[Number] = &[
    bits("capacity_w", 0, 0, 12),
    bytes("peak_va", 2, 2),
    bytes("inrush_current_a", 4, 1),
    bytes("inrush_interval_ms", 5, 1),
    millivolts("input_1_low_mv", 6),
    millivolts("input_1_high_mv", 8),
    millivolts("input_2_low_mv", 10),
    millivolts("input_2_high_mv", 12),
    bytes("input_low_hz", 14, 1),
    bytes("input_high_hz", 15, 1),
    bytes("dropout_tolerance_ms", 16, 1),
    bits("predictive_fail", 17, 0, 1),
    bits("power_factor_correction", 17, 1, 1),
    bits("autoswitch", 17, 2, 1),
    bits("hot_swap", 17, 3, 1),
    bits("predictive_fail_polarity", 17, 4, 1),
    bits("peak_capacity_w", 18, 0, 12),
    bits("hold_up_s", 19, 4, 4),
    bits("combined_voltage_1", 20, 4, 4),
    bits("combined_voltage_2", 20, 0, 4),
    bytes("combined_w", 21, 2),
    bytes("tachometer_threshold_rps", 23, 1),
];
const OUTPUT: &[Number] = &[
    bits("output", 0, 0, 4),
    bits("standby", 0, 7, 1),
    millivolts("nominal_mv", 1),
    millivolts("negative_deviation_mv", 3),
    millivolts("positive_deviation_mv", 5),
    bytes("ripple_mv", 7, 2),
];
const LOAD: &[Number] = &[
    bits("output", 0, 0, 4),
    millivolts("nominal_mv", 1),
    millivolts("min_mv", 3),
    millivolts("max_mv", 5),
    bytes("ripple_mv", 7, 2),
];
const CURRENTS: &[Number] = &[bytes("min_current_ma", 9, 2), bytes("max_current_ma", 11, 2)];
/// In units of 10 mA, or of 100 mA if the flag is set.
const WIDE_CURRENTS: &[Number] =
    &[bits("current_unit_100ma", 0, 4, 1), bytes("min_current", 9, 2), bytes("max_current", 11, 2)];
const SUBTYPE: &[Number] = &[bytes("subtype", 0, 1)];
const MANUFACTURER: &[Number] = &[bytes("manufacturer_id", 0, 3)];
const COMPATIBILITY: &[Number] =
    &[bytes("entity_id", 3, 1), bytes("base", 4, 1), bits("code_start", 5, 0, 7)];

impl RecordType {
    pub fn is_oem(self) -> bool {
        self >= Self::OEM
    }

    fn numbers(self) -> impl Iterator<Item = &'static Number> {
        let parts: &[&[Number]] = match self {
            Self::POWER_SUPPLY => &[POWER_SUPPLY],
            Self::DC_OUTPUT => &[OUTPUT, CURRENTS],
            Self::DC_LOAD => &[LOAD, CURRENTS],
            Self::MANAGEMENT_ACCESS => &[SUBTYPE],
            Self::BASE_COMPATIBILITY | Self::EXTENDED_COMPATIBILITY => &[MANUFACTURER, COMPATIBILITY],
            Self::EXTENDED_DC_OUTPUT => &[OUTPUT, WIDE_CURRENTS],
            Self::EXTENDED_DC_LOAD => &[LOAD, WIDE_CURRENTS],
            _ if self.is_oem() => &[MANUFACTURER],
            _ => &[],
        };
        parts.iter().copied().flatten()
    }

    /// The bytes that its numbers take.
    pub(super) fn fixed_size(self) -> usize {
        self.numbers().map(|number| (number.first_bit + number.bits).div_ceil(8)).max().unwrap_or(0)
    }
}

impl Record {
    /// Numbers that are not given are zero. `rest` follows them.
    pub fn from_values<'a>(
        kind: RecordType,
        values: impl IntoIterator<Item = (&'a str, i64)>,
        rest: &[u8],
    ) -> Result<Self, String> {
        let mut data = vec![0; kind.fixed_size()];
        for (name, value) in values {
            let number = kind.numbers().find(|number| number.name == name).ok_or_else(|| {
                let known: Vec<_> = kind.numbers().map(|number| number.name).collect();
                format!("this type of record has no value {name:?}. It has: {}", known.join(", "))
            })?;
            number.write(value, &mut data)?;
        }
        data.extend(rest);
        Ok(Self { kind, data })
    }

    /// The numbers that the standard gives this type, as far as the record is long. Names end in their unit.
    pub fn values(&self) -> Vec<(&'static str, i64)> {
        self.kind.numbers().filter_map(|number| Some((number.name, number.read(&self.data)?))).collect()
    }

    /// What follows the numbers: an OEM's data, a URL, a mask.
    pub fn rest(&self) -> &[u8] {
        self.data.get(self.kind.fixed_size()..).unwrap_or_default()
    }
}

impl Number {
    fn read(&self, data: &[u8]) -> Option<i64> {
        let bit = |at: usize| data.get(at / 8).map(|byte| i64::from(byte >> (at % 8) & 1));
        let stored: i64 = (0..self.bits).map(|n| Some(bit(self.first_bit + n)? << n)).sum::<Option<_>>()?;
        let negative = self.signed && stored >> (self.bits - 1) == 1;
        Some((stored - (i64::from(negative) << self.bits)) * self.step)
    }

    fn write(&self, value: i64, data: &mut [u8]) -> Result<(), String> {
        let Self { name, step, .. } = self;
        let lowest = if self.signed { -(1 << (self.bits - 1)) } else { 0 };
        let (min, max) = (lowest * step, (lowest + (1 << self.bits) - 1) * step);
        if !(min..=max).contains(&value) || value % step != 0 {
            return Err(format!("{name} is {value}, and must be {min} to {max} in steps of {step}"));
        }
        for (n, at) in (self.first_bit..self.first_bit + self.bits).enumerate() {
            if let Some(byte) = data.get_mut(at / 8) {
                *byte |= u8::from((value / step) >> n & 1 == 1) << (at % 8);
            }
        }
        Ok(())
    }
}
