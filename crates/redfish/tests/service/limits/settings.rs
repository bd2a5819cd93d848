//! Accounts, trusted certificates and the board's settings.

use futures_util::FutureExt;
use serde_json::json;
use sideband_model::inventory::NetworkReport;
use sideband_model::network::{NetworkStatus, Port};
use sideband_service::Protocol;
use tokio::io::AsyncBufReadExt;

use crate::clock::Clock;
use crate::events::subscribe;
use crate::listener::Listener;
use crate::rig::{PASSWORD, Rig};

const ACCOUNTS: &str = "/redfish/v1/AccountService/Accounts";

#[tokio::test]
async fn there_are_32_accounts_with_names_of_32_characters_and_passwords_of_256_bytes() {
    let rig = Rig::start().await;
    let add = async |user: String, password: String| {
        rig.outcome("POST", ACCOUNTS, &json!({"UserName": user, "Password": password, "RoleId": "ReadOnly"}))
            .await
    };
    assert_eq!(add("a".repeat(33), PASSWORD.into()).await, "400 PropertyValueError");
    assert_eq!(add("a".into(), "é".repeat(128) + "a").await, "400 PropertyValueError");
    for number in 2..=32 {
        assert_eq!(add(format!("{number:032}"), "é".repeat(128)).await, "201");
    }
    assert_eq!(add("a".into(), PASSWORD.into()).await, "409 CreateLimitReachedForResource");
}

#[tokio::test]
async fn a_login_waits_5_s_for_its_password_check() {
    let (rig, clock) = (Rig::start().await, Clock::stop());
    // It takes the turn, and is never polled again to give it back.
    let mut ahead = Box::pin(rig.service.accounts().authenticate("nobody", PASSWORD));
    assert!(ahead.as_mut().now_or_never().is_none());
    let mut client = rig.connect().await;
    let login = json!({"UserName": "ada", "Password": PASSWORD}).to_string();
    client.ask("POST", "/redfish/v1/SessionService/Sessions", "", &login).await;
    clock.pass_almost(&rig, 5).await;
    assert!(client.0.fill_buf().now_or_never().is_none());
    clock.pass_the_rest(&rig).await;
    let reply = client.reply(true).await;
    assert_eq!((reply.status, &*reply.headers["retry-after"]), (503, "5"));
}

#[tokio::test]
async fn a_server_is_trusted_by_4_certificates_of_8_kib() {
    let (rig, listener) = (Rig::start().await, Listener::new().await);
    let with_names = |count| {
        let pem = rcgen::generate_simple_self_signed(vec!["a".repeat(58); count]).unwrap().cert.pem();
        (pem.len(), json!({"CertificateString": pem, "CertificateType": "PEM"}))
    };
    let ((below, fitting), (above, large)) = (with_names(92), with_names(96));
    assert!(below <= 8 << 10 && above > 8 << 10, "{below} and {above}");
    let own = subscribe(&rig, listener.url("https"), json!({})).await + "/Certificates";
    for collection in [&own, "/redfish/v1/UpdateService/RemoteServerCertificates"] {
        assert_eq!(rig.outcome("POST", collection, &large).await, "413 PayloadTooLarge");
        for expected in ["201", "201", "201", "201", "409 CreateLimitReachedForResource"] {
            assert_eq!(rig.outcome("POST", collection, &fitting).await, expected);
        }
    }
}

#[tokio::test]
async fn the_networks_lists_and_names_and_the_asset_tag_are_bounded() {
    let rig = Rig::start().await;
    let ports = vec![Port { name: "eth0".into(), ..Default::default() }];
    let status = NetworkStatus { host_name: "bmc.example".into(), ports, ..Default::default() };
    let network = NetworkReport { status, settings: Some(Default::default()) };
    rig.inventory.update_board(|board| board.network = Some(network));
    let port = "Managers/BMC/EthernetInterfaces/eth0";
    for (beyond, status) in [(0, "200"), (1, "400")] {
        let addresses = |count| Vec::from_iter((1..=count + beyond).map(|last| format!("192.0.2.{last}")));
        let own = addresses(8).into_iter().map(|it| json!({"Address": it, "SubnetMask": "255.255.255.0"}));
        let host = "a".repeat(64 - ".example".len() + beyond);
        for (path, body) in [
            (port, json!({"IPv4StaticAddresses": Vec::from_iter(own)})),
            (port, json!({"StaticNameServers": addresses(3)})),
            ("Managers/BMC/NetworkProtocol", json!({"NTP": {"NTPServers": addresses(8)}})),
            (port, json!({"HostName": host})),
            (port, json!({"FQDN": format!("{host}.example")})),
            ("Chassis/UBB", json!({"AssetTag": "é".repeat(63 + beyond)})),
        ] {
            let outcome = rig.outcome("PATCH", &format!("/redfish/v1/{path}"), &body).await;
            assert!(outcome.starts_with(status), "{body}: {outcome}");
        }
    }
}

#[tokio::test]
async fn the_secrets_for_ipmi_and_snmp_and_an_ipmi_users_name_are_bounded() {
    let rig = Rig::start().await;
    for protocol in [Protocol::Ipmi, Protocol::Snmp] {
        rig.service.protocols().offer(protocol, |_| ());
    }
    let add = async |length| {
        let account = json!({"UserName": "a".repeat(length), "Password": PASSWORD, "RoleId": "ReadOnly"});
        rig.create(ACCOUNTS, account).await
    };
    let (fitting, long) = (add(16).await, add(17).await);
    let ipmi = |length| json!({"Oem": {"Sideband": {"IPMIPassword": "i".repeat(length)}}});
    let snmp = |first, second| json!({"SNMP": {"AuthenticationKey": "s".repeat(first), "EncryptionKey": "s".repeat(second)}});
    for body in [ipmi(21), snmp(7, 8), snmp(8, 7), snmp(65, 64), snmp(64, 65)] {
        assert_eq!(rig.outcome("PATCH", &fitting, &body).await, "400 AccountNotModified", "{body}");
    }
    assert_eq!(rig.outcome("PATCH", &long, &ipmi(20)).await, "400 AccountNotModified");
    for body in [ipmi(20), snmp(8, 64)] {
        assert_eq!(rig.outcome("PATCH", &fitting, &body).await, "200", "{body}");
    }
}
