//! Running a board's own program: with no shell, a time limit, and its output in the log.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::at;
use crate::driver::Program;

/// The rest is read and dropped.
const MAX_LOGGED_BYTES: u64 = 16 << 10;
const POLL: Duration = Duration::from_millis(20);
/// For the last output. Something that the program started may keep the pipe open for ever.
const DRAIN: Duration = Duration::from_secs(1);
const PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

pub(super) fn run(Program { words, environment, limit }: &Program) -> io::Result<()> {
    let (path, arguments) = words.split_first().ok_or_else(|| io::Error::other("no program is named"))?;
    let (output, input) = io::pipe()?;
    let mut command = Command::new(path);
    // The daemon's own environment may hold a password.
    command.args(arguments).env_clear().env("PATH", PATH).envs(environment.iter().cloned());
    command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input).process_group(0);
    let mut child = command.spawn().map_err(at(path))?;
    drop(command);
    let (name, (ended, last_line)) =
        (path.rsplit('/').next().unwrap_or_default().to_owned(), mpsc::channel());
    std::thread::Builder::new().spawn(move || ended.send(log(&name, output)))?;

    let start = Instant::now();
    let outcome = loop {
        match child.try_wait()? {
            Some(status) if status.success() => break Ok(()),
            Some(status) => break Err(format!("ended with {status}")),
            None if start.elapsed() < *limit => std::thread::sleep(POLL),
            None => {
                kill_process_group(Pid::from_child(&child), Signal::KILL)?;
                child.wait()?;
                break Err(format!("was stopped after {limit:?}"));
            }
        }
    };
    let said =
        last_line.recv_timeout(DRAIN).ok().flatten().map(|line| format!(": {line}")).unwrap_or_default();
    outcome.map_err(|what| io::Error::other(format!("{path} {what}{said}")))
}

/// Returns the last line.
fn log(name: &str, mut output: io::PipeReader) -> Option<String> {
    let mut last = None;
    for line in BufReader::new(output.by_ref().take(MAX_LOGGED_BYTES)).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).trim_end().replace(char::is_control, "\u{fffd}");
        tracing::info!("{name}: {line}");
        last = Some(line);
    }
    let _ = io::copy(&mut output, &mut io::sink());
    last
}
