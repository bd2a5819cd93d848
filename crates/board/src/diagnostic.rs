//! What is wrong with a board, where, and what to do about it.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use indexmap::IndexMap;

use crate::source::Span;

/// More than this many come from one cause, and would only bury it.
const MAX_DIAGNOSTICS: usize = 200;
/// A longer line is named and not shown: drawing it for each of its problems would take minutes.
const MAX_SHOWN_LINE_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub span: Span,
    pub related: Vec<(Span, String)>,
    pub help: Vec<String>,
    /// The SKUs that it holds for. Empty if it holds for all.
    pub skus: Vec<String>,
}

impl Diagnostic {
    pub(crate) fn error(span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            severity: Severity::Error,
            message,
            span,
            related: Vec::new(),
            help: Vec::new(),
            skus: Vec::new(),
        }
    }

    pub(crate) fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    /// A parser's error. Characters pasted from a slide look right and are not, so they are named.
    pub(crate) fn syntax(span: Span, message: impl Into<String>) -> Self {
        let pasted = span.line_text().chars().find_map(|c| match c {
            '“' | '”' | '„' | '‘' | '’' | '«' | '»' => {
                Some(format!("`{c}` is a typographic quote: type a plain \""))
            }
            '–' | '—' | '−' => Some(format!("`{c}` is a typographic dash: type a plain -")),
            '\u{a0}' | '\u{200b}' | '\u{202f}' | '\u{3000}' | '\u{feff}' => {
                Some(format!("this line holds the invisible character U+{:04X}: type it again", u32::from(c)))
            }
            _ => None,
        });
        Self { help: pasted.into_iter().collect(), ..Self::error(span, message) }
    }

    pub(crate) fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(text.into());
        self
    }

    pub(crate) fn related(mut self, span: Span, label: impl Into<String>) -> Self {
        self.related.push((span, label.into()));
        self
    }

    /// Offers the candidates that `name` may be a slip for.
    pub(crate) fn suggest(self, name: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        match near_matches(name, candidates, (name.len() / 3).max(1)).as_slice() {
            [] => self,
            near => self.help(format!("did you mean {}?", quoted(near, " or "))),
        }
    }

    fn render(&self, renderer: &Renderer) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(printable(&self.message)));
        group = show(group, &self.span, AnnotationKind::Primary, "");
        for (span, label) in &self.related {
            group = show(group, span, AnnotationKind::Context, label);
        }
        if !self.skus.is_empty() {
            group =
                group.element(Level::NOTE.message(printable(&format!("in SKU {}", self.skus.join(", ")))));
        }
        group = group.elements(self.help.iter().map(|help| Level::HELP.message(printable(help))));
        renderer.render(&[group]) + "\n\n"
    }
}

fn show<'a>(group: Group<'a>, span: &Span, kind: AnnotationKind, label: &str) -> Group<'a> {
    let path = printable(span.file());
    let Some((line, range)) = span.line().zip(span.range.as_ref()) else {
        return group.element(Origin::path(path));
    };
    if span.line_text().len() > MAX_SHOWN_LINE_BYTES {
        return group.element(Origin::path(path).line(line));
    }
    let text = printable(span.line_text().trim_end());
    let line_start = span.file.line_range(line).map_or(0, |line| line.start);
    let indent = text.len() - text.trim_start().len();
    let start = text.floor_char_boundary((range.start - line_start).max(indent));
    let end = text.ceil_char_boundary(range.end - line_start).max(start);
    let annotation = kind.span(start..end).label((!label.is_empty()).then(|| printable(label)));
    group.element(Snippet::source(text).path(path).line_start(line).annotation(annotation))
}

/// Replaces control characters with marks of the same length in bytes, so that spans still fit.
fn printable(text: &str) -> String {
    let mark = |c: char| if c.is_ascii() { '?' } else { '¿' };
    text.chars().map(|c| if c.is_control() && c != '\t' { mark(c) } else { c }).collect()
}

pub(crate) fn quoted(names: &[impl AsRef<str>], separator: &str) -> String {
    names.iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(separator)
}

/// The closest candidates within `distance` edits, at most three. Case, and `-` for `_`, cost nothing.
pub(crate) fn near_matches(
    name: &str,
    candidates: impl IntoIterator<Item = impl AsRef<str>>,
    distance: usize,
) -> Vec<String> {
    let folded = |text: &str| text.to_ascii_lowercase().replace('-', "_");
    let name = folded(name);
    let mut near: Vec<(usize, String)> = candidates
        .into_iter()
        .filter(|candidate| name.len() <= 128 && candidate.as_ref().len().abs_diff(name.len()) <= distance)
        .map(|candidate| {
            (strsim::osa_distance(&name, &folded(candidate.as_ref())), candidate.as_ref().to_owned())
        })
        .filter(|(edits, _)| *edits <= distance)
        .collect();
    near.sort();
    near.dedup();
    let best = near.first().map(|(edits, _)| *edits);
    near.into_iter().filter(|(edits, _)| Some(*edits) == best).take(3).map(|(_, name)| name).collect()
}

/// Every diagnostic of one run. One that several SKUs share is held once.
#[derive(Debug, Default)]
pub struct Report {
    diagnostics: IndexMap<(String, String), Diagnostic>,
    sku: Option<String>,
    /// The worst of those that did not fit.
    overflow: Option<Severity>,
}

impl Report {
    pub(crate) fn add(&mut self, diagnostic: Diagnostic) {
        let key = (diagnostic.span.to_string(), diagnostic.message.clone());
        if self.is_full() && !self.diagnostics.contains_key(&key) {
            if self.overflow != Some(Severity::Error) {
                self.overflow = Some(diagnostic.severity);
            }
            return;
        }
        let skus = &mut self.diagnostics.entry(key).or_insert(diagnostic).skus;
        if let Some(sku) = self.sku.as_ref().filter(|sku| !skus.contains(sku)) {
            skus.push(sku.clone());
        }
    }

    /// Whether further diagnostics are dropped, so that near matches are not worth looking for.
    pub(crate) fn is_full(&self) -> bool {
        self.diagnostics.len() >= MAX_DIAGNOSTICS
    }

    /// Reports a failure, and carries on without the value.
    pub(crate) fn take<T>(&mut self, result: Result<T, Box<Diagnostic>>) -> Option<T> {
        result.map_err(|diagnostic| self.add(*diagnostic)).ok()
    }

    pub(crate) fn enter_sku(&mut self, name: &str) {
        self.sku = Some(name.to_owned());
    }

    pub(crate) fn leave_skus(&mut self, count: usize) {
        self.sku = None;
        for diagnostic in self.diagnostics.values_mut().filter(|it| it.skus.len() >= count) {
            diagnostic.skus.clear();
        }
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.values()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics().filter(|it| it.severity == severity).count()
    }

    pub fn has_errors(&self) -> bool {
        self.count(Severity::Error) > 0 || self.overflow == Some(Severity::Error)
    }

    pub fn deny_warnings(&mut self) {
        self.diagnostics.values_mut().for_each(|it| it.severity = Severity::Error);
    }

    /// In rustc's style.
    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut text: String = self.diagnostics().map(|it| it.render(&renderer)).collect();
        if self.overflow.is_some() {
            text += &format!("note: only the first {MAX_DIAGNOSTICS} problems are shown\n");
        }
        text
    }
}

/// A step that stops at its first problem.
pub(crate) type Checked<T> = Result<T, Box<Diagnostic>>;

impl<T> From<Diagnostic> for Checked<T> {
    fn from(diagnostic: Diagnostic) -> Self {
        Err(Box::new(diagnostic))
    }
}
