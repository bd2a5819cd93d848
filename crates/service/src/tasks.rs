//! Work that outlasts its request. The record of it outlasts a restart too.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sideband_store::{Document, MAX_FILE_BYTES, Store, StoreError};

use crate::{Kept, Notice, Privilege};

/// Beyond this, the oldest finished task makes room.
pub const MAX_TASKS: usize = 64;
/// Of all tasks' messages. It leaves half of a stored file for the rest.
const MAX_MESSAGE_BYTES: usize = MAX_FILE_BYTES / 2;
const FAILURES_KEPT: usize = 4;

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

impl Task {
    pub fn keep_first_failures(&mut self) {
        self.notices.retain(|notice| notice.severity != "OK");
        self.notices.truncate(FAILURES_KEPT);
    }

    fn message_bytes(&self) -> usize {
        self.notices.iter().map(Notice::stored_size).sum()
    }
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

impl TasksFile {
    fn change(&mut self, id: u64, change: impl FnOnce(&mut Task)) {
        if let Some(task) = self.tasks.get_mut(&id) {
            change(task);
        }
        self.shed_messages();
    }

    /// A file that is too large would not be saved, and a restart would lose the running tasks.
    fn shed_messages(&mut self) {
        let mut total: usize = self.tasks.values().map(Task::message_bytes).sum();
        for shed in [Task::keep_first_failures, |task: &mut Task| task.notices.clear()] {
            for task in self.tasks.values_mut() {
                if total <= MAX_MESSAGE_BYTES {
                    return;
                }
                total -= task.message_bytes();
                shed(task);
                total += task.message_bytes();
            }
        }
    }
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
                .amend(|file| file.change(id, |task| (task.percent, task.notices) = (percent, notices)))
                .await;
        }
    }

    /// For work that goes on after a restart.
    pub async fn resume(&self, id: u64) {
        self.0.amend(|file| file.tasks.get_mut(&id).map(|task| task.state = TaskState::Running)).await;
    }

    pub async fn update(&self, id: u64, change: impl FnOnce(&mut Task)) {
        self.0.record(|file| file.change(id, change)).await;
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

    #[tokio::test]
    async fn messages_beyond_512_kib_go_from_the_oldest_tasks_and_the_file_is_still_saved() {
        let notice = |severity: &str, text: &str| Notice {
            id: "Update.1.0.Any".into(),
            severity: severity.into(),
            text: text.into(),
            arguments: vec![text.into(); 8],
            resolution: None,
        };
        // What the oldest of 16 tasks keeps: its first failures, or nothing where those of all are too much.
        for (text, oldest_keeps) in [("a".repeat(100), 4), ("\u{1}".repeat(400), 0)] {
            let folder = tempfile::tempdir().unwrap();
            let store = Store::open(&folder).unwrap();
            let tasks = Tasks::open(&store).unwrap();
            let told = Vec::from_iter(["OK", "Critical"].repeat(32).iter().map(|it| notice(it, &text)));
            for _ in 0..16 {
                let id = tasks.add(task(TaskState::Running)).await;
                tasks.tell(id, 100, told.clone()).await;
            }
            tasks.update(16, |task| task.state = TaskState::Completed).await;

            let tasks = Tasks::open(&store).unwrap();
            let (oldest, newest) = (tasks.get(1).unwrap(), tasks.get(16).unwrap());
            assert_eq!(oldest.notices, vec![notice("Critical", &text); oldest_keeps]);
            assert_eq!(newest.state, TaskState::Completed);
            assert_eq!(newest.notices.len(), if oldest_keeps == 0 { 4 } else { 64 });
            assert!(store.read(TasksFile::NAME).unwrap().unwrap().len() < MAX_MESSAGE_BYTES + (16 << 10));
        }
    }
}
