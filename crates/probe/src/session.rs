//! One open link.

use std::convert::Infallible;
use std::sync::Arc;

use sideband_bus::capture::{self, Capture};
use sideband_bus::link::{Kernel, Link, LinkSpec, Tty};
use sideband_bus::{Bus, Endpoint};
use sideband_model::platform;
use tokio::task::JoinHandle;

use crate::{Found, LinkOptions};

/// What keeps a link from being used at all. A device that does not answer is no such thing.
#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Link(String),
    #[error(
        "say which device with --address or --eid. A real bus is not scanned, since an EEPROM would store the probe"
    )]
    WouldScan,
}

pub struct Session {
    pub bus: Arc<Bus>,
    /// For requests that must go exactly as written, with no retry.
    pub link: Arc<dyn Link>,
    pub options: LinkOptions,
    /// Whether every address may be tried.
    pub(crate) simulated: bool,
    carrier: JoinHandle<Infallible>,
    /// Its interface lasts as long as this is open.
    attached: Option<Tty>,
}

impl Session {
    pub async fn open(spec: &LinkSpec, options: &LinkOptions) -> Result<Self, SessionError> {
        if let LinkSpec::Serial(path) | LinkSpec::Smbus(path) = spec {
            path.metadata()
                .map_err(|cause| SessionError::Link(format!("cannot open {}: {cause}", path.display())))?;
        }
        let settings = options.bus(spec);
        let attach = |tty: &std::path::Path| {
            let attached = Kernel::attach_serial(tty, settings.bits_per_second);
            attached.map_err(|cause| SessionError::Link(format!("--mctp-serial {}: {cause}", tty.display())))
        };
        let attached = options.mctp_serial.as_deref().map(attach).transpose()?;
        let link = spec.link(&settings, &Kernel::default());
        let simulated = !matches!(spec, LinkSpec::Kernel(_));
        if link.is_shared()? && !simulated && options.address.is_empty() && options.eid.is_empty() {
            return Err(SessionError::WouldScan);
        }
        let mut session = Self::over(settings, link, options).await?;
        (session.simulated, session.attached) = (simulated, attached);
        Ok(session)
    }

    /// On a link to a simulator in this process.
    pub async fn over(
        mut settings: platform::Bus,
        link: Arc<dyn Link>,
        options: &LinkOptions,
    ) -> Result<Self, SessionError> {
        if let Some(path) = &options.capture {
            link.capture_to(&Capture::create(path, capture::DEFAULT_LIMIT)?);
        }
        if !options.eid.is_empty() {
            settings.owner = platform::BusOwner::External;
        }
        let bus = Bus::new(settings, link.clone());
        let carried = bus.clone();
        let carrier = tokio::spawn(async move { carried.run().await });
        // A kernel interface is set up when its link first runs.
        tokio::task::yield_now().await;
        Ok(Self { bus, link, options: options.clone(), simulated: true, carrier, attached: None })
    }

    pub fn endpoint(&self, found: &Found) -> Endpoint {
        self.bus.endpoint(found.peer)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.carrier.abort();
    }
}
