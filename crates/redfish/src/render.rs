//! Writing a resource out, with the query applied on the way. Only `$select` and `$filter` build a sensor's tree.

use std::borrow::Cow;

use hyper::StatusCode;
use serde_json::{Map, Value};

use crate::etag::Tagged;
use crate::failure::Failure;
use crate::messages;
use crate::query::{Expand, Query, Selection};
use crate::resources::{Content, View};

/// Three levels of `$expand=*` multiply. 5,000 sensors fit.
const MAX_RESPONSE_BYTES: usize = 4 << 20;

pub(crate) fn render(view: &View, content: &Content, query: &Query) -> Result<Vec<u8>, Failure> {
    render_tagged(view, content, query).map(|answer| answer.bytes)
}

pub(crate) fn render_tagged(view: &View, content: &Content, query: &Query) -> Result<Tagged, Failure> {
    let mut writer = Writer { view, expand: query.expand, out: Tagged::new() };
    let place = Place { levels: query.expand.levels, in_links: false, select: query.select.as_ref() };
    if !query.picks_members() && place.select.is_none() {
        return writer.resource(content, place).map(|()| writer.out);
    }
    let mut tree = tree_of(view, content).into_owned();
    if query.picks_members() {
        pick_members(view, &mut tree, query).ok_or_else(not_a_collection)?;
    }
    let selects_members = place.select.is_some_and(Selection::is_for_members);
    match tree.as_object().filter(|fields| fields.contains_key("Members")) {
        Some(fields) if selects_members => writer.inlined(fields, place)?,
        Some(fields) if place.select.is_none() && matches!(content, Content::Inlined(_)) => {
            writer.inlined(fields, place)?
        }
        _ => writer.value(&tree, place)?,
    }
    Ok(writer.out)
}

pub(crate) fn not_a_collection() -> Failure {
    Failure::bad_request(&messages::QUERY_NOT_ON_RESOURCE, &[]).with_detail("It is not a collection.")
}

/// Appends `value` as JSON.
pub(crate) fn push_json(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    // Writing to memory fails only for a map whose keys are not text, and we have none.
    let _ = serde_json::to_writer(out, value);
}

/// With no link followed. Null if it is not JSON.
pub(crate) fn tree_of<'a>(view: &View, content: &'a Content) -> Cow<'a, Value> {
    match content {
        Content::Tree(tree) | Content::Inlined(tree) => Cow::Borrowed(tree),
        _ => {
            let text = render(view, content, &Query::default()).unwrap_or_default();
            Cow::Owned(serde_json::from_slice(&text).unwrap_or_default())
        }
    }
}

/// What a bare reference names, if the caller may read it.
pub(crate) fn follow(view: &View, value: &Value) -> Option<Content> {
    let fields = value.as_object().filter(|fields| fields.len() == 1)?;
    view.read(fields.get("@odata.id")?.as_str()?)
}

/// Applies `$filter`, `$skip` and `$top`, in that order. The count is of all that match.
fn pick_members(view: &View, collection: &mut Value, query: &Query) -> Option<()> {
    let uri = collection.get("@odata.id")?.as_str()?.to_owned();
    let fields = collection.as_object_mut()?;
    let members = fields.get_mut("Members")?.as_array_mut()?;
    if let Some(filter) = &query.filter {
        members.retain(|member| match follow(view, member) {
            Some(content) => filter.matches(&tree_of(view, &content)),
            None => filter.matches(member),
        });
    }
    let (count, skip) = (members.len(), query.skip.unwrap_or(0));
    members.drain(..skip.min(count));
    members.truncate(query.top.unwrap_or(count));
    let next = Some(skip.saturating_add(members.len())).filter(|next| *next < count && *next > skip);
    fields.insert("Members@odata.count".into(), count.into());
    fields.extend(next.map(|next| ("Members@odata.nextLink".into(), query.link_skipping(&uri, next).into())));
    Some(())
}

struct Writer<'a> {
    view: &'a View<'a>,
    expand: Expand,
    out: Tagged,
}

/// What the query asks of one part of the answer.
#[derive(Clone, Copy)]
struct Place<'a> {
    levels: u8,
    in_links: bool,
    select: Option<&'a Selection>,
}

impl Place<'_> {
    fn beyond_a_link(self) -> Self {
        Self { levels: self.levels.saturating_sub(1), in_links: false, ..self }
    }
}

impl Writer<'_> {
    fn resource(&mut self, content: &Content, place: Place) -> Result<(), Failure> {
        match content {
            _ if place.select.is_some() => self.value(&tree_of(self.view, content), place)?,
            Content::Inlined(Value::Object(fields)) => self.inlined(fields, place)?,
            Content::Tree(tree) | Content::Inlined(tree) => self.value(tree, place)?,
            Content::Xml(text) => self.out.bytes.extend(text.as_bytes()),
            Content::Outcome(_) | Content::EventStream | Content::File(_) => self.out.bytes.extend(b"null"),
            Content::Sensor(sensors, index) => sensors.write_one(*index, self.view, &mut self.out),
            Content::Sensors(sensors) if place.levels > 0 && self.expand.subordinates => {
                sensors.write_expanded(self.view, &mut self.out);
            }
            Content::Sensors(sensors) => sensors.write_collection(&mut self.out.bytes),
        }
        if self.out.bytes.len() > MAX_RESPONSE_BYTES {
            return Err(Failure::new(StatusCode::INSUFFICIENT_STORAGE, &messages::INSUFFICIENT_STORAGE, &[])
                .with_detail(format!("The limit is {MAX_RESPONSE_BYTES} bytes: expand fewer levels.")));
        }
        Ok(())
    }

    /// A collection, with each member in the place of its reference.
    fn inlined(&mut self, fields: &Map<String, Value>, place: Place) -> Result<(), Failure> {
        self.list(b"{}", fields, |this, (key, field)| {
            this.key(key);
            match field.as_array().filter(|_| key == "Members") {
                None => this.value(field, Place { select: None, ..place }),
                Some(members) => this.list(b"[]", members, |this, member| match follow(this.view, member) {
                    Some(content) => this.resource(&content, place.beyond_a_link()),
                    None => this.value(member, place),
                }),
            }
        })
    }

    fn value(&mut self, value: &Value, place: Place) -> Result<(), Failure> {
        let is_plain = place.levels == 0 && place.select.is_none();
        match value {
            Value::Object(fields) if !is_plain => {
                let wanted = if place.in_links { self.expand.links } else { self.expand.subordinates };
                if let Some(target) = (wanted && place.levels > 0).then(|| follow(self.view, value)).flatten()
                {
                    return self.resource(&target, place.beyond_a_link());
                }
                let kept = fields.iter().filter_map(|(key, field)| {
                    Some((key, field, place.select.map_or(Some(None), |select| select.inside(key))?))
                });
                self.list(b"{}", kept, |this, (key, field, select)| {
                    this.key(key);
                    this.value(field, Place { in_links: place.in_links || key == "Links", select, ..place })
                })
            }
            Value::Array(items) if !is_plain => self.list(b"[]", items, |this, item| this.value(item, place)),
            _ => {
                push_json(&mut self.out.bytes, value);
                Ok(())
            }
        }
    }

    fn key(&mut self, key: &str) {
        push_json(&mut self.out.bytes, &key);
        self.out.bytes.push(b':');
    }

    fn list<T>(
        &mut self,
        [open, close]: &[u8; 2],
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.out.bytes.push(*open);
        for (index, item) in items.into_iter().enumerate() {
            self.out.bytes.extend((index > 0).then_some(b','));
            write(self, item)?;
        }
        self.out.bytes.push(*close);
        Ok(())
    }
}
