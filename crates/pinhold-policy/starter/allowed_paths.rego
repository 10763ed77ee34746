# Keeps a server's paths inside listed folders.
#
#   [policy.data.allowed_paths]
#   files = ["/srv/docs", "~/notes"]    # by server; "*" is for the rest
#
# Paths arrive with links resolved, so list real folders.
package pinhold

allowed_folders := folders if {
	folders := data.allowed_paths[input.server]
} else := data.allowed_paths["*"]

deny contains reason if {
	folders := allowed_folders
	some named in input.paths
	not in_any_folder(named.path, folders)
	reason := concat("", [
		"`", named.argument, "` must be an absolute path inside ",
		concat(" or ", folders),
	])
}

in_any_folder(path, folders) if {
	is_string(path)
	some folder in folders
	startswith(concat("", [path, "/"]), concat("", [trim_right(home_expanded(folder), "/"), "/"]))
}

home_expanded(folder) := concat("", [input.home, trim_prefix(folder, "~")]) if {
	startswith(folder, "~")
} else := folder
