//! Knobs: BitBake variables with a type. The common layer declares each with the flags `knob` and `doc`.

use std::collections::BTreeMap;

use crate::bitbake::{Store, Variable};
use crate::diagnostic::{Checked, Diagnostic, Report, near_matches};
use crate::source::Span;

/// Each fan's own `<FAN>_DEFAULT_DUTY` has the type of this knob, and falls back on it.
pub(crate) const FAN_DUTY: &str = "FAN_DEFAULT_DUTY";
pub(crate) const DUTY_SUFFIX: &str = "_DEFAULT_DUTY";

#[derive(Debug, Clone)]
pub struct Knob {
    /// Exactly as BitBake would give it.
    pub text: String,
    pub value: Value,
    /// The lines that set it. Never empty.
    pub origins: Vec<Span>,
    /// `None` for a knob of the board's own.
    pub declaration: Option<Declaration>,
    /// Whether it was left unset, and was worked out from the other files.
    pub derived: bool,
    span: Span,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Unset,
    Number { value: i128, hex: bool },
    Text(String),
}

#[derive(Debug, Clone)]
pub struct Declaration {
    /// `text`, `name`, a range such as `0..100`, or a range after `optional` or `list`.
    pub kind: String,
    pub help: String,
}

impl Knob {
    pub(crate) fn span(&self) -> Span {
        self.span.clone()
    }
}

/// A knob with a wrong value is reported once, and is then absent.
#[derive(Debug, Clone, Default)]
pub(crate) struct Knobs(pub(crate) BTreeMap<String, Knob>);

impl Knobs {
    pub(crate) fn new(store: &Store, report: &mut Report) -> Self {
        let declared = store.variables().iter().filter(|(_, variable)| variable.flag("knob").is_some());
        let mut known: Vec<String> = declared.map(|(name, _)| name.clone()).collect();
        known.extend((1..=32).map(|fan| format!("FAN{fan}{DUTY_SUFFIX}")));
        let mut knobs = BTreeMap::new();
        for (name, variable) in store.variables() {
            let Some(knob) = report.take(evaluate(store, name, variable)).flatten() else { continue };
            if knob.declaration.is_none() && !report.is_full() {
                warn_of_near_miss(name, &knob, &known, report);
            }
            if let Some((_, rest)) = knob.text.split_once("${") {
                let missing = rest.split('}').next().unwrap_or(rest);
                let message = format!("`{name}` refers to `{missing}`, which no layer sets");
                report.add(Diagnostic::warning(knob.span(), message).suggest(missing, &known));
            }
            knobs.insert(name.clone(), knob);
        }
        Self(knobs)
    }

    /// The value, if it is set and fits, and where it was set.
    pub(crate) fn number<T: TryFrom<i128>>(&self, name: &str) -> Option<(T, Span)> {
        let knob = self.0.get(name)?;
        let Value::Number { value, .. } = knob.value else { return None };
        Some((T::try_from(value).ok()?, knob.span()))
    }

    pub(crate) fn value<T: TryFrom<i128>>(&self, name: &str) -> Option<T> {
        self.number(name).map(|(value, _)| value)
    }

    /// Where a switch was turned on, if it was.
    pub(crate) fn enabled(&self, name: &str) -> Option<Span> {
        self.number::<u8>(name).filter(|(value, _)| *value != 0).map(|(_, span)| span)
    }

    pub(crate) fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |knob| &knob.text)
    }

    /// Gives `name`, if it is unset, a number that follows from other facts. `like` lends its declaration.
    pub(crate) fn derive(&mut self, name: &str, like: &str, number: i128) {
        let is_set = self.0.get(name).is_some_and(|knob| knob.value != Value::Unset);
        if let Some(like) = self.0.get(like).filter(|_| !is_set) {
            let value = Value::Number { value: number, hex: false };
            self.0.insert(
                name.to_owned(),
                Knob { text: number.to_string(), value, derived: true, ..like.clone() },
            );
        }
    }
}

fn evaluate(store: &Store, name: &str, variable: &Variable) -> Checked<Option<Knob>> {
    let origins = variable.spans();
    let Some(span) = origins.last().cloned() else { return Ok(None) };
    let Some(text) = store.value(name, &span)? else { return Ok(None) };
    let family = store.variables().get(FAN_DUTY).filter(|_| name.ends_with(DUTY_SUFFIX));
    let declaration = [Some(variable), family].into_iter().flatten().find_map(|variable| {
        let help = variable.flag("doc").map(|doc| doc.text.clone()).unwrap_or_default();
        Some(Declaration { kind: variable.flag("knob")?.text.clone(), help })
    });
    let value = match &declaration {
        Some(declaration) => typed(&text, &declaration.kind),
        None => untyped(&text, name),
    };
    match value {
        Ok(value) => Ok(Some(Knob { text, value, origins, declaration, derived: false, span })),
        Err(wanted) => {
            let shown: String = text.chars().take(40).collect();
            let error = Diagnostic::syntax(
                span.narrowed(&format!("\"{text}\"")),
                format!("`{name}` cannot be \"{shown}\""),
            );
            let meaning = declaration.map(|it| it.help).filter(|help| !help.is_empty());
            meaning
                .into_iter()
                .fold(error.help(wanted), |error, help| error.help(format!("{name}: {help}")))
                .into()
        }
    }
}

fn typed(text: &str, kind: &str) -> Result<Value, String> {
    let (form, range) = kind.split_once(' ').unwrap_or(("", kind));
    match kind {
        "text" => return Ok(Value::Text(text.to_owned())),
        "name" if sideband_model::platform::is_file_name(text) => return Ok(Value::Text(text.to_owned())),
        "name" => {
            return Err(
                "it goes into file names, so use up to 64 letters, digits, `_`, `-` and `.`".to_owned()
            );
        }
        _ => {}
    }
    let unknown = || format!("its type \"{kind}\" is not `text`, `name`, or `[optional|list] LOW..HIGH`");
    let (low, high) = range.split_once("..").ok_or_else(unknown)?;
    let range = parse_number(low).ok_or_else(unknown)?..=parse_number(high).ok_or_else(unknown)?;
    let number = |text: &str| {
        let value = parse_number(text).filter(|value| range.contains(value));
        value.ok_or_else(|| format!("use a whole number from {low} to {high}"))
    };
    match form {
        "optional" if text.trim().is_empty() => Ok(Value::Unset),
        "optional" | "" => Ok(Value::Number { value: number(text.trim())?, hex: text.contains(['x', 'X']) }),
        "list" => text
            .split_whitespace()
            .try_for_each(|word| number(word).map(drop))
            .map(|()| Value::Text(text.to_owned())),
        _ => Err(unknown()),
    }
}

fn untyped(text: &str, name: &str) -> Result<Value, String> {
    let (digits, radix) = split_radix(text.strip_prefix('-').unwrap_or(text));
    let is_number = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    // C would read a leading zero as octal.
    if !is_number || (radix == 10 && digits.len() > 1 && digits.starts_with('0')) {
        return Ok(Value::Text(text.to_owned()));
    }
    let value = parse_number(text)
        .ok_or_else(|| format!("it overflows 64 bits; if it is text, add {name}[knob] = \"text\""))?;
    Ok(Value::Number { value, hex: radix == 16 })
}

fn split_radix(text: &str) -> (&str, u32) {
    text.strip_prefix("0x").or(text.strip_prefix("0X")).map_or((text, 10), |digits| (digits, 16))
}

/// Decimal, also after a leading zero, or hexadecimal after `0x`. Only what a C constant can hold.
pub(crate) fn parse_number(text: &str) -> Option<i128> {
    let negative = text.strip_prefix('-');
    let (digits, radix) = split_radix(negative.unwrap_or(text));
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    match negative {
        Some(_) => Some(-i128::from(i64::try_from(magnitude).ok()?)),
        None => Some(magnitude.into()),
    }
}

fn warn_of_near_miss(name: &str, knob: &Knob, known: &[String], report: &mut Report) {
    let mut near = near_matches(name, known, if name.len() < 10 { 1 } else { 2 });
    // The name as the header has it.
    near.extend(known.iter().find(|known| name.strip_prefix("CONFIG_") == Some(known.as_str())).cloned());
    // A last word that is cut short or spelt out, as ADDR for ADDRESS, is further than two edits.
    let same_stem = |known: &&String| {
        let (short, long) =
            if name.len() < known.len() { (name, known.as_str()) } else { (known.as_str(), name) };
        short.contains('_') && long.strip_prefix(short).is_some_and(|rest| !rest.contains('_'))
    };
    near.extend(known.iter().find(same_stem).cloned());
    if let Some(near) = near.first() {
        let message = format!("`{name}` is not a known knob, but is close to one");
        let warning =
            Diagnostic::warning(knob.span.narrowed(name), message).help(format!("did you mean `{near}`?"));
        report
            .add(warning.help(format!("if it is this board's own, give it a type: {name}[knob] = \"text\"")));
    }
}
