//! The one agent loop, with its recovery and compaction.
