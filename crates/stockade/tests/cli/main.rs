//! Tests of the public contract, through the real binary. `fixture` says how a case runs.
//!
//! A case that this host cannot run prints `SKIPPED:` and the reason. With
//! `STOCKADE_TEST_STRICT=1` it fails instead.

#![allow(clippy::unwrap_used)]

mod fixture;

mod agent_settings;
mod asking;
mod bad_input;
mod briefing;
mod caches;
mod checkpoints;
mod clean;
mod configs;
mod container;
mod descriptors;
mod desktop;
mod docs;
mod dotenv;
mod embedding;
mod environment;
mod events;
mod explain;
mod failures;
mod files;
mod gaps;
mod gateway;
mod git;
mod git_config;
mod git_sequences;
mod grants;
mod home;
mod hooks;
mod host_git;
mod hosts;
mod inspecting;
mod limits;
mod locked;
mod masking;
mod masking_terminal;
mod named;
mod offered;
mod orchestrators;
mod processes;
mod profiles;
mod programs;
mod projects;
mod protections;
mod root;
mod scale;
mod secrets;
mod selftest;
mod settings;
mod shadows;
mod share;
mod signing;
mod sockets;
mod sources;
mod ssh;
mod start;
mod status;
mod syscalls;
mod terminal;
mod toolchains;
mod trust;
mod unusual_hosts;
mod workspace;
