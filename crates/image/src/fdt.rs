//! Writes a flattened device tree, version 17, which is what a FIT is.

use std::borrow::Cow;

const BEGIN_NODE: u32 = 1;
const END_NODE: u32 = 2;
const PROPERTY: u32 = 3;
const END: u32 = 9;
/// The header, and an empty list of reserved memory.
const STRUCTURE_OFFSET: usize = 56;

pub(crate) struct Node<'a> {
    name: String,
    properties: Vec<(&'static str, Cow<'a, [u8]>)>,
    children: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), properties: Vec::new(), children: Vec::new() }
    }

    pub(crate) fn bytes(mut self, name: &'static str, value: impl Into<Cow<'a, [u8]>>) -> Self {
        self.properties.push((name, value.into()));
        self
    }

    pub(crate) fn text(self, name: &'static str, value: &str) -> Self {
        self.bytes(name, format!("{value}\0").into_bytes())
    }

    pub(crate) fn cells(self, name: &'static str, cells: &[u32]) -> Self {
        self.bytes(name, cells.iter().flat_map(|cell| cell.to_be_bytes()).collect::<Vec<_>>())
    }

    pub(crate) fn with(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub(crate) fn blob(&self) -> Vec<u8> {
        let (structure, strings) = self.blocks(None);
        let strings_offset = STRUCTURE_OFFSET + structure.len();
        let total = strings_offset + strings.len();
        let header = [
            0xd00d_feed,
            total,
            STRUCTURE_OFFSET,
            strings_offset,
            40,
            17,
            16,
            0,
            strings.len(),
            structure.len(),
        ];
        let mut blob: Vec<u8> = header.iter().flat_map(|field| (*field as u32).to_be_bytes()).collect();
        blob.resize(STRUCTURE_OFFSET, 0);
        [blob, structure, strings].concat()
    }

    /// The structure block and the strings block.
    ///
    /// With `signed`, the structure holds only what U-Boot hashes for those nodes: their properties
    /// except `data`, and the names of their children.
    pub(crate) fn blocks(&self, signed: Option<&[String]>) -> (Vec<u8>, Vec<u8>) {
        let mut writer = Writer { structure: Vec::new(), names: Vec::new(), signed };
        writer.node(self, "/", false);
        writer.put(&[END], &[]);
        (writer.structure, writer.names.iter().flat_map(|name| name.bytes().chain([0])).collect())
    }
}

struct Writer<'a> {
    structure: Vec<u8>,
    names: Vec<&'static str>,
    signed: Option<&'a [String]>,
}

impl Writer<'_> {
    fn put(&mut self, words: &[u32], bytes: &[u8]) {
        self.structure.extend(words.iter().flat_map(|word| word.to_be_bytes()));
        self.structure.extend_from_slice(bytes);
        self.structure.resize(self.structure.len().next_multiple_of(4), 0);
    }

    fn name_offset(&mut self, name: &'static str) -> u32 {
        if !self.names.contains(&name) {
            self.names.push(name);
        }
        self.names.iter().take_while(|it| **it != name).map(|it| it.len() as u32 + 1).sum()
    }

    fn node(&mut self, node: &Node, path: &str, parent_is_wanted: bool) {
        let is_wanted = self.signed.is_none_or(|paths| paths.iter().any(|it| it == path));
        if is_wanted || parent_is_wanted {
            self.put(&[BEGIN_NODE], format!("{}\0", node.name).as_bytes());
        }
        for (name, value) in &node.properties {
            let offset = self.name_offset(name);
            if is_wanted && (self.signed.is_none() || *name != "data") {
                self.put(&[PROPERTY, value.len() as u32, offset], value);
            }
        }
        for child in &node.children {
            self.node(child, &format!("{}/{}", path.trim_end_matches('/'), child.name), is_wanted);
        }
        if is_wanted || parent_is_wanted {
            self.put(&[END_NODE], &[]);
        }
    }
}
