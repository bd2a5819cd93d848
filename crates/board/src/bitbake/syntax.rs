//! A class file's text to statements.

use std::sync::Arc;

use crate::diagnostic::{Checked, Diagnostic, Report};
use crate::source::{SourceFile, Span};

pub(super) struct Statement {
    pub(super) span: Span,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Assign { name: String, target: Target, operator: Operator, value: String },
    Unset(String),
    Inherit(String),
    Include { files: String, required: bool },
}

/// What follows a variable's name.
pub(super) enum Target {
    Value,
    Append,
    Prepend,
    Remove,
    Flag(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Set,
    Default,
    WeakDefault,
    Immediate,
    /// With this between the old value and the new.
    Append(&'static str),
    Prepend(&'static str),
}

/// Longest first.
const OPERATORS: [(&str, Operator); 8] = [
    ("??=", Operator::WeakDefault),
    ("?=", Operator::Default),
    (":=", Operator::Immediate),
    ("+=", Operator::Append(" ")),
    (".=", Operator::Append("")),
    ("=+", Operator::Prepend(" ")),
    ("=.", Operator::Prepend("")),
    ("=", Operator::Set),
];

const TASK_KEYWORDS: [&str; 4] = ["addtask", "deltask", "addhandler", "EXPORT_FUNCTIONS"];

pub(super) fn parse(file: &Arc<SourceFile>, report: &mut Report) -> Vec<Statement> {
    if file.had_bom {
        let warning = Diagnostic::warning(file.line_span(1), "this file starts with a byte order mark");
        report.add(warning.help("BitBake refuses it: save the file as UTF-8 without one"));
    }
    let mut lines = file.text.lines().map(str::trim_end).zip(1..).peekable();
    let mut statements = Vec::new();
    while let Some((first, number)) = lines.next() {
        let span = file.line_span(number);
        let Some(line) = report.take(join_continued(first, &span, &mut lines.by_ref().map(|(line, _)| line)))
        else {
            continue;
        };
        let keyword = line.split_whitespace().next().unwrap_or_default();
        let skipped = if line.is_empty() || line.starts_with('#') {
            continue;
        } else if let Some(function) = function_start(&line) {
            if !lines.any(|(line, _)| line == "}") {
                let error = Diagnostic::error(span.clone(), format!("{function} is never closed"));
                report.add(error.help("end it with `}` alone, at the start of a line"));
            }
            function
        } else if let Some(rest) = line.strip_prefix("def ").filter(|rest| rest.contains(':')) {
            while lines.next_if(|(line, _)| line.is_empty() || line.starts_with([' ', '\t', '#'])).is_some() {
            }
            format!("the Python function `{}`", rest.split('(').next().unwrap_or(rest).trim())
        } else if TASK_KEYWORDS.contains(&keyword) {
            format!("`{keyword}`")
        } else {
            statements
                .extend(report.take(statement(&line, &span)).flatten().map(|kind| Statement { span, kind }));
            continue;
        };
        let warning = Diagnostic::warning(span, format!("{skipped} is skipped"));
        report.add(warning.help("only BitBake runs it, so nothing that it sets reaches the generated files"));
    }
    statements
}

fn join_continued<'a>(first: &str, span: &Span, rest: &mut impl Iterator<Item = &'a str>) -> Checked<String> {
    let mut joined = String::new();
    let mut line = first;
    while let Some(start) = line.strip_suffix('\\') {
        joined += start;
        let refuse = |message| Diagnostic::error(span.clone(), message).help("remove the `\\`").into();
        let Some(next) = rest.next() else { return refuse("the file ends in a continued line") };
        if next.starts_with('#') != first.starts_with('#') {
            return refuse("a continued line is partly a comment, which BitBake refuses");
        }
        line = next;
    }
    Ok(joined + line)
}

/// Words a line such as `python do_thing() {`.
fn function_start(line: &str) -> Option<String> {
    let head = line.strip_suffix('{')?.trim_end().strip_suffix(')')?.trim_end().strip_suffix('(')?;
    if head.contains(['=', '"']) {
        return None;
    }
    let words: Vec<_> = head.split_whitespace().filter(|word| *word != "fakeroot").collect();
    Some(match words.as_slice() {
        [] | ["python"] => "an anonymous Python function".to_owned(),
        ["python", name] => format!("the Python function `{name}`"),
        [name] => format!("the shell function `{name}`"),
        _ => return None,
    })
}

/// `None` for a statement that changes no value.
fn statement(line: &str, span: &Span) -> Checked<Option<Kind>> {
    let refuse = |message: &str, help: &str| Diagnostic::syntax(span.clone(), message).help(help).into();
    if line.starts_with(char::is_whitespace) {
        return refuse("this line is indented, which BitBake refuses", "start it in the first column");
    }
    if line.contains("${@") {
        return refuse(
            "inline Python (`${@...}`) is not supported",
            "write the value out, or set it in a recipe",
        );
    }
    let (keyword, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    let rest = rest.trim_start();
    if let Some((left, operator, right)) = split_assignment(if keyword == "export" { rest } else { line }) {
        return assignment(left, operator, right, span).map(Some);
    }
    Ok(Some(match keyword {
        "export" if is_variable_name(rest) => return Ok(None),
        "unset" if is_variable_name(rest) => Kind::Unset(rest.to_owned()),
        "inherit" if !rest.is_empty() => Kind::Inherit(rest.to_owned()),
        "include" | "require" if !rest.is_empty() => {
            Kind::Include { files: rest.to_owned(), required: keyword == "require" }
        }
        "inherit_defer" | "include_all" | "addfragments" | "addpylib" | "unset" => {
            return refuse(&format!("this use of `{keyword}` is not supported"), "move it to a recipe");
        }
        _ => return refuse("this line is not an assignment or a directive", "write it as NAME ?= \"value\""),
    }))
}

fn split_assignment(line: &str) -> Option<(&str, Operator, &str)> {
    let equals = line.find('=')?;
    // The name is as short as it can be, so `A.= "x"` appends to `A`.
    (equals.saturating_sub(2)..=equals).find_map(|at| {
        let (left, rest) = line.split_at_checked(at)?;
        let (text, operator) = OPERATORS.iter().find(|(text, _)| rest.starts_with(text))?;
        Some((left.trim_end(), *operator, rest.strip_prefix(text)?.trim_start()))
    })
}

fn assignment(left: &str, operator: Operator, right: &str, span: &Span) -> Checked<Kind> {
    let refuse = |place: &str, message: String, help: &str| {
        Diagnostic::syntax(span.narrowed(place), message).help(help).into()
    };
    let Some(value) = unquote(right) else {
        let help = "put the whole value in one pair of plain quotes, with no comment after it";
        return refuse(right, format!("the value of `{left}` is not quoted properly"), help);
    };
    let flag = left.strip_suffix(']').and_then(|left| left.split_once('['));
    let (name, target) = match (flag, left.split_once(':')) {
        (Some((name, flag)), None) => (name, Target::Flag(flag.to_owned())),
        (_, None) => (left, Target::Value),
        (_, Some((name, "append"))) => (name, Target::Append),
        (_, Some((name, "prepend"))) => (name, Target::Prepend),
        (_, Some((name, "remove"))) => (name, Target::Remove),
        (_, Some((_, suffix))) => {
            let help = "only `:append`, `:prepend` and `:remove` are; a value for one SoC or board goes in its layer";
            return refuse(left, format!("the override `:{suffix}` is not supported"), help);
        }
    };
    if !is_variable_name(name) {
        return refuse(left, format!("`{name}` cannot name a variable"), "use letters, digits and `_`");
    }
    if let Some(old) = ["_append", "_prepend", "_remove"].into_iter().find(|old| name.contains(old)) {
        let help = format!("write `{}`", old.replace('_', ":"));
        return refuse(old, format!("`{old}` is the old override syntax, which BitBake refuses"), &help);
    }
    if operator == Operator::WeakDefault
        && matches!(target, Target::Append | Target::Prepend | Target::Remove)
    {
        return refuse("??=", format!("`??=` on `{left}` does nothing in BitBake"), "use `=`");
    }
    Ok(Kind::Assign { name: name.to_owned(), target, operator, value: value.to_owned() })
}

/// BitBake has no escapes: the value runs to the last quote. It refuses one quote inside, as a likely slip.
fn unquote(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    text.strip_prefix(quote)?.strip_suffix(quote).filter(|value| value.matches(quote).count() != 1)
}

pub(super) fn is_variable_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+./~".contains(&byte))
}
