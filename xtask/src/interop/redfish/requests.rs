//! Any request to the daemon, through curl. A batch shares one process and its connections.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::daemon::{Daemon, PASSWORD, URL, USER};
use crate::tools;

const END: &str = "<end of answer>";

pub(super) struct Request {
    pub(super) method: &'static str,
    pub(super) path: String,
    /// Everyone has the same password.
    pub(super) user: Option<&'static str>,
    pub(super) body: Option<String>,
}

pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) allow: String,
    /// Null if it is not JSON.
    pub(super) body: Value,
}

impl Request {
    /// As the administrator, with no body.
    pub(super) fn new(method: &'static str, path: &str) -> Self {
        Self { method, path: path.into(), user: Some(USER), body: None }
    }
}

impl Daemon {
    /// It asks for JSON, so that a stream is refused and not waited for.
    pub(super) fn send_all(&self, requests: &[Request]) -> Result<Vec<Answer>> {
        // curl's configuration quotes as JSON does.
        let quoted = |text: &str| Value::from(text).to_string();
        let (certificate, mut sections) = (self.certificate(), Vec::new());
        for Request { method, path, user, body } in requests {
            let mut section = format!(
                "url {}\ncacert {}\nmax-time 30\nheader \"Accept: application/json\"\n\
                 write-out \"\\n%{{http_code}}|%header{{allow}}{END}\"\n",
                quoted(&format!("{URL}{path}")),
                quoted(&certificate.to_string_lossy()),
            );
            section += &if *method == "HEAD" { "head\n".into() } else { format!("request {method}\n") };
            if let Some(user) = user {
                writeln!(section, "user {user}:{PASSWORD}")?;
            }
            if let Some(body) = body {
                writeln!(section, "json {}", quoted(body))?;
            }
            sections.push(section);
        }
        let file = certificate.with_file_name("curl.config");
        fs::write(&file, sections.join("next\n"))?;
        let printed = tools::run(
            self.client("curl").args(["--silent", "--show-error", "--fail-early", "--config"]).arg(file),
        )?;
        let read = |text: &str| {
            let (body, last) = text.rsplit_once('\n')?;
            let (status, allow) = last.split_once('|')?;
            Some(Answer {
                status: status.parse().ok()?,
                allow: allow.into(),
                body: serde_json::from_str(body).unwrap_or_default(),
            })
        };
        let answers = Vec::from_iter(printed.split_terminator(END).filter_map(read));
        ensure!(answers.len() == requests.len(), "{} requests got {} answers", requests.len(), answers.len());
        Ok(answers)
    }

    pub(super) fn send(&self, request: Request) -> Result<Answer> {
        self.send_all(&[request])?.pop().context("there is no answer")
    }

    /// It must succeed.
    pub(super) fn change(
        &self,
        user: &'static str,
        method: &'static str,
        path: &str,
        body: Value,
    ) -> Result<Value> {
        let answer =
            self.send(Request { method, path: path.into(), user: Some(user), body: Some(body.to_string()) })?;
        ensure!(answer.status < 300, "{method} {path} got {}: {}", answer.status, answer.body);
        Ok(answer.body)
    }
}
