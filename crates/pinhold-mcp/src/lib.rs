//! The MCP wire: JSON-RPC, both protocol eras and the transports.
