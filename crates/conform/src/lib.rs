//! One rule for each clause of *OCP GPU & Accelerator Management Interfaces*, on anyone's device.
//!
//! A [`Rule`] gathers [`Check`]s into [`Findings`], each with a verdict under both [`Profile`]s. A [`Run`] turns
//! those into the [`Report`]. Rules take their expectations from the specifications' text, so this crate never
//! uses the simulator or its responders.

mod device;
mod findings;
pub mod report;
mod rule;
mod run;
mod tally;
pub mod ubb;

pub use device::{
    Change, DEVICE_RULES, DeviceArgs, FruSource, Hook, Options, Switch, UpdateFile, judge_fru, judge_link,
};
pub use findings::{Check, Exchange, Findings, Measurement};
pub use rule::{Level, Profile, Rule, Verdict};
pub use run::{Progress, Report, RuleResult, Run};
