//! Finding things on a BMC by its links alone.

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use sideband_client::{AT_ONCE, ClientError, Redfish};

use super::text;

#[derive(Clone, Copy)]
pub(super) struct Tree<'a> {
    pub(super) client: &'a Redfish,
    pub(super) root: &'a Value,
}

pub(super) fn uri(resource: &Value) -> &str {
    text(resource, "@odata.id").unwrap_or_default()
}

pub(super) fn id(resource: &Value) -> &str {
    text(resource, "Id")
        .or_else(|| uri(resource).trim_end_matches('/').rsplit('/').next())
        .unwrap_or_default()
}

/// In the order of `work`.
pub(super) async fn all<T>(
    work: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    stream::iter(work).buffered(AT_ONCE).try_collect().await
}

/// The one that `name` is the ID or URI of. `what` says what they all have in common.
pub(super) fn choose<'a, T>(
    among: &'a [T],
    name: &str,
    what: &str,
    resource: impl Fn(&T) -> &Value,
) -> Result<&'a T> {
    let is_named = |it: &&T| {
        id(resource(it)).eq_ignore_ascii_case(name)
            || uri(resource(it)).trim_end_matches('/') == name.trim_end_matches('/')
    };
    match among.iter().filter(is_named).collect::<Vec<_>>().as_slice() {
        [only] => Ok(*only),
        [] if among.is_empty() => bail!("this BMC has nothing that {what}"),
        [] => {
            let ids: Vec<_> = among.iter().map(|it| id(resource(it))).collect();
            bail!("nothing called {name} {what}. Give one of: {}", ids.join(", "))
        }
        several => {
            let uris: Vec<_> = several.iter().map(|it| uri(resource(it))).collect();
            bail!("several things are called {name}. Give one of: {}", uris.join(", "))
        }
    }
}

impl Tree<'_> {
    /// Null if there is no link, or it leads to nothing that this account may read, as some do on most BMCs.
    pub(super) async fn follow(self, link: Option<&Value>) -> Result<Value> {
        Ok(self.if_readable(link).await?)
    }

    async fn if_readable(self, link: Option<&Value>) -> Result<Value, ClientError> {
        match self.client.follow(link).await {
            Err(ClientError::Refused { status, .. }) if status == 403 || status == 404 => Ok(Value::Null),
            answer => Ok(answer?.unwrap_or_default()),
        }
    }

    /// Each member in full, of every page. Only those that come as bare links cost a request each.
    pub(super) async fn members(self, link: Option<&Value>) -> Result<Vec<Value>> {
        let in_full = |member: Value| async move {
            let is_link = member.as_object().is_some_and(|fields| fields.len() == 1);
            if is_link { self.if_readable(Some(&member)).await } else { Ok(member) }
        };
        Ok(self.client.members_from(self.first_page(link).await?, in_full).await?)
    }

    async fn first_page(self, link: Option<&Value>) -> Result<Value> {
        let can_expand =
            self.root.pointer("/ProtocolFeaturesSupported/ExpandQuery/NoLinks") == Some(&true.into());
        if let Some(link) = link.filter(|_| can_expand) {
            // A service that can expand may still decline to, for any one collection.
            match self.client.get(&format!("{}?$expand=.", uri(link))).await {
                Err(ClientError::Refused { status, .. }) if status != 401 => {}
                answer => return Ok(answer?),
            }
        }
        self.follow(link).await
    }

    /// The members of one of the root's collections, such as `Chassis`.
    pub(super) async fn top(self, collection: &str) -> Result<Vec<Value>> {
        self.members(self.root.get(collection)).await
    }

    /// The members of the same collection of each of `owners`.
    pub(super) async fn below(self, owners: &[Value], collection: &str) -> Result<Vec<Value>> {
        Ok(all(owners.iter().map(|owner| self.members(owner.get(collection)))).await?.concat())
    }
}
