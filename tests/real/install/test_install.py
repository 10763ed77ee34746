"""Each way of installing gives a pinhold that runs its demo away from the checkout.

These are debug builds that reuse the dependencies already compiled in the checkout.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path


def run(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}:\n{done.stdout[-3000:]}{done.stderr[-6000:]}"
    return done.stdout


def tracked(tools):
    listed = run("git", "ls-files", "-zco", "--exclude-standard", cwd=tools.repository)
    return [name for name in listed.split("\0") if (tools.repository / name).is_file()]


def cargo_env(tools, tmp_path):
    """The binary lands in a folder of its own, since other tests are running the checkout's."""
    shared = tools.repository / os.environ.get("CARGO_TARGET_DIR", "target")
    return os.environ | {
        "CARGO_BUILD_BUILD_DIR": str(shared),
        "CARGO_TARGET_DIR": str(tmp_path / "target"),
    }


def assert_demo_runs(project, *command):
    assert "get_userr" in project.execute(*command, "demo").stdout


def test_from_a_git_url_and_from_the_wheel(project, tools, tmp_path):
    env = cargo_env(tools, tmp_path)
    source = tmp_path / f"pinhold-under-test-{os.getpid()}"
    for name in tracked(tools):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tools.repository / name, source / name)
    run("git", "init", "-q", cwd=source)
    run("git", "add", ".", cwd=source)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run("git", *author, "commit", "-qm", "Snapshot", "--no-gpg-sign", cwd=source)

    root = tmp_path / "installed"
    install = ["cargo", "install", "--locked", "--debug", "--root", root]
    try:
        run(*install, "--git", source.as_uri(), "pinhold", cwd=tmp_path, env=env)
    finally:
        cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        for copy in cargo_home.glob(f"git/*/{source.name}-*"):
            shutil.rmtree(copy)
        shutil.rmtree(source)
    assert_demo_runs(project, root / "bin/pinhold")

    run("maturin", "build", "--out", tmp_path / "wheels", cwd=tools.repository, env=env)
    (wheel,) = (tmp_path / "wheels").glob("pinhold-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"LICENSE-APACHE", "LICENSE-MIT"} <= {Path(name).name for name in archive.namelist()}
    uvx = [tools.folder / "uv/bin/uvx", "--offline", "--python", sys.executable]
    assert_demo_runs(project, *uvx, "--from", wheel, "pinhold")


def test_each_crate_packs_the_files_that_it_compiles_in(tools, tmp_path):
    package = ["cargo", "package", "--frozen", "--allow-dirty", "--no-verify", "--workspace"]
    env = os.environ | {"CARGO_TARGET_DIR": str(tmp_path)}
    run(*package, "--exclude", "pinhold-testkit", cwd=tools.repository, env=env)
    for crate in (tmp_path / "package").glob("*.crate"):
        with tarfile.open(crate) as archive:
            archive.extractall(tmp_path / "unpacked", filter="data")
    crates = list((tmp_path / "unpacked").iterdir())
    assert len(crates) == len(list(tools.repository.glob("crates/*/Cargo.toml"))) - 1
    for crate in crates:
        for file in crate.glob("src/**/*.rs"):
            for name in re.findall(r'include_(?:str|bytes)!\(\s*"([^"]+)"', file.read_text()):
                included = (file.parent / name).resolve()
                assert included.is_file() and included.is_relative_to(crate), f"{file}: {name}"
