//! Reading the whole tree, by following its links.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use hyper::StatusCode;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::cache::MAX_RESOURCES;
use crate::names::{COLLECTIONS, ID, top_of};
use crate::resource::{Resource, Writes, add_links};
use crate::{Answer, Fault, Link, Mirror, Reader, items, text};

/// For one resource. Some AMCs ask their devices before they answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// Between walks: the least, after a change, and the most.
const SHORTEST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// Its reading comes another way, and the rest of it seldom changes.
const SENSOR_REST: Duration = Duration::from_secs(300);
const MAX_PAGES: usize = 64;
/// Of one collection's pages together, since they are held parsed.
const MAX_PAGED_BYTES: usize = 4 << 20;
const NEXT_PAGE: &str = "Members@odata.nextLink";

pub(crate) async fn repeat(mirror: &Mirror) -> Result<Infallible, Fault> {
    let (mut reader, connected) = (mirror.reader(PATIENCE), Instant::now());
    loop {
        walk(mirror, &mut reader, connected).await?;
        mirror.set_link(Link::Online);
        mirror.walked.send_replace(());
        sleep(SHORTEST_REST).await;
        let _ = timeout(LONGEST_REST - SHORTEST_REST, mirror.stirred.notified()).await;
    }
}

async fn walk(mirror: &Mirror, reader: &mut Reader, connected: Instant) -> Result<(), Fault> {
    let (start, mut members) = (Instant::now(), Vec::new());
    for collection in COLLECTIONS {
        let listed = match read_pages(reader, collection).await {
            Ok(Answer { body, .. }) => {
                let theirs = items(&body, "Members").filter_map(|member| text(member, "/@odata.id"));
                theirs.filter_map(|uri| mirror.names.ours(uri)).collect()
            }
            Err(Fault::Refused(_, status)) if status.is_client_error() => Vec::new(),
            Err(Fault::Denied) => return Err(Fault::Denied),
            Err(_) => mirror.members(collection),
        };
        members.push((collection, listed));
    }
    let mut waiting = Vec::from_iter(members.iter().flat_map(|(_, listed)| listed).rev().cloned());
    let mut reached: HashSet<_> = waiting.iter().cloned().collect();
    while let Some(uri) = waiting.pop() {
        let is_fresh = |known: &Resource| known.asked >= start;
        let is_resting = |known: &Resource| known.asked >= connected && known.asked.elapsed() < SENSOR_REST;
        let (is_fresh, is_resting) = {
            let cache = mirror.cache();
            let known = cache.resources.get(&uri).filter(|known| !known.is_old);
            (known.is_some_and(is_fresh), cache.sensors.contains_key(&uri) && known.is_some_and(is_resting))
        };
        if is_resting {
            continue;
        }
        if !is_fresh
            && let Err(fault @ (Fault::Denied | Fault::TooLarge(_))) = load(mirror, reader, &uri).await
        {
            // What has since left the tree may fill the cache, and then no walk could ever end.
            if fault != Fault::Denied {
                mirror.cache().keep_only(&reached, start);
            }
            return Err(fault);
        }
        // What lies under a resource that does not answer is kept, by the links that it last had.
        let mut links = Vec::new();
        add_links(&mirror.cache().resources.get(&uri).map(Resource::tree).unwrap_or_default(), &mut links);
        waiting
            .extend(links.into_iter().filter(|link| top_of(link).is_some() && reached.insert(link.clone())));
        if reached.len() > MAX_RESOURCES {
            return Err(Fault::TooLarge(format!("{MAX_RESOURCES} resources")));
        }
    }
    let mut cache = mirror.cache();
    cache.keep_only(&reached, start);
    for (collection, mut listed) in members {
        listed.retain(|uri| cache.resources.contains_key(uri));
        cache.members.insert(collection, listed);
    }
    Ok(())
}

/// Reads what is at our `uri` into the cache.
pub(crate) async fn load(mirror: &Mirror, reader: &mut Reader, uri: &str) -> Result<(), Fault> {
    let Some(theirs) = mirror.names.theirs(uri) else { return Ok(()) };
    let asked = Instant::now();
    let answer = read_pages(reader, &theirs).await;
    let mut cache = mirror.cache();
    let Answer { mut body, allow, .. } =
        answer.inspect_err(|fault| match (fault, cache.resources.get_mut(uri)) {
            (Fault::Refused(_, StatusCode::NOT_FOUND | StatusCode::GONE), _) => cache.remove(uri),
            (_, Some(known)) => known.is_old = true,
            (_, None) => {}
        })?;
    mirror.names.import(&mut body);
    mirror.names.drop_foreign_addresses(&mut body);
    if let Some(fields) = body.as_object_mut() {
        fields.insert(ID.into(), uri.into());
        if top_of(uri) == Some(uri) {
            fields.insert("Id".into(), uri.rsplit('/').next().into());
        }
    }
    // Logs come with their entries in full, and each entry is a resource too.
    let mut is_inlined = false;
    for member in body.get_mut("Members").and_then(Value::as_array_mut).into_iter().flatten() {
        let is_whole = member.get("@odata.type").is_some();
        if let Some(own) = text(member, "/@odata.id").filter(|own| is_whole && own.starts_with(uri)) {
            cache.put(own, member, Resource::new(member, Writes::default(), asked))?;
            (*member, is_inlined) = (json!({ID: own}), true);
        }
    }
    cache.put(uri, &body, Resource { is_inlined, ..Resource::new(&body, Writes::of(&allow), asked) })
}

/// A resource, with all its members if it is a collection that comes in pages.
async fn read_pages(reader: &mut Reader, uri: &str) -> Result<Answer, Fault> {
    let next_of = |page: &mut Value| page.as_object_mut()?.remove(NEXT_PAGE)?.as_str().map(String::from);
    let mut whole = reader.get(uri).await?;
    let mut next = next_of(&mut whole.body);
    for _ in 1..MAX_PAGES {
        let members = whole.body.get_mut("Members").and_then(Value::as_array_mut);
        let Some((uri, members)) = next.zip(members).filter(|(_, members)| members.len() < MAX_RESOURCES)
        else {
            break;
        };
        let Answer { body: mut page, weight, .. } = reader.get(&uri).await?;
        whole.weight += weight;
        // Not `TooLarge`, since one long log must not cost the rest of the tree.
        if whole.weight > MAX_PAGED_BYTES {
            return Err(Fault::Unreachable(format!("a collection is over {MAX_PAGED_BYTES} bytes")));
        }
        members.extend(items(&page, "Members").cloned());
        next = next_of(&mut page);
    }
    Ok(whole)
}
