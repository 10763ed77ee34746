//! OAuth from pinhold to remote MCP servers.
