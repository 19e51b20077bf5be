//! Atomic updates of the numbers in a window: what they compute, and how they are asked for.

use std::cmp::Ordering;

use crate::operation::Failure;

/// Gives an enum the list of its values, whose places are their numbers on the wire.
macro_rules! listed {
    ($(#[$doc:meta])* $name:ident: $($value:ident)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($value),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$value),*];
        }
    };
}

listed!(Number: I8 U8 I16 U16 I32 U32 I64 U64 F32 F64);
listed! {
    /// Those from `SwapIfEqual` on have a comparand, which stands on the left of their comparison.
    Operator: Min Max Sum Product Or And BitOr BitAnd Xor BitXor Read Write
    SwapIfEqual SwapIfUnequal SwapIfAtMost SwapIfLess SwapIfAtLeast SwapIfGreater SwapMasked
}

impl Number {
    /// In bytes.
    pub fn width(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    fn float(self, bits: u64) -> Option<f64> {
        match self {
            Self::F32 => Some(f32::from_bits(bits as u32).into()),
            Self::F64 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// A sum or product of two `f32` rounds the same by way of `f64`.
    fn bits(self, value: f64) -> u64 {
        if self == Self::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    fn compare(self, left: u64, right: u64) -> Option<Ordering> {
        let signed = |bits: u64| (bits << (64 - 8 * self.width())).cast_signed();
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some(signed(left).cmp(&signed(right))),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some(left.cmp(&right)),
            Self::F32 | Self::F64 => self.float(left).partial_cmp(&self.float(right)),
        }
    }
}

impl Operator {
    pub fn compares(self) -> bool {
        self as u8 >= Self::SwapIfEqual as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub number: Number,
    pub operator: Operator,
    /// Whether the asker wants the numbers as they were.
    pub fetches: bool,
}

impl Update {
    /// Floating-point numbers have no operators on bits.
    pub fn is_defined(self) -> bool {
        use Operator::*;
        let is_on_bits = matches!(self.operator, BitOr | BitAnd | BitXor | SwapMasked);
        !(is_on_bits && self.number.float(0).is_some()) && (self.fetches || self.operator != Read)
    }

    /// What takes the place of `old`. Each number is in the low bytes of its word.
    pub(crate) fn apply(self, old: u64, operand: u64, comparand: u64) -> u64 {
        use Operator::*;
        let number = self.number;
        let floats = number.float(old).zip(number.float(operand));
        let holds = |left, relation: fn(Ordering) -> bool| number.compare(left, old).is_some_and(relation);
        let swap_if = |condition| if condition { operand } else { old };
        let logical = |join: fn(bool, bool) -> bool| match floats {
            Some((old, operand)) => number.bits(join(old != 0.0, operand != 0.0).into()),
            None => join(old != 0, operand != 0).into(),
        };
        match self.operator {
            Min => swap_if(holds(operand, Ordering::is_lt)),
            Max => swap_if(holds(operand, Ordering::is_gt)),
            Sum => floats.map_or(old.wrapping_add(operand), |(old, operand)| number.bits(old + operand)),
            Product => floats.map_or(old.wrapping_mul(operand), |(old, operand)| number.bits(old * operand)),
            Or => logical(|old, operand| old || operand),
            And => logical(|old, operand| old && operand),
            Xor => logical(|old, operand| old != operand),
            BitOr => old | operand,
            BitAnd => old & operand,
            BitXor => old ^ operand,
            Read => old,
            Write => operand,
            SwapIfEqual => swap_if(holds(comparand, Ordering::is_eq)),
            SwapIfUnequal => swap_if(!holds(comparand, Ordering::is_eq)),
            SwapIfAtMost => swap_if(holds(comparand, Ordering::is_le)),
            SwapIfLess => swap_if(holds(comparand, Ordering::is_lt)),
            SwapIfAtLeast => swap_if(holds(comparand, Ordering::is_ge)),
            SwapIfGreater => swap_if(holds(comparand, Ordering::is_gt)),
            SwapMasked => operand & comparand | old & !comparand,
        }
    }

    /// The payload of its frame. There are as many comparands as operands, or none.
    pub fn request(self, operands: &[u8], comparands: &[u8]) -> Vec<u8> {
        [&[self.number as u8, self.operator as u8, self.fetches.into()], operands, comparands].concat()
    }
}

/// A peer's request, as it was made by [`Update::request`].
pub(crate) struct Request<'a> {
    pub update: Update,
    pub operands: &'a [u8],
    pub comparands: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Failure> {
        let parse =
            || {
                let (&[number, operator, fetches], numbers) = bytes.split_first_chunk()?;
                let number = *Number::ALL.get(usize::from(number))?;
                let operator = *Operator::ALL.get(usize::from(operator))?;
                let update = Update { number, operator, fetches: fetches != 0 };
                let lists = 1 + usize::from(operator.compares());
                let (operands, comparands) = numbers.split_at(numbers.len() / lists);
                (update.is_defined() && numbers.len().is_multiple_of(lists * number.width()))
                    .then_some(Self { update, operands, comparands })
            };
        parse().ok_or(Failure::Garbled)
    }
}
