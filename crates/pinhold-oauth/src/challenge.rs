//! The `Bearer` challenge of a `WWW-Authenticate` header (RFC 9110 §11.6.1, RFC 9728 §5.1).

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    /// The token is good, but too weak: a refresh would not help.
    pub insufficient_scope: bool,
}

impl Challenge {
    pub(crate) fn parse(header: &str) -> Self {
        let mut challenge = Self::default();
        let mut in_bearer = false;
        let mut rest = header;
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',', '=']);
            let (name, after) =
                rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
            if name.is_empty() {
                return challenge;
            }
            let Some(after) = after.trim_start().strip_prefix('=') else {
                in_bearer = name.eq_ignore_ascii_case("bearer");
                rest = after;
                continue;
            };
            let value;
            (value, rest) = take_value(after.trim_start());
            match name.to_ascii_lowercase().as_str() {
                _ if !in_bearer => {}
                "resource_metadata" => challenge.resource_metadata = Some(value),
                "scope" => challenge.scopes = value.split_whitespace().map(Into::into).collect(),
                "error" => challenge.insufficient_scope = value == "insufficient_scope",
                _ => {}
            }
        }
    }
}

fn take_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([' ', ',']).unwrap_or(text.len()));
        return (value.into(), rest);
    };
    let mut value = String::new();
    let mut chars = quoted.chars();
    while let Some(c) = chars.next().filter(|c| *c != '"') {
        value.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    (value, chars.as_str())
}

#[cfg(test)]
mod tests {
    use super::Challenge;

    #[test]
    fn only_the_bearer_challenge_is_read() {
        let header = r#"Negotiate YWJj==, Basic realm="a, Bearer b", scope="no", bearer
            error_description="say \"scope=x\"", SCOPE = "read write",error=insufficient_scope,
            resource_metadata="https://a.example/m", DPoP scope="other""#;
        let expected = Challenge {
            resource_metadata: Some("https://a.example/m".into()),
            scopes: vec!["read".into(), "write".into()],
            insufficient_scope: true,
        };
        assert_eq!(Challenge::parse(&header.replace('\n', " ")), expected);
    }

    #[test]
    fn damaged_headers_are_read_as_far_as_they_go() {
        for header in ["", "Bearer", "=,=", "Bearer realm=", "Bearer realm=\"é\\"] {
            assert_eq!(Challenge::parse(header), Challenge::default(), "{header}");
        }
    }
}
