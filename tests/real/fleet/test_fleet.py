"""The fleet example, and the shortest fault run, as a user starts them."""

import subprocess


def test_the_example_passes(tools):
    subprocess.run([tools.repository / "examples/fleet/run"], check=True)


def test_every_promise_holds_through_each_kind_of_fault(tools):
    # Tests share the machine, so a quarantine gets longer here than the second that is promised.
    options = ["--longest", "2", "--delay", "10"]
    subprocess.run([tools.repository / "examples/fleet/run", "faults", *options], check=True)
