//! From a temperature to a duty.

use sideband_model::platform::ControlLaw;
use tokio::time::Instant;

const FULL: f64 = 100.0;

/// What a PID loop remembers.
#[derive(Default)]
pub(super) struct Memory {
    integral: f64,
    last: Option<(f64, Instant)>,
    /// In degrees a second.
    slope: f64,
}

impl Memory {
    /// For a loop that has lost its input. The time without one must not be integrated.
    pub(super) fn pause(&mut self) {
        (self.last, self.slope) = (None, 0.0);
    }

    /// In percent. Only a newer reading moves the loop on, so it may be asked at any rate.
    pub(super) fn duty(&mut self, law: &ControlLaw, floor: f64, value: f64, taken: Instant) -> f64 {
        match law {
            ControlLaw::Curve { points } => on_curve(points, value),
            ControlLaw::Pid { setpoint, p, i, d } => {
                let error = value - setpoint;
                if self.last.is_none_or(|(_, then)| taken > then)
                    && let Some((before, then)) = self.last.replace((value, taken))
                {
                    let step = (taken - then).as_secs_f64();
                    self.integral += i * error * step;
                    // Several devices answer moments apart, and a slope between them would be noise.
                    self.slope += ((value - before) / step - self.slope) * step.min(1.0);
                }
                // Kept within what the fans can do, so that it does not wind up.
                self.integral = self.integral.max(floor).min(FULL);
                self.integral + p * error + d * self.slope
            }
        }
    }
}

fn on_curve(points: &[(f64, f64)], value: f64) -> f64 {
    let below = points.iter().rfind(|(reading, _)| *reading <= value);
    match (below, points.iter().find(|(reading, _)| *reading > value)) {
        (Some((x0, y0)), Some((x1, y1))) => y0 + (y1 - y0) * (value - x0) / (x1 - x0),
        (Some((_, duty)), None) | (None, Some((_, duty))) => *duty,
        (None, None) => FULL,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_curve_is_flat_beyond_its_ends() {
        let points = [(20.0, 25.0), (40.0, 65.0)];
        assert_eq!(
            [0.0, 20.0, 30.0, 40.0, 90.0].map(|it| on_curve(&points, it)),
            [25.0, 25.0, 45.0, 65.0, 65.0]
        );
    }

    #[test]
    fn an_hour_too_hot_does_not_wind_the_loop_up() {
        let law = ControlLaw::Pid { setpoint: 70.0, p: 4.0, i: 0.5, d: 0.0 };
        let (mut memory, start) = (Memory::default(), Instant::now());
        let mut at = |second, value| memory.duty(&law, 20.0, value, start + Duration::from_secs(second));
        assert_eq!(at(0, 70.0), 20.0);
        assert_eq!([at(1, 72.0), at(1, 72.0)], [29.0; 2]);
        (2..3600).for_each(|second| _ = at(second, 90.0));
        assert_eq!(at(3600, 60.0), 55.0);
    }
}
