use async_snmp::{ClientBuilder, UdpTransport, Value};
use sideband_service::{ADMIN, ProtocolSettings, SecretsChange, ServiceError};

use super::*;
use crate::lan::rig;

async fn set(parts: &Parts, change: impl FnOnce(&mut ProtocolSettings)) {
    let change = |settings: &mut ProtocolSettings| {
        change(settings);
        Ok::<_, ServiceError>(())
    };
    parts.service.protocols().change(change).await.unwrap();
}

#[tokio::test]
async fn a_flood_is_read_at_2000_packets_a_second() {
    const GET_UPTIME: &str = "302102010104016ba019020101020100020100300e300c06082b060102010103000500";
    let (parts, _folder) = rig::parts(0);
    set(&parts, |it| (it.allow_v2c, it.communities) = (Some(true), vec!["k".into()])).await;
    let client = rig::start(&parts, Protocol::Snmp, Gateway::serve_snmp).await;
    rig::assert_paced(&client, &hex::decode(GET_UPTIME).unwrap()).await;
}

#[tokio::test]
async fn entities_beyond_8192_are_left_out() {
    // The chassis and the slot come first.
    let (parts, _folder) = rig::parts(20_000);
    let entities = Mib::new(parts).entities();
    assert!(entities.indices_from(0).eq(1..=8192));
    assert_eq!(["OAM-0/8189", "OAM-0/8190"].map(|name| entities.index_of(name)), [Some(8192), None]);
}

#[tokio::test]
async fn text_over_255_bytes_is_cut_and_cannot_be_set() {
    const PHRASE: &str = "only-on-loopback";
    let (parts, _folder) = rig::parts(0);
    let snmp = Some(Some(SnmpKeys { authentication: PHRASE.into(), privacy: PHRASE.into() }));
    parts.service.accounts().reset_admin(PHRASE).await.unwrap();
    parts.service.accounts().set_admin_secrets(SecretsChange { ipmi: None, snmp }).await.unwrap();
    set(&parts, |it| it.contact = Some("é".repeat(200))).await;
    let agent = rig::start(&parts, Protocol::Snmp, Gateway::serve_snmp).await.peer_addr().unwrap();
    let keys = MasterKeys::new(AuthProtocol::Sha256, PHRASE.as_bytes()).unwrap();
    let keys = keys.with_privacy(PrivProtocol::Aes128, PHRASE.as_bytes()).unwrap();
    let transport = UdpTransport::bind("127.0.0.1:0").await.unwrap();
    let client = ClientBuilder::new(UsmConfig::new(ADMIN).with_master_keys(keys).unwrap());
    let client = client.target(agent.to_string()).build_with(&transport).await.unwrap();

    let (contact, text) = (mib::oid(&[1], &[4, 0]), |text: String| Value::OctetString(text.into()));
    let read = async || client.get(&contact).await.unwrap().varbinds[0].value.clone();
    assert_eq!(read().await, text("é".repeat(127)));
    client.set(&contact, text("x".repeat(255))).await.unwrap();
    let refusal = client.set(&contact, text("y".repeat(256))).await.unwrap_err();
    assert!(format!("{refusal:?}").contains("WrongLength"), "{refusal:?}");
    assert_eq!(read().await, text("x".repeat(255)));
}
