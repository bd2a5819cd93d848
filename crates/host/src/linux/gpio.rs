//! Lines, through the GPIO character device. Each is requested at its first use, and then kept.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gpiocdev::Request;
use gpiocdev::line::Value;
use sideband_model::platform::Gpio;

use super::{at, entries, is_of_node, missing};

type Requests = HashMap<(String, u32), Arc<Request>>;

#[derive(Default)]
pub(super) struct Lines(Mutex<Requests>);

impl Lines {
    pub(super) fn read(&self, root: &Path, line: &Gpio) -> io::Result<bool> {
        self.with(root, line, None, |request| Ok(request.value(line.line)? == Value::Active))
    }

    /// The request carries the level, so the pin never passes through the other one.
    pub(super) fn drive(&self, root: &Path, line: &Gpio, is_active: bool) -> io::Result<()> {
        let value = if is_active { Value::Active } else { Value::Inactive };
        self.with(root, line, Some(value), |request| request.set_value(line.line, value))
    }

    fn with<T>(
        &self,
        root: &Path,
        line: &Gpio,
        output: Option<Value>,
        act: impl FnOnce(&Request) -> gpiocdev::Result<T>,
    ) -> io::Result<T> {
        let key = (line.chip.clone(), line.line);
        let known = self.requests().get(&key).cloned();
        let request = known.map_or_else(|| request(root, line, output).map(Arc::new), Ok);
        let request = request.map_err(at(&line.name))?;
        let done = act(&request).map_err(io::Error::other).map_err(at(&line.name));
        // After a failure it is requested afresh, since an expander may have been bound again.
        match done {
            Ok(_) => self.requests().insert(key, request),
            Err(_) => self.requests().remove(&key),
        };
        done
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn request(root: &Path, line: &Gpio, output: Option<Value>) -> io::Result<Request> {
    let chips = entries(&root.join("sys/bus/gpio/devices"));
    let chip = chips.iter().find(|chip| is_of_node(chip, &line.chip)).and_then(|chip| chip.file_name());
    let chip = chip.ok_or_else(|| missing(format!("the kernel has no GPIO controller at {}", line.chip)))?;
    let mut builder = Request::builder();
    builder.on_chip(root.join("dev").join(chip)).with_consumer("sideband").with_line(line.line);
    match output {
        Some(value) => builder.as_output(value),
        None => builder.as_input(),
    };
    if line.active_low {
        builder.as_active_low();
    }
    builder.request().map_err(io::Error::other)
}
