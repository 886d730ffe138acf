//! The SQLite store: every change of state is one named transaction.
