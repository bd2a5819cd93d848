//! What a handler of PATCH, POST or DELETE is given, and what it answers.
//!
//! A handler runs to its end even if the client hangs up, and its outcome goes to the audit log.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::Method;
use serde_json::Value;
use sideband_service::{Caller, Privilege};

use crate::body::Body;
use crate::failure::Failure;
use crate::request::Upload;
use crate::resources::{Site, View, tasks};

/// Work that takes longer becomes a task.
pub(crate) const TASK_AFTER: Duration = Duration::from_secs(2);

pub(crate) type Outcome = Result<Reply, Failure>;

#[derive(Debug, Clone)]
pub(crate) enum Reply {
    /// 200. A PATCH gets the resource as it now is, and anything else the message `Success`.
    Done,
    /// 200, with an action's results.
    Json(Value),
    /// 201, with the resource at this URI.
    Created(String),
    /// 202. [`Call::finish_or_task`] gives this.
    Task(u64),
}

pub(crate) struct Call {
    pub(crate) site: Arc<Site>,
    pub(crate) caller: Caller,
    pub(crate) client: IpAddr,
    pub(crate) method: Method,
    pub(crate) uri: String,
    /// What the route asked of the caller.
    pub(crate) privilege: Privilege,
    pub(crate) body: Body,
    /// In place of `body`, for a route that asked for it.
    pub(crate) upload: Option<Upload>,
}

impl Call {
    pub(crate) fn view(&self) -> View<'_> {
        self.site.view(Some(&self.caller))
    }

    /// The account and its address, for a log.
    pub(crate) fn by(&self) -> (String, String) {
        (self.caller.user.to_string(), self.client.to_string())
    }

    /// The outcome of `work` if it comes within 2 s. Otherwise 202, with a task called `name` that will hold it.
    pub(crate) async fn finish_or_task(
        &self,
        name: &str,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> Outcome {
        let mut work = Box::pin(self.site.spawn(work));
        match tokio::time::timeout(TASK_AFTER, &mut work).await {
            Ok(outcome) => outcome,
            Err(_) => {
                let id = tasks::begin(self, name).await;
                tasks::follow(&self.site, id, work);
                Ok(Reply::Task(id))
            }
        }
    }
}
