//! `prjconfig.hpp`. U-Boot includes it, so it is C as well as C++, and holds nothing but macros.

use super::NOTICE;
use crate::Board;
use crate::knobs::Value;

pub(super) fn header(board: &Board) -> String {
    let mut text = format!("/* {NOTICE} */\n#ifndef PRJCONFIG_HPP\n#define PRJCONFIG_HPP\n");
    let mut section = "";
    for (name, define) in &board.definitions.defines {
        if std::mem::replace(&mut section, define.section) != section {
            text += &format!("\n/* {section} */\n");
        }
        let value = match &define.value {
            Value::Unset => {
                text += &format!("/* CONFIG_{name} is not set */\n");
                continue;
            }
            Value::Number { value, hex: true } if *value >= 0 => format!("{value:#x}"),
            Value::Number { value, .. } if *value > i64::MAX.into() => format!("{value}ULL"),
            Value::Number { value, .. } => value.to_string(),
            Value::Text(text) => c_string(text),
        };
        text += &format!("#define CONFIG_{name} {value}\n");
    }
    text + "\n#endif\n"
}

/// Octal escapes end after three digits, where hexadecimal ones would swallow what follows.
fn c_string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        // `?` could start a trigraph, and `??/` is a backslash.
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
