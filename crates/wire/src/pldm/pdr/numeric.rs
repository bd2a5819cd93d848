//! Records about numeric sensors and effecters, and the arithmetic that they define.

use super::Entity;
use crate::pldm::number::as_written;
use crate::pldm::text::{StringType, fitted};
use crate::pldm::vocabulary::Unit;
use crate::pldm::{DataSize, Number};
use crate::{DecodeError, Reader, Wire, layout};

layout! {
    #[derive(Copy, Default)]
    pub struct Units {
        pub base_unit: Unit,
        /// A power of ten.
        pub unit_modifier: i8,
        pub rate_unit: u8,
        pub base_oem_unit_handle: u8,
        pub aux_unit: Unit,
        pub aux_unit_modifier: i8,
        pub aux_rate_unit: u8,
    }

    #[derive(Copy)]
    pub struct Conversion {
        pub aux_oem_unit_handle: u8,
        pub is_linear: u8,
        pub data_size: DataSize,
        pub resolution: f32,
        pub offset: f32,
        pub accuracy: u16,
        pub plus_tolerance: u8,
        pub minus_tolerance: u8,
    }
}

/// value = (raw × resolution + offset) × 10^modifier
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    pub resolution: f64,
    pub offset: f64,
    pub modifier: i8,
}

impl Scale {
    pub fn new(units: Units, conversion: Conversion) -> Self {
        let (resolution, offset) = (as_written(conversion.resolution), as_written(conversion.offset));
        Self { resolution, offset, modifier: units.unit_modifier }
    }

    /// For range fields and compact sensors, which have no resolution or offset.
    pub fn power_of_ten(modifier: i8) -> Self {
        Self { resolution: 1.0, offset: 0.0, modifier }
    }

    pub fn value(&self, raw: Number) -> f64 {
        let (linear, factor) = (raw.to_f64() * self.resolution + self.offset, self.factor());
        // Dividing by 1000 is exact where multiplying by 0.001 is not.
        if self.modifier < 0 { linear / factor } else { linear * factor }
    }

    pub fn raw(&self, value: f64, size: DataSize) -> Option<Number> {
        let linear = if self.modifier < 0 { value * self.factor() } else { value / self.factor() };
        size.nearest((linear - self.offset) / self.resolution)
    }

    fn factor(&self) -> f64 {
        10f64.powi(self.modifier.unsigned_abs().into())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct NumericSensor {
    pub terminus_handle: u16,
    pub sensor_id: u16,
    pub entity: Entity,
    pub sensor_init: u8,
    pub has_aux_names_pdr: u8,
    pub units: Units,
    pub rel: u8,
    pub conversion: Conversion,
    pub hysteresis: Number,
    /// From bit 0: upper warning, critical and fatal, then the lower ones.
    pub supported_thresholds: u8,
    pub threshold_volatility: u8,
    pub state_transition_interval: f32,
    pub update_interval: f32,
    pub max_readable: Number,
    pub min_readable: Number,
    pub range_field_support: u8,
    /// Nominal, normal max and min, then high and low for warning, critical and fatal. All of one size.
    pub ranges: [Number; 9],
}

#[derive(Debug, Clone, PartialEq)]
pub struct NumericEffecter {
    pub terminus_handle: u16,
    pub effecter_id: u16,
    pub entity: Entity,
    pub effecter_semantic_id: u16,
    pub effecter_init: u8,
    pub has_aux_names_pdr: u8,
    pub units: Units,
    pub conversion: Conversion,
    pub state_transition_interval: f32,
    /// Seconds until a new value is in force.
    pub transition_interval: f32,
    pub max_settable: Number,
    pub min_settable: Number,
    /// Bit n is set if range n is supported.
    pub range_field_support: u8,
    /// Nominal, normal max and min, rated max and min. All of one size.
    pub ranges: [Number; 5],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CompactSensor {
    pub terminus_handle: u16,
    pub sensor_id: u16,
    pub entity: Entity,
    pub base_unit: Unit,
    pub unit_modifier: i8,
    pub occurrence_rate: u8,
    /// Bit n is set if range n is supported.
    pub range_field_support: u8,
    /// High and low for warning, critical and fatal.
    pub ranges: [i32; 6],
    pub name: String,
}

const THRESHOLD_NAMES: [&str; 6] =
    ["warning_high", "warning_low", "critical_high", "critical_low", "fatal_high", "fatal_low"];

fn supported(mask: u8, bit: u8, value: f64) -> Option<f64> {
    (mask >> bit & 1 != 0).then_some(value)
}

impl NumericSensor {
    /// Upper warning, critical and fatal, then the lower ones, in the sensor's unit.
    pub fn thresholds(&self) -> [Option<f64>; 6] {
        let scale = Scale::power_of_ten(self.units.unit_modifier);
        let [.., a, d, b, e, c, f] = self.ranges.map(|range| scale.value(range));
        [(0, a), (1, b), (2, c), (3, d), (4, e), (5, f)]
            .map(|(bit, value)| supported(self.supported_thresholds, bit, value))
    }
}

impl CompactSensor {
    /// In the order of [`NumericSensor::thresholds`].
    pub fn thresholds(&self) -> [Option<f64>; 6] {
        let scale = Scale::power_of_ten(self.unit_modifier);
        let [a, d, b, e, c, f] = self.ranges.map(|range| scale.value(Number::S32(range)));
        [(0, a), (2, b), (4, c), (1, d), (3, e), (5, f)]
            .map(|(bit, value)| supported(self.range_field_support, bit, value))
    }
}

impl NumericEffecter {
    pub fn nominal(&self) -> Option<f64> {
        supported(
            self.range_field_support,
            0,
            Scale::power_of_ten(self.units.unit_modifier).value(self.ranges[0]),
        )
    }
}

fn read_ranges<const N: usize>(
    reader: &mut Reader<'_>,
    names: [&'static str; N],
) -> Result<(u8, [Number; N]), DecodeError> {
    let format = DataSize::read_range_format(reader)?;
    Ok((reader.read("range_field_support")?, format.read_numbers(reader, names)?))
}

fn write_ranges(support: u8, ranges: &[Number], out: &mut Vec<u8>) {
    ranges.first().map_or(DataSize::U8, |range| range.size()).write_range_format(out);
    out.push(support);
    ranges.iter().for_each(|range| range.write_value(out));
}

impl Wire for NumericSensor {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let (terminus_handle, sensor_id) = (reader.read("terminus_handle")?, reader.read("sensor_id")?);
        let (entity, sensor_init) = (reader.read(name)?, reader.read("sensor_init")?);
        let (has_aux_names_pdr, units) = (reader.read("has_aux_names_pdr")?, reader.read(name)?);
        let (rel, conversion): (_, Conversion) = (reader.read("rel")?, reader.read(name)?);
        let hysteresis = conversion.data_size.read_number(reader, "hysteresis")?;
        let supported_thresholds = reader.read("supported_thresholds")?;
        let threshold_volatility = reader.read("threshold_volatility")?;
        let state_transition_interval = reader.read("state_transition_interval")?;
        let update_interval = reader.read("update_interval")?;
        let [max_readable, min_readable] =
            conversion.data_size.read_numbers(reader, ["max_readable", "min_readable"])?;
        let [a, b, c, d, e, f] = THRESHOLD_NAMES;
        let (range_field_support, ranges) =
            read_ranges(reader, ["nominal_value", "normal_max", "normal_min", a, b, c, d, e, f])?;
        Ok(Self {
            terminus_handle,
            sensor_id,
            entity,
            sensor_init,
            has_aux_names_pdr,
            units,
            rel,
            conversion,
            hysteresis,
            supported_thresholds,
            threshold_volatility,
            state_transition_interval,
            update_interval,
            max_readable,
            min_readable,
            range_field_support,
            ranges,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        ((self.terminus_handle, self.sensor_id), self.entity).write(out);
        (([self.sensor_init, self.has_aux_names_pdr], self.units), (self.rel, self.conversion)).write(out);
        self.hysteresis.write_value(out);
        out.extend([self.supported_thresholds, self.threshold_volatility]);
        (self.state_transition_interval, self.update_interval).write(out);
        self.max_readable.write_value(out);
        self.min_readable.write_value(out);
        write_ranges(self.range_field_support, &self.ranges, out);
    }
}

impl Wire for NumericEffecter {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let (terminus_handle, effecter_id) = (reader.read("terminus_handle")?, reader.read("effecter_id")?);
        let (entity, effecter_semantic_id) = (reader.read(name)?, reader.read("effecter_semantic_id")?);
        let (effecter_init, has_aux_names_pdr) =
            (reader.read("effecter_init")?, reader.read("has_aux_names_pdr")?);
        let (units, conversion): (_, Conversion) = (reader.read(name)?, reader.read(name)?);
        let state_transition_interval = reader.read("state_transition_interval")?;
        let transition_interval = reader.read("transition_interval")?;
        let [max_settable, min_settable] =
            conversion.data_size.read_numbers(reader, ["max_settable", "min_settable"])?;
        let (range_field_support, ranges) =
            read_ranges(reader, ["nominal_value", "normal_max", "normal_min", "rated_max", "rated_min"])?;
        Ok(Self {
            terminus_handle,
            effecter_id,
            entity,
            effecter_semantic_id,
            effecter_init,
            has_aux_names_pdr,
            units,
            conversion,
            state_transition_interval,
            transition_interval,
            max_settable,
            min_settable,
            range_field_support,
            ranges,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        ((self.terminus_handle, self.effecter_id), (self.entity, self.effecter_semantic_id)).write(out);
        ([self.effecter_init, self.has_aux_names_pdr], (self.units, self.conversion)).write(out);
        (self.state_transition_interval, self.transition_interval).write(out);
        self.max_settable.write_value(out);
        self.min_settable.write_value(out);
        write_ranges(self.range_field_support, &self.ranges, out);
    }
}

impl Wire for CompactSensor {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let (terminus_handle, sensor_id) = (reader.read("terminus_handle")?, reader.read("sensor_id")?);
        let entity = reader.read(name)?;
        let name_length: u8 = reader.read("sensor_name_length")?;
        let (base_unit, unit_modifier) = (reader.read("base_unit")?, reader.read("unit_modifier")?);
        let (occurrence_rate, range_field_support) =
            (reader.read("occurrence_rate")?, reader.read("range_field_support")?);
        let mut ranges = [0; 6];
        for (range, name) in ranges.iter_mut().zip(THRESHOLD_NAMES) {
            *range = reader.read(name)?;
        }
        let name = StringType::ASCII.read_text(reader, "sensor_name", name_length.into())?;
        Ok(Self {
            terminus_handle,
            sensor_id,
            entity,
            base_unit,
            unit_modifier,
            occurrence_rate,
            range_field_support,
            ranges,
            name,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let name = fitted(&self.name, u8::MAX);
        ((self.terminus_handle, self.sensor_id), (self.entity, name.len() as u8)).write(out);
        ((self.base_unit, self.unit_modifier), [self.occurrence_rate, self.range_field_support]).write(out);
        self.ranges.iter().for_each(|range| range.write(out));
        out.extend(name.bytes());
    }
}
