//! The switches and secrets of IPMI and SNMP, in `ManagerNetworkProtocol` and `ManagerAccount`.

use serde::Deserialize;
use serde_json::Value;
use sideband_service::{
    Account, Offer, PortChoice, Protocol, ProtocolSettings, SecretsChange, ServiceError, SnmpKeys,
};

use super::Site;
use crate::body::Body;
use crate::failure::Failure;
use crate::schema::{merge, without_nulls};

const AUTHENTICATION: &str = "HMAC192_SHA256";
const ENCRYPTION: &str = "CFB128_AES128";
const COMMUNITIES: &str = "SNMP/CommunityStrings";
const MAX_COMMUNITIES: usize = 8;
const IPMI_PASSWORD: &str = "Oem/Sideband/IPMIPassword";
const KEYS: [&str; 2] = ["SNMP/AuthenticationKey", "SNMP/EncryptionKey"];
const TYPES: [(&str, Protocol); 2] = [("IPMI", Protocol::Ipmi), ("SNMP", Protocol::Snmp)];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Community {
    community_string: Option<String>,
    access_mode: Option<String>,
}

/// For `ManagerNetworkProtocol`.
pub(super) fn describe(site: &Site) -> Value {
    let (protocols, settings) = (site.service.protocols(), site.service.protocols().settings());
    let (ipmi, snmp) = (protocols.get(Protocol::Ipmi), protocols.get(Protocol::Snmp));
    let is_failing = ipmi.iter().chain(&snmp).any(|offer| offer.enabled && offer.is_failing);
    let switch = |offer: &Offer| json!({"ProtocolEnabled": offer.enabled, "Port": offer.port});
    let agent = |offer: &Offer| {
        let hidden = |_| json!({"CommunityString": null, "AccessMode": "Limited"});
        let own = json!({
            "EnableSNMPv1": false,
            "EnableSNMPv2c": allows_v2c(site),
            "EnableSNMPv3": true,
            "AuthenticationProtocol": AUTHENTICATION,
            "EncryptionProtocol": ENCRYPTION,
            "HideCommunityStrings": true,
            "CommunityStrings": Value::from_iter(settings.communities.iter().map(hidden)),
        });
        let id = without_nulls(json!({"EngineId": offer.engine_id.as_deref().and_then(engine_id)}));
        merge(switch(offer), merge(own, id))
    };
    without_nulls(json!({
        "IPMI": ipmi.as_ref().map(switch),
        "SNMP": snmp.as_ref().map(agent),
        "Status": {"State": "Enabled", "Health": if is_failing { "Warning" } else { "OK" }},
    }))
}

pub(super) fn allows_v2c(site: &Site) -> bool {
    let by_board = site.platform.hardware.snmp.as_ref().is_some_and(|snmp| snmp.allow_v2c);
    site.service.protocols().settings().allow_v2c.unwrap_or(by_board)
}

fn engine_id(id: &[u8]) -> Option<Value> {
    let spaced = |bytes: &[u8]| Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02X}"))).join(" ");
    let (enterprise, rest) = id.split_at_checked(4)?;
    Some(json!({"PrivateEnterpriseId": spaced(enterprise), "ArchitectureId": spaced(rest)}))
}

/// What a PATCH of `ManagerNetworkProtocol` asks of them.
#[derive(Default, PartialEq)]
pub(super) struct Change {
    ipmi: PortChoice,
    snmp: PortChoice,
    allow_v2c: Option<bool>,
    communities: Option<Vec<String>>,
}

impl Change {
    pub(super) fn read(site: &Site, body: &mut Body) -> Result<Self, Failure> {
        let (protocols, mut change) = (site.service.protocols(), Self::default());
        if protocols.get(Protocol::Ipmi).is_some() {
            change.ipmi = port_choice(body, "IPMI")?;
        }
        if protocols.get(Protocol::Snmp).is_some() {
            change.snmp = port_choice(body, "SNMP")?;
            change.allow_v2c = body.optional("SNMP/EnableSNMPv2c")?;
            change.communities = communities(body, &protocols.settings().communities)?;
            algorithms(body)?;
            for (name, only) in [("SNMP/EnableSNMPv1", false), ("SNMP/EnableSNMPv3", true)] {
                if body.optional(name)? == Some(!only) {
                    return Err(body.not_in_list(name));
                }
            }
        }
        Ok(change)
    }

    pub(super) async fn apply(self, site: &Site) -> Result<(), ServiceError> {
        if self == Self::default() {
            return Ok(());
        }
        let over = |new: PortChoice, old: PortChoice| PortChoice {
            enabled: new.enabled.or(old.enabled),
            port: new.port.or(old.port),
        };
        let change = |settings: &mut ProtocolSettings| {
            (settings.ipmi, settings.snmp) = (over(self.ipmi, settings.ipmi), over(self.snmp, settings.snmp));
            settings.allow_v2c = self.allow_v2c.or(settings.allow_v2c);
            if let Some(communities) = self.communities {
                settings.communities = communities;
            }
            Ok(())
        };
        site.service.protocols().change(change).await
    }
}

fn port_choice(body: &mut Body, name: &str) -> Result<PortChoice, Failure> {
    let port = body.within(&format!("{name}/Port"), 1..=u16::MAX.into())?;
    Ok(PortChoice {
        enabled: body.optional(&format!("{name}/ProtocolEnabled"))?,
        port: port.and_then(|port| port.try_into().ok()),
    })
}

fn algorithms(body: &mut Body) -> Result<(), Failure> {
    body.choice("SNMP/AuthenticationProtocol", &[(AUTHENTICATION, ())])?;
    body.choice("SNMP/EncryptionProtocol", &[(ENCRYPTION, ())]).map(drop)
}

pub(super) fn check_community(body: &Body, name: &str, community: String) -> Result<String, Failure> {
    let is_fit = (1..=32).contains(&community.len()) && community.bytes().all(|it| it.is_ascii_graphic());
    let detail = "A community has 1 to 32 ASCII characters, and no space.";
    is_fit.then_some(community).ok_or_else(|| body.invalid(name).with_detail(detail))
}

/// By DSP0266's rules for an array: null removes an element, and an object changes only what it names.
fn communities(body: &mut Body, old: &[String]) -> Result<Option<Vec<String>>, Failure> {
    let Some(given) = body.optional::<Vec<Option<Community>>>(COMMUNITIES)? else { return Ok(None) };
    let mut new = Vec::new();
    for (index, community) in given.into_iter().enumerate() {
        let Some(Community { community_string, access_mode }) = community else { continue };
        if access_mode.is_some_and(|mode| mode != "Limited") {
            return Err(body.invalid(COMMUNITIES).with_detail("A community only reads: give Limited."));
        }
        let text = community_string.or_else(|| old.get(index).cloned()).unwrap_or_default();
        new.push(check_community(body, COMMUNITIES, text)?);
    }
    if new.len() > MAX_COMMUNITIES {
        return Err(body.invalid(COMMUNITIES).with_detail(format!("The limit is {MAX_COMMUNITIES}.")));
    }
    Ok(Some(new))
}

pub(super) fn account_types(site: &Site) -> Vec<&'static str> {
    let offered = TYPES.into_iter().filter(|(_, it)| site.service.protocols().get(*it).is_some());
    ["Redfish"].into_iter().chain(offered.map(|(name, _)| name)).collect()
}

/// For `ManagerAccount`.
pub(super) fn of_account(account: &Account) -> Value {
    let types = [("Redfish", true), ("IPMI", account.has_ipmi), ("SNMP", account.has_snmp)];
    let snmp = json!({
        "AuthenticationProtocol": AUTHENTICATION,
        "AuthenticationKey": null,
        "AuthenticationKeySet": true,
        "EncryptionProtocol": ENCRYPTION,
        "EncryptionKey": null,
        "EncryptionKeySet": true,
    });
    without_nulls(json!({
        "AccountTypes": Value::from_iter(types.into_iter().filter(|(_, has)| *has).map(|(name, _)| name)),
        "SNMP": account.has_snmp.then_some(snmp),
    }))
}

/// A secret gives the account its type, and `AccountTypes` without that type takes the secret away.
pub(super) fn read_secrets(
    site: &Site,
    body: &mut Body,
    account: Option<Account>,
) -> Result<SecretsChange, Failure> {
    let (offered, types) = (account_types(site), body.optional::<Vec<String>>("AccountTypes")?);
    let lists = |name: &str| types.as_ref().map(|types| types.iter().any(|it| it == name));
    if lists("Redfish") == Some(false) || types.iter().flatten().any(|it| !offered.contains(&it.as_str())) {
        let detail = format!("Give Redfish, and any of: {}.", offered.join(", "));
        return Err(body.not_in_list("AccountTypes").with_detail(detail));
    }
    let (has_ipmi, has_snmp) = account.map_or((false, false), |it| (it.has_ipmi, it.has_snmp));
    let password = if offered.contains(&"IPMI") { body.optional(IPMI_PASSWORD)? } else { None };
    let keys = if offered.contains(&"SNMP") { snmp_keys(body)? } else { None };
    Ok(SecretsChange {
        ipmi: settle(body, IPMI_PASSWORD, password, lists("IPMI"), has_ipmi)?,
        snmp: settle(body, KEYS[0], keys, lists("SNMP"), has_snmp)?,
    })
}

fn settle<T>(
    body: &Body,
    name: &str,
    secret: Option<T>,
    is_listed: Option<bool>,
    has_one: bool,
) -> Result<Option<Option<T>>, Failure> {
    match (secret, is_listed) {
        (Some(_), Some(false)) => {
            Err(body.invalid(name).with_detail("AccountTypes leaves its protocol out."))
        }
        (Some(secret), _) => Ok(Some(Some(secret))),
        (None, Some(true)) if !has_one => {
            Err(body.missing(name).with_detail("IPMI and SNMP have secrets of their own."))
        }
        (None, Some(false)) if has_one => Ok(Some(None)),
        (None, _) => Ok(None),
    }
}

fn snmp_keys(body: &mut Body) -> Result<Option<SnmpKeys>, Failure> {
    algorithms(body)?;
    let mut passphrase = |name| match body.optional::<String>(name)? {
        Some(key) if key.starts_with("Hex:") => Err(body.invalid(name).with_detail("Give a passphrase.")),
        key => Ok(key.map(|key| key.strip_prefix("Passphrase:").unwrap_or(&key).to_owned())),
    };
    match (passphrase(KEYS[0])?, passphrase(KEYS[1])?) {
        (Some(authentication), Some(privacy)) => Ok(Some(SnmpKeys { authentication, privacy })),
        (None, None) => Ok(None),
        (None, _) => Err(body.missing(KEYS[0])),
        (_, None) => Err(body.missing(KEYS[1])),
    }
}
