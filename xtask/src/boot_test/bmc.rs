//! `sideband boot`, seen through its console and its Redfish port.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Lab, PASSWORD};
use crate::background::Background;
use crate::tools;

/// Dropping it cuts its power.
pub(super) struct Bmc {
    pub(super) console: Background,
    port: u16,
    folder: PathBuf,
}

impl Bmc {
    /// Its flash is in the lab's folder `unit`, and its console goes to `NAME.log`.
    pub(super) fn power_on(lab: &Lab, name: &str, options: &str) -> Result<Self> {
        Self::fitted_with(lab, name, options, "")
    }

    /// `qemu` is more of its arguments.
    pub(super) fn fitted_with(lab: &Lab, name: &str, options: &str, qemu: &str) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut boot = lab.sideband("boot", &format!("--out unit --listen 127.0.0.1:{port} {options}"));
        // QEMU takes no time to erase, but it can say when it does.
        boot.args(["--", "-trace", "m25p80_flash_erase", "-D", "erases.log"]).args(qemu.split_whitespace());
        let console = Background::start(&mut boot, lab.folder.join(format!("{name}.log")))?;
        Ok(Self { console, port, folder: lab.folder.join("unit") })
    }

    /// Stops U-Boot's countdown, and types each line at its prompt.
    pub(super) fn tell_u_boot<'a>(&mut self, lines: impl IntoIterator<Item = &'a str>) -> Result<()> {
        self.console.read_until("Hit any key")?;
        self.console.type_line("")?;
        for line in lines {
            self.console.read_until("=> ")?;
            self.console.type_line(line)?;
        }
        Ok(())
    }

    /// Waits for the daemon, and opens the console's shell.
    pub(super) fn wait_until_up(&mut self) -> Result<()> {
        self.console.read_until("serving https://")?;
        self.console.type_line("")?;
        self.console.read_until("built-in shell")?;
        // The kernel's messages would land in the middle of an answer.
        self.shell("dmesg -n 1").map(drop)
    }

    /// The daemon shares the console, so the answer is printed at once, between marks.
    pub(super) fn shell(&mut self, command: &str) -> Result<String> {
        self.console.type_line(&format!(r#"echo "<""<$({command})>"">""#))?;
        self.console.read_until("<<")?;
        self.console.read_until(">>")
    }

    /// As the console shows it. From here on, Redfish must present this one.
    pub(super) fn trust_certificate(&mut self) -> Result<()> {
        let pem = self.shell("cat /var/lib/sideband/tls/cert.pem")?;
        Ok(std::fs::write(self.folder.join("trusted.pem"), pem + "\n")?)
    }

    pub(super) fn get(&self, password: &str, path: &str) -> Result<Value> {
        tools::run_json(&mut curl(&self.folder, self.port, password, path))
    }

    pub(super) fn change_password(&self, old: &str, new: &str) -> Result<()> {
        let mut curl = curl(&self.folder, self.port, old, "AccountService/Accounts/admin");
        tools::run(curl.args(["--request", "PATCH", "--json", &json!({ "Password": new }).to_string()]))
            .map(drop)
    }

    pub(super) fn send(&self, method: &str, path: &str, body: &Value) -> Result<()> {
        let mut curl = curl(&self.folder, self.port, PASSWORD, path);
        tools::run(curl.args(["--request", method, "--json", &body.to_string()])).map(drop)
    }

    /// Follows the task to its end. The inner error is its messages.
    pub(super) fn update(&mut self, firmware: &str, file: &Path) -> Result<Result<(), String>> {
        let mut curl = curl(&self.folder, self.port, PASSWORD, "UpdateService/update-multipart");
        let targets = json!({"Targets": [format!("/redfish/v1/UpdateService/FirmwareInventory/{firmware}")]});
        curl.args(["--max-time", "300", "--form", &format!("UpdateParameters={targets}")]);
        let task = tools::run_json(curl.args(["--form", &format!("UpdateFile=@{}", file.display())]))?;
        let task =
            format!("TaskService/Tasks/{}", task.get("Id").and_then(Value::as_str).context("no task")?);
        let state = self.wait_for(PASSWORD, &task, "/TaskState", |state| state != "Running")?;
        let messages = self.get(PASSWORD, &task)?.get("Messages").map(Value::to_string);
        Ok((state == "Completed").then_some(()).ok_or(messages.unwrap_or_default()))
    }

    /// The one that a unit without a provisioned password makes up.
    pub(super) fn printed_password(&mut self) -> Result<String> {
        self.console.wait_for("password", |log| {
            Some(log.split_once("The password of admin is ")?.1.split_once('.')?.0.to_owned())
        })
    }

    /// The value at `pointer` in a resource, once it is one that `holds`.
    pub(super) fn wait_for(
        &mut self,
        password: &str,
        path: &str,
        pointer: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let (folder, port) = (&self.folder, self.port);
        self.console.wait_for(&format!("fitting {pointer} of {path}"), |_| {
            let resource = tools::run_json(&mut curl(folder, port, password, path)).ok()?;
            resource.pointer(pointer).filter(|it| holds(it)).cloned()
        })
    }

    /// The service starts it again.
    pub(super) fn restart_daemon(&mut self) -> Result<()> {
        self.console.type_line("kill $(cat /run/sideband.pid)")?;
        self.console.read_until("serving https://").map(drop)
    }

    /// Cuts the power, and returns how many blocks of flash were erased since it came on.
    pub(super) fn cut_power(self) -> Result<usize> {
        drop(self.console);
        let log = std::fs::read_to_string(self.folder.join("erases.log")).context("QEMU wrote no trace")?;
        Ok(log.matches("m25p80_flash_erase").count())
    }
}

fn curl(folder: &Path, port: u16, password: &str, path: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", "60", "--ipv4"]);
    curl.arg("--cacert").arg(folder.join("trusted.pem")).args(["--user", &format!("admin:{password}")]);
    curl.arg(format!("https://localhost:{port}/redfish/v1/{path}"));
    curl
}
