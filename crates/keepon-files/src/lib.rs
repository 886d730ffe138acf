//! Reading, writing, editing and searching files for a model.
