//! Integers in a dts: C's operators on unsigned 64-bit values, as in `dtc`.

use super::MAX_DEPTH;
use super::scanner::{Scanner, is_label_byte};
use crate::diagnostic::{Checked, Diagnostic};

/// `None` on a division by zero.
type Operation = fn(u64, u64) -> Option<u64>;

/// With their precedence. Those of two characters come first.
const OPERATORS: [(&str, u8, Operation); 18] = [
    ("||", 1, |a, b| Some((a != 0 || b != 0).into())),
    ("&&", 2, |a, b| Some((a != 0 && b != 0).into())),
    ("==", 6, |a, b| Some((a == b).into())),
    ("!=", 6, |a, b| Some((a != b).into())),
    ("<=", 7, |a, b| Some((a <= b).into())),
    (">=", 7, |a, b| Some((a >= b).into())),
    ("<<", 8, |a, b| Some(if b < 64 { a << b } else { 0 })),
    (">>", 8, |a, b| Some(if b < 64 { a >> b } else { 0 })),
    ("|", 3, |a, b| Some(a | b)),
    ("^", 4, |a, b| Some(a ^ b)),
    ("&", 5, |a, b| Some(a & b)),
    ("<", 7, |a, b| Some((a < b).into())),
    (">", 7, |a, b| Some((a > b).into())),
    ("+", 9, |a, b| Some(a.wrapping_add(b))),
    ("-", 9, |a, b| Some(a.wrapping_sub(b))),
    ("*", 10, |a, b| Some(a.wrapping_mul(b))),
    ("/", 10, u64::checked_div),
    ("%", 10, u64::checked_rem),
];

/// A literal, or an expression in parentheses.
pub(super) fn integer(scanner: &mut Scanner) -> Checked<u64> {
    primary(scanner, 0)
}

fn primary(scanner: &mut Scanner, depth: usize) -> Checked<u64> {
    if scanner.eat("(")? {
        let value = conditional(scanner, depth + 1)?;
        scanner.expect(")")?;
        return Ok(value);
    }
    if scanner.sees("'")? {
        return match scanner.string(b'\'')?.as_slice() {
            [byte] => Ok((*byte).into()),
            _ => Diagnostic::syntax(scanner.line(), "single quotes hold exactly one character").into(),
        };
    }
    let (word, span) = scanner.word("a number", is_label_byte)?;
    if !word.starts_with(|c: char| c.is_ascii_digit()) {
        let error = Diagnostic::error(span, format!("`{word}` is not a number or a defined macro"));
        return error.help("check its spelling, and `#include` the header that defines it").into();
    }
    let digits = word.trim_end_matches(['U', 'L']);
    let (digits, radix) = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => (hex, 16),
        None => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).or_else(|_| {
        Diagnostic::error(span, format!("`{word}` is not a base-{radix} number of at most 64 bits")).into()
    })
}

fn conditional(scanner: &mut Scanner, depth: usize) -> Checked<u64> {
    let condition = binary(scanner, 0, depth)?;
    if !scanner.eat("?")? {
        return Ok(condition);
    }
    let yes = conditional(scanner, depth + 1)?;
    scanner.expect(":")?;
    let no = conditional(scanner, depth + 1)?;
    Ok(if condition != 0 { yes } else { no })
}

/// Takes the operators that bind tighter than `above`.
fn binary(scanner: &mut Scanner, above: u8, depth: usize) -> Checked<u64> {
    let mut left = unary(scanner, depth)?;
    while let Some((text, precedence, operation)) = next_operator(scanner)?.filter(|(_, it, _)| *it > above) {
        scanner.expect(text)?;
        let right = binary(scanner, precedence, depth)?;
        left = operation(left, right).ok_or_else(|| Diagnostic::error(scanner.line(), "division by zero"))?;
    }
    Ok(left)
}

fn next_operator(scanner: &mut Scanner) -> Checked<Option<(&'static str, u8, Operation)>> {
    for operator in OPERATORS {
        if scanner.sees(operator.0)? {
            return Ok(Some(operator));
        }
    }
    Ok(None)
}

fn unary(scanner: &mut Scanner, depth: usize) -> Checked<u64> {
    if depth > MAX_DEPTH {
        Diagnostic::error(scanner.line(), format!("this nests deeper than the limit of {MAX_DEPTH}")).into()
    } else if scanner.eat("-")? {
        Ok(unary(scanner, depth + 1)?.wrapping_neg())
    } else if scanner.eat("~")? {
        Ok(!unary(scanner, depth + 1)?)
    } else if scanner.eat("!")? {
        Ok((unary(scanner, depth + 1)? == 0).into())
    } else {
        primary(scanner, depth)
    }
}
