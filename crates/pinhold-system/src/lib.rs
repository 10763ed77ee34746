//! pinhold's one seam to the operating system.
//!
//! Whatever differs between Linux, macOS and Windows lives here, so no other crate needs a
//! `cfg` for the platform.

mod address;
pub mod desktop;
mod environment;
mod error;
mod files;
mod folders;
pub mod http;
pub mod keyring;
mod lock;
pub mod process;
mod shell;
pub mod signal;
pub mod tls;

pub use address::{is_loopback, is_public};
pub use environment::{
    HOME_VARIABLE, base_environment, find_program, network_variables, random_bytes, user_name,
};
pub use error::Error;
pub use files::{
    create_private, create_private_dir, decode_text, read_text, rewrite_text, write_atomic,
    write_private,
};
pub use folders::{app_settings_dir, canonical, config_dir, data_dir, home_dir};
pub use lock::FileLock;
pub use shell::quoted;
