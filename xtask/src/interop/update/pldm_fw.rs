//! Code Construct's `pldm-fw`, as the device for our agent, and as the agent for our simulator.

use std::fs::{self, File};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mctp::{MsgIC, MsgType};
use pldm::{PldmRequest, PldmResponse};
use pldm_fw::fd::{ActivateResult, ComponentDetails, Responder};
use pldm_fw::{ActivationMethod, ActivationMethods, ComponentVersion, DescriptorString, ua};
use sideband_bus::Counters;
use sideband_bus::link::{Flow, Incoming, Link, Peer};
use sideband_model::update::Stage;
use sideband_sim::pki::Pki;
use sideband_sim::{Hardware, Scenario};
use sideband_wire::mctp::Eid;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::managed;
use crate::interop::Bench;
use crate::tools;

const PLDM: MsgType = mctp::MCTP_TYPE_PLDM;
const PATIENCE: Duration = Duration::from_secs(5);
const MANIFEST: &str = r#"
name = "set"
[[components]]
file = "image"
identifier = 7
version = "new"
activation = ["self-contained"]
[[devices]]
version = "set"
descriptors = [{ pci_vendor = 0x1234 }, { iana = 32473 }]
components = ["image"]
"#;

fn whole(parts: &[&[u8]]) -> Vec<u8> {
    [&[PLDM.0], parts.concat().as_slice()].concat()
}

/// Collects all that its device sends.
#[derive(Clone, Default)]
struct Sent(Arc<Mutex<Vec<Vec<u8>>>>);

impl Sent {
    fn add(&self, parts: &[&[u8]]) -> mctp::Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(whole(parts));
        Ok(())
    }
}

impl mctp::ReqChannel for Sent {
    fn send_vectored(&mut self, _: MsgType, _: MsgIC, parts: &[&[u8]]) -> mctp::Result<()> {
        self.add(parts)
    }

    fn recv<'f>(&mut self, _: &'f mut [u8]) -> mctp::Result<(MsgType, MsgIC, &'f mut [u8])> {
        Err(mctp::Error::Unsupported)
    }

    fn remote_eid(&self) -> mctp::Eid {
        mctp::Eid(8)
    }
}

impl mctp::RespChannel for Sent {
    type ReqChannel = Self;

    fn send_vectored(&mut self, _: MsgIC, parts: &[&[u8]]) -> mctp::Result<()> {
        self.add(parts)
    }

    fn remote_eid(&self) -> mctp::Eid {
        mctp::Eid(8)
    }

    fn req_channel(&self) -> mctp::Result<Self> {
        Ok(self.clone())
    }
}

struct Card {
    identifiers: pldm_fw::DeviceIdentifiers,
    components: [pldm_fw::Component; 1],
    flash: Arc<Mutex<Vec<u8>>>,
    offered: Option<ComponentVersion>,
}

impl pldm_fw::fd::Device for Card {
    fn dev_identifiers(&mut self) -> &pldm_fw::DeviceIdentifiers {
        &self.identifiers
    }

    fn components(&self) -> &[pldm_fw::Component] {
        &self.components
    }

    fn active_image_set_version(&self) -> DescriptorString {
        DescriptorString::String("set".into())
    }

    fn update_component(&mut self, _: bool, offer: &pldm_fw::UpdateComponent) -> u8 {
        self.offered = ComponentVersion::new_str(&offer.version.to_string());
        0
    }

    fn firmware_data(&mut self, offset: usize, data: &[u8], _: &ComponentDetails) -> pldm_fw::TransferResult {
        let mut flash = self.flash.lock().unwrap_or_else(PoisonError::into_inner);
        flash.resize(offset, 0);
        flash.extend(data);
        pldm_fw::TransferResult::Success
    }

    fn verify(&mut self, _: &ComponentDetails) -> pldm_fw::VerifyResult {
        pldm_fw::VerifyResult::Success
    }

    fn apply(&mut self, _: &ComponentDetails) -> Result<ActivationMethods, pldm_fw::ApplyResult> {
        Ok(ActivationMethods::empty())
    }

    fn activate(&mut self, self_contained: bool) -> ActivateResult {
        let Some(offered) = self.offered.take().filter(|_| self_contained) else {
            return ActivateResult::ERROR;
        };
        self.components[0].active = offered;
        ActivateResult::SUCCESS
    }

    fn cancel_component(&mut self, _: &ComponentDetails) {}

    fn now(&mut self) -> u64 {
        0
    }
}

pub(crate) fn its_device(bench: &Bench) -> Result<String> {
    let (folder, image) =
        (tools::scratch_dir("pldm-fw-device")?, Vec::from_iter((0..50_001u32).map(|n| (n % 251) as u8)));
    fs::write(folder.join("image"), &image)?;
    fs::write(folder.join("manifest.toml"), MANIFEST)?;
    tools::run(
        bench.sideband().args(["pkg", "build", "manifest.toml", "--out", "package"]).current_dir(&folder),
    )?;

    let version = |text| ComponentVersion::new_str(text).context("no version");
    let component = pldm_fw::Component {
        classification: pldm_fw::ComponentClassification::Firmware,
        identifier: 7,
        classificationindex: 3,
        active: version("old")?,
        pending: version("")?,
        activation_methods: ActivationMethod::SelfContained.into(),
        caps_during_update: Default::default(),
    };
    let ids = vec![
        pldm_fw::Descriptor::PciVid(0x1234),
        pldm_fw::Descriptor::PciDid(1),
        pldm_fw::Descriptor::Iana(32473),
    ];
    let flash = Arc::new(Mutex::new(Vec::new()));
    let mut card = Card {
        identifiers: pldm_fw::DeviceIdentifiers { ids },
        components: [component],
        flash: flash.clone(),
        offered: None,
    };
    let (mut responder, sent) = (Responder::<Sent>::new(), Sent::default());
    let device = move |message: &[u8]| {
        let message = message.get(1..).unwrap_or_default();
        // What it refuses gets no answer, and the job then says so.
        let _ = match message.first() {
            Some(0x80..) => PldmRequest::from_buf_borrowed(message)
                .and_then(|it| responder.request_in(sent.clone(), &it, &mut card)),
            _ => PldmResponse::from_buf_borrowed(message)
                .and_then(|it| responder.reply_in(mctp::Eid(8), &it, &mut card)),
        };
        // It waits for no answer to its three closing requests, so they come together.
        (0..3).for_each(|_| responder.progress(&mut card));
        std::mem::take(&mut *sent.0.lock().unwrap_or_else(PoisonError::into_inner))
    };
    let job = managed::update(bench, &fs::read(folder.join("package"))?, Box::new(device))?;
    ensure!(job.parts().map(|part| &part.stage).eq([&Stage::Active]), "the job ended as {job:?}");
    ensure!(*flash.lock().unwrap_or_else(PoisonError::into_inner) == image, "its flash holds other bytes");
    Ok(format!(
        "our agent sends pldm-fw's device {} bytes, activates them and confirms the version",
        image.len()
    ))
}

/// The simulated device, for an agent that blocks.
struct Line<'a> {
    runtime: &'a Runtime,
    link: &'a dyn Link,
    flow: Option<Box<dyn Flow + 'a>>,
}

struct Requests<'a>(Line<'a>, mpsc::Receiver<Incoming>);
struct Answering<'a>(&'a dyn Link, Incoming);

fn into<'f>(buffer: &'f mut [u8], message: &[u8]) -> mctp::Result<&'f mut [u8]> {
    let body = message.get(1..).unwrap_or_default();
    let filled = buffer.get_mut(..body.len()).ok_or(mctp::Error::NoSpace)?;
    filled.copy_from_slice(body);
    Ok(filled)
}

impl mctp::ReqChannel for Line<'_> {
    fn send_vectored(&mut self, _: MsgType, _: MsgIC, parts: &[&[u8]]) -> mctp::Result<()> {
        let flow =
            self.flow.insert(self.runtime.block_on(self.link.open(Peer { eid: Eid::NULL, address: None })));
        flow.send(&whole(parts)).map_err(|_| mctp::Error::TxFailure)
    }

    fn recv<'f>(&mut self, buffer: &'f mut [u8]) -> mctp::Result<(MsgType, MsgIC, &'f mut [u8])> {
        let mut flow = self.flow.take().ok_or(mctp::Error::RxFailure)?;
        let message = self.runtime.block_on(async { timeout(PATIENCE, flow.receive()).await });
        Ok((
            PLDM,
            MsgIC(false),
            into(buffer, &message.ok().and_then(Result::ok).ok_or(mctp::Error::TimedOut)?)?,
        ))
    }

    fn remote_eid(&self) -> mctp::Eid {
        mctp::Eid(0)
    }
}

impl mctp::Listener for Requests<'_> {
    type RespChannel<'a>
        = Answering<'a>
    where
        Self: 'a;

    fn recv<'f>(
        &mut self,
        buffer: &'f mut [u8],
    ) -> mctp::Result<(MsgType, MsgIC, &'f mut [u8], Answering<'_>)> {
        loop {
            let request = self.0.runtime.block_on(async { timeout(PATIENCE, self.1.recv()).await });
            let request = request.ok().flatten().ok_or(mctp::Error::TimedOut)?;
            if request.message.first() == Some(&PLDM.0) {
                return Ok((
                    PLDM,
                    MsgIC(false),
                    into(buffer, &request.message)?,
                    Answering(self.0.link, request),
                ));
            }
        }
    }
}

impl mctp::RespChannel for Answering<'_> {
    type ReqChannel = Sent;

    fn send_vectored(&mut self, _: MsgIC, parts: &[&[u8]]) -> mctp::Result<()> {
        self.0.reply(&self.1, &whole(parts)).map_err(|_| mctp::Error::TxFailure)
    }

    fn remote_eid(&self) -> mctp::Eid {
        mctp::Eid(0)
    }

    fn req_channel(&self) -> mctp::Result<Sent> {
        Err(mctp::Error::Unsupported)
    }
}

pub(crate) fn its_agent(bench: &Bench) -> Result<String> {
    let path = tools::scratch_dir("pldm-fw-agent")?.join("sample");
    tools::run(bench.sideband().args(["pkg", "sample", "--version", "2.0.0", "--out"]).arg(&path))?;
    let runtime = managed::paused_runtime()?;
    let _inside = runtime.enter();
    let scenario = Scenario::built_in("default").context("no scenario")?;
    let (links, far_ends) =
        Hardware::new(&managed::board().default_sku, &scenario, Pki::in_memory()?, &[])?.links();
    let (link, (sender, started)) = (links.first().context("no link")?.clone(), mpsc::channel(64));
    let running = link.clone();
    runtime.spawn(far_ends);
    runtime.spawn(async move { running.run(sender, &Counters::default()).await });
    let wait = || runtime.block_on(async { sleep(PATIENCE).await });
    let line = || Line { runtime: &runtime, link: &*link, flow: None };
    let versions = || {
        let mut line = line();
        let parameters = ua::query_firmware_parameters(&mut line)?;
        anyhow::Ok(Vec::from_iter(parameters.components.iter().map(|it| it.active.version.to_string())))
    };

    wait();
    let (before, identifiers) = (versions()?, ua::query_device_identifiers(&mut line())?);
    let package = pldm_fw::pkg::Package::parse(File::open(&path)?)?;
    // It always announces one component, so it is given the first.
    let mut update = ua::Update::new(
        &identifiers,
        &ua::query_firmware_parameters(&mut line())?,
        package,
        None,
        None,
        vec![0],
    )?;
    ua::request_update(&mut line(), &update)?;
    ua::pass_component_table(&mut line(), &update)?;
    ua::update_components(&mut line(), &mut Requests(line(), started), &mut update)?;
    ua::activate_firmware(&mut line(), true)?;
    wait();
    let after = versions()?;
    ensure!(before == ["1.0.0", "1.0.0"] && after == ["2.0.0", "1.0.0"], "from {before:?} to {after:?}");
    Ok("pldm-fw's agent matches our package to the simulated GPU, and updates it from 1.0.0 to 2.0.0".into())
}
