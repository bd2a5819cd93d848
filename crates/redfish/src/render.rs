//! Writing a resource out, with `$expand` applied on the way. No tree is built for a sensor.

use hyper::StatusCode;
use serde_json::Value;

use crate::failure::Failure;
use crate::messages;
use crate::query::Expand;
use crate::resources::{Content, View};

/// Three levels of `$expand=*` multiply. 5,000 sensors fit.
const MAX_RESPONSE_BYTES: usize = 4 << 20;

pub(crate) fn render(view: &View, content: &Content, expand: Expand) -> Result<Vec<u8>, Failure> {
    let mut writer = Writer { view, expand, out: Vec::with_capacity(1024) };
    writer.resource(content, expand.levels)?;
    Ok(writer.out)
}

/// Appends `value` as JSON.
pub(crate) fn push_json(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    // Writing to memory fails only for a map whose keys are not text, and we have none.
    let _ = serde_json::to_writer(out, value);
}

struct Writer<'a> {
    view: &'a View<'a>,
    expand: Expand,
    out: Vec<u8>,
}

impl Writer<'_> {
    fn resource(&mut self, content: &Content, levels: u8) -> Result<(), Failure> {
        match content {
            Content::Tree(tree) => self.value(tree, levels, false)?,
            Content::Xml(text) => self.out.extend(text.as_bytes()),
            Content::Outcome(_) => self.out.extend(b"null"),
            Content::Sensor(sensors, index) => sensors.write_one(*index, self.view, &mut self.out),
            Content::Sensors(sensors) if levels > 0 && self.expand.subordinates => {
                sensors.write_expanded(self.view, &mut self.out);
            }
            Content::Sensors(sensors) => sensors.write_collection(&mut self.out),
        }
        if self.out.len() > MAX_RESPONSE_BYTES {
            return Err(Failure::new(StatusCode::INSUFFICIENT_STORAGE, &messages::INSUFFICIENT_STORAGE, &[])
                .with_detail(format!("The limit is {MAX_RESPONSE_BYTES} bytes: expand fewer levels.")));
        }
        Ok(())
    }

    fn value(&mut self, value: &Value, levels: u8, in_links: bool) -> Result<(), Failure> {
        match value {
            Value::Object(fields) if levels > 0 => {
                let wanted = if in_links { self.expand.links } else { self.expand.subordinates };
                let reference = fields.get("@odata.id").filter(|_| wanted && fields.len() == 1);
                let target = reference.and_then(|uri| self.view.find(uri.as_str()?));
                // What the caller may not read stays a link.
                if let Some(target) =
                    target.filter(|it| it.route.read.is_some_and(|access| it.admits(self.view, access)))
                {
                    return self.resource(&target.content, levels - 1);
                }
                self.out.push(b'{');
                for (index, (key, field)) in fields.iter().enumerate() {
                    self.out.extend((index > 0).then_some(b','));
                    push_json(&mut self.out, key);
                    self.out.push(b':');
                    self.value(field, levels, in_links || key == "Links")?;
                }
                self.out.push(b'}');
            }
            Value::Array(items) if levels > 0 => {
                self.out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    self.out.extend((index > 0).then_some(b','));
                    self.value(item, levels, in_links)?;
                }
                self.out.push(b']');
            }
            _ => push_json(&mut self.out, value),
        }
        Ok(())
    }
}
