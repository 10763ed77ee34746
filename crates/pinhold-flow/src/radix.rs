//! Decodes whatever in a text could be base64 or hexadecimal, at every alignment.

use crate::runs::Class;

/// Runs are decoded together once they have this many digits.
const BATCH: usize = 16 << 10;

/// Stands between runs. It holds a zero byte at every alignment, so that nothing spans two.
const BETWEEN: [u8; 4] = [0; 4];

/// May stand between digits.
const GAP: u8 = 0x40;

/// An encoding that writes `BITS` bits with each character.
pub(crate) struct Radix<const BITS: usize> {
    /// The digits and gaps.
    class: Class,
    /// For each of those its value, or `GAP`.
    values: [u8; 256],
}

pub(crate) static BASE64: Radix<6> = Radix::new(
    [
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ],
    b"\r\n",
);

pub(crate) static HEX: Radix<4> =
    Radix::new([b"0123456789abcdef", b"0123456789ABCDEF"], b"\r\n :,-\\x");

impl<const BITS: usize> Radix<BITS> {
    const fn new(alphabets: [&[u8]; 2], gaps: &[u8]) -> Self {
        let mut values = [GAP; 256];
        let mut index = 0;
        while index < 1 << BITS {
            values[alphabets[0][index] as usize] = index as u8;
            values[alphabets[1][index] as usize] = index as u8;
            index += 1;
        }
        let class = Class::NONE.and(alphabets[0]).and(alphabets[1]).and(gaps);
        Self { class, values }
    }

    /// Gives `read` what the runs that can hold `shortest` bytes decode to, with zeros between.
    pub fn readings(&self, text: &[u8], shortest: usize, read: &mut dyn FnMut(&[u8])) {
        let fewest = shortest * 8 / BITS;
        let mut digits = Vec::new();
        self.class.runs(text, fewest, &mut |run| {
            let start = digits.len();
            self.add_digits(&text[run], &mut digits);
            if digits.len() - start < fewest {
                return digits.truncate(start);
            }
            digits.extend(BETWEEN);
            if digits.len() >= BATCH {
                Self::decode(&mut digits, read);
            }
        });
        if !digits.is_empty() {
            Self::decode(&mut digits, read);
        }
    }

    fn add_digits(&self, run: &[u8], digits: &mut Vec<u8>) {
        let start = digits.len();
        digits.extend(run.iter().map(|&byte| self.values[usize::from(byte)]));
        let Some(first_gap) = memchr::memchr(GAP, &digits[start..]) else {
            return;
        };
        let mut end = start + first_gap;
        for at in first_gap..run.len() {
            let value = digits[start + at];
            digits[end] = value;
            end += usize::from(value != GAP);
            // The zero of `0x` is no digit.
            end -= usize::from(BITS == 4 && run[..=at].ends_with(b"0x"));
        }
        digits.truncate(end);
    }

    /// Empties `digits`. Starting at a later digit moves the bytes by some bits, so one decoding
    /// serves every alignment.
    fn decode(digits: &mut Vec<u8>, read: &mut dyn FnMut(&[u8])) {
        digits.resize(digits.len().next_multiple_of(8), 0);
        let groups = digits.as_chunks::<8>().0;
        let mut bytes = vec![0; groups.len() * BITS];
        for (group, out) in groups.iter().zip(bytes.as_chunks_mut::<BITS>().0) {
            let word = (group.iter()).fold(0, |word, &digit| word << BITS | u64::from(digit));
            out.copy_from_slice(&word.to_be_bytes()[8 - BITS..]);
        }
        read(&bytes);
        let step = 1 << BITS.trailing_zeros();
        for by in (step..8).step_by(step) {
            let pairs = bytes.iter().zip(&bytes[1..]);
            digits.clear();
            digits.extend(pairs.map(|(this, next)| this << by | next >> (8 - by)));
            read(digits);
        }
        digits.clear();
    }
}
