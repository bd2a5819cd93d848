//! UBB-1 to UBB-3: the service, its subsystem and modules, and where each part is.

use serde_json::Value;

use super::Trouble;
use super::tree::{ROOT, Resource, Tree, check_all, shown, version};
use crate::{Check, Findings, Verdict};

const FRU_FIELDS: [&str; 4] = ["Manufacturer", "Model", "SerialNumber", "PartNumber"];
/// The types that have a `Location` in DMTF's schemas, release 2026.1.
const LOCATED: [&str; 26] = [
    "Battery",
    "Cable",
    "Chassis",
    "Control",
    "CoolingUnit",
    "FabricAdapter",
    "Facility",
    "Fan",
    "Filter",
    "GraphicsController",
    "Heater",
    "LeakDetector",
    "Manager",
    "Memory",
    "NetworkAdapter",
    "Port",
    "PowerDistribution",
    "PowerSupply",
    "Processor",
    "Pump",
    "Reservoir",
    "Sensor",
    "Storage",
    "StorageController",
    "Switch",
    "TrustedComponent",
];
const LOCATION: [&str; 3] = ["PartLocationContext", "PartLocation/LocationType", "PartLocation/ServiceLabel"];
const MAX_NESTING: usize = 8;

pub(super) fn service(tree: &Tree, findings: &mut Findings) {
    let Some(root) = tree.get(ROOT) else {
        let why = tree.cut_short.clone().unwrap_or_default();
        return findings.add(Check::new(format!("GET {ROOT}"), false, "the service root", why));
    };
    let is_recent = root.text("RedfishVersion").and_then(version) >= Some([1, 18, 0]);
    let got = shown(root.at("RedfishVersion"));
    findings.add(Check::new("RedfishVersion", is_recent, "1.18.0 or later", got).with([root.exchange()]));
    findings.measure("resources read", tree.count() as f64, "resources", None);
    if let Some(why) = &tree.cut_short {
        return findings.add(Check::new(
            "Reading the service",
            false,
            "every resource, within the limits",
            why,
        ));
    }
    match tree.named("Chassis", "UBB") {
        Some(baseboard) => {
            FRU_FIELDS.iter().for_each(|field| findings.add(fru_field(tree, baseboard, field)))
        }
        None => findings.skip("there is no chassis UBB, whose FRU could be read"),
    }
    let dead: Vec<_> = tree.unread.iter().filter(|(_, why)| !matches!(why, Trouble::Forbidden(_))).collect();
    let got = dead.first().map(|(uri, why)| format!("{} that cannot, such as {uri}: {why}", dead.len()));
    let got = got.unwrap_or_else(|| "none that cannot".into());
    findings.add(Check::new("Links", dead.is_empty(), "resources that can be read", got).advisory());
}

fn fru_field(tree: &Tree, baseboard: &Resource, field: &str) -> Check {
    let assemblies = tree.follow(baseboard, "Assembly").into_iter().flat_map(|it| it.list("Assemblies"));
    let in_assembly = if field == "Manufacturer" { "Producer" } else { field };
    let mut given = baseboard.at(field).into_iter().chain(assemblies.filter_map(|it| it.get(in_assembly)));
    let text = given.find(|value| value.as_str().is_some_and(|text| !text.trim().is_empty()));
    let got = shown(text.or(baseboard.at(field)));
    Check::new(
        format!("The baseboard's {field}"),
        text.is_some(),
        "text, in the chassis or its Assembly",
        got,
    )
    .with([baseboard.exchange()])
}

fn is_module(chassis: &Resource) -> bool {
    chassis
        .text("Id")
        .and_then(|id| id.strip_prefix("OAM_"))
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

fn ids(resources: &[&Resource]) -> String {
    format!("{:?}", Vec::from_iter(resources.iter().take(16).filter_map(|it| it.text("Id"))))
}

pub(super) fn subsystem(tree: &Tree, findings: &mut Findings) {
    let (systems, all_chassis) = (tree.all("ComputerSystem"), tree.all("Chassis"));
    let (system, baseboard) = (tree.named("ComputerSystem", "UBB"), tree.named("Chassis", "UBB"));
    let modules: Vec<_> = all_chassis.iter().copied().filter(|chassis| is_module(chassis)).collect();
    let listing = |path| {
        tree.get(ROOT).into_iter().flat_map(move |root| tree.follow(root, path)).map(Resource::exchange)
    };
    findings.add(
        Check::new("Systems", system.is_some(), "one whose Id is UBB", ids(&systems))
            .with(listing("Systems")),
    );
    for (met, expected) in
        [(baseboard.is_some(), "one whose Id is UBB"), (!modules.is_empty(), "modules named OAM_n")]
    {
        findings.add(Check::new("Chassis", met, expected, ids(&all_chassis)).with(listing("Chassis")));
    }
    let (Some(system), Some(baseboard)) = (system, baseboard) else { return };
    // The reviewers let a host's BMC show its own system beside the baseboard.
    let alone = Check::new("Systems", systems.len() == 1, "UBB alone", ids(&systems));
    findings.add(alone.unmet_is(Verdict::Pass, Verdict::Fail).with(listing("Systems")));
    for (from, path, to) in
        [(system, "Links/Chassis", baseboard), (baseboard, "Links/ComputerSystems", system)]
    {
        let (name, met) = (format!("{path} of {}", from.uri), from.links(path).any(|uri| uri == to.uri));
        findings.add(
            Check::new(name, met, format!("a link to {}", to.uri), shown(from.at(path)))
                .with([from.exchange()]),
        );
    }
    let loose = modules.iter().filter(|module| !is_inside(tree, module, baseboard));
    let loose = Vec::from_iter(
        loose.map(|module| (*module, format!("ContainedBy {}", shown(module.at("Links/ContainedBy"))))),
    );
    findings.add(check_all(
        "Modules",
        "Links/ContainedBy and Links/Contains that tie each to UBB",
        modules.len(),
        &loose,
    ));

    let in_system = tree.members(system, "Processors");
    let gpus =
        Vec::from_iter(tree.gpus().into_iter().filter(|gpu| in_system.iter().any(|it| it.uri == gpu.uri)));
    findings.add(
        Check::new("Processors of UBB", !gpus.is_empty(), "a GPU or more", ids(&in_system))
            .with([system.exchange()]),
    );
    let is_tied = |gpu: &Resource| {
        let lists_it = |module: &&Resource| module.links("Links/Processors").any(|uri| uri == gpu.uri);
        tree.follow(gpu, "Links/Chassis").iter().any(|chassis| is_module(chassis) && lists_it(chassis))
    };
    let loose = gpus.iter().filter(|gpu| !is_tied(gpu));
    let loose =
        Vec::from_iter(loose.map(|gpu| (*gpu, format!("Chassis {}", shown(gpu.at("Links/Chassis"))))));
    findings.add(check_all(
        "GPUs",
        "a link to an OAM_n, whose Links/Processors leads back",
        gpus.len(),
        &loose,
    ));
}

fn is_inside<'a>(tree: &'a Tree, module: &'a Resource, baseboard: &Resource) -> bool {
    let container = |inner: &&'a Resource| {
        let outer = *tree.follow(inner, "Links/ContainedBy").first()?;
        outer.links("Links/Contains").any(|uri| uri == inner.uri).then_some(outer)
    };
    std::iter::successors(Some(module), container)
        .take(MAX_NESTING)
        .any(|chassis| chassis.uri == baseboard.uri)
}

pub(super) fn locations(tree: &Tree, findings: &mut Findings) {
    for kind in LOCATED {
        locate(kind, tree.all(kind).into_iter().map(|resource| (resource, &resource.body)), findings);
    }
    let assemblies = tree.all("Assembly");
    let parts = assemblies.iter().flat_map(|it| it.list("Assemblies").iter().map(move |part| (*it, part)));
    locate("Assembly", parts, findings);
}

fn locate<'a>(kind: &str, parts: impl Iterator<Item = (&'a Resource, &'a Value)>, findings: &mut Findings) {
    let (mut total, mut offenders) = (0, Vec::new());
    for (resource, part) in parts {
        total += 1;
        let is_given = |path: &&str| {
            part.pointer(&format!("/Location/{path}"))
                .and_then(Value::as_str)
                .is_some_and(|text| !text.trim().is_empty())
        };
        let missing: Vec<_> = LOCATION.into_iter().filter(|path| !is_given(path)).collect();
        match missing.len() {
            0 => {}
            _ if part.get("Location").is_none() => offenders.push((resource, "no Location".into())),
            _ => offenders.push((resource, format!("no {}", missing.join(" or ")))),
        }
    }
    if total > 0 {
        findings.add(check_all(&format!("Location of each {kind}"), &LOCATION.join(", "), total, &offenders));
    }
}
