//! QEMU's machine protocol, for moving and watching the emulated board's pins and sensors from outside.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

const GPIO: &str = "/machine/soc/gpio";
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Probe(BufReader<TcpStream>);

impl Probe {
    pub(super) fn connect(port: u16) -> Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut probe = Self(BufReader::new(socket));
        probe.ask("qmp_capabilities", json!({})).map(|_| probe)
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.0
            .get_mut()
            .write_all(json!({"execute": command, "arguments": arguments}).to_string().as_bytes())?;
        loop {
            let line = self.0.by_ref().lines().next().context("QEMU has closed its socket")??;
            let message: Value = serde_json::from_str(&line)?;
            match (message.get("return"), message.get("error")) {
                (Some(answer), _) => return Ok(answer.clone()),
                (_, Some(error)) => bail!("{command} {arguments}: {error}"),
                // Its greeting, or an event.
                _ => {}
            }
        }
    }

    pub(super) fn set(&mut self, path: &str, property: &str, value: Value) -> Result<()> {
        self.ask("qom-set", json!({"path": path, "property": property, "value": value})).map(drop)
    }

    /// `pin` is such as `A1`.
    pub(super) fn set_pin(&mut self, pin: &str, is_high: bool) -> Result<()> {
        self.set(GPIO, &format!("gpio{pin}"), is_high.into())
    }

    pub(super) fn pin(&mut self, pin: &str) -> Result<bool> {
        let level = self.ask("qom-get", json!({"path": GPIO, "property": format!("gpio{pin}")}))?;
        level.as_bool().context("a pin has no level")
    }

    pub(super) fn wait_for_pin(&mut self, pin: &str, is_high: bool) -> Result<()> {
        let start = Instant::now();
        while self.pin(pin)? != is_high {
            ensure!(
                start.elapsed() < PATIENCE,
                "GPIO{pin} does not go {}",
                if is_high { "high" } else { "low" }
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}
