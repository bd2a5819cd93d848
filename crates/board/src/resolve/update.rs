//! The staging folder, and its caps.

use sideband_model::platform::UpdateSettings;

use crate::description::{Description, entries};
use crate::diagnostic::{Diagnostic, Report};

const MAX_PRECONDITION_CHARS: usize = 200;

pub(crate) fn update(description: &Description, report: &mut Report) -> UpdateSettings {
    let defaults = UpdateSettings::default();
    let given = description.get("update").and_then(|key| Some((key.read::<entries::Update>(report)?, key)));
    let Some((entry, key)) = given else { return defaults };
    if entry.staging.as_ref().is_some_and(|folder| !folder.starts_with('/')) {
        let error = Diagnostic::error(key.at("staging"), "the staging folder is not an absolute path");
        report.add(error.help("name a folder on the BMC, on tmpfs or eMMC, such as `/run/sideband/staging`"));
    }
    if entry
        .power_cycle_precondition
        .as_ref()
        .is_some_and(|text| text.chars().count() > MAX_PRECONDITION_CHARS)
    {
        let message = format!("this is longer than the limit of {MAX_PRECONDITION_CHARS} characters");
        report.add(Diagnostic::error(key.at("power_cycle_precondition"), message));
    }
    let mut bytes = |name, mebibytes: Option<u32>| {
        let range = UpdateSettings::MEBIBYTES;
        if !range.contains(&mebibytes?) {
            report.add(Diagnostic::error(
                key.at(name),
                format!("`{name}` must be {} to {}", range.start(), range.end()),
            ));
        }
        Some(u64::from(mebibytes?) << 20)
    };
    UpdateSettings {
        max_package_bytes: bytes("max_package_mib", entry.max_package_mib)
            .unwrap_or(defaults.max_package_bytes),
        max_dump_bytes: bytes("max_dumps_mib", entry.max_dumps_mib).unwrap_or(defaults.max_dump_bytes),
        staging: entry.staging.map_or(defaults.staging, Into::into),
        power_cycle_precondition: entry.power_cycle_precondition,
    }
}
