//! Mock servers and scripted clients for pinhold's tests.
