//! `$filter`: comparisons of a property with a literal, joined by `and`, `or`, `not` and parentheses.

use std::cmp::Ordering;
use std::iter::Peekable;

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

const MAX_NESTING: usize = 16;
const OPERATORS: [(&str, Operator); 6] = [
    ("eq", |order| order == Some(Ordering::Equal)),
    ("ne", |order| order != Some(Ordering::Equal)),
    ("gt", |order| order.is_some_and(Ordering::is_gt)),
    ("ge", |order| order.is_some_and(Ordering::is_ge)),
    ("lt", |order| order.is_some_and(Ordering::is_lt)),
    ("le", |order| order.is_some_and(Ordering::is_le)),
];

/// Gets `None` for values of different types.
type Operator = fn(Option<Ordering>) -> bool;

#[derive(Debug)]
pub(crate) enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Compare { path: Vec<String>, operator: Operator, literal: Value },
}

#[derive(PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Text(String),
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token<'a>>>,
    bare_words: bool,
}

impl Filter {
    /// With `bare_words`, text needs no quotes, as in the standard's examples for event streams.
    /// The error is a sentence.
    pub(crate) fn parse(text: &str, bare_words: bool) -> Result<Self, String> {
        let mut parser = Parser { tokens: tokens(text)?.into_iter().peekable(), bare_words };
        let filter = parser.alternatives(0)?;
        parser.tokens.next().map_or(Ok(filter), |extra| Err(expected("'and' or 'or'", Some(extra))))
    }

    /// A missing property is null. An array matches if any of its items does.
    pub(crate) fn matches(&self, resource: &Value) -> bool {
        match self {
            Self::Any(filters) => filters.iter().any(|filter| filter.matches(resource)),
            Self::All(filters) => filters.iter().all(|filter| filter.matches(resource)),
            Self::Not(filter) => !filter.matches(resource),
            Self::Compare { path, operator, literal } => {
                any_at(resource, path, &|value| operator(order(value, literal)))
            }
        }
    }

    /// The first name of each property's path.
    pub(crate) fn properties(&self) -> Vec<&str> {
        match self {
            Self::Any(filters) | Self::All(filters) => filters.iter().flat_map(Self::properties).collect(),
            Self::Not(filter) => filter.properties(),
            Self::Compare { path, .. } => path.iter().take(1).map(String::as_str).collect(),
        }
    }
}

fn any_at(value: &Value, path: &[String], holds: &dyn Fn(&Value) -> bool) -> bool {
    match (value, path) {
        (Value::Array(items), _) => items.iter().any(|item| any_at(item, path, holds)),
        (_, []) => holds(value),
        (_, [name, rest @ ..]) => {
            value.get(name).map_or_else(|| holds(&Value::Null), |field| any_at(field, rest, holds))
        }
    }
}

fn order(value: &Value, literal: &Value) -> Option<Ordering> {
    // A zone's plus sign arrives as a space unless the client escaped it.
    let time = |text: &str| OffsetDateTime::parse(&text.replace(' ', "+"), &Rfc3339).ok();
    match (value, literal) {
        (Value::Number(a), Value::Number(b)) => a.as_f64()?.partial_cmp(&b.as_f64()?),
        (Value::String(a), Value::String(b)) => {
            Some(time(b).and_then(|b| Some(time(a)?.cmp(&b))).unwrap_or_else(|| a.cmp(b)))
        }
        _ => (value == literal).then_some(Ordering::Equal),
    }
}

fn tokens(mut text: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(' ');
        // Two quotes in a row stand for one.
        let mut pieces = Vec::new();
        while let Some(quoted) = text.strip_prefix('\'') {
            let (piece, rest) = quoted.split_once('\'').ok_or("A quote is not closed.")?;
            pieces.push(piece);
            text = rest;
        }
        if pieces.is_empty() {
            let end = text.find([' ', '(', ')', '\'']).unwrap_or(text.len()).max(1);
            let Some((word, rest)) = text.split_at_checked(end) else { return Ok(tokens) };
            tokens.push(Token::Word(word));
            text = rest;
        } else {
            tokens.push(Token::Text(pieces.join("'")));
        }
    }
}

fn expected(wanted: &str, found: Option<Token>) -> String {
    match found {
        Some(Token::Word(word)) => format!("Expected {wanted} at '{word}'."),
        Some(Token::Text(text)) => format!("Expected {wanted} at '{text}'."),
        None => format!("Expected {wanted} at the end."),
    }
}

impl Parser<'_> {
    fn take(&mut self, word: &str) -> bool {
        self.tokens.next_if(|token| *token == Token::Word(word)).is_some()
    }

    fn alternatives(&mut self, depth: usize) -> Result<Filter, String> {
        let mut any = Vec::new();
        while any.is_empty() || self.take("or") {
            let mut all = Vec::new();
            while all.is_empty() || self.take("and") {
                all.push(self.term(depth)?);
            }
            any.push(Filter::All(all));
        }
        Ok(Filter::Any(any))
    }

    fn term(&mut self, depth: usize) -> Result<Filter, String> {
        if depth > MAX_NESTING {
            return Err(format!("It nests deeper than {MAX_NESTING} levels."));
        } else if self.take("not") {
            return Ok(Filter::Not(self.term(depth + 1)?.into()));
        } else if self.take("(") {
            let inner = self.alternatives(depth + 1)?;
            return if self.take(")") { Ok(inner) } else { Err(expected("')'", self.tokens.next())) };
        }
        let path = match self.tokens.next() {
            Some(Token::Word(path)) if path.starts_with(|c: char| c.is_ascii_alphabetic() || c == '@') => {
                path.split('/').map(String::from).collect()
            }
            other => return Err(expected("a property", other)),
        };
        let found = OPERATORS.into_iter().find(|(name, _)| self.take(name));
        let (_, operator) = found.ok_or_else(|| expected("eq, ne, gt, ge, lt or le", self.tokens.next()))?;
        Ok(Filter::Compare { path, operator, literal: self.literal()? })
    }

    fn literal(&mut self) -> Result<Value, String> {
        match self.tokens.next() {
            Some(Token::Text(text)) => Ok(text.into()),
            Some(Token::Word(word)) => match serde_json::from_str(word) {
                Ok(value @ (Value::Number(_) | Value::Bool(_) | Value::Null)) => Ok(value),
                _ if self.bare_words && !matches!(word, "(" | ")") => Ok(word.into()),
                _ => Err(expected(
                    "a number, true, false, null or text in single quotes",
                    Some(Token::Word(word)),
                )),
            },
            None => Err(expected("a value", None)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn resource() -> Value {
        json!({"Name": "it's (é)", "Reading": 45, "Status": {"Health": null}, "Tags": [{"Is": "a"}, {"Is": "b"}], "Created": "2027-01-01T00:00:00.000+00:00"})
    }

    #[test]
    fn each_operator_and_type_follows_the_standard() {
        for (text, expected) in [
            ("Name eq 'it''s (é)'", true),
            ("Reading eq 45.0 and Reading ge 45 and Reading le 45 and Reading gt -1e1", true),
            ("Reading lt 45", false),
            ("Reading eq '45'", false),
            ("Status/Health eq null and No/Such eq null and Status/Health ne 'OK'", true),
            ("Status/Health lt 1", false),
            ("Tags/Is eq 'b'", true),
            ("Reading eq 45 or Reading eq 1 and Reading eq 2", true),
            ("(Reading eq 45 or Reading eq 1)and(Reading eq 2)", false),
            ("not (Reading eq 1) and not Reading eq 2", true),
            ("Created eq '2027-01-01T01:00:00 01:00' and Created ge '2027-01-01T00:00:00Z'", true),
        ] {
            assert_eq!(Filter::parse(text, false).unwrap().matches(&resource()), expected, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, expected) in [
            ("", "a property at the end"),
            ("Name = 'a'", "lt or le at '='"),
            ("Name eq OK", "single quotes at 'OK'"),
            ("Name eq 'a", "not closed"),
            ("(Name eq 'a'", "')' at the end"),
            ("Name eq 'a' AND", "'or' at 'AND'"),
            (&"not (".repeat(200), "deeper than 16"),
        ] {
            let error = Filter::parse(text, false).unwrap_err();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn whatever_parses_can_be_negated(text in "(not |\\(|é|')?((Name|Reading|Tags/Is) (eq|gt) (45|'é'|null|x)( and | or |\\))?){1,3}") {
            if let Ok(filter) = Filter::parse(&text, true) {
                let negated = Filter::parse(&format!("not ({text})"), true).unwrap();
                prop_assert_ne!(filter.matches(&resource()), negated.matches(&resource()));
            }
        }
    }
}
