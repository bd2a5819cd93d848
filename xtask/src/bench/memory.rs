//! The daemon's resident memory under the reference load, with clients.

use anyhow::Result;

use super::Args;
use super::table::{MEBIBYTES, Row};
use super::wrk::{self, CLIENTS};
use crate::process::{forget_peak, mebibytes};
use crate::rack::{REFERENCE, Rack};
use crate::tools::{self, PASSWORD};

const LOGINS: usize = 20;

pub(super) fn with_clients(args: &Args) -> Result<Vec<Row>> {
    let rack = Rack::start(&args.programs, "memory", REFERENCE)?;
    let (daemon, mut token) = (rack.bmc.id(), String::new());
    rack.live_sensor()?;
    let before = mebibytes(daemon, "VmRSS")?;
    // A right password is hashed only once, and a stranger's every time.
    forget_peak(daemon)?;
    let mut strangers = rack.curl(&format!("{}/redfish/v1/Chassis?try=[1-{LOGINS}]", rack.url));
    strangers.args(["--parallel", "--parallel-immediate", "--user", &format!("nobody:{PASSWORD}")]);
    let refusals = tools::capture(&mut strangers)?.stderr;
    let refusals = String::from_utf8_lossy(&refusals);
    anyhow::ensure!(refusals.matches("error: 401").count() == LOGINS, "not all were hashed:\n{refusals}");
    let hashing = mebibytes(daemon, "VmHWM")?;
    for _ in 0..LOGINS {
        token = rack.log_in()?;
    }

    forget_peak(daemon)?;
    for path in [rack.live_sensor()?, Rack::sensors_of(0), "/redfish/v1/Chassis/OAM_0".into()] {
        wrk::load(daemon, &format!("{}{path}", rack.url), &token, CLIENTS)?;
    }
    let (peak, own) = (mebibytes(daemon, "VmHWM")?, mebibytes(daemon, "RssAnon")?);
    Ok(vec![
        Row::new(
            format!("Peak resident memory with {CLIENTS} busy clients, after {LOGINS} logins"),
            peak,
            MEBIBYTES,
        )
        .beside(before, "before them")
        .at_most(16.0),
        Row::new("Of that, heap and stacks: the rest is code", own, MEBIBYTES),
        Row::new(
            format!("Rise of the peak while {LOGINS} passwords wait to be hashed"),
            hashing - before,
            MEBIBYTES,
        )
        .beside(7.0, "one hash")
        .at_most_times(1.5),
    ])
}
