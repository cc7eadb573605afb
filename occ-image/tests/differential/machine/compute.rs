//! The arithmetic of PTX, on integers of 128 bits so that no step overflows.

use std::cmp::Ordering;

use super::parse::Statement;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    /// `b`, `u`, `s` or `f`.
    class: char,
    pub bits: u32,
}

impl Type {
    /// The types among a statement's modifiers, or `None` if one is packed, as `f16x2` is.
    pub fn all(statement: &Statement<'_>) -> Option<Vec<Self>> {
        let mut types = Vec::new();
        for &modifier in &statement.modifiers {
            let (class, bits) = match modifier.as_bytes() {
                b"pred" => ('u', 1),
                [b'b' | b't', b'f', b'0'..=b'9', ..] | [b'e', b'0'..=b'9', ..] => return None,
                [class @ (b'b' | b'u' | b's' | b'f'), b'0'..=b'9', ..] => {
                    (char::from(*class), modifier[1..].parse().ok()?)
                }
                _ => continue,
            };
            types.push((bits <= 64).then_some(Self { class, bits })?);
        }
        Some(types)
    }

    /// The integer that the low bits of a register are.
    pub fn read(self, register: u64) -> i128 {
        let unused = 64 - self.bits;
        match self.class {
            's' => ((register << unused) as i64 >> unused).into(),
            _ => (register << unused >> unused).into(),
        }
    }

    /// The register that holds the low bits of an integer, extended as a wider register needs.
    pub fn wrap(self, integer: i128) -> u64 {
        self.read(integer as u64) as u64
    }

    fn saturate(self, integer: i128) -> u64 {
        let least = if self.class == 's' {
            -1 << (self.bits - 1)
        } else {
            0
        };
        self.wrap(integer.clamp(least, least + (1 << self.bits) - 1))
    }

    fn float(self, register: u64) -> Option<f32> {
        (self.bits == 32).then(|| f32::from_bits(register as u32))
    }
}

/// The result of an operation on registers. `None` if PTX leaves it open, or it is not modelled here.
pub fn compute(statement: &Statement<'_>, opcode: &str, sources: &[u64]) -> Option<u64> {
    match (opcode, &Type::all(statement)?[..], sources) {
        ("cvt", &[to, from], &[a]) => convert(statement, to, from, a),
        ("setp", &[ty], _) => compare(statement, ty, sources, false),
        ("set", &[to, ty], _) if to.class != 'f' => {
            Some(to.wrap(-i128::from(compare(statement, ty, sources, false)?)))
        }
        (_, &[ty], _) if ty.class == 'f' => float(statement, opcode, ty, sources),
        (_, &[ty], _) => integer(statement, opcode, ty, sources),
        _ => None,
    }
}

/// The first result of a `setp`, or with `second` the one after the bar.
pub fn compare(statement: &Statement<'_>, ty: Type, sources: &[u64], second: bool) -> Option<u64> {
    let order = match ty.class {
        'f' => ty.float(sources[0])?.partial_cmp(&ty.float(sources[1])?),
        _ => Some(ty.read(sources[0]).cmp(&ty.read(sources[1]))),
    };
    let test: fn(Ordering) -> bool = match statement.modifiers[0].trim_end_matches('u') {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" | "lo" => Ordering::is_lt,
        "le" | "ls" => Ordering::is_le,
        "gt" | "hi" => Ordering::is_gt,
        "ge" | "hs" => Ordering::is_ge,
        _ => return None,
    };
    let holds = u64::from(order.map_or(statement.modifiers[0].ends_with('u'), test) != second);
    Some(match sources[2..] {
        [other] if statement.has("and") => holds & other,
        [other] if statement.has("or") => holds | other,
        [other] => holds ^ other,
        _ => holds,
    })
}

fn convert(statement: &Statement<'_>, to: Type, from: Type, a: u64) -> Option<u64> {
    match (to.class, from.class) {
        ('f', 'f') => None,
        ('f', _) if to.bits == 32 && statement.has("rn") => {
            Some((from.read(a) as f32).to_bits().into())
        }
        (_, 'f') if statement.has("rzi") => Some(to.saturate(from.float(a)? as i128)),
        ('f', _) | (_, 'f') => None,
        _ if statement.has("sat") => Some(to.saturate(from.read(a))),
        _ => Some(to.wrap(from.read(a))),
    }
}

fn float(statement: &Statement<'_>, opcode: &str, ty: Type, sources: &[u64]) -> Option<u64> {
    let floats: Option<Vec<f32>> = sources.iter().map(|&it| ty.float(it)).collect();
    let result = match (opcode, &floats?[..]) {
        _ if statement.has("sat") => return None,
        ("neg", &[a]) => -a,
        ("abs", &[a]) => a.abs(),
        ("add", &[a, b]) => a + b,
        ("sub", &[a, b]) => a - b,
        ("mul", &[a, b]) => a * b,
        ("div", &[a, b]) => a / b,
        ("min", &[a, b]) => a.min(b),
        ("max", &[a, b]) => a.max(b),
        ("fma", &[a, b, c]) => a.mul_add(b, c),
        _ => return None,
    };
    Some(result.to_bits().into())
}

fn integer(statement: &Statement<'_>, opcode: &str, mut ty: Type, sources: &[u64]) -> Option<u64> {
    let values: Vec<i128> = sources.iter().map(|&it| ty.read(it)).collect();
    let bits = ty.bits;
    // A count of bits is 32 bits wide whatever the type.
    let count = |position: usize| sources[position] as u32;
    let result = match (opcode, &values[..]) {
        ("not", &[a]) => !a,
        ("cnot", &[a]) => (a == 0).into(),
        ("neg", &[a]) => -a,
        ("abs", &[a]) => a.abs(),
        ("popc", &[a]) => a.count_ones().into(),
        ("clz", &[a]) => (a.leading_zeros() + bits - 128).into(),
        ("add", &[a, b]) => a + b,
        ("sub", &[a, b]) => a - b,
        ("mul" | "mad", &[a, b, ..]) => {
            ty.bits *= if statement.has("wide") { 2 } else { 1 };
            let product = a.wrapping_mul(b) >> if statement.has("hi") { bits } else { 0 };
            product.wrapping_add(sources.get(2).map_or(0, |&c| ty.read(c)))
        }
        ("div", &[a, b]) => a.checked_div(b)?,
        ("rem", &[a, b]) => a.checked_rem(b)?,
        ("min" | "max", _) if statement.has("relu") => return None,
        ("min", &[a, b]) => a.min(b),
        ("max", &[a, b]) => a.max(b),
        ("and", &[a, b]) => a & b,
        ("or", &[a, b]) => a | b,
        ("xor", &[a, b]) => a ^ b,
        ("shl", &[a, _]) => a << count(1).min(bits),
        ("shr", &[a, _]) => a >> count(1).min(bits),
        ("shf", &[low, high, _]) => {
            let by = if statement.has("clamp") {
                count(2).min(32)
            } else {
                count(2) % 32
            };
            (high << 32 | low) >> if statement.has("l") { 32 - by } else { by }
        }
        ("bfe", &[a, _, _]) => match (count(2) % 256).min(bits) {
            0 => 0,
            bits => Type { bits, ..ty }.read((a >> (count(1) % 256).min(64)) as u64),
        },
        ("bfi", &[a, b, _, _]) => {
            let start = (count(2) % 256).min(bits);
            let mask = ((1 << (count(3) % 256).min(bits - start)) - 1) << start;
            a << start & mask | b & !mask
        }
        ("prmt", &[low, high, choice]) if statement.modifiers.len() == 1 => (0..4)
            .map(|place| {
                let byte = (high << 32 | low) >> (8 * (choice >> (4 * place) & 7)) & 255;
                let spreads_sign = choice >> (4 * place) & 8 != 0;
                (if spreads_sign { byte / 128 * 255 } else { byte }) << (8 * place)
            })
            .sum(),
        _ => return None,
    };
    Some(if statement.has("sat") {
        ty.saturate(result)
    } else {
        ty.wrap(result)
    })
}
