//! What the rules need of a Redfish service.

use std::time::Duration;

use serde_json::Value;
use sideband_client::{ClientError, Redfish};
use tokio::time::{sleep, timeout};

const GET_LIMIT: Duration = Duration::from_secs(20);
/// With the task that it may start.
const POST_LIMIT: Duration = Duration::from_secs(60);
const TASK_POLL: Duration = Duration::from_millis(250);
const MAX_TROUBLE_CHARACTERS: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    #[error("{0}")]
    Silent(String),
    /// It answered, with an error or with what is not JSON.
    #[error("{0}")]
    Refused(String),
    /// There is no such resource.
    #[error("{0}")]
    Missing(String),
    /// The account may not do this, which says nothing of the service.
    #[error("{0}")]
    Forbidden(String),
}

/// Each call ends in bounded time.
pub trait Service {
    fn get(&self, uri: &str) -> impl Future<Output = Result<Value, Trouble>>;

    /// An action's result, once any task has ended.
    fn post(&self, uri: &str, parameters: &Value) -> impl Future<Output = Result<Value, Trouble>>;
}

impl Service for Redfish {
    async fn get(&self, uri: &str) -> Result<Value, Trouble> {
        within(GET_LIMIT, Redfish::get(self, uri)).await
    }

    async fn post(&self, uri: &str, parameters: &Value) -> Result<Value, Trouble> {
        let action = async {
            let answer = Redfish::post(self, uri, parameters).await?;
            let Some(monitor) = answer.location.filter(|_| answer.status == 202) else {
                return Ok(answer.body);
            };
            loop {
                sleep(TASK_POLL).await;
                let body = Redfish::get(self, &monitor).await?;
                let state = body.get("TaskState").and_then(Value::as_str);
                let has_ended = ["Completed", "Exception", "Killed", "Cancelled"].map(Some).contains(&state);
                if !body.is_null() && (state.is_none() || has_ended) {
                    return Ok(body);
                }
            }
        };
        within(POST_LIMIT, action).await
    }
}

async fn within(
    limit: Duration,
    call: impl Future<Output = Result<Value, ClientError>>,
) -> Result<Value, Trouble> {
    let late = |_| Trouble::Silent(format!("no whole answer within {} s", limit.as_secs()));
    timeout(limit, call).await.map_err(late)?.map_err(|error| match &error {
        ClientError::Unreachable { .. } => Trouble::Silent(brief(&error)),
        ClientError::Refused { status, .. } if [401, 403].contains(&status.as_u16()) => {
            Trouble::Forbidden(brief(&error))
        }
        ClientError::Refused { status, .. } if status.as_u16() == 404 => Trouble::Missing(brief(&error)),
        _ => Trouble::Refused(brief(&error)),
    })
}

/// The service's own message is in it, and one is kept for each resource.
fn brief(error: &ClientError) -> String {
    error.to_string().chars().take(MAX_TROUBLE_CHARACTERS).collect()
}
