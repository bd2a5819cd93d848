//! The client, the mirror and a host's BMC, before other machines that go past their limits.

#![cfg(test)]

mod aggregation;
mod client;
mod host;
mod mirror;
mod snmp;
mod stand_in;
