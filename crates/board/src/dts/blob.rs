//! Flattened device trees (Devicetree Specification 0.4, chapter 5).

use sideband_wire::{DecodeError, Reader};

use super::MAX_DEPTH;
use super::tree::{Property, Tree};
use crate::diagnostic::{Checked, Diagnostic};
use crate::source::Span;

pub(super) const MAGIC: u32 = 0xd00d_feed;
const VERSION: usize = 17;
/// The specification allows 31 bytes, which shipped trees exceed.
const MAX_NAME_BYTES: usize = 255;

const BEGIN_NODE: usize = 1;
const END_NODE: usize = 2;
const PROPERTY: usize = 3;
const NOP: usize = 4;

pub(crate) fn parse(bytes: &[u8], span: &Span) -> Checked<Tree> {
    let mut tree = read(bytes, span).map_err(|fault| {
        Diagnostic::error(span.clone(), format!("this device tree blob is damaged: {fault}"))
    })?;
    tree.index_phandles();
    // `dtc -@` keeps the labels.
    let symbols = tree.root().child("__symbols__").into_iter().flat_map(|symbols| {
        symbols
            .property_names()
            .filter_map(move |label| Some((label, symbols.tree.find(symbols.string(label)?)?.id)))
    });
    let symbols: Vec<_> = symbols.map(|(label, node)| (label.to_owned(), node)).collect();
    symbols.into_iter().for_each(|(label, node)| tree.add_label(label, node, span.clone()));
    tree.index_names();
    Ok(tree)
}

fn read(bytes: &[u8], span: &Span) -> Result<Tree, Box<dyn std::error::Error>> {
    let mut header = Reader::new(bytes);
    let mut field = |name| word(&mut header, name);
    let (_, total_size) = (field("magic")?, field("totalsize")?);
    let (structure, strings, _) =
        (field("off_dt_struct")?, field("off_dt_strings")?, field("off_mem_rsvmap")?);
    let (version, compatible) = (field("version")?, field("last_comp_version")?);
    if version < VERSION - 1 || compatible > VERSION {
        return Err(format!("it has version {version}, and versions 16 and 17 are read").into());
    }
    let bytes =
        bytes.get(..total_size).ok_or(format!("it ends after {} of its {total_size} bytes", bytes.len()))?;
    let (structure, strings) =
        bytes.get(structure..).zip(bytes.get(strings..)).ok_or("a block lies past its end")?;

    let mut body = Reader::new(structure);
    let mut tree = Tree::new(span.clone());
    let mut open = Vec::new();
    loop {
        match (word(&mut body, "token")?, open.last().copied()) {
            (NOP, _) => {}
            (BEGIN_NODE, _) if open.len() > MAX_DEPTH => {
                return Err(format!("nodes nest deeper than the limit of {MAX_DEPTH}").into());
            }
            (BEGIN_NODE, parent) => {
                let name = name_at(structure, body.offset())?;
                body.bytes("node name", (name.len() + 1).next_multiple_of(4))?;
                open.push(parent.map_or(Tree::ROOT, |parent| tree.ensure_child(parent, name, span).0));
            }
            (PROPERTY, Some(node)) => {
                let (length, name) = (word(&mut body, "len")?, word(&mut body, "nameoff")?);
                let value = body.bytes("property value", length)?.to_vec();
                body.bytes("padding", length.next_multiple_of(4) - length)?;
                tree.data_mut(node)
                    .properties
                    .insert(name_at(strings, name)?.to_owned(), Property::new(value, span.clone()));
            }
            (END_NODE, Some(Tree::ROOT)) => return Ok(tree),
            (END_NODE, Some(_)) => drop(open.pop()),
            (token, _) => return Err(format!("the token {token:#x} is out of place").into()),
        }
    }
}

fn word(reader: &mut Reader, name: &'static str) -> Result<usize, DecodeError> {
    Ok(u32::from_be_bytes(reader.read(name)?) as usize)
}

fn name_at(block: &[u8], offset: usize) -> Result<&str, String> {
    let name = block
        .get(offset..)
        .and_then(|rest| rest.get(..rest.iter().take(MAX_NAME_BYTES + 1).position(|byte| *byte == 0)?));
    name.and_then(|name| str::from_utf8(name).ok()).ok_or_else(|| {
        format!("there is no name of up to {MAX_NAME_BYTES} bytes at offset {offset} of its block")
    })
}
