//! The style sheet, script and icon, which are part of the binary.

use std::sync::LazyLock;

use http::StatusCode;
use http::header::CACHE_CONTROL;
use pinhold_core::Digest;

use crate::reply::{self, Reply};

const FILES: [(&str, &str, &str); 3] = [
    (
        "console.css",
        "text/css; charset=utf-8",
        include_str!("../assets/console.css"),
    ),
    (
        "console.js",
        "text/javascript; charset=utf-8",
        include_str!("../assets/console.js"),
    ),
    (
        "icon.svg",
        "image/svg+xml",
        include_str!("../assets/icon.svg"),
    ),
];

/// Pages put this in each asset's address, so browsers may keep assets for good.
pub fn version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let all = FILES.map(|(_, _, text)| text).concat();
        Digest::of(all.as_bytes()).short().to_string()
    });
    &VERSION
}

pub fn get(name: &str) -> Option<Reply> {
    let (_, media_type, text) = FILES.into_iter().find(|(file, ..)| *file == name)?;
    let reply = reply::whole(StatusCode::OK, media_type, text);
    let for_good = "max-age=31536000, immutable";
    Some(reply::with(reply, CACHE_CONTROL, for_good))
}
