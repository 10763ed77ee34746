//! The native sandbox: three processes, each inside the one before.
//!
//! The first enters new namespaces and hands a listener in their empty network to the proxy. The
//! second is the first process there: it builds the file system, gives up every privilege, and
//! starts the third, the server. When the server ends, so does all that it started.

mod filter;
mod root;
mod rules;
mod sys;

use std::io;
use std::net::TcpListener;
use std::process::Command;

use rustix::process::{self, DumpableBehavior, Signal, WaitOptions, WaitStatus};

use crate::{Channel, Error, Native, Spec, plan};

pub fn run(spec: &Spec, native: &Native) -> Result<i32, Error> {
    let channel = Channel::inherited(spec);
    // If the server exhausts the machine's memory, the kernel then ends it before anything else.
    _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    enter_namespaces().map_err(|error| {
        Error::Unenforceable(format!(
            "it refuses user namespaces ({error}); allow them (the sysctls \
             user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or the \
             container's seccomp profile), or remove the `sandbox` table"
        ))
    })?;
    if let Some(channel) = &channel {
        channel.hand_over(TcpListener::bind(plan::PROXY)?)?;
    }
    let Some(first) = sys::fork()? else {
        drop(channel);
        return supervise(spec, native);
    };
    // The gateway signals the whole group. If that ended us, it would cut the server's exit short.
    sys::ignore_termination();
    wait_for(first.as_raw_pid())
}

fn enter_namespaces() -> io::Result<()> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    sys::unshare()?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    sys::raise_loopback()
}

fn supervise(spec: &Spec, native: &Native) -> Result<i32, Error> {
    let failed = |step: &str, error: &dyn std::fmt::Display| {
        Error::Unenforceable(format!(
            "{step} ({error}); use Linux 5.13 or later with Landlock and seccomp switched on, or \
             remove the `sandbox` table"
        ))
    };
    process::set_parent_process_death_signal(Some(Signal::KILL)).map_err(io::Error::from)?;
    root::enter(native).map_err(|error| failed("its file system cannot be built", &error))?;
    rules::enforce(native).map_err(|error| failed("Landlock cannot be used", &error))?;
    drop_privileges().map_err(|error| failed("privileges cannot be dropped", &error))?;
    filter::enforce().map_err(|error| failed("seccomp cannot be used", &error))?;

    let mut server = Command::new(&native.program);
    server.args(&spec.args).env_clear().envs(&spec.env);
    let server = server.current_dir(&native.cwd).spawn().map_err(|error| {
        io::Error::other(format!(
            "{} does not start in it ({error}); add what it is installed in to `read`",
            native.program.display()
        ))
    })?;
    wait_for(server.id().cast_signed())
}

fn drop_privileges() -> io::Result<()> {
    use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

    sys::close_inherited_on_exec()?;
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // With this, not even root regains a capability by starting a program.
    set_no_new_privs(true)?;
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    Ok(set_capabilities(None, none)?)
}

/// Reaps children until that one ends, and gives its status as a shell would.
fn wait_for(child: i32) -> Result<i32, Error> {
    let code = |status: WaitStatus| {
        let signal = status.terminating_signal().unwrap_or_default();
        status.exit_status().unwrap_or(128 + signal)
    };
    loop {
        match rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty())) {
            Ok(Some((ended, status))) if ended.as_raw_pid() == child => return Ok(code(status)),
            Ok(_) => {}
            Err(error) => return Err(Error::Io(error.into())),
        }
    }
}
