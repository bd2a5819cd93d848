//! `sideband run` on a free loopback port, and its administrator.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::background::Background;
use crate::tools::{self, PASSWORD};

pub(super) struct Node {
    process: Background,
    /// Such as `127.0.0.1:40000`.
    address: String,
    /// As curl's options.
    credentials: [String; 2],
    state: PathBuf,
    sideband: PathBuf,
}

impl Node {
    /// `wrapper` is a command to run it under. The log lies beside `state`.
    pub(super) fn start(sideband: &Path, wrapper: &[&str], board: &str, state: &Path) -> Result<Self> {
        tools::debian_packages(&["curl"])?;
        // The daemon says where it listens only once its devices are up.
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let mut command = Command::new("env");
        command.arg(format!("SIDEBAND_ADMIN_PASSWORD={PASSWORD}")).args(wrapper).arg(sideband).arg("run");
        command.args([board, "--listen", &address, "--state"]).arg(state);
        let mut process = Background::start(&mut command, state.with_extension("log"))?;
        process.printed("is checked")?;
        let credentials = ["--user".into(), format!("admin:{PASSWORD}")];
        let mut node = Self { process, address, credentials, state: state.into(), sideband: sideband.into() };
        node.until("Systems", |_| true)?;
        Ok(node)
    }

    fn curl(&self, path: &str) -> Command {
        let mut curl = tools::curl(&self.state.join("tls/cert.pem"));
        curl.args(["--max-time", "30"]).args(&self.credentials);
        curl.arg(format!("https://{}/redfish/v1/{path}", self.address));
        curl
    }

    pub(super) fn get(&self, path: &str) -> Result<Value> {
        tools::run_json(&mut self.curl(path))
    }

    /// A refusal is an error, which holds the answer.
    pub(super) fn send(&self, method: &str, path: &str, body: &Value) -> Result<String> {
        tools::run(self.curl(path).args(["--include", "--request", method, "--json", &body.to_string()]))
    }

    pub(super) fn until(&mut self, path: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let curl = std::cell::RefCell::new(self.curl(path));
        self.process.wait_for(path, |_| tools::run_json(&mut curl.borrow_mut()).ok().filter(&holds))
    }

    pub(super) fn inject(&self, action: &str) -> Result<()> {
        let mut inject = Command::new(&self.sideband);
        tools::run(inject.args(["inject", "--state"]).arg(&self.state).args(action.split(' '))).map(drop)
    }

    /// From here on it uses a session's token.
    pub(super) fn log_in(&mut self) -> Result<()> {
        let login = serde_json::json!({"UserName": "admin", "Password": PASSWORD});
        let answer = self.send("POST", "SessionService/Sessions", &login)?;
        let token = answer.lines().find(|line| line.to_lowercase().starts_with("x-auth-token"));
        self.credentials = ["--header".into(), token.context("the login gave no token")?.into()];
        Ok(())
    }

    /// Each member's `property`, of an expanded collection.
    pub(super) fn each(&self, collection: &str, property: &str) -> Result<Vec<Value>> {
        let values = members(&self.get(&format!("{collection}?$expand=."))?, property);
        ensure!(!values.is_empty(), "{collection} is empty");
        Ok(values)
    }
}

pub(super) fn members(collection: &Value, property: &str) -> Vec<Value> {
    let members = collection.get("Members").and_then(Value::as_array).into_iter().flatten();
    members.map(|member| member.pointer(property).cloned().unwrap_or_default()).collect()
}
