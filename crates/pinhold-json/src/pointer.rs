//! JSON pointers (RFC 6901), such as `/tools/0/name`.

use std::borrow::Cow;

/// Makes `pointer` name the member or item `step` of what it named.
pub fn push(pointer: &mut String, step: &str) {
    pointer.push('/');
    match step.contains(['~', '/']) {
        true => pointer.push_str(&step.replace('~', "~0").replace('/', "~1")),
        false => pointer.push_str(step),
    }
}

/// The keys and indexes along `pointer`.
pub fn steps(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    pointer
        .split('/')
        .skip(1)
        .map(|step| match step.contains('~') {
            true => step.replace("~1", "/").replace("~0", "~").into(),
            false => step.into(),
        })
}
