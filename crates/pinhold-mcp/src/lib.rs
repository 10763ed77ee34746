//! The MCP wire: JSON-RPC, both protocol eras and the transports. It knows nothing of pins.
//!
//! [`server`] faces clients and [`upstream`] faces servers. Each hides its peer's era as far as it
//! can, so that the code between them is written once. A message is checked once, as it arrives;
//! what leaves is a fresh envelope around the bytes that were checked.

mod backlog;
pub mod bridge;
mod collect;
mod error;
pub mod lines;
mod message;
pub mod mirror;
mod payload;
mod protocol;
mod salvage;
pub mod server;
pub mod sse;
pub mod upstream;

pub use error::{RpcError, code};
pub use message::{Invalid, Message, Shape};
pub use payload::{Edit, NOTHING, Payload};
pub use protocol::{Capabilities, Era, Limits, LogLevel, MODERN_VERSION, meta};
