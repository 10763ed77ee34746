"""Runs pinhold as root and as an ordinary user, whichever of the two runs the tests."""

import dataclasses
import os
import shlex
import stat
import sys
from pathlib import Path

from support import Tools

NOBODY = 65534


def acting_as(user: str, tools: Tools, root: Path) -> Tools:
    """Tools whose `pinhold` runs as `user`, for a project in `root`."""
    if (user == "root") == (os.geteuid() == 0):
        return tools
    pinhold = shlex.quote(str(tools.pinhold))
    if user == "root":
        script = f'exec unshare --map-root-user {pinhold} "$@"'
    else:
        needed = [tools.pinhold.parent, tools.folder, Path(sys.base_prefix), root]
        steps = [
            f"chown -hR {NOBODY}:{NOBODY} {shlex.quote(str(root))}",
            *opened([path.resolve() for path in needed]),
            'cd "$PWD"',
            f'exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups {pinhold} "$@"',
        ]
        script = f'exec unshare --mount bash -ec {shlex.quote("; ".join(steps))} bash "$@"'
    wrapper = root / "pinhold"
    wrapper.write_text(f"#!/bin/sh\n{script}\n")
    wrapper.chmod(0o755)
    return dataclasses.replace(tools, pinhold=wrapper)


def opened(folders: list[Path]) -> list[str]:
    """Commands that give a way to the folders, in the wrapper's own mount namespace. A closed
    folder above one, such as root's home, is covered with an open one that holds nothing else."""
    holds, covers, binds = [], [], []
    for number, folder in enumerate(folders, start=20):
        closed = [it for it in folder.parents if not it.stat().st_mode & stat.S_IXOTH]
        if closed:
            cover, path = shlex.quote(str(closed[-1])), shlex.quote(str(folder))
            holds.append(f"exec {number}<{path}")
            covers.append(f"mount -t tmpfs -o mode=755 tmpfs {cover}")
            binds.append(f"mkdir -p {path}; mount -c --bind /proc/self/fd/{number} {path}")
    return [*holds, *dict.fromkeys(covers), *binds]
