//! Settings files: layers, checks and trust.
