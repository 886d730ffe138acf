//! Instruction files, skills, commands, agent roles and memory notes.
