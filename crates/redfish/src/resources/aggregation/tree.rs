//! The mirrored resources, among our own.
//!
//! The AMC sees one account, so who may do what is decided here, by the type of the resource.

use std::sync::{Arc, LazyLock};

use hyper::Method;
use serde_json::Value;
use sideband_mirror::{COLLECTIONS, Copy, Mirror, Writes};
use sideband_service::Privilege::{self, ConfigureComponents, ConfigureManager, Login};
use sideband_service::lock;

use super::{Running, forward};
use crate::etag;
use crate::request::{Download, Origin};
use crate::resources::{Content, View};
use crate::router::{Found, Route, trimmed};
use crate::schema::link;

/// What DMTF's privilege registry lets an operator change. All else takes an administrator.
const COMPONENTS: [&str; 16] = [
    "Assembly",
    "Chassis",
    "ComputerSystem",
    "Drive",
    "Endpoint",
    "Fabric",
    "Memory",
    "MemoryMetrics",
    "PCIeDevice",
    "PCIeFunction",
    "Port",
    "PortMetrics",
    "Processor",
    "ProcessorMetrics",
    "Sensor",
    "Switch",
];
const COMPONENTS_OF_A_SYSTEM: [&str; 4] =
    ["EnvironmentMetrics", "LogEntry", "LogEntryCollection", "LogService"];

/// What it takes to read (nobody reads an action), what it takes to write, and how it can be written.
type Rights = (Option<Privilege>, Privilege, Writes);

static ROUTES: LazyLock<Vec<(Rights, Route)>> = LazyLock::new(|| {
    let mut routes = Vec::new();
    for read in [Some(Login), Some(ConfigureManager), None] {
        for write in [ConfigureComponents, ConfigureManager] {
            for bits in 0..8 {
                let writes = Writes { patch: bits & 1 != 0, post: bits & 2 != 0, delete: bits & 4 != 0 };
                let methods = [
                    (Method::PATCH, writes.patch),
                    (Method::POST, writes.post),
                    (Method::DELETE, writes.delete),
                ];
                let methods = methods.into_iter().filter_map(|(method, is_taken)| is_taken.then_some(method));
                routes.push(((read, write, writes), Route::unlisted(read, write, methods, forward::change)));
            }
        }
    }
    routes
});

pub(in crate::resources) fn add_members(view: &View, path: &str, content: &mut Content) {
    let path = trimmed(path);
    let (Content::Tree(Value::Object(fields)), true) = (content, COLLECTIONS.contains(&path)) else { return };
    let Some(members) = fields.get_mut("Members").and_then(Value::as_array_mut) else { return };
    for Running { mirror, .. } in lock(&view.site.aggregation.running).values() {
        members.extend(mirror.members(path).iter().map(link));
    }
    let count = members.len();
    fields.insert("Members@odata.count".into(), count.into());
}

/// Only what the AMC has itself listed is found, so no other URI of it can be reached through us.
pub(in crate::resources) fn find<'p>(view: &View, path: &'p str) -> Option<Found<'p>> {
    let (path, is_off) = (trimmed(path), view.board.is_host_on() == Some(false));
    let mirror = view.site.aggregation.mirror_of(path)?;
    let get = |uri| mirror.get(uri, is_off, view.now);
    let (rights, content) = if let Some((owner, _)) =
        path.split_once("/Actions/").filter(|_| get(path).is_none())
    {
        let copy =
            get(owner).filter(|copy| copy.tree.get("Actions").is_some_and(|it| has_target(it, path)))?;
        ((None, to_write(owner, &copy), Writes { post: true, ..Writes::default() }), copy.tree.into())
    } else if let Some(mut copy) = get(path) {
        if copy.writes.patch {
            etag::stamp(&mut copy.tree);
        }
        let read = if copy.kind().starts_with("Certificate") { ConfigureManager } else { Login };
        let rights = (Some(read), to_write(path, &copy), copy.writes);
        (rights, if copy.is_inlined { Content::Inlined(copy.tree) } else { Content::Tree(copy.tree) })
    } else {
        get(path.rsplit_once('/')?.0)
            .filter(|entry| entry.tree.get("AdditionalDataURI").is_some_and(|it| it == path))?;
        ((Some(Login), ConfigureManager, Writes::default()), Content::File(attachment(mirror.clone(), path)))
    };
    let (_, route) = ROUTES.iter().find(|(known, _)| *known == rights)?;
    Some(Found { route, ids: vec![path], content })
}

fn has_target(actions: &Value, uri: &str) -> bool {
    let mut fields = actions.as_object().into_iter().flatten();
    fields.any(|(key, field)| (key == "target" && field == uri) || has_target(field, uri))
}

fn to_write(uri: &str, copy: &Copy) -> Privilege {
    let is_component = COMPONENTS.contains(&copy.kind())
        || (uri.starts_with("/redfish/v1/Systems/") && COMPONENTS_OF_A_SYSTEM.contains(&copy.kind()));
    if is_component { ConfigureComponents } else { ConfigureManager }
}

/// A dump is too large to keep, so this alone is fetched when it is asked for.
fn attachment(mirror: Arc<Mirror>, uri: &str) -> Download {
    let (name, uri) = (format!("{}-attachment", mirror.names.source()), uri.to_owned());
    let origin = Origin::Remote(Box::pin(async move { forward::download(&mirror, &uri).await }));
    Download { origin, media_type: "application/octet-stream", name }
}
