//! What an agent may do without asking.
