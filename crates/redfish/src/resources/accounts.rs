//! The account service, its accounts and the three roles.

use std::ops::RangeInclusive;

use serde_json::Value;
use sideband_service::Privilege::ConfigureUsers;
use sideband_service::{AccountChange, LoginPolicy, MAX_PASSWORD_BYTES, Role, SecretsChange};

use super::{View, protocols};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::router::Access::OwnerOr;
use crate::router::Router;
use crate::schema::{self, link, merge};

const ACCOUNT_SERVICE: &str = "/redfish/v1/AccountService";
const ACCOUNTS: &str = "/redfish/v1/AccountService/Accounts";
const ROLES: &str = "/redfish/v1/AccountService/Roles";
const SECONDS: RangeInclusive<u32> = 1..=86_400;

pub(super) fn routes(router: &mut Router) {
    router.fixed(ACCOUNT_SERVICE, service).patch(ConfigureUsers, set_policy).linked();
    router
        .fixed(ACCOUNTS, |view| {
            schema::MANAGER_ACCOUNT.collection(
                ACCOUNTS,
                "Accounts",
                view.site.service.accounts().names().iter().map(|user| uri(user)),
            )
        })
        .post(ConfigureUsers, create)
        .linked();
    router
        .at(&uri("{}"), |view, [user]| account(view, user))
        .owned_by(|_, [user]| Some(user.into()))
        .readable_by(OwnerOr(ConfigureUsers))
        .patch(OwnerOr(ConfigureUsers), change)
        .delete(ConfigureUsers, remove);
    router
        .fixed(ROLES, |_| {
            schema::ROLE.collection(ROLES, "Roles", Role::ALL.map(|role| role_uri(role.name())))
        })
        .linked();
    router.at(&role_uri("{}"), |_, [name]| Role::named(name).map(role));
}

pub(crate) fn uri(user: &str) -> String {
    format!("{ACCOUNTS}/{user}")
}

fn role_uri(name: &str) -> String {
    format!("{ROLES}/{name}")
}

fn service(view: &View) -> Value {
    let policy = view.site.service.accounts().policy();
    let properties = json!({
        "ServiceEnabled": true,
        "Status": {"State": "Enabled", "Health": "OK"},
        "HTTPBasicAuth": "Enabled",
        "SupportedAccountTypes": protocols::account_types(view.site),
        "MinPasswordLength": policy.min_password_length,
        "MaxPasswordLength": MAX_PASSWORD_BYTES,
        "AccountLockoutThreshold": policy.lockout_threshold,
        "AccountLockoutDuration": policy.lockout_seconds,
        "AccountLockoutCounterResetAfter": policy.forget_seconds,
        "AccountLockoutCounterResetEnabled": true,
    });
    schema::ACCOUNT_SERVICE.resource(ACCOUNT_SERVICE, "Account Service", properties)
}

async fn set_policy(mut call: Call, []: [String; 0]) -> Outcome {
    const DURATION: &str = "AccountLockoutDuration";
    const RESET_AFTER: &str = "AccountLockoutCounterResetAfter";
    let threshold = call.body.within("AccountLockoutThreshold", 0..=1000)?;
    let (duration, reset_after) =
        (call.body.within(DURATION, SECONDS)?, call.body.within(RESET_AFTER, SECONDS)?);
    let min_length = call.body.within("MinPasswordLength", 8..=64)?;
    call.body.finish()?;
    let change = |policy: &mut LoginPolicy| {
        policy.lockout_threshold = threshold.unwrap_or(policy.lockout_threshold);
        policy.min_password_length = min_length.unwrap_or(policy.min_password_length);
        // The schema wants the lock to last at least as long as the count. The one that is not given follows.
        policy.lockout_seconds = duration.unwrap_or(policy.lockout_seconds.max(reset_after.unwrap_or(0)));
        policy.forget_seconds = reset_after.unwrap_or(policy.forget_seconds.min(policy.lockout_seconds));
        if policy.forget_seconds > policy.lockout_seconds {
            return Err(Failure::bad_request(&messages::PROPERTY_CONFLICT, &[RESET_AFTER, DURATION])
                .with_detail("It cannot be the longer of the two."));
        }
        Ok(())
    };
    call.site.service.accounts().change_policy(change).await?;
    Ok(Reply::Done)
}

fn account(view: &View, user: &str) -> Option<Value> {
    let account = view.site.service.accounts().get(user)?;
    let properties = json!({
        "@odata.etag": account.password_revision,
        "UserName": user,
        "Password": null,
        "RoleId": account.role,
        "Enabled": account.enabled,
        "Locked": account.locked,
        "PasswordChangeRequired": account.must_change_password,
        "Links": {"Role": link(role_uri(&account.role))},
    });
    Some(schema::MANAGER_ACCOUNT.resource(
        &uri(user),
        "Account",
        merge(properties, protocols::of_account(&account)),
    ))
}

fn role(role: Role) -> Value {
    let properties = json!({"RoleId": role.name(), "IsPredefined": true, "AssignedPrivileges": role.privileges(), "OemPrivileges": []});
    schema::ROLE.resource(&role_uri(role.name()), role.name(), properties)
}

fn read_change(call: &mut Call, user: &str) -> Result<AccountChange, Failure> {
    let body = &mut call.body;
    let secrets = protocols::read_secrets(&call.site, body, call.site.service.accounts().get(user))?;
    let locked = body.optional("Locked")?;
    if locked == Some(true) {
        return Err(body
            .not_in_list("Locked")
            .with_detail("Only failed logins lock an account. Set Enabled to false."));
    }
    Ok(AccountChange {
        password: body.optional("Password")?,
        role: body.choice("RoleId", &Role::ALL.map(|role| (role.name(), role)))?,
        enabled: body.optional("Enabled")?,
        must_change_password: body.optional("PasswordChangeRequired")?,
        unlock: locked.is_some(),
        secrets,
    })
}

async fn create(mut call: Call, []: [String; 0]) -> Outcome {
    let user: String = call.body.required("UserName")?;
    let mut change = read_change(&mut call, &user)?;
    let password = change.password.take().ok_or_else(|| call.body.missing("Password"))?;
    let role = change.role.ok_or_else(|| call.body.missing("RoleId"))?;
    call.body.finish()?;
    call.site.service.accounts().create(&user, role, &password, change).await?;
    Ok(Reply::Created(uri(&user)))
}

async fn change(mut call: Call, [user]: [String; 1]) -> Outcome {
    let change = read_change(&mut call, &user)?;
    let is_only_password = matches!(
        change,
        AccountChange { role: None, enabled: None, must_change_password: None, unlock: false, .. }
    ) && change.secrets == SecretsChange::default();
    if !is_only_password && (call.caller.must_change_password || !call.caller.may(ConfigureUsers)) {
        return Err(Failure::forbidden().with_detail("Only Password can be changed."));
    }
    call.body.finish()?;
    call.site.service.accounts().change(&user, change, &call.caller).await?;
    Ok(Reply::Done)
}

async fn remove(call: Call, [user]: [String; 1]) -> Outcome {
    call.site.service.accounts().remove(&user).await?;
    Ok(Reply::Done)
}
