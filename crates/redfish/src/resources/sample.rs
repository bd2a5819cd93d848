//! The end of a sensor's object: what may differ from one request to the next.

use std::time::Duration;

use sideband_model::inventory::{Absence, Health, Reading};

use super::status;
use super::timestamp::{Timestamp, digits};
use crate::render::push_json;

/// More than it usually takes.
pub(super) const BYTES: usize = 170;

pub(super) struct Sample {
    value: Result<f64, Absence>,
    taken: Option<Timestamp>,
    interval: Option<Duration>,
    health: Option<Health>,
}

impl Sample {
    pub(super) fn new(Reading { value, health, interval, .. }: Reading, taken: Option<Timestamp>) -> Self {
        Self { value, taken, interval: interval.filter(|_| value.is_ok()), health }
    }

    /// Differs whenever the text does.
    pub(super) fn summary(&self) -> [u64; 3] {
        let milliseconds = |time: Duration| time.as_secs() * 1000 + u64::from(time.subsec_millis());
        let interval = self.interval.map_or(0, |interval| milliseconds(interval) + 1);
        let absence = self.value.err().map_or(0, |absence| absence as u64 + 1);
        let health = self.health.map_or(0, |health| health as u64 + 1);
        [
            self.value.map_or(0, f64::to_bits),
            self.taken.map_or(u64::MAX, Timestamp::unix_milliseconds),
            interval << 16 | absence << 8 | health,
        ]
    }

    /// No text here needs escaping.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend(br#","Reading":"#);
        push_json(out, &self.value.ok());
        out.extend(br#","ReadingTime":"#);
        quoted(out, self.taken, |out, taken| out.extend_from_slice(&taken.ascii()));
        out.extend(br#","SensingInterval":"#);
        quoted(out, self.interval, |out, interval| {
            out.extend(b"PT");
            push_json(out, &interval.as_secs());
            let [tenths, hundredths, thousandths] = digits(interval.subsec_millis() as u16);
            out.extend(&[b'.', tenths, hundredths, thousandths, b'S']);
        });
        out.extend(br#","Status":{"State":""#);
        out.extend(self.state().as_bytes());
        out.extend(br#"","Health":"#);
        quoted(out, self.health, |out, health| out.extend(status::health_name(health).as_bytes()));
        out.extend(b"}}");
    }

    fn state(&self) -> &'static str {
        match self.value {
            Ok(_) => "Enabled",
            Err(Absence::NotReadYet) => "Starting",
            Err(Absence::Disabled) => "Disabled",
            Err(Absence::Stale | Absence::Unavailable | Absence::Failed) => "UnavailableOffline",
        }
    }
}

/// Or null.
fn quoted<T>(out: &mut Vec<u8>, value: Option<T>, write: impl FnOnce(&mut Vec<u8>, T)) {
    let Some(value) = value else { return out.extend(b"null") };
    out.push(b'"');
    write(out, value);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::time::SystemTime;

    use super::*;

    fn text(sample: &Sample) -> String {
        let mut out = Vec::new();
        sample.write(&mut out);
        String::from_utf8(out).unwrap()
    }

    fn at(milliseconds: u64) -> Option<Timestamp> {
        Timestamp::new(SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds))
    }

    #[test]
    fn it_closes_the_object_with_values_or_with_nulls() {
        let interval = Some(Duration::from_millis(12_050));
        assert_eq!(
            text(&Sample { value: Ok(41.5), taken: at(1), interval, health: Some(Health::Ok) }),
            r#","Reading":41.5,"ReadingTime":"1970-01-01T00:00:00.001+00:00","SensingInterval":"PT12.050S","Status":{"State":"Enabled","Health":"OK"}}"#
        );
        assert_eq!(
            text(&Sample { value: Err(Absence::NotReadYet), taken: None, interval: None, health: None }),
            r#","Reading":null,"ReadingTime":null,"SensingInterval":null,"Status":{"State":"Starting","Health":null}}"#
        );
    }

    /// Otherwise `If-None-Match` would keep an old reading in a client's cache.
    #[test]
    fn no_two_texts_share_a_summary() {
        let mut texts = HashMap::new();
        for value in [Ok(0.0), Ok(-0.0), Ok(1.0), Err(Absence::NotReadYet), Err(Absence::Stale)] {
            for taken in [None, at(0), at(1), at(1000)] {
                for interval in [None, Some(0), Some(1), Some(1000)].map(|it| it.map(Duration::from_millis)) {
                    for health in [None, Some(Health::Ok), Some(Health::Warning), Some(Health::Critical)] {
                        let sample = Sample { value, taken, interval, health };
                        assert_eq!(texts.insert(sample.summary(), text(&sample)), None);
                    }
                }
            }
        }
    }
}
