//! Query parameters (DSP0266, section 7.3).

mod filter;
mod select;

use hyper::StatusCode;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::failure::Failure;
use crate::messages;
pub(crate) use filter::Filter;
pub(crate) use select::Selection;

/// Enough to go from the chassis collection to every sensor.
pub(crate) const MAX_EXPAND_LEVELS: u8 = 3;
/// Of a `$filter` or a `$select`, once decoded.
const MAX_VALUE_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Query {
    pub(crate) expand: Expand,
    pub(crate) select: Option<Selection>,
    pub(crate) filter: Option<Filter>,
    pub(crate) skip: Option<usize>,
    pub(crate) top: Option<usize>,
    pub(crate) only: bool,
    /// Each parameter that counts, decoded.
    given: Vec<(String, String)>,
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
    pub(crate) fn parse(text: &str, is_for_stream: bool) -> Result<Self, Failure> {
        let mut query = Self::default();
        let clash = |detail: &str| {
            Failure::bad_request(&messages::QUERY_COMBINATION_INVALID, &[]).with_detail(detail)
        };
        for parameter in text.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let [name, value] = [name, value]
                .map(|part| percent_decode_str(&part.replace('+', " ")).decode_utf8_lossy().into_owned());
            if query.given.iter().any(|(earlier, _)| *earlier == name) {
                return Err(clash(&format!("{name} is given twice.")));
            } else if name.starts_with('$') || name == "only" {
                query.set(&name, &value, is_for_stream)?;
                query.given.push((name, value));
            }
        }
        if query.only && query.given.len() > 1 { Err(clash("only stands alone.")) } else { Ok(query) }
    }

    fn set(&mut self, name: &str, value: &str, is_for_stream: bool) -> Result<(), Failure> {
        let malformed = |detail: &str| {
            Failure::bad_request(&messages::QUERY_VALUE_FORMAT, &[value, name]).with_detail(detail)
        };
        let out_of_range =
            |range: &str| Failure::bad_request(&messages::QUERY_OUT_OF_RANGE, &[value, name, range]);
        let count = || match value.parse::<i128>() {
            Ok(..0) => Err(out_of_range("0 or more")),
            Ok(count) => Ok(count.try_into().unwrap_or(usize::MAX)),
            Err(_) => Err(malformed("Give a whole number.")),
        };
        match name {
            "$filter" | "$select" if value.len() > MAX_VALUE_BYTES => {
                return Err(out_of_range(&format!("up to {MAX_VALUE_BYTES} bytes")));
            }
            "$expand" => self.expand = Expand::parse(value)?,
            "$filter" => {
                self.filter = Some(Filter::parse(value, is_for_stream).map_err(|why| malformed(&why))?)
            }
            "$select" => {
                self.select = Some(
                    Selection::parse(value)
                        .ok_or_else(|| malformed("Give properties such as Name,Status/Health."))?,
                )
            }
            "$skip" => self.skip = Some(count()?),
            "$top" => self.top = Some(count()?),
            "only" if value.is_empty() => self.only = true,
            "only" => return Err(malformed("It takes no value.")),
            _ => {
                return Err(Failure::new(StatusCode::NOT_IMPLEMENTED, &messages::QUERY_UNSUPPORTED, &[name]));
            }
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    pub(crate) fn is_filter_at_most(&self) -> bool {
        self.given.len() == usize::from(self.filter.is_some())
    }

    pub(crate) fn picks_members(&self) -> bool {
        self.filter.is_some() || self.skip.is_some() || self.top.is_some()
    }

    /// The same query of `uri`, from another member on.
    pub(crate) fn link_skipping(&self, uri: &str, skip: usize) -> String {
        let kept = self.given.iter().filter(|(name, _)| name != "$skip");
        let kept: String = kept
            .map(|(name, value)| format!("&{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)))
            .collect();
        format!("{uri}?$skip={skip}{kept}")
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
