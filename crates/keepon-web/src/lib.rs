//! Fetching a web page as Markdown.
