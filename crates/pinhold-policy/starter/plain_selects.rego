# Lets a plain SELECT run without approval.
#
#   [policy.data.plain_selects]
#   "db:query" = "sql"    # SERVER:TOOL, and the argument that holds the statement
#
# This is no SQL parser. It passes one statement with no comment, subquery or function other than
# an aggregate, and leaves all else to a person. A read-only database role is the stronger guard.
package pinhold

waive contains "a plain SELECT" if {
	statement := input.arguments[data.plain_selects[concat(":", [input.server, input.tool])]]
	is_string(statement)
	text := regex.replace(lower(statement), `[ \t\r\n,](count|sum|avg|min|max)\([a-z0-9_.*]+\)`, " ")
	regex.match(`^[ \t\r\n]*select[ \t\r\n][a-z0-9_ \t\r\n,.*=<>!'"%]*;?[ \t\r\n]*$`, text)

	# SQL Server needs no semicolon between statements, nor a space after a number.
	not regex.match(sql_changes, text)
}

sql_changes := concat("", [
	`(into|insert|update|delete|merge|drop|alter|create|truncate|grant|revoke|deny|exec|execute|`,
	`kill|shutdown|backup|restore|dbcc|reconfigure|disable|waitfor|writetext|updatetext|nextval|lock)`,
	`([^a-z0-9_]|$)`,
])
