//! Turning `&label` into phandles and paths, once the whole source has been read.

use std::collections::{HashMap, HashSet};

use super::preprocess::MAX_OUTPUT_BYTES;
use super::tree::{NodeId, Tree};
use crate::diagnostic::{Diagnostic, Report};
use crate::source::Span;

pub(super) fn unknown_target(tree: &Tree, target: &str, span: Span, report: &mut Report) {
    let mut error = Diagnostic::error(span, format!("no node has the label or path `{target}`"));
    if !report.is_full() {
        error = error.suggest(target, tree.label_names().filter(|label| *label != target));
    }
    if tree.is_outline() {
        error =
            error.help("the SoC's outline has only its common nodes; `--kernel DIR` gives the kernel's own");
    }
    report.add(error);
}

impl Tree {
    pub(super) fn index_phandles(&mut self) {
        let given = self
            .nodes()
            .filter_map(|node| Some((node.cell("phandle").or(node.cell("linux,phandle"))?, node.id)));
        self.phandles = given.collect();
    }

    pub(super) fn resolve_references(&mut self, omit_if_unreferenced: &[NodeId], report: &mut Report) {
        self.report_repeated_labels(report);
        self.index_phandles();
        let mut phandle_of: HashMap<NodeId, u32> =
            self.phandles.iter().map(|(handle, node)| (*node, *handle)).collect();
        let taken: HashSet<u32> = self.phandles.keys().copied().collect();
        let mut free = (1..u32::MAX).filter(|handle| !taken.contains(handle));
        let mut referenced = HashSet::new();
        let mut path_bytes = 0;
        let mut resolved = Vec::new();
        for node in self.nodes() {
            let properties = self.data(node.id).properties.iter();
            for (name, property) in properties.filter(|(_, it)| !it.deleted && !it.references.is_empty()) {
                let (mut bytes, mut copied) = (Vec::new(), 0);
                for reference in &property.references {
                    let Some(target) = self.find(&reference.target) else {
                        // An outline lists no pin groups, of which there are hundreds.
                        if !(self.is_outline() && name.starts_with("pinctrl-")) {
                            unknown_target(self, &reference.target, reference.span.clone(), report);
                        }
                        continue;
                    };
                    referenced.insert(target.id);
                    bytes.extend(property.bytes.get(copied..reference.offset).unwrap_or_default());
                    copied = reference.offset;
                    if reference.is_phandle {
                        let handle =
                            phandle_of.entry(target.id).or_insert_with(|| free.next().unwrap_or_default());
                        bytes.extend(handle.to_be_bytes());
                        copied += 4;
                    } else {
                        let path = target.path();
                        path_bytes += path.len();
                        if path_bytes > MAX_OUTPUT_BYTES {
                            let message = format!(
                                "paths expand to more than the limit of {} MiB",
                                MAX_OUTPUT_BYTES >> 20
                            );
                            return report.add(Diagnostic::error(reference.span.clone(), message));
                        }
                        bytes.extend(path.bytes().chain([0]));
                    }
                }
                bytes.extend(property.bytes.get(copied..).unwrap_or_default());
                resolved.push((node.id, name.clone(), bytes));
            }
        }
        for (node, name, bytes) in resolved {
            self.data_mut(node).properties.entry(name).and_modify(|property| property.bytes = bytes);
        }
        self.phandles = phandle_of.into_iter().map(|(node, handle)| (handle, node)).collect();
        omit_if_unreferenced
            .iter()
            .filter(|node| !referenced.contains(node))
            .for_each(|node| self.delete(*node));
    }

    fn report_repeated_labels(&self, report: &mut Report) {
        for name in self.label_names() {
            let mut labels = self.live_labels(name);
            if let Some(first) = labels.next()
                && let Some(second) = labels.find(|label| label.node != first.node)
            {
                let error =
                    Diagnostic::error(second.span.clone(), format!("two nodes have the label `{name}`"));
                report.add(error.related(first.span.clone(), "first used here").help("rename one of them"));
            }
        }
    }
}
