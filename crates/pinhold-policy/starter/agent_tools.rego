# Gives each agent its own tools. It neither sees nor can call any other.
#
#   [policy.data.agent_tools]
#   reviewer = ["git:git_diff", "files:read_*"]    # by agent; "*" is for the rest
#
# An entry is SERVER:TOOL, and may end in `*`.
package pinhold

agent_entries := entries if {
	entries := data.agent_tools[input.agent]
} else := data.agent_tools["*"]

hide contains "this tool is not among this agent's" if {
	entries := agent_entries
	not among_entries(concat(":", [input.server, input.tool]), entries)
}

among_entries(name, entries) if {
	some entry in entries
	name == entry
}

among_entries(name, entries) if {
	some entry in entries
	endswith(entry, "*")
	startswith(name, trim_suffix(entry, "*"))
}
