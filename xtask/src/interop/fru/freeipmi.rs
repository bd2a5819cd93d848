//! Our JSON and `ipmi-fru`'s output, each brought to a list of labelled values.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

type Line = (String, String);
/// FreeIPMI's label, misspellings included, and our key.
type Labels = &'static [(&'static str, &'static str)];

const AREAS: &[(&str, Labels)] = &[
    (
        "chassis",
        &[
            ("Chassis Part Number", "part_number"),
            ("Chassis Serial Number", "serial_number"),
            ("Chassis Custom Info", "custom"),
        ],
    ),
    (
        "board",
        &[
            ("Board Manufacturer", "manufacturer"),
            ("Board Product Name", "name"),
            ("Board Serial Number", "serial_number"),
            ("Board Part Number", "part_number"),
            ("FRU File ID", "file_id"),
            ("Board Custom Info", "custom"),
        ],
    ),
    (
        "product",
        &[
            ("Product Manufacturer Name", "manufacturer"),
            ("Product Name", "name"),
            ("Product Part/Model Number", "part_number"),
            ("Product Version", "version"),
            ("Product Serial Number", "serial_number"),
            ("Product Asset Tag", "asset_tag"),
            ("FRU File ID", "file_id"),
            ("Product Custom Info", "custom"),
        ],
    ),
];
const POWER_SUPPLY: Labels = &[
    ("Overall Capacity", "capacity_w"),
    ("Peak VA", "peak_va"),
    ("Max Inrush Current", "inrush_current_a"),
    ("Inrush Interval", "inrush_interval_ms"),
    ("Low End Input Voltage 1", "input_1_low_mv"),
    ("High End Input Voltage 1", "input_1_high_mv"),
    ("Low End Input Voltage 2", "input_2_low_mv"),
    ("High End Input Voltage 2", "input_2_high_mv"),
    ("Low End Acceptable Frequency", "input_low_hz"),
    ("High End Acceptable Frequency", "input_high_hz"),
    ("A/C Dropout Tolerance", "dropout_tolerance_ms"),
    ("Predictive Fail Support", "predictive_fail"),
    ("Power Factor Correction Supported", "power_factor_correction"),
    ("AutoSwitch Supprt", "autoswitch"),
    ("Hot Swap Support", "hot_swap"),
    ("Peak Capacity", "peak_capacity_w"),
    ("Hold Up Time", "hold_up_s"),
    ("Voltage 1", "combined_voltage_1"),
    ("Voltage 2", "combined_voltage_2"),
    ("Total Combined Wattage", "combined_w"),
];
const DC_OUTPUT: Labels = &[
    ("Output Number", "output"),
    ("Output on Standy", "standby"),
    ("Nominal Voltage", "nominal_mv"),
    ("Maximum Negative Voltage Deviation", "negative_deviation_mv"),
    ("Maximum Positive Voltage Deviation", "positive_deviation_mv"),
    ("Ripple and Noise pk-pk", "ripple_mv"),
    ("Minimum Current Draw", "min_current_ma"),
    ("Maximum Current Draw", "max_current_ma"),
];
const DC_LOAD: Labels = &[
    ("Output Number", "output"),
    ("Nominal Voltage", "nominal_mv"),
    ("Spec'd Minimum Voltage", "min_mv"),
    ("Spec'd Maximum Voltage", "max_mv"),
    ("Spec'd Ripple and Noise pk-pk", "ripple_mv"),
    ("Minimum Current Load", "min_current_ma"),
    ("Maximum Current Load", "max_current_ma"),
];
const MANUFACTURER: Labels = &[("Manufacturer ID", "manufacturer_id")];
const COMPATIBILITY: Labels = &[
    ("Manufacturer ID", "manufacturer_id"),
    ("Entity ID", "entity_id"),
    ("Comptability Base", "base"),
    ("Comptability Code Start Value", "code_start"),
];
/// FreeIPMI's words for flags and for the codes of combined voltages.
const WORDS: [(&str, i64); 6] = [("No", 0), ("Yes", 1), ("12V", 0), ("-12V", 1), ("5V", 2), ("3.3V", 3)];
/// A DSP0220 pointer, which FreeIPMI shows as an OEM record and we as the files that it leads to.
const DMTF: &str = "6836";

/// Both must give the same values in the same order. Returns how many.
pub(super) fn compare(shown: &Value, printed: &str) -> Result<usize> {
    let [mut ours, mut theirs] = [our_lines(shown)?, their_lines(printed)];
    // FreeIPMI leaves most empty fields out.
    [&mut ours, &mut theirs].into_iter().for_each(|lines| lines.retain(|(_, value)| !value.is_empty()));
    if !list(shown, "files").is_empty() {
        let pointer = theirs.split_off(theirs.len().saturating_sub(2));
        ensure!(pointer.first().is_some_and(|(_, id)| id == DMTF), "the last record is no DSP0220 pointer");
    }
    if let Some(at) = (0..ours.len().max(theirs.len())).find(|at| ours.get(*at) != theirs.get(*at)) {
        bail!("value {at} is {:?} for us, and {:?} for FreeIPMI", ours.get(at), theirs.get(at));
    }
    ensure!(!ours.is_empty(), "nothing was compared");
    Ok(ours.len())
}

pub(super) fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn list<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn our_lines(shown: &Value) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (name, labels) in AREAS {
        let Some(area) = shown.get(name).filter(|area| !area.is_null()) else { continue };
        match *name {
            "chassis" => lines.push(("Chassis Type".into(), text(area, "type_name").into())),
            "board" => lines.push(("Board Manufacturing Date/Time".into(), date(text(area, "manufactured")))),
            _ => {}
        }
        for (label, key) in *labels {
            let is_bcd = list(area, "fields")
                .iter()
                .any(|f| text(f, "name") == *key && text(f, "encoding") == "bcd_plus");
            // FreeIPMI takes a byte of BCD plus for one digit, not two.
            let single =
                text(area, key).chars().skip(is_bcd.into()).step_by(1 + usize::from(is_bcd)).collect();
            let custom = list(area, key).iter().filter_map(Value::as_str).map(str::to_owned);
            lines.extend(custom.chain([single]).map(|value| ((*label).to_owned(), value)));
        }
    }
    for record in list(shown, "records") {
        lines.extend(record_lines(record)?);
    }
    Ok(lines)
}

/// FreeIPMI shows an unspecified date as the first that a FRU can hold.
fn date(rfc3339: &str) -> String {
    match rfc3339.split(['-', 'T', 'Z']).collect::<Vec<_>>()[..] {
        [year, month, day, time, ""] => {
            format!("{month}/{day}/{} - {time}", year.get(2..).unwrap_or_default())
        }
        _ => "01/01/96 - 00:00:00".into(),
    }
}

fn record_lines(record: &Value) -> Result<Vec<Line>> {
    let (title, labels, rest) = match text(record, "type_name") {
        "power supply" => ("Power Supply", POWER_SUPPLY, None),
        "DC output" | "extended DC output" => ("DC Output", DC_OUTPUT, None),
        "DC load" | "extended DC load" => ("DC Load", DC_LOAD, None),
        "management access" => ("Management Access", &[][..], Some(("System Name", "text"))),
        "base compatibility" => ("Base Compatibility", COMPATIBILITY, Some(("Code Mask", "hex"))),
        "OEM" => ("OEM", MANUFACTURER, Some(("Data", "hex"))),
        _ => bail!("no labels are known for {record}"),
    };
    let value = |key: &str| record.get("values")?.get(key)?.as_i64();
    let unit = if value("current_unit_100ma") == Some(1) { 100 } else { 10 };
    let number = |key: &str| value(key).or_else(|| Some(value(key.strip_suffix("_ma")?)? * unit));
    let numbers =
        labels.iter().map(|(label, key)| (*label, number(key).map(|n| n.to_string()).unwrap_or_default()));
    let rest = rest.map(|(label, key)| (label, text(record, key).to_owned()));
    Ok(numbers.chain(rest).map(|(label, value)| (format!("{title} {label}"), value)).collect())
}

fn their_lines(printed: &str) -> Vec<Line> {
    // Long runs of bytes continue on lines of their own.
    let entries = printed.split("\n  FRU ").skip(1).filter_map(|entry| entry.split_once(':'));
    let values = entries.filter(|(label, _)| *label != "Error");
    values.map(|(label, value)| (label.to_owned(), plain(label, value.trim()))).collect()
}

fn plain(label: &str, value: &str) -> String {
    let hex_number =
        |word: &str| i64::from_str_radix(word.trim_matches(['(', ')']).strip_suffix('h')?, 16).ok();
    let is_field = AREAS.iter().flat_map(|(_, labels)| *labels).any(|(known, _)| *known == label);
    let words: Vec<_> = value.split_whitespace().collect();
    let is_bytes = words.iter().all(|word| word.len() == 3 && hex_number(word).is_some());
    let number = match words[..] {
        _ if is_bytes && (is_field || label.ends_with("Data") || label.ends_with("Mask")) => {
            return words.concat().replace('h', "").to_lowercase();
        }
        _ if is_field => None,
        [number, _unit] if number.parse::<i64>().is_ok() => number.parse().ok(),
        [.., last] => {
            hex_number(last).or(WORDS.iter().find(|(word, _)| *word == last).map(|(_, code)| *code))
        }
        [] => None,
    };
    number.map_or_else(|| value.to_owned(), |number| number.to_string())
}
