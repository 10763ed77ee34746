//! Keeps one server's credentials from reaching another.
