//! The report of a session, as text and as one HTML page.
