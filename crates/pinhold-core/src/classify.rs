//! Proposes a class for a tool from its definition.
