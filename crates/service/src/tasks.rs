//! Work that outlasts its request. The record of it outlasts a restart too.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sideband_store::{Document, Store, StoreError};

use crate::{Kept, Notice, Privilege};

/// Beyond this, the oldest finished task makes room.
pub const MAX_TASKS: usize = 64;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    pub name: String,
    pub owner: String,
    /// What it took to start the task, and so what it takes to read its result.
    pub privilege: Privilege,
    pub method: String,
    pub target: String,
    pub state: TaskState,
    pub started: Option<SystemTime>,
    pub ended: Option<SystemTime>,
    #[serde(default)]
    pub percent: u8,
    pub notices: Vec<Notice>,
    /// What the task made.
    pub location: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Running,
    Completed,
    /// With the HTTP status that the request would have got.
    Failed(u16),
    /// It was running when the daemon stopped.
    Interrupted,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct TasksFile {
    last_id: u64,
    tasks: BTreeMap<u64, Task>,
}

impl Document for TasksFile {
    const NAME: &'static str = "tasks.json";
    const VERSION: u32 = 1;
}

pub struct Tasks(Kept<TasksFile>);

impl Tasks {
    pub(crate) fn open(store: &Store) -> Result<Self, StoreError> {
        let mut file: TasksFile = store.load()?.unwrap_or_default();
        for task in file.tasks.values_mut().filter(|task| task.state == TaskState::Running) {
            task.state = TaskState::Interrupted;
        }
        Ok(Self(Kept::holding(store, file)))
    }

    /// Oldest first. No ID is used twice.
    pub fn ids(&self) -> Vec<u64> {
        self.0.get().tasks.keys().copied().collect()
    }

    pub fn get(&self, id: u64) -> Option<Task> {
        self.0.get().tasks.get(&id).cloned()
    }

    /// Whether no task could make room. Work that nothing else bounds must then be refused.
    pub fn is_full(&self) -> bool {
        self.0.get().tasks.values().filter(|task| task.state == TaskState::Running).count() >= MAX_TASKS
    }

    pub async fn add(&self, task: Task) -> u64 {
        let add = |file: &mut TasksFile| {
            let mut excess = (file.tasks.len() + 1).saturating_sub(MAX_TASKS);
            file.tasks.retain(|_, task| {
                let goes = excess > 0 && task.state != TaskState::Running;
                excess -= usize::from(goes);
                !goes
            });
            file.last_id = file.last_id.saturating_add(1);
            file.tasks.insert(file.last_id, task);
            file.last_id
        };
        self.0.record(add).await
    }

    /// Progress is not worth a write. It reaches the flash with the next change.
    pub async fn set_progress(&self, id: u64, percent: u8) {
        self.0.amend(|file| file.tasks.get_mut(&id).map(|task| task.percent = percent.min(100))).await;
    }

    /// [`Tasks::set_progress`], with messages that take the place of the earlier ones.
    pub async fn tell(&self, id: u64, percent: u8, notices: Vec<Notice>) {
        if self
            .0
            .get()
            .tasks
            .get(&id)
            .is_some_and(|task| (task.percent, &task.notices) != (percent, &notices))
        {
            self.0
                .amend(|file| {
                    file.tasks.get_mut(&id).map(|task| (task.percent, task.notices) = (percent, notices))
                })
                .await;
        }
    }

    /// For work that goes on after a restart.
    pub async fn resume(&self, id: u64) {
        self.0.amend(|file| file.tasks.get_mut(&id).map(|task| task.state = TaskState::Running)).await;
    }

    pub async fn update(&self, id: u64, change: impl FnOnce(&mut Task)) {
        self.0.record(|file| file.tasks.get_mut(&id).map(change)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(state: TaskState) -> Task {
        Task {
            name: "Reset".into(),
            owner: "admin".into(),
            privilege: Privilege::Login,
            method: "POST".into(),
            target: "/".into(),
            state,
            started: None,
            ended: None,
            percent: 0,
            notices: Vec::new(),
            location: None,
        }
    }

    #[tokio::test]
    async fn finished_tasks_make_room_and_a_restart_interrupts_a_running_one() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        let tasks = Tasks::open(&store).unwrap();
        let running = tasks.add(task(TaskState::Running)).await;
        for _ in 0..MAX_TASKS {
            tasks.add(task(TaskState::Completed)).await;
        }
        tasks.set_progress(running, 40).await;
        assert_eq!(tasks.get(running).unwrap().percent, 40);

        let tasks = Tasks::open(&store).unwrap();
        assert_eq!(tasks.ids(), Vec::from_iter([1].into_iter().chain(3..=MAX_TASKS as u64 + 1)));
        let cut = tasks.get(running).unwrap();
        assert_eq!((cut.state, cut.percent), (TaskState::Interrupted, 0));
        tasks.resume(running).await;
        assert_eq!(tasks.get(running).unwrap().state, TaskState::Running);
        for _ in 1..MAX_TASKS {
            assert!(!tasks.is_full());
            tasks.add(task(TaskState::Running)).await;
        }
        assert!(tasks.is_full());
    }
}
