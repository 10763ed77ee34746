//! Recognises this machine, and the ports on it where some pinhold listens.

use std::collections::HashSet;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};

pub fn is_this_machine(address: SocketAddr) -> bool {
    let ip = address.ip();
    let any: IpAddr = match ip {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    // Connecting a UDP socket sends nothing. It picks a route, which to an address of our own
    // starts from that address.
    let source = || {
        let socket = UdpSocket::bind((any, 0))?;
        socket.connect(address)?;
        socket.local_addr()
    };
    ip.is_loopback() || ip.is_unspecified() || source().is_ok_and(|source| source.ip() == ip)
}

/// Asks the kernel, since `--listen`, a dashboard and a login all choose ports of their own. Where
/// it cannot be asked, the answer is yes.
pub fn pinhold_may_listen_on(port: u16) -> bool {
    let (Some(sockets), Ok(processes)) = (listening_on(port), fs::read_dir("/proc")) else {
        return true;
    };
    let name = |process: &Path| fs::read(process.join("comm")).unwrap_or_default();
    let ours = name(Path::new("/proc/self"));
    let holds_one = |process: PathBuf| {
        let open = fs::read_dir(process.join("fd")).into_iter().flatten();
        let mut targets = open.filter_map(|entry| entry.ok()?.path().read_link().ok());
        targets.any(|target| sockets.contains(&target))
    };
    !sockets.is_empty()
        && processes
            .filter_map(|entry| Some(entry.ok()?.path()))
            .filter(|process| [&ours[..], b"pinhold\n"].contains(&&name(process)[..]))
            .any(holds_one)
}

/// The sockets, as they are named in a process's `fd` folder.
fn listening_on(port: u16) -> Option<HashSet<PathBuf>> {
    const LISTEN: &str = "0A";
    let mut table = fs::read_to_string("/proc/net/tcp").ok()?;
    table += &fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    let port = format!(":{port:04X}");
    let socket = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN, _, _, _, _, _, inode, ..] if local.ends_with(&port) => {
            Some(format!("socket:[{inode}]").into())
        }
        _ => None,
    };
    Some(table.lines().filter_map(socket).collect())
}
