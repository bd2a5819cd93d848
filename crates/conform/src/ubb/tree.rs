//! Every resource that can be reached from a service's root.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use sideband_model::weight::weight;
use tokio::time::Instant;

use super::{Service, Trouble};
use crate::{Check, Exchange};

pub(super) const ROOT: &str = "/redfish/v1";
/// A baseboard of eight modules has about a thousand resources, in 1 MiB.
const MAX_RESOURCES: usize = 20_000;
const MAX_BYTES: usize = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(900);
/// In a row.
const MAX_SILENCES: usize = 8;
const OPEN_REQUESTS: usize = 4;
/// What these lead to is no resource in its own right, or is large and judged by no rule.
const NOT_FOLLOWED: [&str; 3] = ["@Redfish.Settings", "@Redfish.CollectionCapabilities", "JsonSchemas"];
/// Of the resources that fail a check.
const NAMED: usize = 3;
/// Of a body, in each check that quotes it.
const MAX_QUOTED_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Tree {
    resources: BTreeMap<String, Resource>,
    pub(super) unread: BTreeMap<String, Trouble>,
    /// Why the walk ended early.
    pub(super) cut_short: Option<String>,
}

pub(super) struct Resource {
    pub(super) uri: String,
    pub(super) body: Value,
}

/// Major, minor and errata, from `1.3`, `1.3.0` or `v1_3_0`.
pub(super) fn version(text: &str) -> Option<[u32; 3]> {
    let mut parts = text.trim_start_matches('v').split(['.', '_']).map(str::parse);
    Some([parts.next()?.ok()?, parts.next()?.ok()?, parts.next().unwrap_or(Ok(0)).ok()?])
}

pub(super) fn plain_uri(uri: &str) -> &str {
    uri.split_once('#').map_or(uri, |(resource, _)| resource).trim_end_matches('/')
}

/// A value as a report quotes it.
pub(super) fn shown(value: Option<&Value>) -> String {
    value.map_or_else(|| "no such property".into(), |value| value.to_string().chars().take(200).collect())
}

pub(super) fn quoted(body: &Value) -> Vec<u8> {
    body.to_string().bytes().take(MAX_QUOTED_BYTES).collect()
}

/// One check of many resources. Each offender comes with what is wrong with it.
pub(super) fn check_all(
    name: &str,
    expected: &str,
    total: usize,
    offenders: &[(&Resource, String)],
) -> Check {
    let named = offenders.iter().take(NAMED).map(|(resource, wrong)| format!("{wrong} at {}", resource.uri));
    let more =
        offenders.len().checked_sub(NAMED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    let got = match offenders {
        [] => format!("that, in {total} of {total}"),
        _ => Vec::from_iter(named.chain(more)).join(", "),
    };
    Check::new(name, offenders.is_empty(), expected, got).with(offenders.first().map(|(it, _)| it.exchange()))
}

impl Resource {
    /// Such as `Chassis`.
    pub(super) fn kind(&self) -> &str {
        self.type_part(0).unwrap_or_default()
    }

    pub(super) fn schema_version(&self) -> Option<[u32; 3]> {
        version(self.type_part(1)?)
    }

    fn type_part(&self, index: usize) -> Option<&str> {
        self.text("@odata.type")?.trim_start_matches('#').split('.').nth(index)
    }

    /// By a path such as `Status/State`.
    pub(super) fn at(&self, path: &str) -> Option<&Value> {
        path.split('/').try_fold(&self.body, |value, name| value.get(name))
    }

    /// `None` if it is blank.
    pub(super) fn text(&self, path: &str) -> Option<&str> {
        self.at(path)?.as_str().filter(|text| !text.trim().is_empty())
    }

    pub(super) fn list(&self, path: &str) -> &[Value] {
        self.at(path).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The URIs in a link, or in a list of them.
    pub(super) fn links(&self, path: &str) -> impl Iterator<Item = &str> + use<'_> {
        let links = self.at(path).into_iter().chain(self.list(path));
        links.filter_map(|link| link.get("@odata.id")?.as_str()).map(plain_uri)
    }

    pub(super) fn is_absent(&self) -> bool {
        self.text("Status/State") == Some("Absent")
    }

    pub(super) fn exchange(&self) -> Exchange {
        let received = Some(quoted(&self.body));
        Exchange { what: format!("GET {}", self.uri), received, ..Exchange::default() }
    }
}

impl Tree {
    pub(super) async fn read(service: &impl Service) -> Self {
        let (mut tree, deadline) = (Self::default(), Instant::now() + TIME_LIMIT);
        let (mut queue, mut seen) = (VecDeque::from([ROOT.to_owned()]), BTreeSet::from([ROOT.to_owned()]));
        let (mut open, mut silences, mut bytes) = (FuturesUnordered::new(), 0, 0);
        let get = async |uri: String| (service.get(&uri).await, uri);
        while tree.cut_short.is_none() {
            let room = (OPEN_REQUESTS - open.len()).min(queue.len());
            open.extend(queue.drain(..room).map(&get));
            let Some((answer, uri)) = open.next().await else { break };
            silences = if matches!(answer, Err(Trouble::Silent(_))) { silences + 1 } else { 0 };
            match answer {
                Ok(body) if body.is_object() => {
                    bytes += weight(body.to_string().as_bytes());
                    queue.extend(tree.add(uri, body).into_iter().filter(|link| seen.insert(link.clone())));
                }
                Ok(other) => drop(tree.unread.insert(uri, Trouble::Refused(shown(Some(&other))))),
                Err(trouble) => drop(tree.unread.insert(uri, trouble)),
            }
            tree.cut_short = match () {
                () if silences == MAX_SILENCES => {
                    Some(format!("{MAX_SILENCES} requests in a row got no answer"))
                }
                () if seen.len().max(tree.count()) > MAX_RESOURCES => {
                    Some(format!("it has over {MAX_RESOURCES} resources"))
                }
                () if bytes > MAX_BYTES => Some(format!("its resources take over {MAX_BYTES} bytes")),
                () if Instant::now() > deadline => Some(format!("it took over {} s", TIME_LIMIT.as_secs())),
                () => tree.unread.get(ROOT).map(Trouble::to_string),
            };
        }
        tree
    }

    /// Returns the URIs that it leads to. A further page of a collection is joined to the first.
    fn add(&mut self, uri: String, mut body: Value) -> Vec<String> {
        let members = body.get("Members").and_then(Value::as_array).cloned().unwrap_or_default();
        // Log entries come in full.
        for member in members.iter().filter(|member| member.get("@odata.type").is_some()) {
            if let Some(uri) = member.get("@odata.id").and_then(Value::as_str).map(plain_uri) {
                self.resources.insert(uri.into(), Resource { uri: uri.into(), body: member.clone() });
            }
        }
        let mut links = Vec::new();
        gather_links(&body, &mut links);
        let own = body.get("@odata.id").and_then(Value::as_str).map(plain_uri);
        let first_page = own.filter(|own| *own != uri && body.get("Members").is_some());
        let first_page = first_page.and_then(|own| own.split('?').next());
        match first_page.and_then(|own| self.resources.get_mut(own)?.body.get_mut("Members")?.as_array_mut())
        {
            Some(earlier) => earlier.extend(members),
            None => drop(self.resources.insert(uri.clone(), Resource { uri, body: body.take() })),
        }
        links.retain(|link| !self.resources.contains_key(link));
        links
    }

    pub(super) fn get(&self, uri: &str) -> Option<&Resource> {
        self.resources.get(plain_uri(uri))
    }

    pub(super) fn count(&self) -> usize {
        self.resources.len()
    }

    pub(super) fn all<'a>(&'a self, kind: &str) -> Vec<&'a Resource> {
        self.resources.values().filter(|resource| resource.kind() == kind).collect()
    }

    pub(super) fn named(&self, kind: &str, id: &str) -> Option<&Resource> {
        self.all(kind).into_iter().find(|resource| resource.text("Id") == Some(id))
    }

    pub(super) fn follow<'a>(&'a self, from: &'a Resource, path: &str) -> Vec<&'a Resource> {
        from.links(path).filter_map(|uri| self.get(uri)).collect()
    }

    pub(super) fn members<'a>(&'a self, from: &'a Resource, path: &str) -> Vec<&'a Resource> {
        self.follow(from, path)
            .into_iter()
            .flat_map(|collection| self.follow(collection, "Members"))
            .collect()
    }

    /// Those that are there.
    pub(super) fn gpus(&self) -> Vec<&Resource> {
        let is_gpu = |it: &&Resource| matches!(it.text("ProcessorType"), Some("GPU" | "Accelerator"));
        self.all("Processor").into_iter().filter(is_gpu).filter(|gpu| !gpu.is_absent()).collect()
    }

    /// Those above it in its URI, the root first.
    pub(super) fn ancestors<'a>(&'a self, of: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        of.uri.match_indices('/').filter_map(|(end, _)| self.get(of.uri.get(..end)?))
    }
}

fn gather_links(value: &Value, links: &mut Vec<String>) {
    let members = value.as_object().into_iter().flatten();
    for (name, value) in members.filter(|(name, _)| !NOT_FOLLOWED.contains(&name.as_str())) {
        match (name.as_str(), value.as_str()) {
            ("@odata.id" | "@Redfish.ActionInfo" | "Members@odata.nextLink", Some(uri)) => {
                links.extend(uri.starts_with(ROOT).then(|| plain_uri(uri).to_owned()));
            }
            _ => gather_links(value, links),
        }
    }
    value.as_array().into_iter().flatten().for_each(|item| gather_links(item, links));
}
