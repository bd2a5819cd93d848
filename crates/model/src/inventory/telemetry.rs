//! Figures that are not sensors: ports, PCIe, ECC, clocks and utilisation.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// These are read every few seconds, on the bus time that is left.
const STALE_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    ProcessorUtilisationPercent,
    MemoryUtilisationPercent,
    ProcessorClockMhz,
    MemoryClockMhz,
    ProcessorMinClockMhz,
    ProcessorMaxClockMhz,
    MemoryMinClockMhz,
    MemoryMaxClockMhz,
    MemorySizeMib,
    SramCorrectedErrors,
    SramUncorrectedErrors,
    DramCorrectedErrors,
    DramUncorrectedErrors,
    PciVendorId,
    PciDeviceId,
    PciSubsystemVendorId,
    PciSubsystemId,
    PcieGeneration,
    PcieMaxGeneration,
    PcieLanes,
    PcieMaxLanes,
    PcieNonFatalErrors,
    PcieFatalErrors,
    PcieUnsupportedRequests,
    PcieCorrectableErrors,
    PortCount,
    /// 1 or 0.
    PortUp,
    /// 1 or 0.
    PortEnabled,
    PortLineRateMbps,
    PortLanes,
    PortRxPackets,
    PortRxBytes,
    PortRxErrors,
    PortTxPackets,
    PortTxBytes,
    PortRecoveries,
    PortLinkDowns,
}

impl Metric {
    /// A fact is part of what the device is. It does not go stale, and outlasts the device's power.
    pub fn is_fact(self) -> bool {
        use Metric::*;
        let identity = matches!(self, PciVendorId | PciDeviceId | PciSubsystemVendorId | PciSubsystemId);
        let clock = matches!(
            self,
            ProcessorMinClockMhz | ProcessorMaxClockMhz | MemoryMinClockMhz | MemoryMaxClockMhz
        );
        identity || clock || matches!(self, MemorySizeMib | PcieMaxGeneration | PcieMaxLanes | PortCount)
    }
}

/// A metric of the whole device has port `None`. Ports count from 0.
type Key = (Metric, Option<u8>);

#[derive(Debug, Default)]
pub struct Telemetry {
    values: Mutex<BTreeMap<Key, (f64, Instant)>>,
}

impl Telemetry {
    pub fn record(&self, metric: Metric, port: Option<u8>, value: f64, taken: Instant) {
        self.values.lock().unwrap_or_else(PoisonError::into_inner).insert((metric, port), (value, taken));
    }

    /// `None` if the device has not said it, or not lately.
    pub fn get(&self, metric: Metric, port: Option<u8>, now: Instant) -> Option<f64> {
        let (value, taken) =
            *self.values.lock().unwrap_or_else(PoisonError::into_inner).get(&(metric, port))?;
        (metric.is_fact() || now.saturating_duration_since(taken) <= STALE_AFTER).then_some(value)
    }

    pub fn facts(&self) -> Vec<(Metric, f64)> {
        let values = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        let all = values.iter().map(|((metric, _), (value, _))| (*metric, *value));
        all.filter(|(metric, _)| metric.is_fact()).collect()
    }

    /// Keeps the facts.
    pub fn forget_readings(&self) {
        self.values.lock().unwrap_or_else(PoisonError::into_inner).retain(|(metric, _), _| metric.is_fact());
    }
}
