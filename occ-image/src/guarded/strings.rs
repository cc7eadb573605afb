//! Whether `printf` and `assert` read only what they may. The driver supplies both, so nothing in them is tested.

use super::entry::Entry;
use crate::ir::{AccessKind, Object, ObjectId, Op, Value};
use crate::ptx::{ItemKind, Space, is_literal};

/// The bytes before the 0 of the string literal that a value surely points to.
fn literal(entry: Entry<'_>, pointer: Value) -> Option<Vec<u8>> {
    let (object, offset) = entry.fixed(entry.values.of(pointer), None)?;
    let (Object { name, item, .. }, module) = (&entry.kernel[object], entry.reachable.module);
    let ItemKind::Variable(variable) = &module.items()[*item].kind else {
        return None;
    };
    (is_literal(name) && variable.element?.size == 1).then_some(())?;
    let list = (variable.initializer.clone()).map_or("", |it| &module.text()[it]);
    let numbers = list.split([',', '{', '}']).map(str::trim);
    let mut bytes: Vec<u8> = (numbers.filter(|it| !it.is_empty()))
        .map(|it| {
            it.parse()
                .ok()
                .filter(|_| it == "0" || !it.starts_with('0'))
        })
        .collect::<Option<_>>()?;
    // What an initializer leaves out is 0.
    if bytes.len() < variable.size? {
        bytes.push(0);
    }
    let rest = bytes.get(offset..)?;
    Some(rest[..rest.iter().position(|&it| it == 0)?].to_vec())
}

pub(super) fn admit_assert(entry: Entry<'_>, call: Value) -> Result<(), &'static str> {
    let width = |it| entry.values.exprs().as_constant(entry.values.of(it));
    match entry.kernel[call].args[..] {
        [message, file, _, function, char_size]
            if width(char_size) == Some(1)
                && [message, file, function]
                    .iter()
                    .all(|&it| literal(entry, it).is_some()) =>
        {
            Ok(())
        }
        _ => Err("its strings are not literals"),
    }
}

pub(super) fn admit_printf(entry: Entry<'_>, call: Value) -> Result<(), &'static str> {
    let [format, list] = entry.kernel[call].args[..] else {
        return Err("it does not have the usual parameters");
    };
    let format = literal(entry, format).ok_or("its format is not a literal")?;
    let list = entry.fixed(entry.values.of(list), None);
    let mut end = 0_usize;
    for (size, is_string) in arguments(&format).ok_or("its format has an unusual conversion")? {
        let start = end.next_multiple_of(size);
        end = start + size;
        let is_passed = |&(object, offset): &(ObjectId, usize)| {
            let Object { space, size, .. } = entry.kernel[object];
            space == Space::Local && offset % 8 == 0 && size >= Some(offset + end)
        };
        let (object, offset) = (list.filter(is_passed))
            .ok_or("its format takes more arguments than it is seen to get")?;
        let string = || literal(entry, stored(entry, call, object, offset + start)?);
        if is_string && string().is_none() {
            return Err("a `%s` takes what is not a literal");
        }
    }
    Ok(())
}

/// The size of each argument that a format takes, and whether it is a string.
fn arguments(format: &[u8]) -> Option<Vec<(usize, bool)>> {
    let (mut all, mut bytes) = (Vec::new(), format.iter());
    while bytes.any(|&it| it == b'%') {
        let mut is_long = false;
        loop {
            match bytes.next()? {
                b'%' => break,
                b'*' => all.push((4, false)),
                b'l' => is_long = true,
                b'0'..=b'9' | b'.' | b'#' | b' ' | b'+' | b'-' | b'h' => {}
                conversion => {
                    all.push(match conversion {
                        b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                            (if is_long { 8 } else { 4 }, false)
                        }
                        b'p' | b'e' | b'E' | b'f' | b'g' | b'G' | b'a' | b'A' => (8, false),
                        b's' if !is_long => (8, true),
                        _ => return None,
                    });
                    break;
                }
            }
        }
    }
    Some(all)
}

/// The 8 bytes that the straight code before a call leaves at a place on the stack.
fn stored(entry: Entry<'_>, call: Value, object: ObjectId, offset: usize) -> Option<Value> {
    let kernel = entry.kernel;
    let earlier = kernel[kernel[call].block].values().rev();
    for value in earlier.filter(|it| it.0 < call.0 && !kernel[*it].op.is_pure()) {
        let Op::Access(access) = kernel[value].op else {
            return None;
        };
        if !access.writes {
            continue;
        }
        let (written, start) = entry.fixed(entry.values.address(value)?.whole, access.space)?;
        if written == object && start < offset + 8 && offset < start + access.bytes? as usize {
            let is_whole = access.kind == AccessKind::Store
                && kernel[value].guard.is_none()
                && access.ty?.size == 8;
            let lane = offset.checked_sub(start).filter(|it| it % 8 == 0)? / 8;
            return kernel[value]
                .args
                .get(1 + lane)
                .copied()
                .filter(|_| is_whole);
        }
    }
    None
}
