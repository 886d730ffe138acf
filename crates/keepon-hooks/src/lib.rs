//! Claude Code's hook format: matchers, payloads and decisions.
