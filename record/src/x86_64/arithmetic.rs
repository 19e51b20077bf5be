//! One lane of a floating-point instruction: how it reads, and which exception it raises.

use std::fmt;

use crate::FpException;

/// An operand. Widening it to `f64` would lose the other two facts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    value: f64,
    single: bool,
    signalling: bool,
}

impl Number {
    /// Takes the 4, 8 or 10 bytes of a float.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (value, quiet) = match *bytes {
            [a, b, c, d] => (f32::from_le_bytes([a, b, c, d]).into(), c & 0x40 != 0),
            [.., high, _] if bytes.len() == 8 => {
                (f64::from_le_bytes(*bytes.first_chunk()?), high & 0x08 != 0)
            }
            [.., high, _, _] if bytes.len() == 10 => (from_extended(bytes)?, high & 0x40 != 0),
            _ => return None,
        };
        Some(Self { value, single: bytes.len() == 4, signalling: value.is_nan() && !quiet })
    }

    fn is_subnormal(self) -> bool {
        if self.single { (self.value as f32).is_subnormal() } else { self.value.is_subnormal() }
    }

    #[must_use]
    pub fn negated(self) -> Self {
        Self { value: -self.value, ..self }
    }
}

/// `None` if the value is beyond `f64`, since showing it as 0 or infinity would mislead.
fn from_extended(bytes: &[u8]) -> Option<f64> {
    let mantissa = u64::from_le_bytes(*bytes.first_chunk()?);
    let sign_and_exponent = u16::from_le_bytes(*bytes.last_chunk()?);
    let magnitude = match i32::from(sign_and_exponent & 0x7fff) {
        0x7fff if mantissa << 1 == 0 => f64::INFINITY,
        0x7fff => f64::NAN,
        _ if mantissa == 0 => 0.0,
        exponent => {
            Some(mantissa as f64 / 2f64.powi(63) * 2f64.powi(exponent - 16383)).filter(|v| v.is_normal())?
        }
    };
    Some(if sign_and_exponent & 0x8000 == 0 { magnitude } else { -magnitude })
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { signalling: true, .. } => f.write_str("sNaN"),
            Self { single: true, value, .. } => write!(f, "{:?}", *value as f32),
            Self { value, .. } => write!(f, "{value:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    /// One of `+`, `-`, `*` and `/`.
    Binary(Number, char, Number),
    /// The product of the first two, plus or minus the third.
    Fused(Number, Number, char, Number),
    SquareRoot(Number),
    /// A comparison, minimum or maximum, by name.
    Order(&'static str, Number, Number),
    /// To an integer of so many bits.
    ToInteger(Number, u32),
    ToSingle(Number),
    ToDouble(Number),
}

impl Operation {
    fn operands(self) -> Vec<Number> {
        match self {
            Self::Fused(a, b, _, c) => vec![a, b, c],
            Self::Binary(a, _, b) | Self::Order(_, a, b) => vec![a, b],
            Self::SquareRoot(a) | Self::ToInteger(a, _) | Self::ToSingle(a) | Self::ToDouble(a) => vec![a],
        }
    }

    /// The result at the precision of the destination, if it is a float.
    fn result(self) -> Option<Number> {
        let value = match self {
            Self::Binary(a, '+', b) => a.value + b.value,
            Self::Binary(a, '-', b) => a.value - b.value,
            Self::Binary(a, '*', b) => a.value * b.value,
            Self::Binary(a, _, b) => a.value / b.value,
            Self::Fused(a, b, '+', c) => a.value * b.value + c.value,
            Self::Fused(a, b, _, c) => a.value * b.value - c.value,
            Self::SquareRoot(a) => a.value.sqrt(),
            Self::ToSingle(a) => a.value,
            Self::Order(..) | Self::ToInteger(..) | Self::ToDouble(_) => return None,
        };
        let single =
            matches!(self, Self::ToSingle(_)) || self.operands().iter().all(|operand| operand.single);
        Some(Number {
            value: if single { f64::from(value as f32) } else { value },
            single,
            signalling: false,
        })
    }

    pub fn raises(self, exception: FpException) -> bool {
        let operands = self.operands();
        let any = |test: fn(&Number) -> bool| operands.iter().any(test);
        let result_is = |test: fn(Number) -> bool| self.result().is_some_and(test);
        let all_finite = !any(|operand| !operand.value.is_finite());
        let divides_by_zero = matches!(self, Self::Binary(_, '/', divisor) if divisor.value == 0.0);
        match (exception, self) {
            (FpException::Invalid, Self::Order(..)) => any(|operand| operand.value.is_nan()),
            (FpException::Invalid, Self::ToInteger(a, bits)) => {
                let limit = 2f64.powi(bits.cast_signed() - 1);
                !(-limit..limit).contains(&a.value.trunc())
            }
            (FpException::Invalid, _) => {
                any(|operand| operand.signalling)
                    || result_is(|result| result.value.is_nan()) && !any(|operand| operand.value.is_nan())
            }
            (FpException::Denormal, _) => any(|operand| operand.is_subnormal()),
            (FpException::DivideByZero, _) => {
                all_finite && divides_by_zero && result_is(|result| result.value.is_infinite())
            }
            (FpException::Overflow, _) => {
                all_finite && !divides_by_zero && result_is(|result| result.value.is_infinite())
            }
            (FpException::Underflow, Self::Binary(_, '+' | '-', _)) => result_is(Number::is_subnormal),
            (FpException::Underflow, _) => {
                let vanished =
                    result_is(|result| result.value == 0.0) && !any(|operand| operand.value == 0.0);
                all_finite && (vanished || result_is(Number::is_subnormal))
            }
            (FpException::Inexact, _) => all_finite,
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Binary(a, sign, b) => write!(f, "{a} {sign} {b}"),
            Self::Fused(a, b, sign, c) => write!(f, "{a} * {b} {sign} {c}"),
            Self::SquareRoot(a) => write!(f, "sqrt({a})"),
            Self::Order(name, a, b) => write!(f, "{name}({a}, {b})"),
            Self::ToInteger(a, bits) => write!(f, "int{bits}({a})"),
            Self::ToSingle(a) => write!(f, "float({a})"),
            Self::ToDouble(a) => write!(f, "double({a})"),
        }
    }
}
