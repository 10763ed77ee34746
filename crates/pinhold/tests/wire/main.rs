//! The gateway as its clients and servers see it. Tests named `case_…` come from situations
//! that broke other gateways.

mod bridging;
mod clients;
mod drift;
mod failures;
mod fidelity;
mod limits;
#[cfg(target_os = "linux")]
mod memory;
mod merged;
mod methods;
mod modes;
mod pairings;
mod processes;
mod quirks;
mod rig;
mod smuggling;
#[cfg(unix)]
mod stopping;
