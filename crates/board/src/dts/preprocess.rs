//! The system's C preprocessor, run as the kernel's build runs it on a dts.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::LoadError;
use crate::diagnostic::{Diagnostic, Report, near_matches};
use crate::source::Sources;

pub(super) const MAX_OUTPUT_BYTES: usize = 8 << 20;
/// For the preprocessor itself, which reads whatever is included and expands any macro. A real tree takes 0.1 s.
const MAX_MEMORY_MIB: u32 = 512;
const MAX_CPU_SECONDS: u32 = 20;
/// Without `-Wfatal-errors`, a file that includes itself twice would never finish.
const FLAGS: [&str; 7] =
    ["-E", "-nostdinc", "-undef", "-D__DTS__", "-Wfatal-errors", "-x", "assembler-with-cpp"];

/// The text, with line markers. `None` if the file has errors.
pub(super) fn run(
    path: &Path,
    include_folders: &[PathBuf],
    sources: &mut Sources,
    report: &mut Report,
) -> Result<Option<Vec<u8>>, LoadError> {
    let (succeeded, text, messages) = preprocess(path, include_folders)?;
    if text.len() > MAX_OUTPUT_BYTES {
        let message = format!("this file expands to more than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20);
        report.add(Diagnostic::error(sources.unread(path), message));
        return Ok(None);
    }
    if succeeded {
        return Ok(Some(text));
    }
    let Some((file, line, message)) = messages.lines().find_map(located_error) else {
        if !ran_out(&messages) {
            return Err(cannot_run(messages.trim().to_owned()));
        }
        let message = format!(
            "preprocessing this file takes more than the limit of {MAX_MEMORY_MIB} MiB or {MAX_CPU_SECONDS} s"
        );
        let error = Diagnostic::error(sources.unread(path), message);
        report.add(error.help("look for an `#include` of a huge file, or a macro that multiplies itself"));
        return Ok(None);
    };
    let is_cycle = message.contains("#include nested");
    let (file, line) = repeated_include(&messages).filter(|_| is_cycle).unwrap_or((file, line));
    let span = sources.for_display(Path::new(file)).line_span(line);
    report.add(match missing_include(message) {
        Some(name) if is_kernel_board(name) => return Err(LoadError::NeedsKernel(span.to_string(), name.to_owned())),
        Some(name) => {
            let beside = crate::source::file_names(Path::new(file).parent().unwrap_or(path));
            let outlines = crate::source::BUILT_IN.iter().filter_map(|(path, _)| Some(path.split_once("/dts/")?.1));
            // Long paths are alike by their folders alone, so only a slip of two letters counts.
            let near = near_matches(name, beside.iter().map(String::as_str).chain(outlines), 2);
            Diagnostic::syntax(span.narrowed(name), format!("cannot find the include `{name}`"))
                .suggest(name, near)
                .help("if it is the kernel's, name the source tree: `--kernel DIR`, or `-I DIR` for `sideband dts`")
        }
        None if is_cycle => {
            Diagnostic::error(span, "include cycle: this file ends up including itself").help("remove one `#include`")
        }
        None => Diagnostic::syntax(span, message),
    });
    Ok(None)
}

/// The text of a file that has been checked.
pub(crate) fn expand(path: &Path, include_folders: &[PathBuf]) -> Result<Vec<u8>, LoadError> {
    let (succeeded, text, messages) = preprocess(path, include_folders)?;
    if succeeded { Ok(text) } else { Err(cannot_run(messages)) }
}

/// Rust links through `cc`, so whoever built this tool has it.
fn program() -> OsString {
    std::env::var_os("SIDEBAND_CPP").unwrap_or_else(|| "cc".into())
}

fn cannot_run(reason: String) -> LoadError {
    LoadError::Preprocessor(program().to_string_lossy().into_owned(), reason)
}

fn preprocess(path: &Path, include_folders: &[PathBuf]) -> Result<(bool, Vec<u8>, String), LoadError> {
    let mut command = preprocessor(MAX_CPU_SECONDS);
    for folder in include_folders {
        command.arg("-I").arg(folder);
    }
    capture(command.arg(path)).map_err(|error| cannot_run(error.to_string()))
}

/// The shell sets the limits, which `cc` hands on to the programs that it starts. A lower one that is in force stays.
fn preprocessor(cpu_seconds: u32) -> Command {
    let limits = format!("ulimit -d {}; ulimit -t {cpu_seconds}", MAX_MEMORY_MIB << 10);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{{ {limits}; }} 2>/dev/null; exec \"$@\""), "sh"]);
    command.arg(program()).args(FLAGS).env("LC_ALL", "C");
    command
}

/// Whether it met one of those limits, as GCC and Clang word it.
fn ran_out(messages: &str) -> bool {
    ["out of memory", "memory exhausted", "signal"].iter().any(|words| messages.contains(words))
}

fn capture(command: &mut Command) -> io::Result<(bool, Vec<u8>, String)> {
    let mut log = tempfile::tempfile()?;
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.try_clone()?).spawn()?;
    let (mut text, mut messages) = (Vec::new(), Vec::new());
    // Past the limit the pipe closes, which ends the preprocessor.
    child
        .stdout
        .take()
        .map(|pipe| pipe.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut text))
        .transpose()?;
    let succeeded = child.wait()?.success();
    log.rewind()?;
    log.take(MAX_OUTPUT_BYTES as u64).read_to_end(&mut messages)?;
    Ok((succeeded, text, String::from_utf8_lossy(&messages).into_owned()))
}

/// From `FILE:LINE:COLUMN: error: MESSAGE`, where the column may be missing.
fn located_error(line: &str) -> Option<(&str, usize, &str)> {
    let (place, message) = line.split_once(": fatal error: ").or_else(|| line.split_once(": error: "))?;
    let last_number =
        |text| str::rsplit_once(text, ':').and_then(|(rest, number)| Some((rest, number.parse().ok()?)));
    let (rest, last) = last_number(place)?;
    let (file, line) = last_number(rest).unwrap_or((rest, last));
    Some((file, line, message))
}

/// An `#include` that is on the cycle. The error itself falls on whichever was read at the greatest depth.
fn repeated_include(messages: &str) -> Option<(&str, usize)> {
    let mut seen = HashSet::new();
    let mut includers =
        messages.lines().take_while(|line| located_error(line).is_none()).filter_map(|line| {
            let (file, line) = line.split_once(" from ")?.1.trim_end_matches([',', ':']).rsplit_once(':')?;
            Some((file, line.parse::<usize>().ok()?))
        });
    includers.find(|place| !seen.insert(*place))
}

/// As GCC words it, or as Clang does.
fn missing_include(message: &str) -> Option<&str> {
    let clang = || message.strip_prefix('\'')?.strip_suffix("' file not found");
    message.strip_suffix(": No such file or directory").or_else(clang)
}

fn is_kernel_board(name: &str) -> bool {
    name.ends_with(".dts") && (name.starts_with("aspeed") || name.starts_with("nuvoton"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macro_that_expands_for_ever_to_nothing_is_stopped() {
        let doubling = (1..60).map(|n| format!("#define A{n} A{0} A{0}\n", n - 1));
        let source = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&source, format!("#define A0\n{}#if A59 1\n#endif\n", String::from_iter(doubling)))
            .unwrap();
        let (succeeded, _, messages) = capture(preprocessor(1).arg(source.path())).unwrap();
        assert!(!succeeded && ran_out(&messages), "{messages}");
    }
}
