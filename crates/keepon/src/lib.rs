//! A coding agent, or a team of them, that can be left alone.
