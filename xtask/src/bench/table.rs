//! What the benchmarks found, in the form that `docs/performance.md` has it.

#[derive(Clone, Copy)]
pub(super) struct Unit {
    name: &'static str,
    decimals: usize,
}

pub(super) const MICROSECONDS: Unit = Unit { name: " µs", decimals: 1 };
pub(super) const MILLISECONDS: Unit = Unit { name: " ms", decimals: 0 };
pub(super) const SECONDS: Unit = Unit { name: " s", decimals: 2 };
pub(super) const MEBIBYTES: Unit = Unit { name: " MiB", decimals: 2 };
pub(super) const PERCENT: Unit = Unit { name: "%", decimals: 1 };
pub(super) const COUNT: Unit = Unit { name: "", decimals: 0 };

pub(super) struct Row {
    work: String,
    measured: f64,
    unit: Unit,
    baseline: Option<(f64, String)>,
    /// Its words, and whether it is met.
    target: Option<(String, bool)>,
}

impl Unit {
    fn show(self, value: f64) -> String {
        format!("{value:.0$}{1}", self.decimals, self.name)
    }
}

impl Row {
    pub(super) fn new(work: impl Into<String>, measured: f64, unit: Unit) -> Self {
        Self { work: work.into(), measured, unit, baseline: None, target: None }
    }

    pub(super) fn beside(self, baseline: f64, what: impl Into<String>) -> Self {
        Self { baseline: Some((baseline, what.into())), ..self }
    }

    pub(super) fn at_most(self, limit: f64) -> Self {
        Self { target: Some((format!("{limit}{}", self.unit.name), self.measured <= limit)), ..self }
    }

    pub(super) fn at_most_times(self, limit: f64) -> Self {
        let is_met = self.ratio().is_some_and(|ratio| ratio <= limit);
        Self { target: Some((format!("{limit} times"), is_met)), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        self.baseline.as_ref().map(|(baseline, _)| self.measured / baseline)
    }

    fn line(&self) -> String {
        let cells = [
            Some(self.work.clone()),
            Some(self.unit.show(self.measured)),
            self.baseline.as_ref().map(|(value, what)| format!("{}: {what}", self.unit.show(*value))),
            self.ratio().map(|ratio| format!("{ratio:.2}")),
            self.target
                .as_ref()
                .map(|(limit, is_met)| format!("{limit}: {}", if *is_met { "met" } else { "**missed**" })),
        ];
        format!("| {} |\n", cells.map(Option::unwrap_or_default).join(" | "))
    }
}

pub(super) fn markdown(rows: &[Row]) -> String {
    let lines: String = rows.iter().map(Row::line).collect();
    format!("| Work | Measured | Baseline | Ratio | Target, at most |\n|---|---|---|---|---|\n{lines}")
}
