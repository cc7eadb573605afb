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
    #[allow(dead_code, reason = "only the tests of races need it")]
    pub fn unsigned(bits: u32) -> Self {
        Self { class: 'u', bits }
    }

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

/// Gives a result from the sources, or `None` if PTX leaves it open.
pub type Operation = Box<dyn Fn(&[u64]) -> Option<u64>>;

/// The result of an operation on registers. `None` if PTX leaves it open, or it is not modelled here.
pub fn compute(statement: &Statement<'_>, opcode: &str, sources: &[u64]) -> Option<u64> {
    operation(statement, opcode, sources.len())?(sources)
}

/// Decodes an operation on so many sources, for one who runs it often. `None` if it is not modelled here.
pub fn operation(statement: &Statement<'_>, opcode: &str, sources: usize) -> Option<Operation> {
    match (opcode, &Type::all(statement)?[..], sources) {
        ("cvt", &[to, from], 1) => convert(statement, to, from),
        ("setp", &[ty], _) => comparison(statement, ty, false),
        ("set", &[to, ty], _) if to.class != 'f' => {
            let compare = comparison(statement, ty, false)?;
            Some(Box::new(move |it| Some(to.wrap(-i128::from(compare(it)?)))))
        }
        (_, &[ty], _) if ty.class == 'f' => float(statement, opcode, ty, sources),
        (_, &[ty], _) => integer(statement, opcode, ty, sources),
        _ => None,
    }
}

/// The first result of a `setp`, or with `second` the one after the bar.
pub fn comparison(statement: &Statement<'_>, ty: Type, second: bool) -> Option<Operation> {
    let test: fn(Ordering) -> bool = match statement.modifiers[0].trim_end_matches('u') {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" | "lo" => Ordering::is_lt,
        "le" | "ls" => Ordering::is_le,
        "gt" | "hi" => Ordering::is_gt,
        "ge" | "hs" => Ordering::is_ge,
        _ => return None,
    };
    let if_unordered = statement.modifiers[0].ends_with('u');
    let (is_and, is_or) = (statement.has("and"), statement.has("or"));
    Some(Box::new(move |sources| {
        let order = match ty.class {
            'f' => ty.float(sources[0])?.partial_cmp(&ty.float(sources[1])?),
            _ => Some(ty.read(sources[0]).cmp(&ty.read(sources[1]))),
        };
        let holds = u64::from(order.map_or(if_unordered, test) != second);
        Some(match *sources {
            [_, _, other] if is_and => holds & other,
            [_, _, other] if is_or => holds | other,
            [_, _, other] => holds ^ other,
            _ => holds,
        })
    }))
}

fn convert(statement: &Statement<'_>, to: Type, from: Type) -> Option<Operation> {
    Some(match (to.class, from.class) {
        ('f', 'f') => return None,
        ('f', _) if to.bits == 32 && statement.has("rn") => {
            Box::new(move |it| Some((from.read(it[0]) as f32).to_bits().into()))
        }
        (_, 'f') if statement.has("rzi") => {
            Box::new(move |it| Some(to.saturate(from.float(it[0])? as i128)))
        }
        ('f', _) | (_, 'f') => return None,
        _ if statement.has("sat") => Box::new(move |it| Some(to.saturate(from.read(it[0])))),
        _ => Box::new(move |it| Some(to.wrap(from.read(it[0])))),
    })
}

fn float(statement: &Statement<'_>, opcode: &str, ty: Type, sources: usize) -> Option<Operation> {
    let function: fn(&[f32]) -> f32 = match (opcode, sources) {
        _ if statement.has("sat") => return None,
        ("neg", 1) => |it| -it[0],
        ("abs", 1) => |it| it[0].abs(),
        ("add", 2) => |it| it[0] + it[1],
        ("sub", 2) => |it| it[0] - it[1],
        ("mul", 2) => |it| it[0] * it[1],
        ("div", 2) => |it| it[0] / it[1],
        ("min", 2) => |it| it[0].min(it[1]),
        ("max", 2) => |it| it[0].max(it[1]),
        ("fma", 3) => |it| it[0].mul_add(it[1], it[2]),
        _ => return None,
    };
    Some(Box::new(move |sources| {
        let floats: Option<Vec<f32>> = sources.iter().map(|&it| ty.float(it)).collect();
        Some(function(&floats?).to_bits().into())
    }))
}

/// Takes the type, the first two sources as integers, and the other sources as they are.
type Function = fn(Type, i128, i128, &[u64]) -> Option<i128>;

fn integer(statement: &Statement<'_>, opcode: &str, ty: Type, sources: usize) -> Option<Operation> {
    let (is_high, is_left) = (statement.has("hi"), statement.has("l"));
    let function: Function = match (opcode, sources) {
        ("not", 1) => |_, a, _, _| Some(!a),
        ("cnot", 1) => |_, a, _, _| Some((a == 0).into()),
        ("neg", 1) => |_, a, _, _| Some(-a),
        ("abs", 1) => |_, a, _, _| Some(a.abs()),
        ("popc", 1) => |_, a, _, _| Some(a.count_ones().into()),
        ("clz", 1) => |ty, a, _, _| Some((a.leading_zeros() + ty.bits - 128).into()),
        ("brev", 1) => |ty, a, _, _| Some(a.reverse_bits() >> (128 - ty.bits)),
        ("bfind", 1) if ty.class == 'u' => match statement.has("shiftamt") {
            true => {
                |ty, a, _, _| Some(a.checked_ilog2().map_or(-1, |it| (ty.bits - 1 - it).into()))
            }
            false => |_, a, _, _| Some(a.checked_ilog2().map_or(-1, i128::from)),
        },
        ("add", 2) => |_, a, b, _| Some(a + b),
        ("sub", 2) => |_, a, b, _| Some(a - b),
        ("mul", 2) if is_high => |ty, a, b, _| Some(a.wrapping_mul(b) >> ty.bits),
        ("mad", 3) if is_high => |ty, a, b, c| Some((a.wrapping_mul(b) >> ty.bits) + ty.read(c[0])),
        ("mul", 2) => |_, a, b, _| Some(a.wrapping_mul(b)),
        ("mad", 3) => |_, a, b, c| Some(a.wrapping_mul(b).wrapping_add(c[0] as i128)),
        ("div", 2) => |_, a, b, _| a.checked_div(b),
        ("rem", 2) => |_, a, b, _| a.checked_rem(b),
        ("min" | "max", _) if statement.has("relu") => return None,
        ("min", 2) => |_, a, b, _| Some(a.min(b)),
        ("max", 2) => |_, a, b, _| Some(a.max(b)),
        ("and", 2) => |_, a, b, _| Some(a & b),
        ("or", 2) => |_, a, b, _| Some(a | b),
        ("xor", 2) => |_, a, b, _| Some(a ^ b),
        // A count of bits is 32 bits wide whatever the type, so it is taken as it is.
        ("shl", 2) => |ty, a, _, rest| Some(a << (rest[0] as u32).min(ty.bits)),
        ("shr", 2) => |ty, a, _, rest| Some(a >> (rest[0] as u32).min(ty.bits)),
        ("shf", 3) => match (is_left, statement.has("clamp")) {
            (true, true) => |_, a, b, c| Some((b << 32 | a) >> (32 - (c[0] as u32).min(32))),
            (true, false) => |_, a, b, c| Some((b << 32 | a) >> (32 - c[0] % 32)),
            (false, true) => |_, a, b, c| Some((b << 32 | a) >> (c[0] as u32).min(32)),
            (false, false) => |_, a, b, c| Some((b << 32 | a) >> (c[0] % 32)),
        },
        ("bfe", 3) => |ty, a, start, rest| match (rest[0] as u32 % 256).min(ty.bits) {
            0 => Some(0),
            bits => Some(Type { bits, ..ty }.read((a >> (start & 255).min(64)) as u64)),
        },
        ("bfi", 4) => |ty, a, b, rest| {
            let start = (rest[0] as u32 % 256).min(ty.bits);
            let mask = ((1 << (rest[1] as u32 % 256).min(ty.bits - start)) - 1) << start;
            Some(a << start & mask | b & !mask)
        },
        ("prmt", 3) if statement.modifiers.len() == 1 => |_, low, high, rest| {
            let bytes = (0..4).map(|place| {
                let choice = rest[0] >> (4 * place);
                let byte = (high << 32 | low) >> (8 * (choice & 7)) & 255;
                let spreads_sign = choice & 8 != 0;
                (if spreads_sign { byte / 128 * 255 } else { byte }) << (8 * place)
            });
            Some(bytes.sum())
        },
        _ => return None,
    };
    let integers = match opcode {
        "shl" | "shr" => 1,
        _ => sources.min(2),
    };
    let bits = ty.bits << u32::from(statement.has("wide"));
    let finish = match statement.has("sat") {
        true => Type::saturate,
        false => Type::wrap,
    };
    Some(Box::new(move |sources| {
        let (a, b) = (ty.read(sources[0]), ty.read(sources[integers - 1]));
        let result = function(ty, a, b, sources.split_at(integers).1)?;
        Some(finish(Type { bits, ..ty }, result))
    }))
}
