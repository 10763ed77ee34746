//! Reads and rewrites the MCP settings of client apps.

pub mod package;
