//! Sensors, fans and zones.

use std::collections::HashSet;

use indexmap::IndexSet;
use sideband_model::platform::{
    Baseboard, BoardSensor, ControlLaw, ControlLoop, Fan, SensorInput, SensorThresholds, Sku, Zone,
};

use super::Resolver;
use crate::description::{Key, entries};
use crate::diagnostic::{Checked, Diagnostic};
use crate::knobs::{DUTY_SUFFIX, FAN_DUTY};

const INPUTS: [(&str, SensorInput); 6] = [
    ("temp", SensorInput::Temperature),
    ("in", SensorInput::Voltage),
    ("curr", SensorInput::Current),
    ("power", SensorInput::Power),
    ("energy", SensorInput::Energy),
    ("adc", SensorInput::Adc),
];
const MAX_LOOPS: usize = 32;

impl Resolver<'_> {
    pub(super) fn thermal(&mut self, sku: &mut Sku) {
        sku.sensors = self.section("sensors", |this, key, entry| this.sensor(key, entry).map(Some));
        sku.fans = self.section("fans", |this, key, entry| this.fan(key, entry).map(Some));
        sku.baseboards = self.section("baseboards", |_, key, entries::Baseboard { url, user }| {
            Ok(Some(Baseboard { name: key.name().to_owned(), url: url.trim().to_owned(), user }))
        });
        let resolved = (sku.sensors.iter().map(|it| ("sensors", it.name.as_str())))
            .chain(sku.fans.iter().map(|it| ("fans", it.name.as_str())))
            .chain(sku.slots.iter().map(|it| ("slots", it.name.as_str())))
            .collect();
        sku.zones = self.section("zones", |this, key, entry| this.zone(key, entry, &resolved));

        let names = self.description.names("fans");
        if let Some(key) = self.description.get("fans")
            && let Some((most, span)) = self.knobs.number::<usize>("NUM_FAN_SUPPORTED")
            && let Some(extra) = names.get(most).and_then(|name| key.get(name))
        {
            let error = Diagnostic::error(
                extra.name_span(),
                format!("there are {} fans, but NUM_FAN_SUPPORTED is {most}", names.len()),
            );
            self.report
                .add(error.related(span, "set here").help("leave the knob out, and the fans are counted"));
        }
    }

    fn sensor(&self, key: Key, entry: entries::Sensor) -> Checked<BoardSensor> {
        let node = self.node(&entry.part, &key.at("part"))?;
        self.require_monitor(node, &key.at("part"))?;
        let name = entry.input.as_deref().unwrap_or("temp1");
        let input = INPUTS
            .iter()
            .find_map(|(prefix, input)| Some((*input, name.strip_prefix(prefix)?.parse().ok()?)));
        let (input, channel) = input.ok_or_else(|| {
            let error = Diagnostic::error(key.at("input"), format!("`{name}` is not an input"));
            error.help(
                "write temp, in, curr, power, energy or adc, and then the channel's number, as in `temp2`",
            )
        })?;
        if (input == SensorInput::Adc) != node.has("#io-channel-cells")
            && (input == SensorInput::Adc || self.i2c.part(node).is_none())
        {
            let error = Diagnostic::error(key.at("input"), format!("`{}` has no input `{name}`", entry.part));
            return error.help("an ADC, which has `#io-channel-cells` in the dts, takes `adc0` and so on; hwmon parts take the rest").into();
        }
        let divider = entry.divider.map_or(1.0, |(above, below)| (above + below) / below);
        Ok(BoardSensor {
            name: key.name().to_owned(),
            part: self.part(node, &key.at("part"))?,
            input,
            channel,
            scale: entry.scale.unwrap_or(1.0) * divider,
            thresholds: SensorThresholds {
                lower_critical: entry.lower_critical,
                lower_warning: entry.lower_warning,
                upper_warning: entry.warning,
                upper_critical: entry.critical,
                upper_fatal: entry.fatal,
            },
            hysteresis: entry.hysteresis.unwrap_or(0.0),
            host_on_only: entry.host_on_only.unwrap_or(false),
        })
    }

    fn fan(&self, key: Key, entry: entries::Fan) -> Checked<Fan> {
        let own_duty = self.knobs.value(&format!("{}{DUTY_SUFFIX}", crate::generate::identifier(key.name())));
        let node = self.node(&entry.part, &key.at("part"))?;
        self.require_monitor(node, &key.at("part"))?;
        Ok(Fan {
            name: key.name().to_owned(),
            part: self.part(node, &key.at("part"))?,
            pwm: entry.pwm,
            tachometers: entry.tach.unwrap_or_else(|| vec![entry.pwm]),
            default_duty: own_duty.or(self.knobs.value(FAN_DUTY)).unwrap_or(100),
            min_rpm: entry.min_rpm.unwrap_or(500),
            host_on_only: entry.host_on_only.unwrap_or(false),
        })
    }

    /// `None` if it names something that has a mistake.
    fn zone(
        &mut self,
        key: Key,
        entry: entries::Zone,
        resolved: &HashSet<(&str, &str)>,
    ) -> Checked<Option<Zone>> {
        if entry.loops.len() > MAX_LOOPS {
            return Diagnostic::error(key.at("loops"), format!("a zone has at most {MAX_LOOPS} loops"))
                .into();
        }
        let mut is_whole = true;
        let mut list = |this: &mut Self, key: Key, patterns: &[String], kind, section| {
            let names = this.members(key, patterns, kind, section);
            is_whole &= names
                .as_ref()
                .is_some_and(|names| names.iter().all(|name| resolved.contains(&(section, name))));
            names.unwrap_or_default()
        };
        let fans = list(self, key, &entry.fans, "fan", "fans");
        let mut loops = Vec::new();
        for (entry, key) in entry.loops.into_iter().zip(key.get("loops").into_iter().flat_map(Key::items)) {
            let sensors = list(self, key, &entry.sensors.unwrap_or_default(), "sensor", "sensors");
            let slots = list(self, key, entry.slots.as_deref().unwrap_or_default(), "slot", "slots");
            let law = match (entry.curve, entry.pid) {
                (Some(points), None) => ControlLaw::Curve { points },
                (None, Some(entries::Pid { setpoint, p, i, d })) => {
                    ControlLaw::Pid { setpoint, p, i: i.unwrap_or(0.0), d: d.unwrap_or(0.0) }
                }
                _ => return Diagnostic::error(key.span(), "a loop needs either `curve` or `pid`").into(),
            };
            let baseboards = entry.baseboards.unwrap_or_default();
            // A SKU with no slots keeps the base's zones, less the loops that follow the slots.
            let follows_nothing = sensors.is_empty()
                && slots.is_empty()
                && baseboards.is_empty()
                && entry.slots.is_some_and(|slots| slots == ["*"]);
            loops.extend((!follows_nothing).then_some(ControlLoop { sensors, slots, baseboards, law }));
        }
        Ok(is_whole.then(|| Zone {
            name: key.name().to_owned(),
            fans,
            loops,
            min_duty: entry.min_duty.unwrap_or(20),
            failsafe_duty: entry.failsafe_duty.unwrap_or(100),
            spare_fans: entry.spare_fans.unwrap_or(0),
            shared: entry.shared.unwrap_or(false),
        }))
    }

    /// The names that `patterns`, `owner`'s list under the key `section`, stand for. `None` if one is not defined.
    fn members(&mut self, owner: Key, patterns: &[String], kind: &str, section: &str) -> Option<Vec<String>> {
        let defined = self.description.names(section);
        let (mut members, mut is_whole) = (IndexSet::new(), true);
        for (pattern, item) in patterns.iter().zip(owner.get(section).into_iter().flat_map(Key::items)) {
            let matches = |name: &&&str| {
                pattern.strip_suffix('*').map_or(**name == pattern, |start| name.starts_with(start))
            };
            let mut found = defined.iter().filter(matches).peekable();
            if found.peek().is_none() && pattern != "*" {
                is_whole = false;
                self.report.add(self.undefined(kind, section, pattern, item.span()));
            }
            members.extend(found);
        }
        is_whole.then(|| members.into_iter().map(|name: &&str| (*name).to_owned()).collect())
    }
}
