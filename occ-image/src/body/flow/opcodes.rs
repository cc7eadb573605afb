//! What each instruction does, as far as addresses and memory go.

use crate::ptx::statement::Statement;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It gives no value and touches no memory.
    None,
    /// It computes a number from its operands.
    Computes,
    /// It gives a value that cannot be an address, whatever its operands are.
    GivesData,
    /// It reads or writes at each memory operand.
    Accesses,
    /// It goes through a texture or a surface.
    Texture {
        writes: bool,
    },
    /// It depends on other kernels, or on blocks that have not started.
    Coordinates,
    Unknown,
}

pub fn effect(instruction: &Statement<'_>) -> Effect {
    match instruction.opcode.as_bytes() {
        b"ld" | b"ldu" | b"st" | b"atom" | b"red" | b"cp" | b"ldmatrix" | b"stmatrix"
        | b"mbarrier" | b"wmma" | b"discard" => Effect::Accesses,
        b"bra" | b"brx" | b"ret" | b"exit" | b"trap" | b"brkpt" | b"fence" | b"membar"
        | b"nanosleep" | b"pmevent" | b"prefetch" | b"prefetchu" | b"applypriority"
        | b"setmaxnreg" | b"stackrestore" => Effect::None,
        b"abs" | b"add" | b"addc" | b"and" | b"bfe" | b"bfi" | b"bmsk" | b"brev" | b"cnot"
        | b"copysign" | b"cvt" | b"cvta" | b"div" | b"dp2a" | b"dp4a" | b"lop3" | b"mad"
        | b"mad24" | b"madc" | b"mapa" | b"max" | b"min" | b"mov" | b"movmatrix" | b"mul"
        | b"mul24" | b"neg" | b"not" | b"or" | b"prmt" | b"redux" | b"rem" | b"sad" | b"selp"
        | b"set" | b"setp" | b"shf" | b"shfl" | b"shl" | b"shr" | b"slct" | b"sub" | b"subc"
        | b"szext" | b"xor" => Effect::Computes,
        b"activemask" | b"bar" | b"barrier" | b"bfind" | b"clz" | b"cos" | b"createpolicy"
        | b"elect" | b"ex2" | b"fma" | b"fns" | b"getctarank" | b"isspacep" | b"istypep"
        | b"lg2" | b"match" | b"mma" | b"popc" | b"rcp" | b"rsqrt" | b"sin" | b"sqrt"
        | b"stacksave" | b"tanh" | b"testp" | b"vote" | b"wgmma" => Effect::GivesData,
        [b'v', video @ ..] => match video
            .strip_suffix(b"2")
            .or(video.strip_suffix(b"4"))
            .unwrap_or(video)
        {
            b"add" | b"sub" | b"absdiff" | b"avrg" | b"min" | b"max" | b"shl" | b"shr" | b"mad"
            | b"set" => Effect::Computes,
            _ => Effect::Unknown,
        },
        b"tex" | b"tld4" | b"txq" | b"suld" | b"suq" => Effect::Texture { writes: false },
        b"sust" | b"sured" => Effect::Texture { writes: true },
        b"griddepcontrol" => Effect::Coordinates,
        _ => Effect::Unknown,
    }
}

/// Whether an instruction reads and whether it writes at its `nth` memory operand.
pub fn direction(instruction: &Statement<'_>, nth: usize) -> (bool, bool) {
    match (instruction.opcode.as_bytes(), nth) {
        (b"ld" | b"ldu" | b"ldmatrix", _) => (true, false),
        (b"st" | b"stmatrix" | b"discard", 0) => (false, true),
        (b"wmma", _) => (instruction.has("load"), !instruction.has("load")),
        (b"cp", _) if instruction.has("prefetch") => (false, false),
        (b"cp", 0) => (instruction.has("reduce"), true),
        (b"cp", 1) => (true, false),
        _ => (true, true),
    }
}
