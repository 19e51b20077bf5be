//! Sets of extensions.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};
use std::sync::LazyLock;

use fabtrace_record::x86_64::{EXTENSIONS, extensions_of};
use iced_x86::{Code, Instruction, Mnemonic};

/// One bit for each entry of [`EXTENSIONS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extensions(u128);

const _: () = assert!(EXTENSIONS.len() < 128);

impl Extensions {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << EXTENSIONS.len()) - 1);

    /// Takes names as in `/proc/cpuinfo`, and passes over those of the baseline.
    pub fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let index = |name| EXTENSIONS.iter().position(|extension| extension.name == name);
        Self(names.into_iter().filter_map(index).fold(0, |bits, index| bits | 1 << index))
    }

    #[inline]
    pub fn of(instruction: &Instruction) -> Self {
        Self::by_code()[instruction.code() as usize]
    }

    /// What each form of instruction needs.
    #[inline]
    pub fn by_code() -> &'static [Self] {
        static BY_CODE: LazyLock<Vec<Extensions>> = LazyLock::new(|| {
            let needs = |code: Code| match code.mnemonic() {
                // Compilers emit it for every CPU: without BMI1 it runs as `bsf`.
                Mnemonic::Tzcnt => Extensions::NONE,
                _ => Extensions::named(extensions_of(code)),
            };
            Code::values().map(needs).collect()
        });
        &BY_CODE
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Each member, as a set of its own.
    pub fn each(self) -> impl Iterator<Item = Self> {
        let rest = |bits: &u128| Some(bits & bits.wrapping_sub(1));
        let suffixes = std::iter::successors(Some(self.0), rest).take_while(|&bits| bits != 0);
        suffixes.map(|bits| Self(1 << bits.trailing_zeros()))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.each().map(|one| EXTENSIONS[one.0.trailing_zeros() as usize].name)
    }
}

impl fmt::Display for Extensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().collect::<Vec<_>>().join(", "))
    }
}

impl BitOr for Extensions {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Extensions {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Extensions {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Extensions {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl FromIterator<Self> for Extensions {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}
