//! The interactive terminal view.
