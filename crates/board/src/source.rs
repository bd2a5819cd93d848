//! The files that a board is read from, and places in them.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::diagnostic::{Diagnostic, Report};

pub(crate) const MAX_FILE_BYTES: u64 = 4 << 20;
/// Of all the files that are kept for showing their lines. A board with the kernel's includes has under 1 MiB.
const MAX_KEPT_BYTES: usize = 16 << 20;

/// Every file of `boards/`: its path there, and its text.
pub(crate) const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/boards.rs"));

/// Stands for their folder in messages.
const BUILT_IN_NAME: &str = "<built-in>";

pub(crate) struct SourceFile {
    /// As messages show it.
    pub(crate) name: String,
    /// Without a byte order mark, and with `\n` for the end of each line.
    pub(crate) text: String,
    pub(crate) had_bom: bool,
    /// It is part of the tree that `--kernel` names, which the board's author may be unable to change.
    pub(crate) in_kernel: bool,
    line_starts: Vec<usize>,
}

impl SourceFile {
    /// Stands for something that has no text to show.
    pub(crate) fn named(name: String) -> Span {
        Self::new(name, "", false).whole()
    }

    fn new(name: String, text: &str, in_kernel: bool) -> Arc<Self> {
        let bare = text.strip_prefix('\u{feff}');
        // BitBake and the preprocessor take a lone CR as the end of a line too.
        let text = bare.unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Arc::new(Self { name, text, had_bom: bare.is_some(), in_kernel, line_starts })
    }

    pub(crate) fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        Span { file: self.clone(), range: Some(range) }
    }

    pub(crate) fn whole(self: &Arc<Self>) -> Span {
        Span { file: self.clone(), range: None }
    }

    /// Lines count from 1.
    pub(crate) fn line_range(&self, line: usize) -> Option<Range<usize>> {
        let start = *self.line_starts.get(line.checked_sub(1)?)?;
        Some(start..self.line_starts.get(line).map_or(self.text.len(), |next| next - 1))
    }

    pub(crate) fn line_span(self: &Arc<Self>, line: usize) -> Span {
        Span { file: self.clone(), range: self.line_range(line) }
    }
}

/// A stretch of a file, or a file as a whole.
#[derive(Clone)]
pub struct Span {
    pub(crate) file: Arc<SourceFile>,
    pub(crate) range: Option<Range<usize>>,
}

impl Span {
    pub fn file(&self) -> &str {
        &self.file.name
    }

    pub fn line(&self) -> Option<usize> {
        let start = self.range.as_ref()?.start;
        Some(self.file.line_starts.partition_point(|line| *line <= start))
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.file().starts_with(BUILT_IN_NAME)
    }

    pub(crate) fn line_text(&self) -> &str {
        let range = self.line().and_then(|line| self.file.line_range(line));
        range.and_then(|range| self.file.text.get(range)).unwrap_or_default()
    }

    /// Narrows to the first `needle` inside, if there is one.
    pub(crate) fn narrowed(&self, needle: &str) -> Span {
        // A file that is all one line must not be searched whole for each of its words.
        const SEARCHED: usize = 2048;
        let found = self.range.as_ref().and_then(|range| {
            let end = self.file.text.floor_char_boundary(range.end.min(range.start + SEARCHED));
            let start = range.start + self.file.text.get(range.start..end)?.find(needle)?;
            Some(start..start + needle.len())
        });
        Span { file: self.file.clone(), range: found.or_else(|| self.range.clone()) }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file())?;
        self.line().map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Reads files, and remembers which. The built-in layers are unpacked, since the preprocessor needs real files.
pub(crate) struct Sources {
    built_in: TempDir,
    working_folder: PathBuf,
    kernel: Option<PathBuf>,
    read: BTreeMap<PathBuf, Arc<SourceFile>>,
    kept_bytes: usize,
}

impl Sources {
    pub(crate) fn new(kernel: Option<PathBuf>) -> io::Result<Self> {
        let built_in = tempfile::Builder::new().prefix("sideband-boards-").tempdir()?;
        let working_folder = std::env::current_dir()?;
        let sources = Self { built_in, working_folder, kernel, read: BTreeMap::new(), kept_bytes: 0 };
        sources.unpack(|name| {
            name.contains("meta-common/dts/") || name.ends_with("meta-common/classes/prjconfig.bbclass")
        })?;
        Ok(sources)
    }

    /// Writes out the built-in files whose paths are `wanted`.
    pub(crate) fn unpack(&self, wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        for (name, text) in BUILT_IN.iter().filter(|(name, _)| wanted(name)) {
            let path = self.built_in().join(name);
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(path, text)?;
        }
        Ok(())
    }

    pub(crate) fn built_in(&self) -> &Path {
        self.built_in.path()
    }

    pub(crate) fn display(&self, path: &Path) -> String {
        match path.strip_prefix(&self.working_folder) {
            Ok(near) if near.file_name().is_some() && !path.starts_with(self.built_in()) => {
                near.display().to_string()
            }
            _ => self.absolute_name(path),
        }
    }

    pub(crate) fn absolute_name(&self, path: &Path) -> String {
        match path.strip_prefix(self.built_in()) {
            Ok(inside) => format!("{BUILT_IN_NAME}/{}", inside.display()),
            Err(_) => path.display().to_string(),
        }
    }

    /// A place for a message about a file that was not read.
    pub(crate) fn unread(&self, path: &Path) -> Span {
        SourceFile::named(self.display(path))
    }

    /// The files read so far, the built-in ones aside.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.read.keys().map(PathBuf::as_path).filter(|path| !path.starts_with(self.built_in()))
    }

    /// Reads a file that must be UTF-8, or reports why it cannot.
    pub(crate) fn text(&mut self, path: &Path, report: &mut Report) -> Option<Arc<SourceFile>> {
        let failure = match self.read_to_keep(path) {
            Ok(bytes) => {
                let file = self.keep(path, &bytes);
                let Err(error) = str::from_utf8(&bytes) else { return Some(file) };
                let line = 1 + bytes.iter().take(error.valid_up_to()).filter(|byte| **byte == b'\n').count();
                Diagnostic::error(file.line_span(line), "this is not UTF-8 text")
                    .help("save the file as UTF-8")
            }
            Err(error) => Diagnostic::error(self.unread(path), format!("cannot read this file: {error}")),
        };
        report.add(failure);
        None
    }

    /// A file that the preprocessor has read, for showing its lines.
    pub(crate) fn for_display(&mut self, path: &Path) -> Arc<SourceFile> {
        if let Some(file) = self.read.get(path) {
            return file.clone();
        }
        match self.read_to_keep(path) {
            Ok(bytes) => self.keep(path, &bytes),
            Err(_) => self.unread(path).file,
        }
    }

    fn read_to_keep(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let size = path.metadata()?.len();
        if size <= MAX_FILE_BYTES && self.kept_bytes + size as usize > MAX_KEPT_BYTES {
            let limit = MAX_KEPT_BYTES >> 20;
            return Err(io::Error::other(format!("the board's files would pass the limit of {limit} MiB")));
        }
        read_bytes(path).inspect(|bytes| self.kept_bytes += bytes.len())
    }

    fn keep(&mut self, path: &Path, bytes: &[u8]) -> Arc<SourceFile> {
        let in_kernel = self.kernel.as_ref().is_some_and(|kernel| path.starts_with(kernel));
        let file = SourceFile::new(self.display(path), &String::from_utf8_lossy(bytes), in_kernel);
        self.read.insert(path.to_owned(), file.clone());
        file
    }
}

pub(crate) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

/// The names in a folder, in order. A missing folder has none.
pub(crate) fn file_names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}
