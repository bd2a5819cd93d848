//! What the tests of updates and dumps do to a rig.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::process::Output;

use serde_json::{Value, json};

use crate::rig::{Reply, Rig, sideband};

pub(crate) const FIRMWARE: &str = "/redfish/v1/UpdateService/FirmwareInventory";
pub(crate) const MULTIPART: &str = "multipart/form-data; boundary=between-the-parts";

/// The file comes first and both parts have a file name, as OCP's compliance tool sends them.
pub(crate) fn multipart(package: &[u8], parameters: &Value) -> Vec<u8> {
    let head = |name| {
        format!(
            "--between-the-parts\r\nContent-Disposition: form-data; name=\"{name}\"; filename=\"{name}\"\r\n\r\n"
        )
    };
    let tail = format!("\r\n{}{parameters}\r\n--between-the-parts--\r\n", head("UpdateParameters"));
    [head("UpdateFile").as_bytes(), package, tail.as_bytes()].concat()
}

pub(crate) fn ending(task: &Value) -> String {
    format!("{} {}", task["TaskState"].as_str().unwrap(), task["TaskStatus"].as_str().unwrap())
}

/// The messages of the Update registry that are not OK.
pub(crate) fn complaints(task: &Value) -> Vec<Value> {
    let is_complaint = |message: &&Value| {
        message["MessageId"].as_str().unwrap().starts_with("Update.") && message["Severity"] != "OK"
    };
    task["Messages"].as_array().unwrap().iter().filter(is_complaint).cloned().collect()
}

pub(crate) fn untar(bytes: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let entry = |entry: std::io::Result<tar::Entry<_>>| {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        (entry.path().unwrap().display().to_string(), content)
    };
    tar::Archive::new(bytes).entries().unwrap().map(entry).collect()
}

impl Rig {
    /// `options` are those of `pkg sample`, after its version. Images are small unless they say otherwise.
    pub(crate) fn sample_file(&self, options: &str) -> PathBuf {
        let (path, size) = (
            self.state.path().join("sample.pldm"),
            if options.contains("--size") { "" } else { "--size 1024" },
        );
        let arguments = format!("pkg sample {} --version {options} {size} --out", self.board);
        let output = sideband().args(arguments.split_whitespace()).arg(&path).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        path
    }

    pub(crate) fn sample(&self, options: &str) -> Vec<u8> {
        std::fs::read(self.sample_file(options)).unwrap()
    }

    pub(crate) fn push(&self, package: &[u8], parameters: Value) -> Reply {
        let uri = self.get("UpdateService")["MultipartHttpPushUri"].clone();
        self.exchange("POST", uri.as_str().unwrap(), MULTIPART, &multipart(package, &parameters)).unwrap()
    }

    /// The task that a reply names, once it has ended. It is `Running` until then.
    #[track_caller]
    pub(crate) fn task(&self, reply: &Reply) -> Value {
        assert_eq!(reply.status, 202, "{}", reply.body);
        let uri = format!("TaskService/Tasks/{}", reply.body["Id"].as_str().unwrap());
        self.until(&uri, |task| task["TaskState"] != "Running")
    }

    #[track_caller]
    pub(crate) fn update(&self, package: &[u8], parameters: Value) {
        let task = self.task(&self.push(package, parameters));
        assert_eq!(ending(&task), "Completed OK", "{task:#}");
    }

    pub(crate) fn cycle_ac(&self) {
        self.inject("ac-off");
        self.inject("ac-on");
        self.until("UpdateService", |service| service["Status"]["State"] == "Enabled");
    }

    /// Of the devices' firmware that is updateable, by ID.
    pub(crate) fn versions(&self) -> BTreeMap<String, String> {
        let all = self.get(&format!("{FIRMWARE}?$expand=*($levels=1)"));
        let members = all["Members"].as_array().unwrap().iter().filter(|member| member["Updateable"] == true);
        members
            .filter(|member| member["SoftwareId"] != "0x0")
            .map(|it| (it["Id"].as_str().unwrap().into(), it["Version"].as_str().unwrap().into()))
            .collect()
    }

    /// Cycles AC, after which these have their own versions, and all others have `version`.
    #[track_caller]
    pub(crate) fn comes_back_with(&self, version: &str, exceptions: &[(&str, &str)]) {
        let expected = |id: String| {
            (id.clone(), exceptions.iter().find(|it| it.0 == id).map_or(version, |it| it.1).into())
        };
        let expected: BTreeMap<_, _> = self.versions().into_keys().map(expected).collect();
        self.cycle_ac();
        assert!(!expected.is_empty());
        assert_eq!(self.versions(), expected);
    }

    /// The files of a new dump.
    pub(crate) fn collect(&self, owner: &str, request: Value) -> BTreeMap<String, Vec<u8>> {
        let action =
            &self.get(&format!("{owner}/LogServices/Dump"))["Actions"]["#LogService.CollectDiagnosticData"];
        let task = self.task(&self.send("POST", action["target"].as_str().unwrap(), request));
        assert_eq!(ending(&task), "Completed OK", "{task:#}");
        let last = task["Payload"]["HttpHeaders"].as_array().unwrap().last().unwrap().as_str().unwrap();
        untar(
            &self
                .send("GET", &format!("{}/attachment", last.strip_prefix("Location: ").unwrap()), Value::Null)
                .bytes,
        )
    }

    pub(crate) fn self_test(&self, system: &str) -> Value {
        let request =
            json!({"DiagnosticDataType": "OEM", "OEMDiagnosticDataType": "DiagnosticType=SelfTest"});
        serde_json::from_slice(&self.collect(system, request)["selftest_report.json"]).unwrap()
    }

    /// One of our client commands, in the state folder.
    pub(crate) fn client(&self, arguments: &str) -> (i32, String) {
        let mut command = sideband();
        command.args(arguments.split(' ')).args(["--url", &self.address.to_string(), "--state", "."]);
        let Output { status, stdout, stderr } = command.current_dir(&self.state).output().unwrap();
        (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
    }
}
