//! A scripted model server on loopback, for the demo and the tests.
