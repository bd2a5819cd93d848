//! What a request costs the daemon in CPU time, while it goes on reading its sensors.

use anyhow::Result;

use super::nginx::Nginx;
use super::table::{MICROSECONDS, Row};
use super::wrk::{self, CLIENTS};
use super::{Args, medians};
use crate::rack::{Load, REFERENCE, Rack};
use crate::tools::PASSWORD;

const ROUNDS: usize = 7;

fn cpu(server: u32, url: &str, header: &str) -> Result<f64> {
    Ok(wrk::load(server, url, header, CLIENTS)?.cpu)
}

pub(super) fn one_sensor(args: &Args) -> Result<Vec<Row>> {
    let rack = Rack::start(&args.programs, "get", REFERENCE)?;
    let path = rack.live_sensor()?;
    let (nginx, url) = (Nginx::copying(&rack, &path)?, format!("{}{path}", rack.url));
    let token = rack.log_in()?;
    let basic = format!("Authorization: {}", sideband_client::http::basic("admin", PASSWORD));
    let [baseline, by_token, by_password] = medians(ROUNDS, || {
        let ours = |header| cpu(rack.bmc.id(), &url, header);
        Ok([cpu(nginx.process.id(), &nginx.url, &token)?, ours(&token)?, ours(&basic)?])
    })?;
    rack.live_sensor()?;
    Ok(vec![
        Row::new(format!("CPU for a GET of one sensor, {} bytes", nginx.bytes), by_token, MICROSECONDS)
            .beside(baseline, "nginx")
            .at_most_times(1.0),
        Row::new("The same with Basic authentication", by_password, MICROSECONDS)
            .beside(by_token, "with a token")
            .at_most_times(1.2),
    ])
}

pub(super) fn expanded(args: &Args) -> Result<Vec<Row>> {
    let rack =
        Rack::start(&args.programs, "expand", Load { buses: 1, devices_a_bus: 1, sensors_a_device: 256 })?;
    rack.live_sensor()?;
    let (path, token) = (Rack::sensors_of(0), rack.log_in()?);
    let (nginx, url) = (Nginx::copying(&rack, &path)?, format!("{}{path}", rack.url));
    let [baseline, ours] = medians(ROUNDS, || {
        Ok([cpu(nginx.process.id(), &nginx.url, &token)?, cpu(rack.bmc.id(), &url, &token)?])
    })?;
    rack.live_sensor()?;
    let work = format!("CPU for `$expand` of 256 live sensors, {} KiB", nginx.bytes / 1024);
    Ok(vec![Row::new(work, ours, MICROSECONDS).beside(baseline, "nginx").at_most_times(1.5)])
}
