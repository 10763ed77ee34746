//! The part of protobuf that the Workload API uses: fields that are strings, bytes or messages.

const LENGTH_DELIMITED: u64 = 2;

/// Every value of one field.
pub fn fields(mut message: &[u8], number: u64) -> Result<Vec<&[u8]>, String> {
    let mut found = Vec::new();
    while !message.is_empty() {
        let (tag, value) = next(&mut message).ok_or("it sent a damaged message")?;
        if tag == number << 3 | LENGTH_DELIMITED {
            found.push(value);
        }
    }
    Ok(found)
}

pub fn field(message: &[u8], number: u64) -> Result<&[u8], String> {
    let first = fields(message, number)?.first().copied();
    first.ok_or("it sent an incomplete message".into())
}

pub fn message(strings: &[(u64, &str)]) -> Vec<u8> {
    let mut out = Vec::new();
    for (number, text) in strings {
        for mut value in [number << 3 | LENGTH_DELIMITED, text.len() as u64] {
            while value >= 0x80 {
                out.push(value as u8 | 0x80);
                value >>= 7;
            }
            out.push(value as u8);
        }
        out.extend_from_slice(text.as_bytes());
    }
    out
}

fn next<'a>(rest: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let tag = varint(rest)?;
    let length = match tag & 7 {
        0 => varint(rest).map(|_| 0)?,
        1 => 8,
        LENGTH_DELIMITED => varint(rest)?.try_into().ok()?,
        5 => 4,
        _ => return None,
    };
    Some((tag, rest.split_off(..length)?))
}

fn varint(rest: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = rest.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_stepped_over_and_a_cut_message_is_refused() {
        let long = "x".repeat(300);
        let mut bytes = vec![7 << 3, 0x96, 0x01, 8 << 3 | 5, 0, 0, 0, 0];
        bytes.extend(message(&[(1, "a"), (20, &long), (1, "b")]));
        assert_eq!(fields(&bytes, 1).unwrap(), [b"a", b"b"]);
        assert_eq!(field(&bytes, 20).unwrap(), long.as_bytes());
        assert!(fields(&bytes[..bytes.len() - 1], 1).is_err());
    }
}
