//! Sensors one by one, a metric report, and that report by SSE, through a relay that counts TLS bytes.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use sideband_client::http::Url;
use sideband_client::{EventStream, Trust};
use sideband_mirror::{Login, Reader};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use tokio::runtime::Runtime;

use super::{Heard, PASSWORD, Way};

/// 100 Mbit/s.
pub(super) const BYTES_A_SECOND: f64 = 12.5e6;
const TELEMETRY: &str = "/redfish/v1/TelemetryService";
const PATIENCE: Duration = Duration::from_secs(10);

/// As a way, it reads the report.
pub(super) struct Redfish {
    reader: Reader,
    client: sideband_client::Redfish,
    bytes: Arc<AtomicU64>,
    runtime: Runtime,
}

pub(super) struct Polling(Redfish, Vec<String>);

pub(super) struct Streaming(EventStream, Redfish);

fn relay(mut from: TcpStream, mut to: TcpStream, bytes: &AtomicU64) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 14];
    to.set_nodelay(true)?;
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        bytes.fetch_add(length as u64, Relaxed);
        thread::sleep(Duration::from_secs_f64(length as f64 / BYTES_A_SECOND));
        to.write_all(buffer.get(..length).unwrap_or_default())?;
    }
    to.shutdown(Shutdown::Both)
}

fn relay_all(listener: &TcpListener, amc: SocketAddr, bytes: &Arc<AtomicU64>) -> io::Result<()> {
    loop {
        let (near, far) = (listener.accept()?.0, TcpStream::connect(amc)?);
        for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
            let bytes = bytes.clone();
            thread::spawn(move || relay(from, to, &bytes));
        }
    }
}

/// `OAM_0_GPU_Temp`, from `/redfish/v1/Chassis/OAM_0/Sensors/GPU_Temp#/Reading`.
fn name_of(property: &str) -> Option<String> {
    Some(property.strip_prefix("/redfish/v1/Chassis/")?.split('#').next()?.replace("/Sensors/", "_"))
}

fn heard(property: &str, value: f64, time: &Value, at: SystemTime) -> Option<Heard> {
    let taken = OffsetDateTime::parse(time.as_str()?, &Rfc3339).ok().map(Into::into);
    Some(Heard { sensor: name_of(property)?, thousandths: (value * 1e3).round() as i64, at, taken })
}

fn values(report: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = report.get("MetricValues").and_then(Value::as_array).into_iter().flatten();
    all.filter_map(|metric| Some((metric.get("MetricProperty")?.as_str()?, metric)))
}

fn heard_in(report: &Value) -> Vec<Heard> {
    let at = SystemTime::now();
    let one = |(property, metric): (&str, &Value)| {
        heard(property, metric.get("MetricValue")?.as_str()?.parse().ok()?, metric.get("Timestamp")?, at)
    };
    values(report).filter_map(one).collect()
}

impl Redfish {
    pub(super) fn connect(amc: SocketAddr, certificate: &Path) -> Result<Self> {
        let (listener, bytes) = (TcpListener::bind("127.0.0.1:0")?, Arc::default());
        let url = Url::parse(&format!("https://{}", listener.local_addr()?)).context("no URL")?;
        let counted = Arc::clone(&bytes);
        thread::spawn(move || relay_all(&listener, amc, &counted));
        let trust = Trust::Only(vec![pem::parse(std::fs::read(certificate)?)?.into_contents().into()]);
        let client = sideband_client::Redfish::new(url.clone(), trust.clone(), "admin", PASSWORD);
        let login = Login { url, trust, user: "admin".into(), password: PASSWORD.into() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { reader: Reader::new(login.into(), PATIENCE), client, bytes, runtime })
    }

    fn get(&mut self, uri: &str) -> Result<Value> {
        Ok(self.runtime.block_on(self.reader.ask(uri))?.body)
    }

    pub(super) fn has_settled(&mut self) -> Result<bool> {
        Ok(self.get("/redfish/v1/UpdateService")?.pointer("/Status/State").is_some_and(|it| it == "Enabled"))
    }

    fn define(&self, definition: &Value) -> Result<()> {
        let definitions = format!("{TELEMETRY}/MetricReportDefinitions");
        Ok(self.runtime.block_on(self.client.post(&definitions, definition)).map(drop)?)
    }

    /// Of the modules' sensors among `names`. Gives the URI of each.
    pub(super) fn define_report(&mut self, names: &[String]) -> Result<BTreeMap<String, String>> {
        let all = self.get(&format!("{TELEMETRY}/MetricReports/Sensors"))?;
        let sensors = values(&all).filter_map(|(property, _)| {
            let name = name_of(property).filter(|name| names.contains(name))?;
            Some((name, property.split('#').next()?.to_owned()))
        });
        let sensors = BTreeMap::from_iter(sensors);
        self.define(&json!({"Id": "Asked", "MetricProperties": Vec::from_iter(sensors.values())}))?;
        Ok(sensors)
    }

    pub(super) fn polling(self, uris: Vec<String>) -> Polling {
        Polling(self, uris)
    }

    /// From now on the AMC makes a report each second, so this comes last.
    pub(super) fn streaming(self, sensors: &BTreeMap<String, String>) -> Result<Streaming> {
        self.define(&json!({
            "Id": "Sent",
            "MetricProperties": Vec::from_iter(sensors.values()),
            "Schedule": {"RecurrenceInterval": "PT1S"},
            "ReportActions": ["RedfishEvent"],
        }))?;
        let uri = "/redfish/v1/EventService/SSE?$filter=EventFormatType%20eq%20'MetricReport'";
        Ok(Streaming(self.runtime.block_on(self.client.events(uri, None))?, self))
    }
}

impl Way for Redfish {
    fn sweep(&mut self) -> Result<Vec<Heard>> {
        Ok(heard_in(&self.get(&format!("{TELEMETRY}/MetricReports/Asked"))?))
    }

    fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}

impl Way for Polling {
    fn sweep(&mut self) -> Result<Vec<Heard>> {
        let mut all = Vec::new();
        for uri in &self.1 {
            let sensor = self.0.get(uri)?;
            let reading = sensor.get("Reading").and_then(Value::as_f64).zip(sensor.get("ReadingTime"));
            all.extend(reading.and_then(|(value, time)| heard(uri, value, time, SystemTime::now())));
        }
        Ok(all)
    }

    fn bytes(&self) -> u64 {
        self.0.bytes()
    }
}

impl Way for Streaming {
    fn sweep(&mut self) -> Result<Vec<Heard>> {
        let event = self.1.runtime.block_on(async { tokio::time::timeout(PATIENCE, self.0.next()).await })?;
        let event = event.map_err(|cause| anyhow!(cause))?.context("the stream has ended")?;
        Ok(heard_in(&serde_json::from_str(&event.data)?))
    }

    fn bytes(&self) -> u64 {
        self.1.bytes()
    }
}
