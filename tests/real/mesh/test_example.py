"""examples/mesh, as a user runs it."""


def test_every_case_of_the_mesh_holds(project, tools):
    project.env["PINHOLD_BIN"] = str(tools.pinhold)
    output = project.execute(tools.repository / "examples/mesh/run").stdout
    assert output.count("  ok  ") == 28
    assert "All cases hold." in output
