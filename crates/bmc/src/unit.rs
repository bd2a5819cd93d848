//! What sets one unit apart from the others that run the same image.

use anyhow::Result;
use sideband_bmc::process;
use sideband_host::i2c::LinuxI2c;
use sideband_host::identity::Identity;
use sideband_model::platform::Platform;
use sideband_service::{ADMIN, Accounts, ServiceError, random_password};

/// Blank if the EEPROM cannot be read, since a BMC that does not start cannot be repaired.
pub(crate) fn identity(platform: &Platform) -> Identity {
    let Some(layout) = &platform.hardware.eeprom else { return Identity::default() };
    let identity = Identity::of_board(layout, &LinuxI2c::default()).unwrap_or_else(|error| {
        tracing::warn!("cannot read the board's EEPROM: {error}");
        Identity::default()
    });
    match &identity.chassis_id {
        Some(id) => tracing::info!("the chassis ID is {id:?}"),
        None if platform.other_skus.is_empty() => {}
        None => tracing::warn!("the EEPROM has no chassis ID"),
    }
    identity
}

pub(crate) async fn set_first_password(accounts: &Accounts, identity: &Identity) -> Result<()> {
    if let Some(chosen) = process::password_from_environment()? {
        return Ok(accounts.reset_admin(&chosen).await?);
    }
    if let Some(hash) = &identity.password_hash {
        match accounts.provision_admin(hash).await {
            Err(ServiceError::UnfitPassword) => {
                tracing::warn!("the password's hash in the EEPROM is damaged")
            }
            done => return Ok(done.map(|()| tracing::info!("{ADMIN} has the provisioned password"))?),
        }
    }
    let password = random_password()?;
    accounts.reset_admin(&password).await?;
    println!("The password of {ADMIN} is {password}. It is not shown again.");
    Ok(())
}
