//! Sorts statements by their opcodes.

use crate::ir::op::{Barrier, Op, WarpOp};
use crate::ptx::Statement;

/// How a statement that does not transfer control is decoded.
pub(super) enum Family {
    Arithmetic,
    Memory,
    Alloca,
    /// One operation that writes the destination and reads the sources.
    Plain(Op),
}

pub(super) fn family(statement: &Statement<'_>) -> Family {
    let has = |modifier| statement.has(modifier);
    let warp = |op, has_mask| Op::Warp { op, has_mask };
    let has_address = || statement.addresses().next().is_some();
    Family::Plain(match statement.opcode.as_bytes() {
        b"abs" | b"add" | b"addc" | b"and" | b"bfe" | b"bfi" | b"bfind" | b"bmsk" | b"brev"
        | b"clz" | b"cnot" | b"copysign" | b"cos" | b"cvt" | b"cvta" | b"div" | b"dp2a"
        | b"dp4a" | b"ex2" | b"fma" | b"fns" | b"getctarank" | b"isspacep" | b"istypep"
        | b"lg2" | b"lop3" | b"mad" | b"mad24" | b"madc" | b"mapa" | b"max" | b"min" | b"mov"
        | b"mul" | b"mul24" | b"neg" | b"not" | b"or" | b"popc" | b"prmt" | b"rcp" | b"rem"
        | b"rsqrt" | b"sad" | b"selp" | b"set" | b"setp" | b"shf" | b"shl" | b"shr" | b"sin"
        | b"slct" | b"sqrt" | b"sub" | b"subc" | b"szext" | b"tanh" | b"testp" | b"xor" => {
            return Family::Arithmetic;
        }
        b"cp" if has("prefetch") => Op::Hint,
        b"cp" if !has_address() => Op::AsyncGroup,
        b"wmma" if !has_address() => warp(WarpOp::Matrix, false),
        b"mbarrier" if !has_address() => Op::Hint,
        b"ld" | b"ldu" | b"st" | b"atom" | b"red" | b"cp" | b"ldmatrix" | b"stmatrix" | b"wmma"
        | b"mbarrier" | b"discard"
            if has_address() =>
        {
            return Family::Memory;
        }
        b"alloca" => return Family::Alloca,
        b"shfl" => warp(WarpOp::Shuffle, has("sync")),
        b"vote" | b"match" | b"elect" => warp(WarpOp::Vote, has("sync")),
        b"redux" => warp(WarpOp::Reduce, true),
        b"activemask" => warp(WarpOp::ActiveMask, false),
        b"mma" | b"movmatrix" => warp(WarpOp::Matrix, false),
        b"wgmma" if has("mma_async") => warp(WarpOp::GroupMatrix, false),
        b"wgmma" => Op::AsyncGroup,
        b"setmaxnreg" => warp(WarpOp::SetRegisters, false),
        b"bar" if has("warp") => warp(WarpOp::Sync, true),
        b"bar" | b"barrier" => Op::Barrier(Barrier {
            of_cluster: has("cluster"),
            waits: !has("arrive"),
            has_count: statement.sources().len() > 1 + usize::from(has("red")),
        }),
        b"fence" | b"membar" => Op::Fence,
        b"griddepcontrol" => Op::GridDependency { waits: has("wait") },
        b"tex" | b"tld4" | b"txq" | b"suld" | b"suq" => Op::Texture { writes: false },
        b"sust" | b"sured" => Op::Texture { writes: true },
        b"applypriority" | b"brkpt" | b"createpolicy" | b"nanosleep" | b"pmevent" | b"prefetch"
        | b"prefetchu" | b"stackrestore" | b"stacksave" => Op::Hint,
        [b'v', video @ ..] if is_video(video) => Op::Compute,
        _ => Op::Unknown,
    })
}

fn is_video(name: &[u8]) -> bool {
    let ([name @ .., b'2' | b'4'] | name) = name;
    matches!(
        name,
        b"add"
            | b"sub"
            | b"absdiff"
            | b"avrg"
            | b"min"
            | b"max"
            | b"shl"
            | b"shr"
            | b"mad"
            | b"set"
    )
}
