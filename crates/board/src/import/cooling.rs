//! Fans, as `fansensor` reads them, and zones, as `phosphor-pid-control` does.

use indexmap::IndexMap;

use super::record::{Reason, Record, whole};
use super::{Importer, decimal, sensors};
use crate::Soc;

/// entity-manager has a record for each rotor. Those on one PWM channel are one fan here.
pub(super) struct Fan {
    key: String,
    tachometers: Vec<u32>,
    min_rpm: Option<f64>,
}

/// By part and PWM channel.
pub(super) type Fans = IndexMap<(String, u32), Fan>;

pub(super) fn is_connector(record: &Record) -> bool {
    record.kind().ends_with("FanConnector")
}

impl Importer {
    pub(super) fn rotor(&mut self, record: &Record, all: &[Record]) -> Result<(), Reason> {
        // entity-manager counts channels from 0, and hwmon from 1.
        let tachometer = u32::from(record.whole("Index")?) + 1;
        let inline = record.get("Connector").and_then(Record::new);
        let (name, connector) = match (&inline, record.text("BindConnector")) {
            (Some(connector), _) => (record.name(), connector),
            (None, Some(name)) => {
                let connector = all.iter().find(|it| is_connector(it) && it.name() == name);
                (name, connector.ok_or("its `BindConnector` is in another file: import the two together")?)
            }
            (None, None) => return Err("it has no connector to give its PWM channel".into()),
        };
        let pwm = u32::from(connector.whole("Pwm")?) + 1;
        let limits =
            sensors::thresholds(record)?.iter().map(sensors::limit).collect::<Result<Vec<_>, _>>()?;
        let lowest =
            limits.iter().filter(|((_, key), _)| key.starts_with("lower")).min_by_key(|(key, _)| *key);
        if limits.len() > usize::from(lowest.is_some()) {
            self.leave(record.name(), "a fan has one threshold, `min_rpm`, which is its lowest");
        }
        let part = match record.kind() {
            "I2CFan" => self.i2c_part(record, None)?,
            "NuvotonFan" => "pwm_fan".into(),
            _ => self.fan_controller(),
        };
        let fan = self.fan(name, part, pwm);
        if !fan.tachometers.contains(&tachometer) {
            fan.tachometers.push(tachometer);
        }
        fan.min_rpm = fan.min_rpm.into_iter().chain(lowest.map(|(_, rpm)| *rpm)).reduce(f64::min);
        let key = fan.key.clone();
        self.fan_keys.insert(record.name().into(), key);
        Ok(())
    }

    /// A board's file has only connectors, and its chassis's file the fans that are plugged into them.
    pub(super) fn connector(&mut self, record: &Record, all: &[Record]) -> Result<(), Reason> {
        let mut bound = all.iter().filter_map(|it| it.text("BindConnector")).peekable();
        let tachometers = record.numbers("Tachs")?;
        let pwm = u32::from(record.whole("Pwm")?) + 1;
        if bound.peek().is_some() {
            return bound.find(|name| *name == record.name()).map(drop).ok_or("no fan is bound to it".into());
        }
        let tachometers = tachometers.into_iter().map(|it| whole("Tachs", it).map(u32::from));
        let tachometers = tachometers.collect::<Result<Vec<_>, _>>()?;
        if tachometers.is_empty() || tachometers.contains(&0) {
            return Err("its `Tachs` do not count from 1: import it with the file that binds its fans".into());
        }
        self.assume("each connector has a fan, on the SoC's controller, and its `Tachs` count from 1");
        let part = self.fan_controller();
        self.fan(record.name(), part, pwm).tachometers.extend(tachometers);
        Ok(())
    }

    fn fan_controller(&mut self) -> String {
        match self.soc() {
            Soc::Ast2500 => "pwm_tacho".into(),
            Soc::Ast2600 | Soc::Ast2700 => "pwm_tach".into(),
            Soc::Npcm845 => "pwm_fan".into(),
        }
    }

    fn fan(&mut self, name: &str, part: String, pwm: u32) -> &mut Fan {
        let channel = (part, pwm);
        let key = if self.fans.contains_key(&channel) { String::new() } else { self.claim(name) };
        self.fans.entry(channel).or_insert(Fan { key, tachometers: Vec::new(), min_rpm: None })
    }

    pub(super) fn write_fans(&mut self) {
        for ((part, pwm), Fan { key, tachometers, min_rpm }) in &self.fans {
            let min_rpm = min_rpm.map(|rpm| format!(", min_rpm = {}", rpm as u32)).unwrap_or_default();
            let line =
                format!("{key} = {{ part = \"{part}\", pwm = {pwm}, tach = {tachometers:?}{min_rpm} }}");
            self.result.fans.push(line);
        }
    }

    /// Whole or not at all, since a zone that has lost an input would cool too little.
    pub(super) fn zone(&mut self, zone: &Record, all: &[Record]) -> Result<(), Reason> {
        let (mut fans, mut loops) = (Vec::<String>::new(), Vec::<String>::new());
        let mut controllers = Vec::new();
        for record in all.iter().filter(|it| matches!(it.kind(), "Pid" | "Stepwise")) {
            if record.texts("Zones")?.contains(&zone.name()) {
                let outcome = match (record.kind(), record.text("Class")) {
                    ("Pid", Some("fan")) => self.driven_fans(record).map(|keys| fans.extend(keys)),
                    _ => self.control_loop(record).map(|text| loops.push(format!("    {text},\n"))),
                };
                outcome.map_err(|reason| format!("in its controller {:?}, {reason}", record.name()))?;
                controllers.push(record);
            }
        }
        if fans.is_empty() || loops.is_empty() {
            return Err("it needs a fan controller and a thermal one".into());
        }
        fans.sort();
        fans.dedup();
        let mut text = format!("fans = {fans:?}\n");
        for (key, theirs) in [("min_duty", "MinThermalOutput"), ("failsafe_duty", "FailSafePercent")] {
            if let Some(duty) = zone.optional(theirs)? {
                if !(0.0..=100.0).contains(&duty) {
                    return Err(format!("`{theirs}` is {duty}, which is no percentage"));
                }
                text += &format!("{key} = {}\n", duty.ceil());
            }
        }
        controllers.into_iter().for_each(|record| self.leave_unread(record));
        let key = self.claim(zone.name());
        self.result.zones.push(format!("[zones.{key}]\n{text}loops = [\n{}]", loops.concat()));
        Ok(())
    }

    /// Only where the fan controller hands its setpoint on unchanged are the thermal outputs percentages.
    fn driven_fans(&self, pid: &Record) -> Result<Vec<String>, Reason> {
        let wanted = [
            ("FFGainCoefficient", 1.0),
            ("FFOffCoefficient", 0.0),
            ("PCoefficient", 0.0),
            ("ICoefficient", 0.0),
        ];
        for (key, value) in wanted {
            if pid.number(key)? != value {
                return Err("fans are controlled by speed, and Sideband's loops give a duty".into());
            }
        }
        pid.get("Outputs");
        inputs(pid, &self.fan_keys)
    }

    fn control_loop(&mut self, record: &Record) -> Result<String, Reason> {
        let sensors = inputs(record, &self.sensor_keys)?;
        let law = match (record.kind(), record.text("Class").unwrap_or_default()) {
            ("Pid", "temp") => {
                // Its error is the setpoint less the reading, and ours the other way round.
                let gain = |key| record.optional(key).map(|gain| 0.0 - gain.unwrap_or_default());
                let [p, i, d] = [gain("PCoefficient")?, gain("ICoefficient")?, gain("DCoefficient")?];
                if p.min(i).min(d) < 0.0
                    || gain("FFGainCoefficient")? != 0.0
                    || gain("FFOffCoefficient")? != 0.0
                {
                    return Err("a gain is positive, or feed-forward is used".into());
                }
                let [setpoint, p, i, d] = [record.number("SetPoint")?, p, i, d].map(decimal);
                format!("pid = {{ setpoint = {setpoint}, p = {p}, i = {i}, d = {d} }}")
            }
            ("Stepwise", class) if class != "Ceiling" => {
                let (readings, duties) = (record.numbers("Reading")?, record.numbers("Output")?);
                let rises = readings.is_sorted_by(|one, next| one < next) && duties.is_sorted();
                let are_duties = !duties.is_empty() && duties.iter().all(|it| (0.0..=100.0).contains(it));
                if !rises || !are_duties || readings.len() != duties.len() {
                    return Err("`Reading` and `Output` are not rising pairs, with percentages".into());
                }
                self.assume("steps may become a curve through the same points, which never runs slower");
                let points =
                    readings.into_iter().zip(duties).map(|(at, duty)| format!("[{}, {duty}]", decimal(at)));
                format!("curve = [{}]", Vec::from_iter(points).join(", "))
            }
            (_, class) => return Err(format!("the class {class:?} has no counterpart")),
        };
        Ok(format!("{{ sensors = {sensors:?}, {law} }}"))
    }
}

/// A controller names a sensor as its record does, or with `_` for each space.
fn inputs(controller: &Record, keys: &IndexMap<String, String>) -> Result<Vec<String>, Reason> {
    let key = |name: &str| {
        let found = keys.iter().find(|(known, _)| known.replace(' ', "_") == name.replace(' ', "_"));
        found.map(|(_, key)| key.clone()).ok_or(format!("the input {name:?} was not carried over"))
    };
    controller.texts("Inputs")?.into_iter().map(key).collect()
}
