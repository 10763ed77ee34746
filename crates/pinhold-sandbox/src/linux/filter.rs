//! The system calls that would lead past the namespaces, or open much of the kernel for nothing.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

const REFUSED: &[libc::c_long] = &[
    // The user's kernel keyring belongs to no namespace.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // A ring does its work unseen by this filter, and `clone3` hides its flags behind a pointer.
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    libc::SYS_clone3,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_pivot_root,
    libc::SYS_setns,
    libc::SYS_umount2,
    libc::SYS_unshare,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_pidfd_getfd,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_ptrace,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];

pub fn enforce() -> Result<(), seccompiler::Error> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};

    let rule = |conditions: &[(u8, SeccompCmpOp, i32)]| {
        let conditions = conditions.iter().cloned().map(|(argument, test, value)| {
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)
        });
        SeccompRule::new(conditions.collect::<Result<_, _>>()?)
    };
    let mut rules: BTreeMap<_, _> = REFUSED.iter().map(|&call| (call, Vec::new())).collect();
    let new_user = libc::CLONE_NEWUSER;
    rules.insert(
        libc::SYS_clone,
        vec![rule(&[(0, MaskedEq(new_user as u64), new_user)])?],
    );
    // Only these stay in the server's own network. A Unix socket could reach an agent or a daemon
    // through any granted folder, even a read-only one.
    let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    rules.insert(
        libc::SYS_socket,
        vec![rule(&families.map(|family| (0, Ne, family)))?],
    );
    // One of a pair of datagram sockets can still send to any path.
    let of_type = |kind| rule(&[(0, Eq, libc::AF_UNIX), (1, MaskedEq(0xf), kind)]);
    rules.insert(
        libc::SYS_socketpair,
        vec![
            of_type(libc::SOCK_DGRAM)?,
            of_type(libc::SOCK_RAW)?,
            rule(&[(0, Ne, libc::AF_UNIX)])?,
        ],
    );

    // "Not implemented" is the answer on which libraries fall back to an older call.
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    let machine = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, machine)?;
    let program = BpfProgram::try_from(filter)?;
    seccompiler::apply_filter(&[refuse_x32().to_vec(), program].concat())
}

/// The x32 interface has the same calls under other numbers, which all have this bit set.
fn refuse_x32() -> [sock_filter; 3] {
    const X32: u32 = 0x4000_0000;
    let step = |code: u32, skip_if_not, k| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_not,
        k,
    };
    let refusal = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
    [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32),
        step(libc::BPF_RET | libc::BPF_K, 0, refusal),
    ]
}
