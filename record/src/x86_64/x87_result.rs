//! IEEE's default result, from the one that x87 leaves in a register for the handler of an overflow or underflow.

use super::FpState;

/// x87 has added this to the exponent of a result that is too small.
const EXPONENT_WRAP: u32 = 24_576;
const SIGN: u16 = 1 << 15;
const INTEGER_BIT: u64 = 1 << 63;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    Nearest,
    TowardZero,
    AwayFromZero,
}

struct Wrapped {
    sign: u16,
    exponent: u16,
    significand: u64,
    rounding: Rounding,
}

impl Wrapped {
    /// `None` if x87 is set to less than its full precision.
    fn read(state: &FpState, from_top: usize) -> Option<Self> {
        let ([significand @ .., low, high], control) = (state.x87_register(from_top), state.x87_control());
        let top = u16::from_le_bytes([low, high]);
        let rounding = match (control >> 10 & 3, top & SIGN != 0) {
            (0, _) => Rounding::Nearest,
            (1, true) | (2, false) => Rounding::AwayFromZero,
            _ => Rounding::TowardZero,
        };
        let significand = u64::from_le_bytes(significand);
        (control >> 8 & 3 == 3).then_some(Self {
            sign: top & SIGN,
            exponent: top & !SIGN,
            significand,
            rounding,
        })
    }

    fn with(&self, exponent: u16, significand: u64) -> [u8; 10] {
        let ([a, b, c, d, e, f, g, h], [low, high]) =
            (significand.to_le_bytes(), (self.sign | exponent).to_le_bytes());
        [a, b, c, d, e, f, g, h, low, high]
    }
}

/// Infinity, or the largest number.
pub(super) fn of_overflow(state: &FpState, from_top: usize) -> Option<[u8; 10]> {
    let result = Wrapped::read(state, from_top)?;
    Some(match result.rounding {
        Rounding::TowardZero => result.with(0x7ffe, u64::MAX),
        _ => result.with(0x7fff, INTEGER_BIT),
    })
}

/// A denormal number. The result has been rounded once already, so it can be `None`: the flag that would tell a
/// tie from a near one may be up from earlier.
pub(super) fn of_underflow(state: &FpState, from_top: usize) -> Option<[u8; 10]> {
    let result = Wrapped::read(state, from_top)?;
    // Two more bits show on which side of the significand the true value lies.
    let wide = u128::from(result.significand) << 2;
    let candidates = match state.x87_rounded_up() {
        // `fscale` gives zero for what even the wrap can't bring into range.
        _ if wide == 0 => [1, 1],
        Some(true) => [wide - 1; 2],
        Some(false) => [wide, wide + 1],
        None => [wide; 2],
    };
    let shift =
        (EXPONENT_WRAP + 1).checked_sub(result.exponent.into()).filter(|&shift| shift > 0)?.min(66) + 2;
    let [first, second] = candidates.map(|value| {
        let (kept, lost, half) = (value >> shift, value & ((1 << shift) - 1), 1 << (shift - 1));
        let rounds_up = match result.rounding {
            Rounding::Nearest => lost > half || lost == half && kept & 1 == 1,
            Rounding::AwayFromZero => lost != 0,
            Rounding::TowardZero => false,
        };
        kept as u64 + u64::from(rounds_up)
    });
    (first == second).then(|| result.with((first >= INTEGER_BIT).into(), first))
}
