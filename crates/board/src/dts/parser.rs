//! Device tree source (Devicetree Specification 0.4, chapter 6), merged into one tree as `dtc` merges it.

use super::MAX_DEPTH;
use super::expression::integer;
use super::references::unknown_target;
use super::scanner::{Scanner, is_label_byte};
use super::tree::{NodeId, Property, Reference, Tree};
use crate::diagnostic::{Checked, Diagnostic, Report};
use crate::source::Span;

struct Parser<'a> {
    scanner: Scanner<'a>,
    report: &'a mut Report,
    tree: Tree,
    omit_if_unreferenced: Vec<NodeId>,
}

/// Stops at a syntax error. Other errors are reported, and the rest is still read.
pub(crate) fn parse(scanner: Scanner, report: &mut Report) -> Checked<Tree> {
    let tree = Tree::new(scanner.file());
    let mut parser = Parser { scanner, report, tree, omit_if_unreferenced: Vec::new() };
    parser.file()?;
    let Parser { mut tree, omit_if_unreferenced, .. } = parser;
    tree.resolve_references(&omit_if_unreferenced, report);
    tree.index_names();
    Ok(tree)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b",._+*#?@-".contains(&byte)
}

impl Parser<'_> {
    fn file(&mut self) -> Checked<()> {
        if !self.scanner.sees("/dts-v1/")? {
            return self
                .scanner
                .unexpected("`/dts-v1/;`")
                .help("a dts starts with that; a .dtsi is only included")
                .into();
        }
        let mut has_root = false;
        while self.scanner.peek()?.is_some() {
            let labels = self.scanner.labels()?;
            if self.scanner.eat("/dts-v1/")? {
            } else if self.scanner.eat("/plugin/")? {
                let error =
                    Diagnostic::error(self.scanner.line(), "an overlay (`/plugin/`) is only part of a tree");
                return error.help("apply it with `fdtoverlay`, and give the resulting dtb").into();
            } else if self.scanner.eat("/memreserve/")? {
                integer(&mut self.scanner)?;
                integer(&mut self.scanner)?;
            } else if self.scanner.eat("/delete-node/")? {
                self.existing_node()?.into_iter().for_each(|node| self.tree.delete(node));
            } else if self.scanner.eat("/omit-if-no-ref/")? {
                let node = self.existing_node()?;
                self.omit_if_unreferenced.extend(node);
            } else if self.scanner.eat("/")? {
                self.body(Tree::ROOT, !std::mem::replace(&mut has_root, true), 0)?;
            } else if self.scanner.sees("&")? {
                let node = self.existing_node()?.unwrap_or_else(|| self.discarded_node());
                labels.into_iter().for_each(|(label, span)| self.tree.add_label(label, node, span));
                self.body(node, false, self.tree.node(node).ancestors().count())?;
            } else {
                return self.scanner.unexpected("`/ {` or `&label {`").into();
            }
            self.scanner.expect(";")?;
        }
        if has_root { Ok(()) } else { self.scanner.unexpected("a root node, `/ { };`").into() }
    }

    fn existing_node(&mut self) -> Checked<Option<NodeId>> {
        let (target, span) = self.reference()?;
        let node = self.tree.find(&target).map(|node| node.id);
        if node.is_none() {
            unknown_target(&self.tree, &target, span, self.report);
        }
        Ok(node)
    }

    /// Takes the body of a node that does not exist, so that the labels in it cause no further errors.
    fn discarded_node(&mut self) -> NodeId {
        let (node, _) = self.tree.ensure_child(Tree::ROOT, " ", &self.scanner.line());
        self.tree.data_mut(Tree::ROOT).children.pop();
        node
    }

    fn reference(&mut self) -> Checked<(String, Span)> {
        self.scanner.expect("&")?;
        if !self.scanner.eat("{")? {
            return self.scanner.word("a label", is_label_byte);
        }
        let path = self.scanner.word("a path", |byte| is_name_byte(byte) || byte == b'/')?;
        self.scanner.expect("}")?;
        Ok(path)
    }

    /// In the block that first defines a node, `dtc` refuses a repeated name and ignores a deletion.
    /// In a later block, each overrides.
    fn body(&mut self, node: NodeId, is_new: bool, depth: usize) -> Checked<()> {
        self.scanner.expect("{")?;
        if depth > MAX_DEPTH {
            return Diagnostic::error(
                self.scanner.line(),
                format!("nodes nest deeper than the limit of {MAX_DEPTH}"),
            )
            .into();
        }
        let mut seen_child = false;
        while !self.scanner.eat("}")? {
            let mut labels = self.scanner.labels()?;
            if self.scanner.eat("/delete-node/")? {
                let (name, _) = self.scanner.word("a node's name", is_name_byte)?;
                let child = self.tree.node(node).child(&name).filter(|_| !is_new).map(|child| child.id);
                child.into_iter().for_each(|child| self.tree.delete(child));
            } else if self.scanner.eat("/delete-property/")? {
                let (name, _) = self.scanner.word("a property's name", is_name_byte)?;
                if let Some(property) = self.tree.data_mut(node).properties.get_mut(&name).filter(|_| !is_new)
                {
                    property.deleted = true;
                }
            } else {
                let omit = self.scanner.eat("/omit-if-no-ref/")?;
                labels.extend(self.scanner.labels()?);
                self.scanner.eat("\\")?;
                let (name, span) = self.scanner.word("a property, a node or `}`", is_name_byte)?;
                if self.scanner.sees("{")? {
                    seen_child = true;
                    let (child, made) = self.tree.ensure_child(node, &name, &span);
                    if is_new && !made {
                        self.repeated(&name, span, self.tree.node(child).span());
                    }
                    labels.into_iter().for_each(|(label, span)| self.tree.add_label(label, child, span));
                    self.omit_if_unreferenced.extend(omit.then_some(child));
                    self.body(child, made, depth + 1)?;
                } else {
                    let property = self.property(span.clone())?;
                    if seen_child {
                        let error =
                            Diagnostic::error(span.clone(), format!("the property `{name}` follows a node"));
                        self.report.add(error.help("`dtc` wants a block's properties before its nodes"));
                    }
                    if let Some(first) =
                        self.tree.data_mut(node).properties.insert(name.clone(), property).filter(|_| is_new)
                    {
                        self.repeated(&name, span, first.span);
                    }
                }
            }
            self.scanner.expect(";")?;
        }
        Ok(())
    }

    fn repeated(&mut self, name: &str, span: Span, first: Span) {
        let error = Diagnostic::error(span, format!("`{name}` is defined twice in one block"));
        self.report.add(error.related(first, "first defined here").help("remove or rename one of them"));
    }

    fn property(&mut self, span: Span) -> Checked<Property> {
        let mut property = Property::new(Vec::new(), span);
        if !self.scanner.eat("=")? {
            return Ok(property);
        }
        loop {
            self.scanner.labels()?;
            self.value(&mut property)?;
            self.scanner.labels()?;
            if !self.scanner.eat(",")? {
                return Ok(property);
            }
        }
    }

    fn value(&mut self, property: &mut Property) -> Checked<()> {
        if self.scanner.sees("\"")? {
            let string = self.scanner.string(b'"')?;
            property
                .string_spans
                .push(self.scanner.line().narrowed(&format!("\"{}\"", String::from_utf8_lossy(&string))));
            property.bytes.extend(string.into_iter().chain([0]));
        } else if self.scanner.sees("&")? {
            let (target, span) = self.reference()?;
            property.references.push(Reference {
                target,
                offset: property.bytes.len(),
                is_phandle: false,
                span,
            });
        } else if self.scanner.sees("<")? {
            self.cells(property, 32)?;
        } else if self.scanner.eat("/bits/")? {
            match integer(&mut self.scanner)? {
                bits @ (8 | 16 | 32 | 64) => self.cells(property, bits)?,
                _ => return Diagnostic::error(self.scanner.line(), "`/bits/` takes 8, 16, 32 or 64").into(),
            }
        } else if self.scanner.eat("[")? {
            while self.scanner.labels().and_then(|_| self.scanner.eat("]")).map(|ended| !ended)? {
                property.bytes.push(self.scanner.hex_byte()?);
            }
        } else if self.scanner.eat("/incbin/")? {
            self.included_bytes(property)?;
        } else {
            return self.scanner.unexpected("a value: \"text\", <cells>, [bytes] or &label").into();
        }
        Ok(())
    }

    fn cells(&mut self, property: &mut Property, bits: u64) -> Checked<()> {
        self.scanner.expect("<")?;
        let mask = u64::MAX >> (64 - bits);
        loop {
            self.scanner.labels()?;
            if self.scanner.eat(">")? {
                return Ok(());
            }
            let value = if bits == 32 && self.scanner.sees("&")? {
                let (target, span) = self.reference()?;
                property.references.push(Reference {
                    target,
                    offset: property.bytes.len(),
                    is_phandle: true,
                    span,
                });
                mask
            } else {
                integer(&mut self.scanner)?
            };
            // A negative number is all ones above the cell.
            if value > mask && value | mask != u64::MAX {
                self.report.add(Diagnostic::error(
                    self.scanner.line(),
                    format!("{value:#x} does not fit in {bits} bits"),
                ));
            }
            property.bytes.extend(value.to_be_bytes().into_iter().skip(8 - bits as usize / 8));
        }
    }

    fn included_bytes(&mut self, property: &mut Property) -> Checked<()> {
        self.scanner.expect("(")?;
        let name = self.scanner.string(b'"')?;
        let (_, bytes) = self.scanner.read_file(&name)?;
        let (mut offset, mut length) = (0, usize::MAX);
        if self.scanner.eat(",")? {
            offset = integer(&mut self.scanner)?.try_into().unwrap_or(usize::MAX);
            self.scanner.expect(",")?;
            length = integer(&mut self.scanner)?.try_into().unwrap_or(usize::MAX);
        }
        property.bytes.extend(bytes.into_iter().skip(offset).take(length));
        self.scanner.expect(")")
    }
}
