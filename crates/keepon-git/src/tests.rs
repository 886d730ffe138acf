//! Tests on scratch repositories.
