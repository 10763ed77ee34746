//! Sets of bytes that cost one look-up to test, for the loops that run at every anchor.

pub(crate) struct ByteSet([bool; 256]);

impl ByteSet {
    pub const fn of(bytes: &[u8]) -> Self {
        let mut set = [false; 256];
        let mut index = 0;
        while index < bytes.len() {
            set[bytes[index] as usize] = true;
            index += 1;
        }
        Self(set)
    }

    /// These bytes and those from `first` to `last`.
    pub const fn and(mut self, mut first: u8, last: u8) -> Self {
        while first < last {
            self.0[first as usize] = true;
            first += 1;
        }
        self.0[last as usize] = true;
        self
    }

    pub const fn and_alphanumerics(self) -> Self {
        self.and(b'0', b'9').and(b'A', b'Z').and(b'a', b'z')
    }

    #[inline(always)]
    pub fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }
}
