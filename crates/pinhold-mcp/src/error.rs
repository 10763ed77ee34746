//! JSON-RPC errors on their way to a peer.

use crate::{Invalid, Payload};

pub mod code {
    pub const PARSE: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    /// Handshake era only; 2026-07-28 uses [`INVALID_PARAMS`].
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    /// 2026-07-28 keeps these for itself, and forbids those that it does not define, such as the
    /// -32042 with which 2025-11-25 asks for a URL elicitation.
    pub const RESERVED: std::ops::RangeInclusive<i64> = -32099..=-32020;
}

#[derive(Clone, Debug)]
pub struct RpcError {
    pub code: i64,
    /// The whole `error` object.
    pub body: Payload,
}

impl RpcError {
    pub fn new(code: i64, message: impl AsRef<str>) -> RpcError {
        RpcError::with_data(code, message, None)
    }

    pub fn with_data(
        code: i64,
        message: impl AsRef<str>,
        data: impl Into<Option<Payload>>,
    ) -> RpcError {
        let members = [
            ("code", Payload::number(code)),
            ("message", Payload::string(message.as_ref())),
        ];
        let data = data.into().map(|data| ("data", data));
        RpcError {
            code,
            body: Payload::object(members.into_iter().chain(data)),
        }
    }

    pub fn invalid_params(message: impl AsRef<str>) -> RpcError {
        RpcError::new(code::INVALID_PARAMS, message)
    }

    pub fn internal(message: impl AsRef<str>) -> RpcError {
        RpcError::new(code::INTERNAL, message)
    }

    pub fn method_not_found() -> RpcError {
        RpcError::new(code::METHOD_NOT_FOUND, "Method not found")
    }
}

impl From<&Invalid> for RpcError {
    fn from(invalid: &Invalid) -> RpcError {
        let code = match invalid {
            Invalid::Json(_) => code::PARSE,
            _ => code::INVALID_REQUEST,
        };
        RpcError::new(code, invalid.to_string())
    }
}
