//! BitBake's variables: assignment while files are read, and expansion when a value is asked for.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::syntax::{Operator, Target, is_variable_name};
use crate::diagnostic::{Checked, Diagnostic};
use crate::source::Span;

const MAX_VALUE_BYTES: usize = 16 << 10;
const MAX_DEPTH: usize = 32;
/// References and bytes that all of a board's expansions may go through. Real boards need a few hundred.
const EXPANSION_BUDGET: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) text: String,
    /// Each line that had a part in it.
    pub(crate) spans: Vec<Span>,
}

#[derive(Default)]
pub(crate) struct Variable {
    value: Option<Setting>,
    weak: Option<Setting>,
    appends: Vec<Setting>,
    prepends: Vec<Setting>,
    removes: Vec<Setting>,
    flags: HashMap<String, Variable>,
}

impl Variable {
    /// Before `:append`, `:prepend` and `:remove`.
    pub(crate) fn base(&self) -> Option<&Setting> {
        self.value.as_ref().or(self.weak.as_ref())
    }

    pub(crate) fn flag(&self, name: &str) -> Option<&Setting> {
        self.flags.get(name)?.base()
    }

    pub(crate) fn spans(&self) -> Vec<Span> {
        let settings =
            self.base().into_iter().chain(&self.appends).chain(&self.prepends).chain(&self.removes);
        settings.flat_map(|setting| setting.spans.iter().cloned()).collect()
    }

    /// Only `:=` sees a weak default; `?=` and `+=` take such a variable as unset.
    fn assign(&mut self, operator: Operator, new: Setting) {
        let empty = || Setting { text: String::new(), spans: Vec::new() };
        match operator {
            Operator::WeakDefault => self.weak = Some(new),
            Operator::Set | Operator::Immediate => self.value = Some(new),
            Operator::Default => drop(self.value.get_or_insert(new)),
            Operator::Append(gap) => {
                let old = self.value.get_or_insert_with(empty);
                old.text.extend([gap, &new.text]);
                old.spans.extend(new.spans);
            }
            Operator::Prepend(gap) => {
                let old = self.value.get_or_insert_with(empty);
                old.text.insert_str(0, &(new.text + gap));
                old.spans.extend(new.spans);
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Store {
    variables: BTreeMap<String, Variable>,
    spent: std::cell::Cell<usize>,
}

impl Store {
    pub(super) fn assign(
        &mut self,
        name: &str,
        target: Target,
        operator: Operator,
        text: &str,
        span: &Span,
    ) -> Checked<()> {
        let text = if operator == Operator::Immediate { self.expand(text, span)? } else { text.to_owned() };
        let new = Setting { text, spans: vec![span.clone()] };
        let variable = self.variables.entry(name.to_owned()).or_default();
        // `A:append += "x"` starts from nothing each time, and so appends " x".
        let operand = |new| {
            let mut blank = Variable::default();
            blank.assign(operator, new);
            blank.value
        };
        match target {
            Target::Value => variable.assign(operator, new),
            Target::Flag(flag) => variable.flags.entry(flag).or_default().assign(operator, new),
            Target::Append => variable.appends.extend(operand(new)),
            Target::Prepend => variable.prepends.extend(operand(new)),
            Target::Remove => variable.removes.extend(operand(new)),
        }
        Ok(())
    }

    pub(super) fn unset(&mut self, name: &str) {
        self.variables.remove(name);
    }

    pub(crate) fn variables(&self) -> &BTreeMap<String, Variable> {
        &self.variables
    }

    /// A variable's final value. `span` is where a failure is shown.
    pub(crate) fn value(&self, name: &str, span: &Span) -> Checked<Option<String>> {
        self.lookup(name, &mut Vec::new())
            .map_err(|message| Box::new(Diagnostic::error(span.clone(), message)))
    }

    pub(super) fn expand(&self, text: &str, span: &Span) -> Checked<String> {
        self.substitute(text, &mut Vec::new())
            .map_err(|message| Box::new(Diagnostic::error(span.clone(), message)))
    }

    fn lookup(&self, name: &str, stack: &mut Vec<String>) -> Result<Option<String>, String> {
        let Some(variable) = self.variables.get(name) else { return Ok(None) };
        if stack.iter().any(|outer| outer == name) {
            return Err(format!("`{name}` refers to itself: {} -> {name}", stack.join(" -> ")));
        }
        if stack.len() >= MAX_DEPTH {
            return Err(format!("references nest deeper than the limit of {MAX_DEPTH}"));
        }
        let parts = variable.prepends.iter().rev().chain(variable.base()).chain(&variable.appends);
        let parts: Vec<&str> = parts.map(|part| part.text.as_str()).collect();
        if parts.is_empty() {
            return Ok(None);
        }
        stack.push(name.to_owned());
        let value = self.substitute(&parts.concat(), stack)?;
        let removes: Vec<String> =
            variable.removes.iter().map(|it| self.substitute(&it.text, stack)).collect::<Result<_, _>>()?;
        stack.pop();
        let removed: HashSet<&str> = removes.iter().flat_map(|words| words.split_whitespace()).collect();
        // The spaces around a removed word stay.
        let kept = value.split_inclusive(char::is_whitespace).map(|piece| {
            let word = piece.trim_end();
            piece.strip_prefix(word).filter(|_| removed.contains(word)).unwrap_or(piece)
        });
        Ok(Some(kept.collect()))
    }

    /// Repeats until nothing changes, which gives `${A${B}}`. A reference to an unset variable stays as written.
    fn substitute(&self, text: &str, stack: &mut Vec<String>) -> Result<String, String> {
        let mut text = text.to_owned();
        loop {
            self.spent.set(self.spent.get() + text.len() + 64);
            if self.spent.get() > EXPANSION_BUDGET {
                let limit = EXPANSION_BUDGET >> 20;
                return Err(format!("expanding the knobs goes through more than the limit of {limit} MiB"));
            }
            let mut pieces = text.split("${");
            let mut next = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let reference = piece.split_once('}').filter(|(name, _)| is_variable_name(name));
                let value = reference.map(|(name, _)| self.lookup(name, stack)).transpose()?.flatten();
                match value.zip(reference) {
                    Some((value, (_, rest))) => next.extend([value.as_str(), rest]),
                    None => next.extend(["${", piece]),
                }
                if next.len() > MAX_VALUE_BYTES {
                    break;
                }
            }
            if next.len() > MAX_VALUE_BYTES {
                return Err(format!("this value is longer than the limit of {} KiB", MAX_VALUE_BYTES >> 10));
            }
            if next == text {
                return Ok(text);
            }
            text = next;
        }
    }
}
