//! The `traceparent` value of W3C Trace Context, section 3.2.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    pub trace: u128,
    pub span: u64,
    pub sampled: bool,
}

impl Context {
    /// `None` for a malformed value, which the standard says to treat as absent.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim().split('-');
        let mut field = |digits: usize| {
            let part = parts.next()?;
            let lower_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            (part.len() == digits && part.bytes().all(lower_hex))
                .then(|| u128::from_str_radix(part, 16).ok())?
        };
        let (version, trace, span, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
        // Only a later version may carry more fields.
        let well_formed = version != 0xff && (version != 0 || parts.next().is_none());
        (well_formed && trace != 0 && span != 0).then_some(Self {
            trace,
            span: span as u64,
            sampled: flags & 1 == 1,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "00-0123456789abcdef0123456789abcdef-00000000000000a1-01";

    #[test]
    fn a_value_is_read_in_this_version_and_a_later_one() {
        let context = Context::parse(GOOD).unwrap();
        assert_eq!((context.span, context.sampled), (0xa1, true));
        assert_eq!(context.trace, 0x0123456789abcdef0123456789abcdef);
        let later = format!("{}-more", GOOD.replacen("00", "01", 1));
        assert_eq!(Context::parse(&later), Some(context));
    }

    #[test]
    fn malformed_values_are_absent() {
        for bad in [
            String::new(),
            GOOD.to_uppercase(),
            GOOD.replacen("00", "ff", 1),
            GOOD.replace("a1", "00"),
            GOOD.replace("-0123", "-+123"),
            GOOD.replace("0123456789abcdef", "0000000000000000"),
            format!("{GOOD}-more"),
        ] {
            assert_eq!(Context::parse(&bad), None, "{bad}");
        }
    }
}
