//! `sideband run` and its clients, in a network namespace that has only loopback.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::interop::Bench;
use crate::tools;
pub(super) use crate::tools::PASSWORD;

const LISTEN: &str = "127.0.0.1:8443";
pub(super) const URL: &str = "https://127.0.0.1:8443";
pub(super) const USER: &str = "admin";
const PATIENCE: Duration = Duration::from_secs(90);

pub(super) struct Daemon {
    process: Child,
    state: PathBuf,
    log: PathBuf,
}

impl Daemon {
    /// `run` is more arguments for `sideband run`. Needs root, as making a namespace does.
    pub(super) fn start(bench: &Bench, folder: &Path, run: &[&str]) -> Result<Self> {
        tools::debian_packages(&["curl", "iproute2", "util-linux"])?;
        let (state, log) = (folder.join("state"), folder.join("daemon.log"));
        let output = File::create(&log)?;
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
        command.arg(bench.sideband().get_program()).args(["run", "--listen", LISTEN, "--state"]).arg(&state);
        command
            .args(run)
            .env("SIDEBAND_ADMIN_PASSWORD", PASSWORD)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let mut daemon = Self { process: command.spawn().context("cannot run unshare")?, state, log };
        // Only the daemon makes this file, so from here on a client that joins it is inside the namespace.
        daemon.wait("its certificate", |daemon| daemon.certificate().exists())?;
        Ok(daemon)
    }

    /// Of the simulated devices' certificates.
    pub(super) fn device_root(&self) -> PathBuf {
        self.state.join("sim/ca.pem")
    }

    pub(super) fn certificate(&self) -> PathBuf {
        self.state.join("tls/cert.pem")
    }

    /// A program that runs in the daemon's namespace, and trusts its certificate.
    pub(super) fn client(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--net", "--target", &self.process.id().to_string()]).arg(program);
        command.env("REQUESTS_CA_BUNDLE", self.certificate()).envs([("no_proxy", "*"), ("NO_PROXY", "*")]);
        command
    }

    pub(super) fn get(&self, path: &str) -> Result<Value> {
        let mut curl = self.client("curl");
        curl.args([
            "--silent",
            "--fail",
            "--max-time",
            "10",
            "--user",
            &format!("{USER}:{PASSWORD}"),
            "--cacert",
        ]);
        tools::run_json(curl.arg(self.certificate()).arg(format!("{URL}{path}")))
    }

    pub(super) fn inject(&self, bench: &Bench, action: &[&str]) -> Result<String> {
        tools::run(bench.sideband().args(["inject", "--state"]).arg(&self.state).args(action))
    }

    pub(super) fn wait_for(&mut self, what: &str, path: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
        self.wait(what, |daemon| daemon.get(path).is_ok_and(|resource| holds(&resource)))
    }

    pub(super) fn wait_for_line(&mut self, text: &str) -> Result<()> {
        self.wait(text, |daemon| fs::read_to_string(&daemon.log).is_ok_and(|log| log.contains(text)))
    }

    fn wait(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> Result<()> {
        let start = Instant::now();
        while !holds(self) {
            if let Some(status) = self.process.try_wait()? {
                bail!("the daemon ended with {status}:\n{}", fs::read_to_string(&self.log)?);
            }
            ensure!(start.elapsed() < PATIENCE, "waited {PATIENCE:?} for {what}: see {}", self.log.display());
            std::thread::sleep(Duration::from_millis(250));
        }
        Ok(())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
