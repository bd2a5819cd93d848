//! OpenMetrics 1.0, as text.

use std::fmt::Write;

const UNITS: [&str; 10] =
    ["seconds", "ratio", "bytes", "celsius", "watts", "joules", "volts", "amperes", "hertz", "rpm"];

pub(super) type Labels<'a> = [(&'a str, &'a str)];

#[derive(Default)]
pub(super) struct Exposition(String);

/// The samples of one metric, which the format wants together.
pub(super) struct Family<'a> {
    text: &'a mut String,
    sample_name: String,
    /// Written before the first sample, so that a metric with none takes no room.
    heading: Option<String>,
}

impl Exposition {
    pub(super) fn gauge(&mut self, name: &str, help: &str) -> Family<'_> {
        self.family(name, ("gauge", ""), help)
    }

    pub(super) fn counter(&mut self, name: &str, help: &str) -> Family<'_> {
        self.family(name, ("counter", "_total"), help)
    }

    pub(super) fn info(&mut self, name: &str, help: &str) -> Family<'_> {
        self.family(name, ("info", "_info"), help)
    }

    fn family(&mut self, name: &str, (kind, suffix): (&str, &str), help: &str) -> Family<'_> {
        let name = format!("sideband_{name}");
        let unit = name.rsplit('_').next().filter(|unit| UNITS.contains(unit));
        let unit = unit.map(|unit| format!("# UNIT {name} {unit}\n")).unwrap_or_default();
        let heading = Some(format!("# TYPE {name} {kind}\n{unit}# HELP {name} {help}\n"));
        Family { text: &mut self.0, sample_name: name + suffix, heading }
    }

    pub(super) fn finish(self) -> String {
        self.0 + "# EOF\n"
    }
}

impl Family<'_> {
    /// What is not known has no sample, and an empty label is left out.
    pub(super) fn add(&mut self, labels: &Labels, value: Option<f64>) {
        let Some(value) = value.filter(|value| value.is_finite()) else { return };
        self.text.extend(self.heading.take());
        self.text.push_str(&self.sample_name);
        let mut separator = '{';
        for (name, text) in labels.iter().filter(|(_, text)| !text.is_empty()) {
            let _ = write!(self.text, "{separator}{name}=\"");
            for character in text.chars() {
                match character {
                    '\\' | '"' => self.text.extend(['\\', character]),
                    '\n' => self.text.push_str("\\n"),
                    // The format has no escape for these.
                    _ if character.is_control() => self.text.push(char::REPLACEMENT_CHARACTER),
                    _ => self.text.push(character),
                }
            }
            self.text.push('"');
            separator = ',';
        }
        let _ = writeln!(self.text, "{} {value}", if separator == ',' { "}" } else { "" });
    }

    pub(super) fn flag(&mut self, labels: &Labels, is_so: Option<bool>) {
        self.add(labels, is_so.map(f64::from));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_start_a_line_and_an_unknown_value_leaves_no_trace() {
        let mut out = Exposition::default();
        out.counter("energy_joules", "Used.").add(&[("a", "\"} 1\nup\\\0"), ("b", "")], Some(1.5));
        out.gauge("unknown", "Nothing.").add(&[], Some(f64::NAN));
        out.gauge("plain", "One.").flag(&[], Some(true));
        let expected = "# TYPE sideband_energy_joules counter\n\
            # UNIT sideband_energy_joules joules\n\
            # HELP sideband_energy_joules Used.\n\
            sideband_energy_joules_total{a=\"\\\"} 1\\nup\\\\\u{fffd}\"} 1.5\n\
            # TYPE sideband_plain gauge\n# HELP sideband_plain One.\nsideband_plain 1\n# EOF\n";
        assert_eq!(out.finish(), expected);
    }
}
