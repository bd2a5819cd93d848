//! Sensors and thresholds, read as `dbus-sensors` reads them.

use std::collections::BTreeMap;

use super::Importer;
use super::record::{Reason, Record};
use crate::Soc;

/// The starts of the types that `hwmontempsensor` serves. `Name`, `Name1`... are `temp1`, `temp2`...
const THERMOMETERS: [&str; 21] = [
    "ADM1021", "EMC14", "G751", "HDC1080", "JC42", "LM75", "LM95234", "MAX31725", "MAX31730", "MAX6581",
    "MAX6639", "MAX6654", "NCT6779", "NCT7802", "PT5161L", "SBTSI", "SI7020", "TMP1", "TMP4", "TMP75",
    "W83773G",
];
const CHANNELS_OF_AN_AST2600_ADC: u16 = 8;

struct Sensor<'a> {
    name: String,
    part: String,
    input: String,
    scale: Option<f64>,
    thresholds: Vec<&'a Record>,
}

impl Importer {
    /// Whether it is a kind of sensor.
    pub(super) fn sensors(&mut self, record: &Record) -> Result<bool, Reason> {
        let kind = record.kind();
        let is_thermometer = THERMOMETERS.iter().any(|it| kind.starts_with(it));
        if kind != "ADC" && !is_thermometer && record.get("Labels").is_none() {
            return Ok(false);
        }
        let thresholds = thresholds(record)?;
        let sensors = match kind {
            "ADC" => vec![self.adc(record, &thresholds)?],
            _ if is_thermometer => self.thermometer(record, &thresholds)?,
            _ => self.labelled(record, &thresholds)?,
        };
        let is_host_on_only = match record.text("PowerState") {
            None | Some("Always") => false,
            Some("On" | "ChassisOn" | "BiosPost") => true,
            Some(other) => return Err(format!("`PowerState` {other:?} is not known")),
        };
        if sensors.iter().map(|it| it.thresholds.len()).sum::<usize>() < thresholds.len() {
            self.leave(record.name(), "a threshold belongs to no input that was carried over");
        }
        for Sensor { name, part, input, scale, thresholds } in sensors {
            let mut keys = vec![format!("part = \"{part}\""), format!("input = \"{input}\"")];
            keys.extend(scale.map(|scale| format!("scale = {scale:?}")));
            keys.extend(self.limits(&name, &thresholds));
            keys.extend(is_host_on_only.then(|| "host_on_only = true".into()));
            let key = self.claim(&name);
            self.result.sensors.push(format!("{key} = {{ {} }}", keys.join(", ")));
            self.sensor_keys.insert(name, key);
        }
        Ok(true)
    }

    fn adc<'a>(&mut self, record: &Record, thresholds: &'a [Record]) -> Result<Sensor<'a>, Reason> {
        if record.get("BridgeGpio").is_some() {
            return Err("its `BridgeGpio` must be switched for each reading".into());
        }
        let index = record.whole("Index")?;
        let (part, channel) = match self.soc() {
            Soc::Ast2500 | Soc::Npcm845 => ("adc".into(), index),
            Soc::Ast2600 | Soc::Ast2700 => {
                (format!("adc{}", index / CHANNELS_OF_AN_AST2600_ADC), index % CHANNELS_OF_AN_AST2600_ADC)
            }
        };
        self.assume("`Index` is the ADC's channel, as when `io-channels` of the dts's iio-hwmon lists them all in order");
        // The reading is divided by it, and 0 stands for 1.
        let factor = record.optional("ScaleFactor")?.filter(|it| it.is_normal() && *it != 1.0);
        let scale = factor.and_then(|factor| format!("{:.6e}", 1.0 / factor).parse().ok());
        let (name, input) = (record.name().into(), format!("adc{channel}"));
        Ok(Sensor { name, part, input, scale, thresholds: thresholds.iter().collect() })
    }

    fn thermometer<'a>(&mut self, record: &Record, all: &'a [Record]) -> Result<Vec<Sensor<'a>>, Reason> {
        let (part, labels) = (self.i2c_part(record, Some(record.kind()))?, record.texts("Labels")?);
        let mut by_channel = BTreeMap::<u16, Vec<_>>::new();
        for threshold in all {
            let channel = threshold.get("Index").map_or(Ok(1), |_| threshold.whole("Index"))?;
            by_channel.entry(channel).or_default().push(threshold);
        }
        let further = (1..u16::MAX).map_while(|number| record.text(&format!("Name{number}")));
        let sensors =
            [record.name()].into_iter().chain(further).zip(1..=u16::MAX).map(|(name, channel)| Sensor {
                name: name.into(),
                part: part.clone(),
                input: format!("temp{channel}"),
                scale: None,
                thresholds: by_channel.remove(&channel).unwrap_or_default(),
            });
        Ok(sensors.filter(|it| labels.is_empty() || labels.contains(&it.input.as_str())).collect())
    }

    /// What `psusensor` serves: a part whose inputs go by their hwmon labels.
    fn labelled<'a>(&mut self, record: &Record, all: &'a [Record]) -> Result<Vec<Sensor<'a>>, Reason> {
        let part = self.i2c_part(record, Some(record.kind()))?;
        let mut sensors = Vec::new();
        for label in record.texts("Labels")? {
            let key = |suffix| format!("{label}_{suffix}");
            let name =
                record.text(&key("Name")).map_or_else(|| format!("{} {label}", record.name()), Into::into);
            // An empty name switches the input off.
            if name.is_empty() {
                continue;
            }
            let Some(input) = input_of(label) else {
                self.leave(
                    &name,
                    "its hwmon channel depends on the driver: find it by the *_label files on the BMC",
                );
                continue;
            };
            if ["Scale", "Offset", "ShuntResistorInOhms"]
                .iter()
                .any(|suffix| record.get(&key(suffix)).is_some())
            {
                self.leave(&name, "it has a scale, offset or shunt of its own");
                continue;
            }
            let thresholds = all.iter().filter(|it| it.text("Label") == Some(label)).collect();
            sensors.push(Sensor { name, part: part.clone(), input: input.into(), scale: None, thresholds });
        }
        Ok(sensors)
    }

    fn limits(&mut self, name: &str, thresholds: &[&Record]) -> Vec<String> {
        let (mut limits, mut hysteresis) = (BTreeMap::<_, f64>::new(), 0.0_f64);
        for threshold in thresholds {
            match limit(threshold).and_then(|limit| Ok((limit, threshold.optional("Hysteresis")?))) {
                Ok(((key, value), own)) => {
                    hysteresis = hysteresis.max(own.unwrap_or_default());
                    if *limits.entry(key).or_insert(value) != value {
                        self.leave(name, &format!("it has a second `{}` threshold", key.1));
                    }
                }
                Err(reason) => self.leave(name, &format!("in a threshold, {reason}")),
            }
        }
        // `board check` refuses thresholds that do not rise, and real ports have some. The warning gives way.
        for warning in [(2, "warning"), (1, "lower_warning")] {
            let Some(&value) = limits.get(&warning) else { continue };
            let is_misplaced = |(key, other): (&(u8, &str), &f64)| {
                *key != warning && value.partial_cmp(other) != Some(warning.cmp(key))
            };
            if limits.iter().any(is_misplaced) {
                limits.remove(&warning);
                self.leave(
                    name,
                    &format!("its `{}` of {value} is out of order with its other thresholds", warning.1),
                );
            }
        }
        let limits = limits.into_iter().map(|((_, key), value)| (key, value));
        let hysteresis = (hysteresis > 0.0).then_some(("hysteresis", hysteresis));
        limits.chain(hysteresis).map(|(key, value)| format!("{key} = {}", super::decimal(value))).collect()
    }
}

pub(super) fn thresholds(record: &Record) -> Result<Vec<Record>, Reason> {
    let each = record.list("Thresholds")?.iter();
    each.map(|it| Record::new(it).ok_or(format!("`Thresholds` holds {it}, which is no threshold"))).collect()
}

/// Its rank from the lowest and its key in `platform.toml`, and its value.
pub(super) fn limit(threshold: &Record) -> Result<((u8, &'static str), f64), Reason> {
    let key = match (threshold.text("Direction").unwrap_or_default(), threshold.whole("Severity")?) {
        ("less than", 1) => (0, "lower_critical"),
        ("less than", 0) => (1, "lower_warning"),
        ("greater than", 0) => (2, "warning"),
        ("greater than", 1) => (3, "critical"),
        ("greater than", 4) => (4, "fatal"),
        (direction, severity) => {
            return Err(format!("{direction:?} with severity {severity} has no counterpart"));
        }
    };
    Ok((key, threshold.number("Value")?))
}

/// Linux's PMBus core numbers a part's input side first. What follows it differs from part to part.
fn input_of(label: &str) -> Option<&str> {
    let is_numbered = |kind: &&str| label.strip_prefix(kind).is_some_and(|it| it.parse::<u8>().is_ok());
    match label {
        "vin" | "vin1" => Some("in1"),
        "iin" | "iin1" => Some("curr1"),
        "pin" | "pin1" => Some("power1"),
        _ => ["temp", "in", "curr", "power"].iter().any(is_numbered).then_some(label),
    }
}
