//! A cursor over preprocessed source that knows which line of which file it is on.
//!
//! What counts as a word depends on where it stands in a dts, so the parser asks for what it expects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::MAX_DEPTH;
use super::preprocess::MAX_OUTPUT_BYTES;
use crate::diagnostic::{Checked, Diagnostic};
use crate::source::{SourceFile, Sources, Span, read_bytes};

const MAX_WORD_BYTES: usize = 255;

struct Input {
    text: Vec<u8>,
    at: usize,
    path: PathBuf,
    file: Arc<SourceFile>,
    line: usize,
}

pub(crate) struct Scanner<'a> {
    input: Input,
    /// Those that `/include/` has interrupted.
    outer: Vec<Input>,
    include_folders: &'a [PathBuf],
    sources: &'a mut Sources,
    bytes_read: usize,
    /// The line of the last thing taken, which is where a missing `;` belongs.
    previous: (Arc<SourceFile>, usize),
}

pub(super) fn is_label_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(
        text: Vec<u8>,
        path: &Path,
        include_folders: &'a [PathBuf],
        sources: &'a mut Sources,
    ) -> Self {
        let file = sources.for_display(path);
        let (bytes_read, previous) = (text.len(), (file.clone(), 1));
        let input = Input { text, at: 0, path: path.to_owned(), file, line: 1 };
        Self { input, outer: Vec::new(), include_folders, sources, bytes_read, previous }
    }

    fn rest(&self) -> &[u8] {
        self.input.text.get(self.input.at..).unwrap_or_default()
    }

    fn advance(&mut self, count: usize) {
        self.input.line += self.rest().iter().take(count).filter(|byte| **byte == b'\n').count();
        self.input.at += count;
    }

    fn take(&mut self, count: usize) {
        self.advance(count);
        self.previous = (self.input.file.clone(), self.input.line);
    }

    fn length_while(&self, wanted: impl Fn(u8) -> bool) -> usize {
        self.rest().iter().take_while(|byte| wanted(**byte)).count()
    }

    /// The current line. The preprocessor keeps no columns, so callers narrow it to the text that they read.
    pub(super) fn line(&self) -> Span {
        self.input.file.line_span(self.input.line)
    }

    pub(super) fn file(&self) -> Span {
        self.input.file.whole()
    }

    /// The next byte that is not space, a comment, a line marker or `/include/`.
    pub(super) fn peek(&mut self) -> Checked<Option<u8>> {
        loop {
            self.advance(self.length_while(|byte| byte.is_ascii_whitespace() || byte == 0x0b));
            match self.rest() {
                [] => match self.outer.pop() {
                    Some(outer) => self.input = outer,
                    None => return Ok(None),
                },
                [b'#', b' ', b'0'..=b'9', ..] => self.line_marker()?,
                [b'/', b'/', ..] => self.advance(self.length_while(|byte| byte != b'\n')),
                [b'/', b'*', comment @ ..] => match comment.windows(2).position(|pair| pair == b"*/") {
                    Some(length) => self.advance(length + 4),
                    None => return Diagnostic::error(self.line(), "this comment is never closed").into(),
                },
                rest if rest.starts_with(b"/include/") => self.include()?,
                [byte, ..] => return Ok(Some(*byte)),
            }
        }
    }

    fn line_marker(&mut self) -> Checked<()> {
        self.advance(2);
        let line: u32 = self.run_of(|byte| byte.is_ascii_digit())?.parse().unwrap_or(1);
        self.advance(self.length_while(|byte| byte == b' '));
        let path = PathBuf::from(String::from_utf8_lossy(&self.quoted(b'"')?).into_owned());
        self.advance(self.length_while(|byte| byte != b'\n') + 1);
        (self.input.file, self.input.line) = (self.sources.for_display(&path), line as usize);
        self.input.path = path;
        Ok(())
    }

    fn include(&mut self) -> Checked<()> {
        self.advance("/include/".len());
        self.advance(self.length_while(|byte| byte.is_ascii_whitespace()));
        if self.outer.len() >= MAX_DEPTH {
            let message = match self.outer.iter().any(|outer| outer.path == self.input.path) {
                true => "include cycle: this file ends up including itself".to_owned(),
                false => format!("includes nest deeper than the limit of {MAX_DEPTH}"),
            };
            return Diagnostic::error(self.line(), message).into();
        }
        let name = self.quoted(b'"')?;
        let (path, text) = self.read_file(&name)?;
        let at = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let inner = Input { text, at, file: self.sources.for_display(&path), path, line: 1 };
        self.outer.push(std::mem::replace(&mut self.input, inner));
        Ok(())
    }

    /// For `/include/` and `/incbin/`.
    pub(super) fn read_file(&mut self, name: &[u8]) -> Checked<(PathBuf, Vec<u8>)> {
        let name = String::from_utf8_lossy(name);
        let refuse = |reason: &str| Diagnostic::error(self.line(), format!("cannot read `{name}`: {reason}"));
        let folders =
            self.input.path.parent().into_iter().chain(self.include_folders.iter().map(PathBuf::as_path));
        let path = folders.map(|folder| folder.join(&*name)).find(|path| path.exists());
        let path = path.ok_or_else(|| refuse("it is not beside this file or in an include folder"))?;
        let bytes = read_bytes(&path).map_err(|error| refuse(&error.to_string()))?;
        // An empty file costs something too, or a few of them could include each other for ever.
        let bytes_read = self.bytes_read + bytes.len() + 1024;
        if bytes_read > MAX_OUTPUT_BYTES {
            return refuse(&format!("the source would pass the limit of {} MiB", MAX_OUTPUT_BYTES >> 20))
                .into();
        }
        self.bytes_read = bytes_read;
        Ok((path, bytes))
    }

    pub(super) fn sees(&mut self, text: &str) -> Checked<bool> {
        self.peek()?;
        Ok(self.rest().starts_with(text.as_bytes()))
    }

    pub(super) fn eat(&mut self, text: &str) -> Checked<bool> {
        let found = self.sees(text)?;
        if found {
            self.take(text.len());
        }
        Ok(found)
    }

    pub(super) fn expect(&mut self, text: &str) -> Checked<()> {
        let (file, line) = self.previous.clone();
        if self.eat(text)? {
            return Ok(());
        }
        let mut error = self.unexpected(&format!("`{text}`"));
        if text == ";" && error.help.is_empty() {
            error.span = file.line_span(line);
            error = error.help("end this with `;`, or with `,` if its list goes on");
        }
        error.into()
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Diagnostic {
        let word = self.rest().iter().take(32).take_while(|byte| !byte.is_ascii_whitespace());
        match String::from_utf8_lossy(&word.copied().collect::<Vec<_>>()).as_ref() {
            "" => Diagnostic::error(
                self.previous.0.line_span(self.previous.1),
                format!("expected {wanted}, but the file ends"),
            ),
            found => {
                Diagnostic::syntax(self.line().narrowed(found), format!("expected {wanted}, found `{found}`"))
            }
        }
    }

    fn run_of(&mut self, wanted: impl Fn(u8) -> bool) -> Checked<String> {
        let length = self.length_while(wanted);
        if length > MAX_WORD_BYTES {
            return Diagnostic::error(
                self.line(),
                format!("a name or number is over {MAX_WORD_BYTES} bytes long"),
            )
            .into();
        }
        let word = self.rest().iter().take(length).copied().map(char::from).collect();
        self.advance(length);
        Ok(word)
    }

    /// A run of such bytes, which must not be empty.
    pub(super) fn word(&mut self, what: &str, wanted: impl Fn(u8) -> bool) -> Checked<(String, Span)> {
        if !self.peek()?.is_some_and(&wanted) {
            return self.unexpected(what).into();
        }
        let word = self.run_of(wanted)?;
        self.take(0);
        let span = self.line().narrowed(&word);
        Ok((word, span))
    }

    /// Any `name:` labels that come next.
    pub(super) fn labels(&mut self) -> Checked<Vec<(String, Span)>> {
        let mut labels = Vec::new();
        while self.peek()?.is_some_and(|byte| is_label_byte(byte) && !byte.is_ascii_digit())
            && self.rest().iter().take(MAX_WORD_BYTES + 1).find(|byte| !is_label_byte(**byte)) == Some(&b':')
        {
            labels.push(self.word("a label", is_label_byte)?);
            self.take(1);
        }
        Ok(labels)
    }

    pub(super) fn hex_byte(&mut self) -> Checked<u8> {
        self.peek()?;
        let digits = self.rest().get(..2).filter(|pair| pair.iter().all(u8::is_ascii_hexdigit));
        let byte = digits.and_then(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
        let byte = byte.ok_or_else(|| self.unexpected("two hexadecimal digits or `]`"))?;
        self.take(2);
        Ok(byte)
    }

    pub(super) fn string(&mut self, quote: u8) -> Checked<Vec<u8>> {
        self.peek()?;
        let string = self.quoted(quote)?;
        self.take(0);
        Ok(string)
    }

    fn quoted(&mut self, quote: u8) -> Checked<Vec<u8>> {
        if self.rest().first() != Some(&quote) {
            return self.unexpected("a string").into();
        }
        self.advance(1);
        let mut string = Vec::new();
        loop {
            let (byte, length) = match self.rest() {
                // `dtc` would read on, and blame a later line for what is always a lost quote.
                [] | [b'\n', ..] => {
                    return Diagnostic::syntax(self.line(), "a string on this line is never closed").into();
                }
                [b'\\', escape @ ..] => unescape(escape),
                [byte, ..] if *byte == quote => {
                    self.advance(1);
                    return Ok(string);
                }
                [byte, ..] => (*byte, 1),
            };
            string.push(byte);
            self.advance(length);
        }
    }
}

/// The byte that C means by a backslash and then this, and the length of both.
fn unescape(text: &[u8]) -> (u8, usize) {
    let number = |digits: &[u8], radix: u32, most, prefix| {
        let digits = digits.iter().take(most).map_while(|digit| char::from(*digit).to_digit(radix));
        digits.fold((0u8, prefix), |(value, length), digit| {
            ((u32::from(value) * radix + digit) as u8, length + 1)
        })
    };
    match text {
        [b'x', digits @ ..] => number(digits, 16, 2, 2),
        [b'0'..=b'7', ..] => number(text, 8, 3, 1),
        // Their codes run from 7 to 13.
        [letter, ..] => {
            (b"abtnvfr".iter().zip(7..).find(|(it, _)| *it == letter).map_or(*letter, |(_, code)| code), 2)
        }
        [] => (b'\\', 1),
    }
}
