//! The hardware's Redfish resources, from `sideband run` down to the simulated devices.

#![cfg(test)]

mod aggregation;
mod amc_mctp;
mod attestation;
mod board;
mod client;
mod conformance;
mod control;
mod ctam;
mod rig;
mod service;
mod tree;
mod update;
mod updating;
