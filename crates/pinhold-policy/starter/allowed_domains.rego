# Keeps the addresses that a server is given on listed hosts.
#
#   [policy.data.allowed_domains]
#   browser = ["example.com", "*.example.com", "10.0.0.0/8"]    # by server; "*" is for the rest
package pinhold

allowed_hosts := hosts if {
	hosts := data.allowed_domains[input.server]
} else := data.allowed_domains["*"]

deny contains reason if {
	hosts := allowed_hosts
	some url in input.urls
	not on_any_host(url, hosts)
	reason := concat("", ["`", url.argument, "` must be an address on ", concat(" or ", hosts)])
}

on_any_host(url, hosts) if {
	is_string(url.host)
	some host in hosts
	host_matches(url, lower(host))
}

host_matches(url, host) if url.host == host

host_matches(url, host) if {
	startswith(host, "*.")
	not url.is_ip
	endswith(url.host, trim_prefix(host, "*"))
}

host_matches(url, host) if {
	url.is_ip
	contains(host, "/")
	net.cidr_contains(host, url.host)
}
