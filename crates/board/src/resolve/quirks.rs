//! Corrections to the limits that a model of accelerator gives for its own sensors.

use sideband_model::platform::{Quirk, SensorLimits};

use crate::description::{Description, Key, entries};
use crate::diagnostic::{Checked, Diagnostic, Report};

pub(crate) fn quirks(description: &Description, report: &mut Report) -> Vec<Quirk> {
    let models = description.entries::<entries::Named<entries::SensorLimits>>("quirks", report);
    let quirk = |(model, sensors): (Key, entries::Named<_>)| {
        let sensors = sensors.into_iter().filter_map(|(id, entry)| {
            let limits = report.take(limits(model.get(&id)?, &entry))?;
            Some((id, limits))
        });
        Quirk { model: model.name().to_owned(), sensors: sensors.collect() }
    };
    models.into_iter().map(quirk).collect()
}

/// Refuses what the daemon would drop as nonsense if a device had said it.
fn limits(key: Key, entry: &entries::SensorLimits) -> Checked<SensorLimits> {
    let &entries::SensorLimits {
        min,
        max,
        lower_fatal,
        lower_critical,
        lower_warning,
        warning,
        critical,
        fatal,
    } = entry;
    let id = key.name();
    if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        let error = Diagnostic::error(key.name_span(), format!("`{id}` cannot be a sensor's ID"));
        return error
            .help("copy the end of the sensor's URI, which has only letters, digits, `_` and `-`")
            .into();
    }
    let lower =
        [("lower_fatal", lower_fatal), ("lower_critical", lower_critical), ("lower_warning", lower_warning)];
    let upper = [("warning", warning), ("critical", critical), ("fatal", fatal)];
    let (range_start, range_end) = ([("min", min)], [("max", max)]);
    let rising = given(&[range_start.as_slice(), &lower, &upper, &range_end].concat());
    for ((low_name, low), (name, value)) in rising.iter().zip(rising.iter().skip(1)) {
        if value < low {
            let message = format!("`{name}` is {value}, which is below `{low_name}`, {low}");
            return Diagnostic::error(key.at(name), message).into();
        }
    }
    for (below, above) in [(given(&lower), given(&upper)), (given(&range_start), given(&range_end))] {
        if let Some(((low_name, low), (name, value))) = below.last().zip(above.first())
            && value <= low
        {
            let message = format!("`{low_name}` and `{name}` are both {value}, which leaves no normal range");
            return Diagnostic::error(key.at(name), message).into();
        }
    }
    Ok(SensorLimits {
        min,
        max,
        lower_fatal,
        lower_critical,
        lower_warning,
        upper_warning: warning,
        upper_critical: critical,
        upper_fatal: fatal,
    })
}

fn given(limits: &[(&'static str, Option<f64>)]) -> Vec<(&'static str, f64)> {
    limits.iter().filter_map(|(name, value)| Some((*name, (*value)?))).collect()
}
