//! Tests that drive the built program against a scripted model.

// In a test, a panic is the report.
#![allow(clippy::unwrap_used)]

mod away;
mod backlog;
mod board;
mod commands;
mod compaction;
mod crash;
mod delivery;
mod demo;
mod disasters;
mod editor;
mod events;
mod extend;
mod guard;
mod habits;
mod hooks;
mod hub;
mod imports;
mod jobs;
mod landing;
mod limits;
mod loopholes;
mod moving_in;
mod night;
mod programs;
mod providers;
mod recovery;
mod rig;
mod sandbox;
mod schedules;
mod soak;
mod starting;
mod stored;
mod team;
mod terminal;
mod tools;
mod undo;
mod unreadable;
