//! Every member of a collection, however it is paged.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use sideband_model::weight::weight_of_tree;

use crate::{ClientError, Redfish};

/// Requests under way at a time. A BMC is small.
pub const AT_ONCE: usize = 4;
const MAX_PAGES: usize = 1000;
/// Of all the members.
const MAX_COLLECTION_BYTES: usize = 64 << 20;

impl Redfish {
    /// Each member in full, of the collection that `link` leads to. This needs no `$expand`.
    pub async fn members(&self, link: Option<&Value>) -> Result<Vec<Value>, ClientError> {
        let first = self.follow(link).await?.unwrap_or_default();
        self.members_from(
            first,
            |member| async move { Ok(self.follow(Some(&member)).await?.unwrap_or_default()) },
        )
        .await
    }

    /// What `in_full` makes of each member of `page` and of the pages after it, in order. Nulls are left out.
    pub async fn members_from<F: Future<Output = Result<Value, ClientError>>>(
        &self,
        mut page: Value,
        in_full: impl Fn(Value) -> F,
    ) -> Result<Vec<Value>, ClientError> {
        let text = |page: &Value, key: &str| Some(page.get(key)?.as_str()?.to_owned());
        let request = format!("GET {}", text(&page, "@odata.id").unwrap_or_default());
        let too_large = |problem| ClientError::Malformed { request: request.clone(), problem };
        let (mut members, mut bytes, mut later_pages) = (Vec::new(), 0, BTreeSet::new());
        loop {
            // A clone has none of the spare room that parsing leaves.
            let listed = page.get("Members").and_then(Value::as_array).into_iter().flatten().cloned();
            let mut found = stream::iter(listed.map(&in_full)).buffered(AT_ONCE);
            while let Some(member) = found.try_next().await? {
                bytes += weight_of_tree("", &member);
                if bytes > MAX_COLLECTION_BYTES {
                    return Err(too_large(format!("holds more than {} MiB", MAX_COLLECTION_BYTES >> 20)));
                }
                members.extend(Some(member).filter(|member| !member.is_null()));
            }
            drop(found);
            let next = text(&std::mem::take(&mut page), "Members@odata.nextLink");
            let Some(next) = next.filter(|next| later_pages.insert(next.clone())) else { return Ok(members) };
            if later_pages.len() >= MAX_PAGES {
                return Err(too_large(format!("has more than {MAX_PAGES} pages")));
            }
            page = self.get(&next).await?;
        }
    }
}
