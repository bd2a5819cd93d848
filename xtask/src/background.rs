//! A program that keeps running, with its output in a file, and a keyboard.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

/// An emulated BMC on a busy machine is slow.
const PATIENCE: Duration = Duration::from_secs(300);

/// Stopped when dropped.
pub(crate) struct Background {
    process: Child,
    log: PathBuf,
    /// How much of the log [`Self::read_until`] has been through.
    read: usize,
}

impl Background {
    pub(crate) fn start(command: &mut Command, log: PathBuf) -> Result<Self> {
        let output = File::create(&log)?;
        let process = command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output).spawn();
        Ok(Self { process: process.with_context(|| format!("cannot run {command:?}"))?, log, read: 0 })
    }

    pub(crate) fn id(&self) -> u32 {
        self.process.id()
    }

    /// Until `look`, which is given the whole log, finds something.
    pub(crate) fn wait_for<T>(&mut self, what: &str, look: impl Fn(&str) -> Option<T>) -> Result<T> {
        let start = Instant::now();
        loop {
            let log = String::from_utf8_lossy(&fs::read(&self.log)?).replace('\r', "");
            if let Some(found) = look(&log) {
                return Ok(found);
            }
            let may_come = self.process.try_wait()?.is_none() && start.elapsed() < PATIENCE;
            ensure!(may_come, "no {what} in {}:\n{log}", self.log.display());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// The whole log, once it has `text`.
    pub(crate) fn printed(&mut self, text: &str) -> Result<String> {
        self.wait_for(&format!("{text:?}"), |log| log.contains(text).then(|| log.to_owned()))
    }

    /// What it has printed between the last call's `text` and this one's.
    pub(crate) fn read_until(&mut self, text: &str) -> Result<String> {
        let read = self.read;
        let before =
            self.wait_for(&format!("{text:?}"), |log| Some(log.get(read..)?.split_once(text)?.0.to_owned()))?;
        self.read += before.len() + text.len();
        Ok(before)
    }

    /// As Ctrl-C does.
    pub(crate) fn interrupt(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.process), Signal::INT)?)
    }

    pub(crate) fn type_line(&mut self, line: &str) -> Result<()> {
        Ok(writeln!(self.process.stdin.as_ref().context("no pipe")?, "{line}")?)
    }
}

impl Drop for Background {
    /// SIGTERM, so that it can end what it has started.
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            let _ = self.process.wait();
        }
    }
}
