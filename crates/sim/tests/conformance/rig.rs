//! Simulated hardware on a bench: a link, a FRU reader and power switches.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sideband_attest::Policy;
use sideband_bus::link::Link;
use sideband_conform::{
    Change, FruSource, Hook, Options, Profile, Report, RuleResult, Run, Switch, UpdateFile, Verdict,
    judge_link,
};
use sideband_model::platform::Sku;
use sideband_probe::{LinkOptions, Session};
use sideband_sim::image::{self, SampleOptions};
use sideband_sim::pki::Pki;
use sideband_sim::{Fault, Hardware, Scenario, SimError};

/// 2027-01-01.
const TODAY: Duration = Duration::from_secs(1_798_761_600);
pub(crate) const SLOT: &str = "OAM_0";

pub(crate) struct Bench {
    pub(crate) hardware: Arc<Hardware>,
    pub(crate) session: Session,
    sku: Sku,
    root: String,
}

impl Bench {
    /// With no `addresses`, the bus is scanned.
    pub(crate) async fn new(sku: &Sku, scenario: &str, addresses: &[u8]) -> Self {
        Self::through(sku, scenario, addresses, |link| link).await
    }

    pub(crate) async fn through(
        sku: &Sku,
        scenario: &str,
        addresses: &[u8],
        wrap: impl FnOnce(Arc<dyn Link>) -> Arc<dyn Link>,
    ) -> Self {
        let pki = Pki::in_memory().unwrap();
        let root = pki.root_pem().to_owned();
        let hardware = Hardware::new(sku, &Scenario::parse(scenario).unwrap(), pki, &[]).unwrap();
        let (links, far_ends) = hardware.links();
        tokio::spawn(far_ends);
        let options = LinkOptions { address: addresses.to_vec(), ..LinkOptions::default() };
        let session = Session::over(sku.buses[0].clone(), wrap(links[0].clone()), &options).await.unwrap();
        Self { hardware, session, sku: sku.clone(), root }
    }

    pub(crate) async fn one_card(scenario: &str, faults: &[Fault]) -> Self {
        let bench = Self::new(&crate::boards::flat(1).default_sku, scenario, &[0x30]).await;
        faults.iter().for_each(|fault| bench.hardware.inject(SLOT, *fault).unwrap());
        bench
    }

    fn hook(&self, act: fn(&Hardware) -> Result<(), SimError>) -> Hook {
        let hardware = self.hardware.clone();
        Box::new(move || Box::pin(std::future::ready(act(&hardware).map_err(|cause| cause.to_string()))))
    }

    fn package(&self, version: &str) -> UpdateFile {
        let options =
            SampleOptions { version: version.into(), size: 4096, revision: 2, self_contained: true };
        let package = image::sample(&self.sku, &options).unwrap();
        let mut bytes = package.encode_header().unwrap();
        package.components.iter().for_each(|component| image::write_image(component, &mut bytes).unwrap());
        UpdateFile::new(bytes).unwrap()
    }

    pub(crate) fn read_only(&self) -> Options {
        let mut policy = Policy::default();
        policy.roots.add_pem(&self.root).unwrap();
        Options { policy, now: Some(SystemTime::UNIX_EPOCH + TODAY), ..Options::default() }
    }

    pub(crate) fn everything(&self) -> Options {
        let hardware = self.hardware.clone();
        let read: Hook<Vec<u8>> = Box::new(move || {
            Box::pin(std::future::ready(hardware.eeprom(SLOT).ok_or("nothing answers".to_owned())))
        });
        Options {
            fru: Some(FruSource { name: "the EEPROM".into(), read, size: Some(4096), is_copy: false }),
            allowed: vec![Change::Caps, Change::Reset, Change::Defaults, Change::Events],
            update: Some(self.package("2.0.0")),
            restore: Some(self.package("1.0.0")),
            main_power: Some(Switch {
                off: self.hook(|it| it.set_device_power(false)),
                on: self.hook(|it| it.set_device_power(true)),
            }),
            ac_power: Some(Switch {
                off: self.hook(|it| it.set_ac_power(false)),
                on: self.hook(|it| it.set_ac_power(true)),
            }),
            pcie_rescan: Some(self.hook(|it| it.inject(SLOT, Fault::PcieEnumeration))),
            ..self.read_only()
        }
    }

    /// Under the reviewed profile. [`verdict`] gives the other's too.
    pub(crate) async fn judge(&self, options: &Options) -> Report {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let mut run = Run::new("the simulator", Profile::Reviewed, |_| ());
        judge_link(&self.session, options, &mut run).await.unwrap();
        run.finish()
    }
}

pub(crate) fn verdict(result: &RuleResult, profile: Profile) -> Verdict {
    result.under_other_profile.filter(|_| profile == Profile::Draft).unwrap_or(result.verdict)
}

/// The rules that have this verdict.
pub(crate) fn ids(report: &Report, profile: Profile, wanted: Verdict) -> Vec<&'static str> {
    report
        .results
        .iter()
        .filter(|result| verdict(result, profile) == wanted)
        .map(|result| result.rule.id)
        .collect()
}

/// Every check that warns or fails under either profile.
pub(crate) fn complaints(report: &Report) -> Vec<String> {
    let checks =
        report.results.iter().flat_map(|result| result.checks.iter().map(move |check| (result, check)));
    checks
        .filter(|(_, check)| {
            check.verdict(Profile::Draft).max(check.verdict(Profile::Reviewed)) > Verdict::Pass
        })
        .map(|(result, it)| {
            format!(
                "{} {} {}: expected {}; got {}",
                result.subject, result.rule.id, it.name, it.expected, it.got
            )
        })
        .collect()
}
