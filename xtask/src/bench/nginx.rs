//! Debian's nginx, serving one of the daemon's answers as a static file.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::background::Background;
use crate::rack::Rack;
use crate::tools;

pub(super) struct Nginx {
    pub(super) process: Background,
    pub(super) url: String,
    pub(super) bytes: usize,
}

/// At its fastest: one process, no log, the file kept open, and no connection ever closed.
fn configuration(port: u16) -> String {
    format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
            client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
            access_log off; open_file_cache max=8; keepalive_requests 100000000; default_type application/json;
            server {{
                listen 127.0.0.1:{port} ssl; root www;
                ssl_protocols TLSv1.3; ssl_certificate bmc/tls/cert.pem; ssl_certificate_key bmc/tls/key.pem;
            }}
        }}\n"
    )
}

impl Nginx {
    /// Serves what the rack's daemon answers to `path` now, with the same certificate and cipher.
    pub(super) fn copying(rack: &Rack, path: &str) -> Result<Self> {
        let (answer, folder) = (rack.get(path)?, &rack.folder);
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        fs::create_dir(folder.join("www"))?;
        fs::write(folder.join("www/answer"), &answer)?;
        fs::write(folder.join("nginx.conf"), configuration(port))?;
        let mut nginx = Command::new("/usr/sbin/nginx");
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
        let mut process = Background::start(&mut nginx, folder.join("nginx.log"))?;
        process.wait_for("listener", |_| TcpStream::connect(("127.0.0.1", port)).ok())?;

        let url = format!("https://127.0.0.1:{port}/answer");
        ensure!(tools::run(&mut rack.curl(&url))? == answer, "nginx serves other bytes");
        let (ours, theirs) = (cipher(rack, &format!("{}/redfish", rack.url))?, cipher(rack, &url)?);
        ensure!(ours == theirs, "the daemon uses {ours}, and nginx {theirs}");
        Ok(Self { process, url, bytes: answer.len() })
    }
}

/// curl offers OpenSSL's list, as `wrk` does.
fn cipher(rack: &Rack, url: &str) -> Result<String> {
    let said = String::from_utf8(tools::capture(rack.curl(url).arg("--verbose"))?.stderr)?;
    let line = said.lines().find_map(|line| line.strip_prefix("* SSL connection using "));
    Ok(line.context("curl names no cipher")?.split(" / ").take(2).collect::<Vec<_>>().join(" "))
}
