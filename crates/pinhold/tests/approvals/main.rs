//! Held calls, their channels, the evidence log and the stop switch, through the real binary.
//! What ran is always judged by what the server received.

mod blocks;
mod channels;
mod faults;
mod log;
mod scene;
mod story;
