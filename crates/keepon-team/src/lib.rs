//! The host: board, clock, mail, protocols and landing.
