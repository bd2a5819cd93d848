//! A device tree whose properties hold the bytes that `dtc` would give them.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::source::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(usize);

pub(crate) struct Property {
    pub(crate) bytes: Vec<u8>,
    pub(crate) span: Span,
    /// Where each string of a list was written. Empty for a blob.
    pub(crate) string_spans: Vec<Span>,
    pub(super) references: Vec<Reference>,
    /// `dtc` keeps a deleted item's place, should it be defined again.
    pub(super) deleted: bool,
}

pub(super) struct Reference {
    /// A label, or a path.
    pub(super) target: String,
    pub(super) offset: usize,
    /// A phandle overwrites a cell. Otherwise the node's path is inserted.
    pub(super) is_phandle: bool,
    pub(super) span: Span,
}

impl Property {
    pub(super) fn new(bytes: Vec<u8>, span: Span) -> Self {
        Self { bytes, span, string_spans: Vec::new(), references: Vec::new(), deleted: false }
    }
}

pub(super) struct NodeData {
    name: String,
    parent: Option<NodeId>,
    span: Span,
    pub(super) properties: IndexMap<String, Property>,
    pub(super) children: IndexMap<String, NodeId>,
    pub(super) deleted: bool,
    /// Counts deletions, each of which takes the node's labels with it.
    generation: u32,
    label: Option<String>,
    aliases: Vec<String>,
}

pub(crate) struct Tree {
    root: NodeData,
    others: Vec<NodeData>,
    pub(super) labels: IndexMap<String, Vec<Label>>,
    pub(super) phandles: HashMap<u32, NodeId>,
}

pub(super) struct Label {
    pub(super) node: NodeId,
    pub(super) span: Span,
    generation: u32,
}

impl NodeData {
    fn new(name: &str, parent: Option<NodeId>, span: Span) -> Self {
        let (properties, children) = (IndexMap::new(), IndexMap::new());
        Self {
            name: name.to_owned(),
            parent,
            span,
            properties,
            children,
            deleted: false,
            generation: 0,
            label: None,
            aliases: Vec::new(),
        }
    }
}

impl Tree {
    pub(super) const ROOT: NodeId = NodeId(usize::MAX);

    pub(super) fn new(span: Span) -> Self {
        Self {
            root: NodeData::new("", None, span),
            others: Vec::new(),
            labels: IndexMap::new(),
            phandles: HashMap::new(),
        }
    }

    pub(super) fn data(&self, id: NodeId) -> &NodeData {
        self.others.get(id.0).unwrap_or(&self.root)
    }

    pub(super) fn data_mut(&mut self, id: NodeId) -> &mut NodeData {
        self.others.get_mut(id.0).unwrap_or(&mut self.root)
    }

    /// The child of this name, and whether it had to be made.
    pub(super) fn ensure_child(&mut self, parent: NodeId, name: &str, span: &Span) -> (NodeId, bool) {
        let next = NodeId(self.others.len());
        let id = *self.data_mut(parent).children.entry(name.to_owned()).or_insert(next);
        if id == next {
            self.others.push(NodeData::new(name, Some(parent), span.clone()));
        }
        self.data_mut(id).deleted = false;
        (id, id == next)
    }

    pub(super) fn delete(&mut self, id: NodeId) {
        let node = self.data_mut(id);
        if std::mem::replace(&mut node.deleted, true) {
            return;
        }
        node.generation += 1;
        node.properties.values_mut().for_each(|property| property.deleted = true);
        let children: Vec<_> = node.children.values().copied().collect();
        children.into_iter().for_each(|child| self.delete(child));
    }

    pub(super) fn add_label(&mut self, name: String, node: NodeId, span: Span) {
        let generation = self.data(node).generation;
        self.labels.entry(name).or_default().push(Label { node, span, generation });
    }

    pub(super) fn live_labels(&self, name: &str) -> impl Iterator<Item = &Label> {
        self.labels
            .get(name)
            .into_iter()
            .flatten()
            .filter(|it| self.data(it.node).generation == it.generation)
    }

    pub(crate) fn root(&self) -> Node<'_> {
        self.node(Self::ROOT)
    }

    pub(crate) fn node(&self, id: NodeId) -> Node<'_> {
        Node { tree: self, id }
    }

    /// Each node before its children, as a blob lists them.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        let mut stack = vec![self.root()];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            stack.extend(node.children().rev());
            Some(node)
        })
    }

    pub(crate) fn label_names(&self) -> impl Iterator<Item = &str> {
        self.labels.keys().map(String::as_str)
    }

    /// By a label, a path, or a label followed by a path.
    pub(crate) fn find(&self, target: &str) -> Option<Node<'_>> {
        let mut steps = target.split('/');
        let start = match steps.next()? {
            "" => self.root(),
            label => self.node(self.live_labels(label).next()?.node),
        };
        steps.filter(|step| !step.is_empty()).try_fold(start, |node, step| node.child(step))
    }

    pub(crate) fn by_phandle(&self, phandle: u32) -> Option<Node<'_>> {
        self.phandles.get(&phandle).map(|id| self.node(*id))
    }

    pub(crate) fn by_alias(&self, alias: &str) -> Option<Node<'_>> {
        self.find(self.root().child("aliases")?.string(alias).filter(|path| path.starts_with('/'))?)
    }

    /// Lets each node find its own labels and aliases. Called once the tree is complete.
    pub(super) fn index_names(&mut self) {
        let labels =
            self.label_names().filter_map(|label| Some((self.find(label)?.id, label.to_owned(), false)));
        let aliases = self.root().child("aliases").into_iter().flat_map(Node::property_names);
        let aliases = aliases.filter_map(|alias| Some((self.by_alias(alias)?.id, alias.to_owned(), true)));
        for (node, name, is_alias) in labels.chain(aliases).collect::<Vec<_>>() {
            let node = self.data_mut(node);
            if is_alias {
                node.aliases.push(name)
            } else if node.label.is_none() {
                node.label = Some(name)
            }
        }
    }

    /// Whether the SoC's nodes come from one of our outlines, and not from the kernel.
    pub(crate) fn is_outline(&self) -> bool {
        self.root().has("sideband,outline")
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) id: NodeId,
}

impl<'a> Node<'a> {
    fn data(self) -> &'a NodeData {
        self.tree.data(self.id)
    }

    pub(crate) fn name(self) -> &'a str {
        &self.data().name
    }

    /// Its first label.
    pub(crate) fn label(self) -> Option<&'a str> {
        self.data().label.as_deref()
    }

    /// The 3 of an alias such as `i2c3`. Linux takes a node's first.
    pub(crate) fn alias(self, stem: &str) -> Option<u32> {
        self.data().aliases.iter().find_map(|alias| alias.strip_prefix(stem)?.parse().ok())
    }

    /// The name without its unit address.
    pub(crate) fn stem(self) -> &'a str {
        self.name().split('@').next().unwrap_or_default()
    }

    pub(crate) fn span(self) -> Span {
        self.data().span.clone()
    }

    /// Where a property was last set, or else where the node began.
    pub(crate) fn span_of(self, property: &str) -> Span {
        self.property(property).map_or_else(|| self.span(), |property| property.span.clone())
    }

    pub(crate) fn parent(self) -> Option<Node<'a>> {
        self.data().parent.map(|id| self.tree.node(id))
    }

    /// This node, then each above it.
    pub(crate) fn ancestors(self) -> impl Iterator<Item = Node<'a>> {
        std::iter::successors(Some(self), |node| node.parent())
    }

    pub(crate) fn path(self) -> String {
        let mut names: Vec<_> = self.ancestors().map(Node::name).filter(|name| !name.is_empty()).collect();
        names.reverse();
        format!("/{}", names.join("/"))
    }

    pub(crate) fn children(self) -> impl DoubleEndedIterator<Item = Node<'a>> {
        self.data().children.values().map(move |id| self.tree.node(*id)).filter(|node| !node.data().deleted)
    }

    pub(crate) fn child(self, name: &str) -> Option<Node<'a>> {
        self.data().children.get(name).map(|id| self.tree.node(*id)).filter(|node| !node.data().deleted)
    }

    pub(crate) fn property_names(self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.data().properties.iter().filter(|(_, it)| !it.deleted).map(|(name, _)| name.as_str())
    }

    pub(crate) fn property(self, name: &str) -> Option<&'a Property> {
        self.data().properties.get(name).filter(|property| !property.deleted)
    }

    pub(crate) fn has(self, name: &str) -> bool {
        self.property(name).is_some()
    }

    /// A string that is not UTF-8 keeps its place in the list, as a replacement character.
    pub(crate) fn strings(self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let list = self.property(name).and_then(|property| property.bytes.strip_suffix(&[0]));
        list.into_iter()
            .flat_map(|list| list.split(|byte| *byte == 0))
            .map(|it| str::from_utf8(it).unwrap_or("\u{fffd}"))
    }

    pub(crate) fn string(self, name: &str) -> Option<&'a str> {
        self.strings(name).next()
    }

    pub(crate) fn cells(self, name: &str) -> impl Iterator<Item = u32> + use<'a> {
        let bytes = self.property(name).map_or(&[][..], |property| &property.bytes);
        bytes.as_chunks().0.iter().map(|cell| u32::from_be_bytes(*cell))
    }

    pub(crate) fn cell(self, name: &str) -> Option<u32> {
        self.cells(name).next()
    }

    pub(crate) fn compatible(self) -> impl Iterator<Item = &'a str> {
        self.strings("compatible")
    }

    pub(crate) fn is_compatible(self, wanted: &str) -> bool {
        self.compatible().any(|it| it == wanted)
    }

    /// The compatibles without their vendors, which Linux ignores when it matches an I2C part.
    pub(crate) fn part_names(self) -> impl Iterator<Item = &'a str> {
        self.compatible().filter_map(|it| it.rsplit(',').next())
    }

    /// This node or the one above it whose `status` switches it off.
    pub(crate) fn disabled_by(self) -> Option<Node<'a>> {
        self.ancestors()
            .find(|node| node.has("status") && !matches!(node.string("status"), Some("okay" | "ok")))
    }

    pub(crate) fn is_enabled(self) -> bool {
        self.disabled_by().is_none()
    }
}
