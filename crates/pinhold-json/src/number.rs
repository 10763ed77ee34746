//! Numbers as they were written. Nothing here rounds unless the caller asks for a float.

use std::fmt;

/// A JSON number with its text kept. Numbers are equal when their exact values are.
#[derive(Clone)]
pub struct Number(Box<str>);

impl Number {
    /// `text` must be a JSON number.
    pub(crate) fn from_checked(text: &str) -> Self {
        Self(text.into())
    }

    /// `None` for an infinity or NaN, which JSON cannot write.
    pub fn from_f64(value: f64) -> Option<Self> {
        serde_json::Number::from_f64(value).map(Self::from)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The value, if it is written without a fraction or exponent and fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The value, if it is written without a sign, fraction or exponent and fits.
    pub fn as_u64(&self) -> Option<u64> {
        self.0.parse().ok()
    }

    /// The nearest float, or `None` beyond the range of floats.
    pub fn as_f64(&self) -> Option<f64> {
        to_f64(&self.0)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        let canonical = |number: &Self| {
            let mut out = Vec::new();
            write_canonical(&mut out, &number.0);
            out
        };
        self.0 == other.0 || canonical(self) == canonical(other)
    }
}

impl Eq for Number {}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

macro_rules! number_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Number {
            fn from(value: $source) -> Self {
                Self(value.to_string().into())
            }
        }

        impl From<$source> for crate::Value {
            fn from(value: $source) -> Self {
                Self::Number(value.into())
            }
        }
    )*};
}
number_from!(i32, i64, u32, u64, usize, serde_json::Number);

pub(crate) fn to_f64(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// The length of the number that `text` starts with (RFC 8259, section 6).
#[inline]
pub(crate) fn length(text: &[u8]) -> Option<usize> {
    let after_digits = |from: usize| {
        let count = text[from..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        (count > 0).then_some(from + count)
    };
    let start = usize::from(text.first() == Some(&b'-'));
    let mut at = after_digits(start)?;
    if text[start] == b'0' && at > start + 1 {
        return None;
    }
    if text.get(at) == Some(&b'.') {
        at = after_digits(at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = after_digits(at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// Appends the exact value of the JSON number `text` in ECMAScript's layout.
///
/// RFC 8785 lays out the shortest digits of the nearest float in the same way, so the two agree
/// on every number that it does not round.
pub(crate) fn write_canonical(out: &mut Vec<u8>, text: &str) {
    let unsigned = text.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let padded = [whole, fraction].concat();
    let digits = padded.trim_matches('0').as_bytes();
    if digits.is_empty() {
        return out.push(b'0');
    }
    let Ok(exponent) = exponent.parse::<i64>() else {
        // No program can hold such a number. As written, it is still no other value's form.
        return out.extend_from_slice(text.as_bytes());
    };
    if unsigned.len() < text.len() {
        out.push(b'-');
    }
    let leading_zeros = padded.len() - padded.trim_start_matches('0').len();
    // The value is 0.DIGITS times ten to the power of `point`.
    let point = i128::from(exponent) + whole.len() as i128 - leading_zeros as i128;
    let zeros = |count: usize| std::iter::repeat_n(b'0', count);
    let write_split = |out: &mut Vec<u8>, at: usize| {
        let (before, after) = digits.split_at(at.min(digits.len()));
        out.extend_from_slice(before);
        out.extend(zeros(at - before.len()));
        if !after.is_empty() {
            out.push(b'.');
            out.extend_from_slice(after);
        }
    };
    match point {
        1..=21 => write_split(out, point as usize),
        -5..=0 => {
            out.extend_from_slice(b"0.");
            out.extend(zeros(-point as usize));
            out.extend_from_slice(digits);
        }
        _ => {
            write_split(out, 1);
            out.extend_from_slice(format!("e{:+}", point - 1).as_bytes());
        }
    }
}
