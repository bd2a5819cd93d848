//! Recent readings, as sparklines.

use std::collections::{BTreeMap, VecDeque};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MAX_SAMPLES: usize = 120;
/// A line spans at least this part of its greatest value, so that noise does not fill it.
const LEAST_SPAN: f64 = 0.1;

#[derive(Default)]
pub(super) struct Histories(BTreeMap<String, VecDeque<Option<f64>>>);

impl Histories {
    /// Gives the last `width` samples, newest on the right. One without a reading is a gap.
    pub(super) fn add(&mut self, name: String, value: Option<f64>, width: usize) -> String {
        let history = self.0.entry(name).or_insert_with(|| vec![None; MAX_SAMPLES].into());
        push(history, value);
        let recent = || history.iter().skip(MAX_SAMPLES.saturating_sub(width));
        let (least, most) =
            recent().flatten().fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(*it), high.max(*it)));
        let span = (most - least).max(most.abs() * LEAST_SPAN).max(f64::MIN_POSITIVE);
        let bar = |value: f64| BARS.get(((value - least) / span * 7.0).round() as usize).copied();
        recent().map(|value| value.and_then(bar).unwrap_or(' ')).collect()
    }

    pub(super) fn miss(&mut self) {
        self.0.values_mut().for_each(|history| push(history, None));
    }
}

fn push(history: &mut VecDeque<Option<f64>>, value: Option<f64>) {
    history.pop_front();
    history.push_back(value);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(values: &[Option<f64>]) -> String {
        let mut histories = Histories::default();
        values.iter().fold(String::new(), |_, value| histories.add("one".into(), *value, 5))
    }

    #[test]
    fn a_missing_reading_is_a_gap_and_noise_stays_flat() {
        assert_eq!(line(&[Some(10.0), None, Some(50.0), Some(80.0)]), " ▁ ▅█");
        assert_eq!(line(&[Some(50.0), Some(50.1), Some(50.0)]), "  ▁▁▁");
        assert_eq!(line(&[Some(0.0); 9]), "▁▁▁▁▁");
    }
}
