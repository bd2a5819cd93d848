//! Sensors, fans and zones: references, and numbers that a control loop can work with.

use std::collections::HashSet;

use super::{Problems, item};
use crate::platform::{BoardSensor, ControlLaw, Sku, Zone};

pub(super) fn check(sku: &Sku, problems: &mut Problems) {
    let sensors = sku.sensors.iter().map(|sensor| ("sensors", sensor.name.as_str()));
    let fans = sku.fans.iter().map(|fan| ("fans", fan.name.as_str()));
    problems.names(sensors.clone().chain(fans.clone()));
    problems.names(sku.zones.iter().map(|zone| ("zones", zone.name.as_str())));
    sku.sensors.iter().for_each(|sensor| check_sensor(sensor, problems));

    for fan in &sku.fans {
        if fan.pwm == 0 || fan.tachometers.contains(&0) {
            let message = format!("the fan `{}` uses channel 0", fan.name);
            problems.add(item("fans", &fan.name, "pwm"), message, "hwmon counts `pwm` and `fan` from 1");
        }
        if fan.default_duty > 100 {
            let message = format!("the fan `{}` has a default duty above 100%", fan.name);
            problems.add(item("fans", &fan.name, ""), message, "use 0 to 100");
        }
    }
    let tachometers = sku.fans.iter().flat_map(|fan| {
        fan.tachometers.iter().map(move |channel| ((&fan.part, channel), item("fans", &fan.name, "tach")))
    });
    problems.unique(tachometers, |(_, channel)| format!("tachometer {channel} of the same part"));

    let slots = sku.slots.iter().map(|slot| ("slots", slot.name.as_str()));
    let defined: HashSet<_> = sensors.chain(fans).chain(slots).collect();
    for zone in &sku.zones {
        let mut require = |section, kind, names: &[String]| {
            for name in names.iter().filter(|name| !defined.contains(&(section, name.as_str()))) {
                problems.undefined(item("zones", &zone.name, ""), kind, name);
            }
        };
        require("fans", "fan", &zone.fans);
        for control in &zone.loops {
            require("sensors", "sensor", &control.sensors);
            require("slots", "slot", &control.slots);
        }
        check_zone(zone, sku.enclosure.is_some(), problems);
    }
    let driven = sku
        .zones
        .iter()
        .flat_map(|zone| zone.fans.iter().map(|fan| (fan, item("zones", &zone.name, "fans"))));
    problems.unique(driven, |fan| format!("the fan `{fan}`"));
}

fn check_sensor(sensor: &BoardSensor, problems: &mut Problems) {
    let name = &sensor.name;
    let limits = sensor.thresholds;
    let limits = [
        ("lower_critical", limits.lower_critical),
        ("lower_warning", limits.lower_warning),
        ("warning", limits.upper_warning),
        ("critical", limits.upper_critical),
        ("fatal", limits.upper_fatal),
    ];
    let limits: Vec<_> = limits.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    for ((lower_key, lower), (key, value)) in limits.iter().zip(limits.iter().skip(1)) {
        if value <= lower {
            let message =
                format!("`{key}` of `{name}` is {value}, which is not above `{lower_key}`, {lower}");
            problems.add(
                item("sensors", name, key),
                message,
                "thresholds rise from `lower_critical` to `fatal`",
            );
        }
    }
    if !sensor.scale.is_normal() {
        let message = format!("`{name}` scales its readings by {}", sensor.scale);
        problems.add(item("sensors", name, "scale"), message, "check its `scale` and `divider`");
    }
    if sensor.hysteresis < 0.0 {
        problems.add(
            item("sensors", name, "hysteresis"),
            format!("`{name}` has a negative hysteresis"),
            "use 0 or more",
        );
    }
}

fn check_zone(zone: &Zone, has_enclosure: bool, problems: &mut Problems) {
    let mut refuse = |key, fault: &str, remedy| {
        problems.add(item("zones", &zone.name, key), format!("the zone `{}` {fault}", zone.name), remedy);
    };
    if zone.failsafe_duty > 100 || zone.min_duty > zone.failsafe_duty {
        refuse("min_duty", "has duties out of order", "keep `min_duty` <= `failsafe_duty` <= 100");
    }
    if usize::try_from(zone.spare_fans).is_ok_and(|spare| spare >= zone.fans.len()) {
        refuse("fans", "has no fan that is not spare", "list more `fans` than `spare_fans`");
    }
    if zone.shared && !has_enclosure {
        refuse(
            "shared",
            "is shared, but this is not a node of an enclosure",
            "set `enclosure`, and MULTI_NODE_COUNT",
        );
    }
    for control in &zone.loops {
        if control.sensors.is_empty() && control.slots.is_empty() && control.baseboards.is_empty() {
            refuse("loops", "has a loop with no input", "give it `sensors`, `slots` or `baseboards`");
        }
        match &control.law {
            ControlLaw::Curve { points } => {
                let rising = points.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1);
                if points.is_empty()
                    || !rising
                    || points.iter().any(|(_, duty)| !(0.0..=100.0).contains(duty))
                {
                    let remedy =
                        "list [reading, duty] pairs: readings rise, and duties, 0 to 100, never fall";
                    refuse("loops", "has a curve that cannot be followed", remedy);
                }
            }
            ControlLaw::Pid { p, i, d, .. } if p.min(*i).min(*d) < 0.0 => {
                refuse("loops", "has a negative gain", "gains are positive: hotter means faster");
            }
            ControlLaw::Pid { .. } => {}
        }
    }
}
