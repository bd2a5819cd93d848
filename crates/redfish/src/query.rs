//! Query parameters (DSP0266, section 7.3).

use hyper::StatusCode;
use percent_encoding::percent_decode_str;

use crate::failure::Failure;
use crate::messages;

/// Enough to go from the chassis collection to every sensor.
pub(crate) const MAX_EXPAND_LEVELS: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Query {
    pub(crate) expand: Expand,
}

/// Which references to replace by what they name. The default is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Expand {
    pub(crate) levels: u8,
    /// Those under `Links`.
    pub(crate) links: bool,
    /// All others.
    pub(crate) subordinates: bool,
}

impl Query {
    /// As the standard asks, an unknown parameter is ignored unless it starts with `$`.
    pub(crate) fn parse(text: &str) -> Result<Self, Failure> {
        let mut query = Self::default();
        for parameter in text.split('&') {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let [name, value] = [name, value].map(|part| percent_decode_str(part).decode_utf8_lossy());
            match &*name {
                "$expand" if query.expand.levels > 0 => {
                    return Err(Failure::bad_request(&messages::QUERY_COMBINATION_INVALID, &[]));
                }
                "$expand" => query.expand = Expand::parse(&value)?,
                name if name.starts_with('$') => {
                    return Err(Failure::new(
                        StatusCode::NOT_IMPLEMENTED,
                        &messages::QUERY_UNSUPPORTED,
                        &[name],
                    ));
                }
                _ => {}
            }
        }
        Ok(query)
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Expand {
    fn parse(value: &str) -> Result<Self, Failure> {
        let malformed = || {
            Failure::bad_request(&messages::QUERY_VALUE_FORMAT, &[value, "$expand"])
                .with_detail("Give one of . * ~ and then, if you like, ($levels=2).")
        };
        let (kind, options) = value.split_at_checked(1).ok_or_else(malformed)?;
        let (links, subordinates) = match kind {
            "*" => (true, true),
            "." => (false, true),
            "~" => (true, false),
            _ => return Err(malformed()),
        };
        let levels = options.strip_prefix("($levels=").and_then(|rest| rest.strip_suffix(')'));
        let levels = if options.is_empty() { "1" } else { levels.ok_or_else(malformed)? };
        match u8::try_from(levels.parse::<i64>().map_err(|_| malformed())?) {
            Ok(levels @ 1..=MAX_EXPAND_LEVELS) => Ok(Self { levels, links, subordinates }),
            _ => {
                let range = format!("1 to {MAX_EXPAND_LEVELS}");
                Err(Failure::bad_request(&messages::QUERY_OUT_OF_RANGE, &[levels, "$levels", &range]))
            }
        }
    }
}
