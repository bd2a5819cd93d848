//! Every route and method, as each role and with no credentials, against DMTF's privilege registry.
//!
//! Each write carries a body that is not JSON. The service reads a body only after admitting its sender, so 400
//! means admitted, and nothing changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::daemon::{Daemon, PASSWORD, URL, USER};
use super::hardware::{ARM_NODE, Board, UBB8};
use super::requests::Request;
use super::validators;
use crate::interop::Bench;
use crate::tools;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PATCH", "PUT", "DELETE", "OPTIONS"];
/// Each account with its role, and the privileges that DSP0266 gives that role.
const ACCOUNTS: [(&str, &str, &[&str]); 3] = [
    (
        USER,
        "Administrator",
        &["Login", "ConfigureSelf", "ConfigureComponents", "ConfigureManager", "ConfigureUsers"],
    ),
    ("operator", "Operator", &["Login", "ConfigureSelf", "ConfigureComponents"]),
    ("reader", "ReadOnly", &["Login", "ConfigureSelf"]),
];
const OPEN: [&str; 4] = ["/redfish", "/redfish/v1", "/redfish/v1/odata", "/redfish/v1/$metadata"];
const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";
const SUBSCRIPTIONS: &str = "/redfish/v1/EventService/Subscriptions";
const RAW_PUSH: &str = "/redfish/v1/UpdateService/update";
const MONITORS: &str = "/redfish/v1/TaskService/TaskMonitors/";

struct Walk<'a> {
    daemon: &'a Daemon,
    registry: Value,
    /// As the administrator reads them.
    resources: BTreeMap<String, Value>,
}

/// A client that holds an event stream open.
struct Stream(Child);

pub(crate) fn walk(bench: &Bench) -> Result<String> {
    let mut left = BTreeSet::from_iter(sideband_redfish::route_patterns());
    let baseboard = walk_on(bench, &UBB8, "OAM_0", &mut left)?;
    let host = walk_on(bench, &ARM_NODE, "SLOT_1", &mut left)?;
    ensure!(left.is_empty(), "nothing is at {left:?}: make one in fill_collections");
    Ok(format!("{baseboard}; on a host's BMC, {host}"))
}

/// Takes the routes that this board has out of `left`.
fn walk_on(bench: &Bench, board: &Board, slot: &str, left: &mut BTreeSet<String>) -> Result<String> {
    let folder = tools::scratch_dir(&format!("redfish-privileges-{slot}"))?;
    let mut daemon = board.start(bench, &folder)?;
    let _stream = fill_collections(bench, &mut daemon, slot)?;
    let registry =
        tools::read_json(&bench.corpus.join("redfish/registries/Redfish_1.8.0_PrivilegeRegistry.json"))?;
    let mut walk = Walk { daemon: &daemon, registry, resources: BTreeMap::new() };

    let (patterns, mut uris) = (left.clone(), BTreeMap::new());
    for pattern in &patterns {
        // Routes that share a pattern serve its first and its last member.
        for from_the_end in [false, true] {
            uris.extend(walk.instance(pattern, from_the_end)?.inspect(|_| _ = left.remove(pattern)));
        }
    }
    let (mut requests, mut expected) = (Vec::new(), Vec::new());
    for (uri, allow) in &uris {
        for method in METHODS {
            for account in ACCOUNTS.map(Some).into_iter().chain([None]) {
                let body = (!matches!(method, "GET" | "HEAD")).then(|| "[".into());
                requests.push(Request {
                    method,
                    path: uri.clone(),
                    user: account.map(|(user, ..)| user),
                    body,
                });
                expected.push(match account {
                    _ if is_open(method, uri) => "admitted",
                    None => "401",
                    Some(_) if !allow.split(", ").any(|allowed| allowed == method) => "405",
                    Some((user, _, privileges)) if walk.permits(method, uri, user, privileges)? => "admitted",
                    Some(_) => "403",
                });
            }
        }
    }
    let mut wrong = Vec::new();
    for ((request, answer), expected) in requests.iter().zip(daemon.send_all(&requests)?).zip(&expected) {
        let is_admitted = match answer.status {
            400 | 415 => request.body.is_some(),
            // Any bytes may be a package, and the next upload then finds an update under way.
            202 | 409 if request.path == RAW_PUSH => request.method == "POST",
            // The monitor of a task that made a dump.
            201 => request.body.is_none() && request.path.starts_with(MONITORS),
            // The last is for what is not JSON.
            200 | 202 | 406 => request.body.is_none(),
            _ => false,
        };
        if *expected != if is_admitted { "admitted".into() } else { answer.status.to_string() } {
            wrong.push(format!(
                "{} {} as {:?}: {}, and should be {expected}",
                request.method, request.path, request.user, answer.status
            ));
        }
    }
    ensure!(wrong.is_empty(), "{} answers are wrong:\n{}", wrong.len(), wrong.join("\n"));
    let count = |verdict| expected.iter().filter(|expected| **expected == verdict).count();
    let [admitted, strangers, forbidden] = ["admitted", "401", "403"].map(count);
    Ok(format!(
        "{} routes, {} requests: {admitted} admitted, {strangers} got 401, {forbidden} got 403 and the rest 405",
        patterns.len() - left.len(),
        requests.len()
    ))
}

/// The Service Validator's other runs find these collections empty.
pub(crate) fn made_resources(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("redfish-made")?;
    let mut daemon = ARM_NODE.start(bench, &folder)?;
    let _stream = fill_collections(bench, &mut daemon, "SLOT_1")?;
    let schemas = validators::gather_schemas(bench, &folder)?;
    validators::validate(&daemon, &schemas, &folder.join("report"), validators::ARM_NODE_MIN_PASSES)
}

/// Makes one of everything that clients can make. The operator owns the first of each, and the reader the last.
fn fill_collections(bench: &Bench, daemon: &mut Daemon, slot: &str) -> Result<Stream> {
    for (user, role, _) in ACCOUNTS.into_iter().skip(1) {
        let account = json!({"UserName": user, "Password": PASSWORD, "RoleId": role});
        daemon.change(USER, "POST", "/redfish/v1/AccountService/Accounts", account)?;
        daemon.change(user, "POST", SESSIONS, json!({"UserName": user, "Password": PASSWORD}))?;
    }
    let trusted =
        json!({"CertificateString": fs::read_to_string(daemon.certificate())?, "CertificateType": "PEM"});
    let source = json!({
        "HostName": "https://127.0.0.1:9", "UserName": USER, "Password": PASSWORD,
        "Oem": {"Sideband": {"CertificateString": trusted.get("CertificateString")}},
    });
    daemon.change(USER, "POST", "/redfish/v1/AggregationService/AggregationSources", source)?;
    daemon.change("operator", "POST", SUBSCRIPTIONS, json!({"Destination": format!("{URL}/no-listener")}))?;
    daemon.change(USER, "POST", "/redfish/v1/UpdateService/RemoteServerCertificates", trusted.clone())?;
    daemon.change(USER, "POST", &format!("{SUBSCRIPTIONS}/1/Certificates"), trusted)?;
    let definition = json!({"MetricProperties": ["/redfish/v1/Managers/BMC#/Status/Health"], "Schedule": {"RecurrenceInterval": "PT1M"}});
    daemon.change(USER, "POST", "/redfish/v1/TelemetryService/MetricReportDefinitions", definition)?;

    // A cap that is not applied takes long enough to become a task.
    daemon.inject(bench, &["fault", slot, "stuck-cap"])?;
    daemon.change(
        USER,
        "PATCH",
        &format!("/redfish/v1/Chassis/{slot}/Controls/Power_Cap"),
        json!({"SetPoint": 500}),
    )?;
    daemon.inject(bench, &["clear", slot])?;
    daemon.wait_for("the task's end", "/redfish/v1/TaskService/Tasks/1", |task| {
        task.get("EndTime").is_some()
    })?;

    let system = if slot.starts_with("OAM") { "Systems/UBB" } else { "Systems/System" };
    for owner in [system, "Managers/BMC"] {
        let dumps = format!("/redfish/v1/{owner}/LogServices/Dump");
        let collect = format!("{dumps}/Actions/LogService.CollectDiagnosticData");
        daemon.change(USER, "POST", &collect, json!({"DiagnosticDataType": "Manager"}))?;
        daemon.wait_for("a dump", &format!("{dumps}/Entries"), |all| {
            all.get("Members@odata.count") == Some(&json!(1))
        })?;
    }

    let mut curl = daemon.client("curl");
    curl.args(["--silent", "--user", &format!("reader:{PASSWORD}"), "--cacert"]).arg(daemon.certificate());
    let stream =
        Stream(curl.arg(format!("{URL}/redfish/v1/EventService/SSE")).stdout(Stdio::null()).spawn()?);
    daemon.wait_for("the stream", SUBSCRIPTIONS, |all| all.get("Members@odata.count") == Some(&json!(2)))?;
    Ok(stream)
}

fn is_open(method: &str, uri: &str) -> bool {
    match method {
        "GET" | "HEAD" => OPEN.contains(&uri) || uri.starts_with("/redfish/v1/Schemas/"),
        _ => (method, uri) == ("POST", SESSIONS),
    }
}

fn items<'a>(value: &'a Value, pointer: &str) -> impl DoubleEndedIterator<Item = &'a Value> + use<'a> {
    value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

impl Walk<'_> {
    fn resource(&mut self, uri: &str) -> Result<Value> {
        if !self.resources.contains_key(uri) {
            self.resources.insert(uri.into(), self.daemon.send(Request::new("GET", uri))?.body);
        }
        Ok(self.resources.get(uri).cloned().unwrap_or_default())
    }

    /// A URI that exists, and its `Allow` header.
    fn instance(&mut self, pattern: &str, from_the_end: bool) -> Result<Option<(String, String)>> {
        let Some((before, after)) = pattern.split_once("{}") else {
            let answer = self.daemon.send(Request::new("OPTIONS", pattern))?;
            return Ok((answer.status == 405).then(|| (pattern.into(), answer.allow)));
        };
        let collection =
            self.resource(if before == MONITORS { "/redfish/v1/TaskService/Tasks/" } else { before })?;
        let mut ids = Vec::from_iter(
            items(&collection, "/Members")
                .filter_map(|member| member.get("@odata.id")?.as_str()?.rsplit('/').next()),
        );
        if from_the_end {
            ids.reverse();
        }
        ids.into_iter()
            .find_map(|id| self.instance(&format!("{before}{id}{after}"), from_the_end).transpose())
            .transpose()
    }

    /// What is not a resource itself, such as an action, goes by the resource above it.
    fn permits(&mut self, method: &str, uri: &str, user: &str, privileges: &[&str]) -> Result<bool> {
        if uri.starts_with(MONITORS) {
            // The registry has no entry. A monitor gives the result of a request, here one for an administrator.
            return Ok(user == USER);
        }
        let (mut entities, mut owner) = (Vec::new(), Value::Null);
        for path in uri.match_indices('/').skip(2).filter_map(|(end, _)| uri.get(..end)).chain([uri]) {
            let resource = self.resource(path)?;
            entities.extend(
                resource
                    .get("@odata.type")
                    .and_then(Value::as_str)
                    .and_then(|name| name.rsplit('.').next())
                    .map(Value::from),
            );
            match resource.get("SubscriptionType").and_then(Value::as_str) {
                Some(kind) => owner = if kind == "SSE" { "reader" } else { "operator" }.into(),
                None => owner = resource.get("UserName").cloned().unwrap_or(owner),
            }
        }
        let entity = entities.pop().with_context(|| format!("{uri} is under no resource"))?;
        let mapping =
            items(&self.registry, "/Mappings").find(|mapping| mapping.get("Entity") == Some(&entity));
        let mapping = mapping.with_context(|| format!("the registry has no {entity}"))?;

        // The registry lets anyone HEAD an account that they cannot GET. DSP0266 wants the two alike.
        let operation = format!("/OperationMap/{}", if method == "HEAD" { "GET" } else { method });
        let applies = |rule: &&Value| {
            let mut above = entities.iter();
            rule.pointer(&operation).is_some()
                && items(rule, "/Targets").all(|target| above.any(|entity| entity == target))
        };
        let rule = items(mapping, "/SubordinateOverrides").find(applies).unwrap_or(mapping);
        let has = |privilege: &Value| {
            privileges.iter().any(|held| privilege == held) && (privilege != "ConfigureSelf" || owner == user)
        };
        let mut choices = [rule]
            .into_iter()
            .chain(items(mapping, "/PropertyOverrides"))
            .flat_map(|rule| items(rule, &operation));
        Ok(choices.any(|choice| items(choice, "/Privilege").all(has)))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
