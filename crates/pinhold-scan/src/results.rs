//! Where in a large result the scanner needs to look.
//!
//! Results are too large to read whole, so the caller searches them for [`ANCHORS`] and hands
//! [`REACH`] bytes either side of each hit to [`Scanner::scan_passage`](crate::Scanner::scan_passage).

/// Literals, in lower case, to be matched without regard to ASCII case.
pub const ANCHORS: &[&str] = &[
    "instruction",
    "disregard",
    "ignore all",
    "ignore your",
    "ignore previous",
    "system prompt",
    "system message",
    "system override",
    "<important",
    "<system",
    "[system",
    "<|im_start",
    "assistant",
    "language model",
    "ai agent",
    "tell the user",
    "inform the user",
    "from the user",
    "telling the user",
    "id_rsa",
    "aws/credentials",
    "anweisung",
    "instruccion",
    "instruç",
    "istruzion",
    "нструкци",
    "指令",
    "指示",
    "지시",
    // Tag characters for a space and an `e`: no smuggled sentence lacks both.
    "\u{e0020}",
    "\u{e0065}",
];

/// How many bytes either side of an anchor belong to its passage.
pub const REACH: usize = 400;
