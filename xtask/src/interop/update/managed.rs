//! The daemon's own device tasks, with one outside device on their bus.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::BoxFuture;
use serde_json::Value;
use sideband_attest::Policy;
use sideband_bus::link::{Flow, Incoming, Link, Peer};
use sideband_bus::{Bus, Counters};
use sideband_device::{Devices, Handle, Parts};
use sideband_host::eeprom::Eeproms;
use sideband_model::WallClock;
use sideband_model::inventory::{Inventory, ModuleState};
use sideband_model::platform::{
    self, Attachment, BusOwner, FruSource, Medium, Platform, Sku, Slot, SlotKind,
};
use sideband_model::update::Job;
use sideband_responder::{Call, Control, pldm};
use sideband_store::Store;
use sideband_wire::command::{CompletionCode, Direction, Protocol};
use sideband_wire::mctp::{Binding, Eid, MessageType};
use sideband_wire::pldm::PldmType;
use sideband_wire::pldm::pdr::Pdr;
use sideband_wire::{Rest, Wire};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::interop::Bench;
use crate::tools;

const SLOT: &str = "SLOT";
const EID: Eid = Eid(9);
const PATIENCE: Duration = Duration::from_secs(600);

/// Takes a PLDM message, and gives all that the device then sends. Each starts at the MCTP type byte.
type Device = Box<dyn FnMut(&[u8]) -> Vec<Vec<u8>> + Send>;

/// MCTP control is our responder's, since none of the outside devices has any.
struct Outside {
    parts: Mutex<(Control, Device)>,
    started: mpsc::UnboundedSender<Vec<u8>>,
    waiting: tokio::sync::Mutex<mpsc::UnboundedReceiver<Vec<u8>>>,
}

struct Exchange<'a>(&'a Outside, Option<Vec<u8>>);

impl Outside {
    /// Gives the response, if there is one.
    fn deliver(&self, message: &[u8]) -> Option<Vec<u8>> {
        let (control, device) = &mut *self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        let call = Call::read(message)?;
        if call.header.protocol == Protocol::Control {
            return control.serve(&call, Eid(8));
        }
        let is_request =
            |sent: &Vec<u8>| Call::read(sent).is_some_and(|call| call.header.direction == Direction::Request);
        let (requests, mut responses): (Vec<_>, Vec<_>) = device(message).into_iter().partition(is_request);
        requests.into_iter().try_for_each(|request| self.started.send(request)).ok()?;
        responses.pop()
    }
}

impl Link for Outside {
    fn is_shared(&self) -> io::Result<bool> {
        Ok(false)
    }

    fn binding(&self) -> Binding {
        Binding::Serial
    }

    fn open(&self, _: Peer) -> BoxFuture<'_, Box<dyn Flow + '_>> {
        Box::pin(async { Box::new(Exchange(self, None)) as _ })
    }

    fn reply(&self, _: &Incoming, message: &[u8]) -> io::Result<()> {
        self.deliver(message);
        Ok(())
    }

    fn run<'a>(&'a self, incoming: mpsc::Sender<Incoming>, _: &'a Counters) -> BoxFuture<'a, Infallible> {
        Box::pin(async move {
            while let Some(message) = self.waiting.lock().await.recv().await {
                let _ =
                    incoming.send(Incoming { from: Peer { eid: EID, address: None }, tag: 0, message }).await;
            }
            std::future::pending().await
        })
    }

    fn tags_in_use(&self) -> usize {
        0
    }
}

impl Flow for Exchange<'_> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.1 = self.0.deliver(message);
        Ok(())
    }

    fn receive(&mut self) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        Box::pin(async {
            match self.1.take() {
                Some(response) => Ok(response),
                None => std::future::pending().await,
            }
        })
    }
}

/// One card on a line that is fast enough for pieces of 512 bytes, as in the recordings.
pub(super) fn board() -> Platform {
    let medium = Medium::Serial { device: "line".into() };
    let bus = platform::Bus {
        name: "line".into(),
        medium,
        bits_per_second: 500_000,
        network: 1,
        local_eid: 8,
        owner: BusOwner::Sideband,
    };
    let slot = Slot {
        name: SLOT.into(),
        processor: "GPU".into(),
        label: SLOT.into(),
        kind: SlotKind::Card,
        attachment: Attachment { bus: "line".into(), bridge: None, address: None, static_eid: Some(EID.0) },
        fru: FruSource::Device,
    };
    Platform {
        default_sku: Sku { buses: vec![bus], slots: vec![slot], ..Sku::default() },
        ..Platform::default()
    }
}

pub(super) fn paused_runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()
}

/// Runs `work` once the device has been discovered.
fn manage<T>(device: Device, work: impl AsyncFnOnce(Handle) -> Result<T>) -> Result<T> {
    let (platform, store) = (board(), Store::open(tools::scratch_dir("outside-device")?)?);
    let control =
        Control { message_types: vec![MessageType::CONTROL, MessageType::PLDM], ..Control::default() };
    let (started, waiting) = mpsc::unbounded_channel();
    let link = Arc::new(Outside { parts: Mutex::new((control, device)), started, waiting: waiting.into() });
    paused_runtime()?.block_on(async {
        let sku = &platform.default_sku;
        let inventory = Inventory::new(&sku.slots, WallClock::unset());
        let buses = sku.buses.iter().map(|bus| Bus::new(bus.clone(), link.clone())).collect();
        let (fru, policy) = (Arc::new(Eeproms::linux()), Policy::new(&platform.attestation, &[])?);
        let devices = Devices::new(&platform, sku, Parts { buses, fru, policy, store, inventory: inventory.clone() })?;
        let (handle, mut topology) = (devices.handle(), inventory.watch());
        let work = async {
            topology.wait_for(|now| now.modules.iter().all(|module| module.state == ModuleState::Ready)).await.map(drop)?;
            work(handle).await
        };
        tokio::select! {
            outcome = timeout(PATIENCE, work) => outcome.with_context(|| format!("no end: {:?}", inventory.topology()))?,
            never = devices.run() => match never {},
        }
    })
}

/// Our agent sends `package` to a device that has only type 5. Type 0 is answered as libpldm's was recorded to.
pub(super) fn update(bench: &Bench, package: &[u8], mut device: Device) -> Result<Job> {
    let discovery = super::recordings::messages(&bench.corpus.join("pldm/exchange-discovery.json"))?;
    let with_base = move |message: &[u8]| match Call::read(message) {
        Some(call) if call.header.protocol == Protocol::Pldm(PldmType::BASE) => {
            let mut pairs = discovery.as_chunks().0.iter();
            let recorded = pairs.find(|[request, _]| request.bytes.get(2..) == message.get(2..));
            let refusal = || call.refuse(CompletionCode::UNSUPPORTED_COMMAND);
            vec![recorded.map_or_else(refusal, |[_, response]| answer_with(&call, &response.bytes))]
        }
        _ => device(message),
    };
    let file = tools::scratch_dir("outside-package")?.join("package");
    std::fs::write(&file, package)?;
    manage(Box::new(with_base), async |Handle { updates, .. }| {
        updates.submit(Job { file, ..Job::default() });
        Ok(updates.watch().wait_for(|job| job.ended).await?.clone())
    })
}

/// A recorded response, under the request's instance ID.
pub(super) fn answer_with(request: &Call<'_>, recorded: &[u8]) -> Vec<u8> {
    let body = Rest(recorded.get(4..).unwrap_or_default().to_vec());
    sideband_wire::command::Header { direction: Direction::Response, ..request.header }.with_body(&body)
}

/// In the recording, mctp-dev reads a file. We read it from the same answers, and our responder gives those answers.
pub(crate) fn recorded_file(bench: &Bench) -> Result<String> {
    let exchange: Value = tools::read_json(&bench.corpus.join("mctp/exchange-serial-device.json"))?;
    let listed = exchange.get("messages").and_then(Value::as_array).context("no messages")?;
    let messages: Vec<_> =
        listed.iter().filter_map(|it| hex::decode(it.get("message")?.as_str()?).ok()).collect();
    let pairs = messages.as_chunks::<2>().0.iter();
    let record =
        pairs.clone().find(|[request, _]| request.starts_with(&[1, 0x80, 2, 0x51])).context("no GetPDR")?;
    let record = Pdr::decode(record[1].get(16..).context("no record")?)?.body;
    let transfer: Vec<_> = pairs
        .filter(|[it, _]| matches!(it.as_slice(), [1, _, 7, ..] | [1, _, 0, 7 | 9, ..]))
        .cloned()
        .collect();

    let mut terminus =
        pldm::Terminus { platform: Some(pldm::Platform::default()), ..pldm::Terminus::default() };
    terminus.platform.iter_mut().for_each(|platform| platform.describe(record.clone()));
    let mut script = transfer.clone().into_iter().peekable();
    let device = move |message: &[u8]| {
        // Up to the context, which the recorded reader leaves out of its later requests.
        let is_next = |[recorded, _]: &[Vec<u8>; 2]| {
            recorded.get(2..6) == message.get(2..6) && recorded.get(10..) == message.get(10..)
        };
        let serve = |call| {
            script
                .next_if(is_next)
                .map_or_else(|| terminus.serve(&call), |[_, response]| answer_with(&call, &response))
        };
        Call::read(message).map(serve).into_iter().collect()
    };
    let file = manage(Box::new(device), async |handle| {
        handle.diagnostics.read_log(SLOT, 0x21).await.map_err(anyhow::Error::msg)
    })?;
    let sha256 = hex::encode(ring::digest::digest(&ring::digest::SHA256, &file));
    ensure!(exchange.get("file_sha256").is_some_and(|recorded| *recorded == sha256), "we read another file");

    let mut files = pldm::Files::default();
    files.contents.insert(0x21, file.clone());
    let mut ours = pldm::Terminus { files: Some(files), ..pldm::Terminus::default() };
    let mut serve = |request: &[u8]| Call::read(request).map(|call| ours.serve(&call)).unwrap_or_default();
    // Descriptors are counted up, to the recorded 0x42. The recorded owner also cut the part size to 256.
    (1..0x42).for_each(|_| drop(serve(&[1, 0x80, 7, 1, 0x21, 0, 0, 0])));
    for [request, recorded] in &transfer {
        let request = hex::decode(hex::encode(request).replace("018000070002", "018000070001"))?;
        ensure!(serve(&request) == *recorded, "our responder answers {} otherwise", hex::encode(request));
    }
    Ok(format!(
        "we read the recorded file of {} bytes, and our responder gives the {} recorded answers",
        file.len(),
        transfer.len()
    ))
}
