//! The shell, file, web, skill and MCP tools, and the guard around them.
