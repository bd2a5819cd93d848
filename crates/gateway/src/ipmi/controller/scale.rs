//! Fitting a sensor's values into IPMI's one byte (section 36.3).

use sideband_model::inventory::{Quantity, SensorInfo, Thresholds};

/// Room beyond the outermost threshold.
const MARGIN: f64 = 1.1;

/// A value is `(raw - zero) * step * 10^exponent`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Scale {
    step: i16,
    exponent: i8,
    zero: i16,
}

/// In the order of the bits of IPMI's masks: the lower ones, then the upper.
pub(super) fn limits(thresholds: &Thresholds) -> [Option<f64>; 6] {
    let Thresholds { lower_warning, lower_critical, lower_fatal, upper_warning, upper_critical, upper_fatal } =
        *thresholds;
    [lower_warning, lower_critical, lower_fatal, upper_warning, upper_critical, upper_fatal]
}

impl Scale {
    /// The finest round step that covers the thresholds, or else the device's range, and twice any `peak`
    /// that went beyond those. `None` for a counter.
    pub(super) fn of(info: &SensorInfo, peak: Option<f64>) -> Option<Self> {
        // Devices often give their number format's limit as the range, so one beyond `most` says nothing.
        let (usual, most) = match info.quantity {
            Quantity::Celsius => return Some(Self { step: 1, exponent: 0, zero: 40 }),
            Quantity::Percent => (100.0, 250.0),
            Quantity::Watts => (1020.0, 255_000.0),
            Quantity::Volts => (25.0, 1000.0),
            Quantity::Amperes => (255.0, 2550.0),
            Quantity::Rpm => (25_500.0, 51_000.0),
            Quantity::Hertz => (5.1e9, 25e9),
            Quantity::Joules | Quantity::Other => return None,
        };
        let [_, _, _, upper @ ..] = limits(&info.thresholds);
        let top = upper.into_iter().flatten().reduce(f64::max).map(|limit| limit * MARGIN);
        let all = || limits(&info.thresholds).into_iter().flatten().map(|limit| limit * MARGIN);
        let top =
            all().fold(top.or(info.max.filter(|max| *max > 0.0 && *max <= most)).unwrap_or(usual), f64::max);
        let top = top.max(peak.map_or(top, |peak| (2.0 * peak).min(most)));
        let bottom = all().chain(info.min.filter(|min| *min >= -top)).fold(0.0, f64::min);
        let zero = if bottom < 0.0 { 100 } else { 0 };
        let mut scales = (-4..=7).flat_map(|exponent| [1, 2, 4, 5].map(|step| Self { step, exponent, zero }));
        scales.find(|scale| scale.exact(top).is_some() && scale.exact(bottom).is_some())
    }

    fn counts(self, value: f64) -> f64 {
        (value / (f64::from(self.step) * 10f64.powi(self.exponent.into()))).round() + f64::from(self.zero)
    }

    /// `None` beyond the scale.
    pub(super) fn exact(self, value: f64) -> Option<u8> {
        (0.0..=255.0).contains(&self.counts(value)).then(|| self.nearest(value))
    }

    pub(super) fn nearest(self, value: f64) -> u8 {
        self.counts(value) as u8
    }

    /// Bytes 25 to 30 of a full record: M and B in ten bits each, then the exponents.
    pub(super) fn factors(self) -> [u8; 6] {
        let ([m_low, m_high], [b_low, b_high]) =
            (self.step.to_le_bytes(), (-self.step * self.zero).to_le_bytes());
        [m_low, m_high << 6, b_low, b_high << 6, 0, self.exponent.cast_unsigned() << 4]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scale(quantity: Quantity, max: Option<f64>, lower: Option<f64>, upper: Option<f64>) -> Option<Scale> {
        Scale::of(
            &SensorInfo {
                id: String::new(),
                name: String::new(),
                quantity,
                entity: None,
                entity_kind: None,
                min: None,
                max,
                thresholds: Thresholds {
                    lower_critical: lower,
                    upper_critical: upper,
                    ..Thresholds::default()
                },
                stale_after: std::time::Duration::MAX,
            },
            None,
        )
    }

    #[test]
    fn the_step_is_the_finest_that_covers_the_sensor() {
        let celsius = scale(Quantity::Celsius, None, None, None).unwrap();
        assert_eq!(
            (celsius.exact(-40.0), celsius.exact(215.4), celsius.exact(216.0)),
            (Some(0), Some(255), None)
        );
        assert_eq!(celsius.factors(), [1, 0, 0xd8, 0xc0, 0, 0]);
        let rail = scale(Quantity::Volts, None, Some(3.0), Some(3.6)).unwrap();
        assert_eq!((rail.factors(), rail.exact(3.3)), ([2, 0, 0, 0, 0, 0xe0], Some(165)));
        let negative = scale(Quantity::Volts, None, Some(-13.0), Some(-11.0)).unwrap();
        assert_eq!(negative.exact(-12.0), Some(40));
        assert_eq!(scale(Quantity::Watts, Some(4e9), None, None).unwrap().exact(700.0), Some(175));
        assert_eq!(scale(Quantity::Watts, Some(2000.0), None, None).unwrap().exact(700.0), Some(70));
        assert_eq!(scale(Quantity::Joules, None, None, None), None);
    }
}
