//! Tells the detector what each statement means for races.

use std::collections::HashSet;

use super::accesses::{Accesses, Use};
use super::calls::{Calls, PLACE};
use super::flow::{is_surely_used, may_be_merged};
use crate::body::Line;
use crate::ir::{Access, AccessKind, Barrier, BlockId, Kernel, Op, Value, WarpOp};
use crate::ptx::{Module, Operand, Statement};
use crate::race::{Detector, Site, code};
use crate::rewrite::emit;

/// The detector's numbers for the barriers that have no name.
const WHOLE_BLOCK: u32 = 16;
const WHOLE_CLUSTER: u32 = 17;

/// A condition that adds nothing.
const ALWAYS: &str = "%occ_race_runs";

/// The kernel, as the detector sees it.
pub(super) struct Hooks<'k> {
    pub module: &'k Module,
    pub kernel: &'k Kernel,
    pub accesses: &'k Accesses,
    pub detector: &'k mut Detector,
    /// The name of the shared memory that a generic address may lie in.
    pub shared: &'static str,
    /// Whether threads can meet at different barriers.
    pub may_diverge: bool,
    /// The blocks whose first store is still to meet the threads that wait at a barrier.
    pub past_barriers: HashSet<BlockId>,
}

/// Whether all threads of a block take part in it.
pub(super) fn is_of_block(barrier: Barrier) -> bool {
    !barrier.of_cluster && !barrier.has_count
}

/// Whether they must all reach the same instruction, as with `__syncthreads`.
pub(super) fn is_aligned(statement: &Statement<'_>) -> bool {
    statement.opcode == "bar" || statement.has("aligned")
}

/// Whether it publishes what came before it.
pub(super) fn releases(op: Op, statement: &Statement<'_>) -> bool {
    let has_any = |all: &[&str]| all.iter().any(|it| statement.has(it));
    match op {
        Op::Fence => !statement.has("proxy"),
        Op::Barrier(it) if it.of_cluster => !it.waits && !statement.has("relaxed"),
        Op::Barrier(it) => it.has_count,
        Op::Access(it) if it.kind == AccessKind::Mbarrier => {
            !has_any(&["init", "inval", "test_wait", "try_wait", "relaxed"])
        }
        Op::Access(_) => has_any(&["release", "acq_rel"]),
        _ => false,
    }
}

impl Hooks<'_> {
    /// The code of a new site.
    fn site(&mut self, statement: &Statement<'_>, access: Option<&Access>) -> u32 {
        self.detector.sites.push(Site {
            scalar_bytes: (access.and_then(|it| it.ty)).map_or(4, |ty| ty.size.into()),
            line: statement.inner_loc.and_then(|it| Line::at(self.module, it)),
        });
        (self.detector.sites.len() as u32) << code::SITE_SHIFT
    }

    /// Adds the calls for one instruction of the statement.
    pub fn add(&mut self, value: Value, calls: &mut Calls<'_>) {
        let (op, statement) = (self.kernel[value].op, calls.statement);
        if releases(op, statement) {
            let stays_in_block = match op {
                Op::Barrier(it) => !it.of_cluster,
                // What arrives at another block's barrier is taken to publish to that block.
                Op::Access(it) if it.kind == AccessKind::Mbarrier => self.shared == "shared",
                _ => statement.has("cta"),
            };
            if statement.opcode == "cp" && !statement.has("bulk") {
                calls.before("wait", -1);
            }
            calls.before("fence", u32::from(!stays_in_block));
        }
        match op {
            Op::Barrier(barrier) => self.barrier(barrier, calls),
            Op::Warp { op, has_mask } => self.warp(value, op, has_mask, calls),
            Op::Access(access) if access.kind == AccessKind::Mbarrier => {
                self.mbarrier(&access, calls);
            }
            Op::Access(access) => {
                let (function, at) = self.kernel.position(self.kernel[value].source);
                if let Some(it) = self.accesses.uses.get(&(function, at, access.operand)) {
                    self.access(it, function, calls);
                }
            }
            Op::AsyncGroup if statement.opcode == "cp" && !statement.has("bulk") => {
                match statement.operands[..] {
                    _ if statement.has("commit_group") => calls.before("commit", ""),
                    [Operand::Integer(groups)] => calls.after("wait", groups),
                    _ => calls.after("wait", -1),
                }
            }
            _ => {}
        }
    }

    fn barrier(&mut self, barrier: Barrier, calls: &mut Calls<'_>) {
        if is_of_block(barrier) {
            if self.may_diverge && is_aligned(calls.statement) {
                calls.before("meet", self.site(calls.statement, None));
            }
            calls.before("barrier", "");
            if self.detector.flag_bytes.is_some() {
                calls.after("depart", WHOLE_BLOCK);
            }
            return;
        }
        let name = calls.statement.sources().first();
        let name = name.and_then(|it| calls.body.name(it));
        let name = name.unwrap_or(WHOLE_CLUSTER.to_string());
        // A reduction may overwrite the register.
        emit!(calls.before, "mov.b32 %occ_race_code, {name};");
        if !(barrier.of_cluster && barrier.waits) {
            calls.before("arrive", "%occ_race_code");
        }
        if barrier.waits {
            calls.after("depart", "%occ_race_code");
        }
    }

    fn mbarrier(&mut self, access: &Access, calls: &mut Calls<'_>) {
        let statement = calls.statement;
        if statement.has("init") || statement.has("inval") {
            return;
        }
        calls.locate(access.operand.into(), access.space, 0, self.shared);
        if !statement.has("test_wait") && !statement.has("try_wait") {
            return calls.before("tell", PLACE);
        }
        if let Some(is_over) = statement.destination().and_then(|it| calls.body.name(it)) {
            emit!(
                calls.after,
                "and.pred %occ_race_runs, %occ_race_runs, {is_over};"
            );
        }
        calls.after("listen", PLACE);
    }

    fn warp(&mut self, value: Value, op: WarpOp, has_mask: bool, calls: &mut Calls<'_>) {
        let statement = calls.statement;
        if !matches!(
            op,
            WarpOp::Shuffle | WarpOp::Vote | WarpOp::Reduce | WarpOp::Sync
        ) {
            return;
        }
        let names: Vec<_> = (statement.sources().iter())
            .map(|it| calls.body.name(it))
            .collect();
        match (names.last(), statement.sources().last()) {
            (_, Some(Operand::Integer(-1 | 0xffff_ffff))) if has_mask => {
                emit!(calls.before, "mov.b32 %occ_race_word, -1;");
            }
            (Some(Some(mask)), _) if has_mask => {
                // A lane that is not in its own mask could fault, so it is reported and skips the instruction.
                emit!(
                    calls.before,
                    "mov.b32 %occ_race_word, {mask}; mov.u32 %occ_race_code, %lanemask_eq;
and.b32 %occ_race_code, %occ_race_code, %occ_race_word; setp.ne.u32 %occ_race_p, %occ_race_code, 0;"
                );
                calls.is_guarded = true;
            }
            _ => emit!(
                calls.before,
                "@%occ_race_runs activemask.b32 %occ_race_word;"
            ),
        }
        let site = self.site(statement, None);
        let mode = (["up", "down", "bfly", "idx"].iter()).position(|it| statement.has(it));
        match (mode, &names[..]) {
            (Some(mode), [_, Some(b), Some(c), _]) if is_surely_used(self.kernel, value) => calls
                .before(
                    "shuffle",
                    format_args!("{site}, %occ_race_word, {mode}, {b}, {c}"),
                ),
            _ => calls.before("warp", format_args!("{site}, %occ_race_word")),
        }
    }

    fn access(&mut self, it: &Use, function: usize, calls: &mut Calls<'_>) {
        let (access, statement) = (&it.access, calls.statement);
        let is_flag = it.is_atomic && self.detector.flag_bytes.is_some();
        let block = self.kernel[it.value].block;
        let is_past = access.writes && function == 0 && self.past_barriers.contains(&block);
        if is_past && !may_be_merged(self.kernel, block, statement) {
            self.past_barriers.remove(&block);
            calls.before("meet", self.site(statement, None) | code::WRITES);
        }
        if !it.is_watched && !is_flag {
            return;
        }
        let is_copy = access.kind == AccessKind::AsyncCopy;
        let site = self.site(statement, Some(access));
        let code = [
            (access.writes, code::WRITES),
            (it.is_atomic, code::ATOMIC),
            (it.is_atomic && statement.has("cta"), code::OF_BLOCK),
            (is_copy && access.writes, code::PENDING),
        ];
        let code = (code.iter().filter(|it| it.0)).fold(site, |all, it| all | it.1);
        if is_copy {
            return self.copy(it, code, calls);
        }
        calls.locate(access.operand.into(), it.space, code, self.shared);
        if access.kind == AccessKind::Matrix {
            return matrix(it, site, calls);
        }
        if it.is_watched {
            record(it, ALWAYS, calls);
        }
        if is_flag && access.writes {
            calls.before("tell", PLACE);
        }
        if is_flag && it.has_result {
            calls.after("listen", PLACE);
        }
    }

    /// One side of a `cp.async`. Its source is read at once, and its destination is written until the thread has waited.
    fn copy(&mut self, it: &Use, code: u32, calls: &mut Calls<'_>) {
        let (statement, bytes) = (calls.statement, it.bytes);
        let has_size = statement.operands.len() > 3 + usize::from(statement.has("L2::cache_hint"));
        let size = statement.operands.get(3).filter(|_| has_size);
        match size.and_then(|it| Some((calls.body.name(it)?, calls.body.bits(it)))) {
            Some((is_empty, Some(0))) => emit!(
                calls.before,
                "selp.b32 %occ_race_word, 0, {bytes}, {is_empty};"
            ),
            Some((size, _)) => emit!(calls.before, "mov.b32 %occ_race_word, {size};"),
            None => emit!(calls.before, "mov.b32 %occ_race_word, {bytes};"),
        }
        if !it.access.writes {
            calls.locate(1, it.space, code, self.shared);
            for offset in it.cells() {
                emit!(
                    calls.before,
                    "setp.gt.u32 %occ_race_if, %occ_race_word, {offset};"
                );
                calls.cell("access", it, offset, "%occ_race_if");
            }
            return;
        }
        calls.address(1);
        emit!(
            calls.before,
            "mov.b64 %occ_race_lane, %occ_race_at; setp.eq.u32 %occ_race_if, %occ_race_word, 0;"
        );
        calls.locate(0, it.space, code, self.shared);
        for offset in it.cells() {
            emit!(
                calls.before,
                "add.s64 %occ_race_data, %occ_race_lane, {offset}; @%occ_race_if mov.b64 %occ_race_data, 0;"
            );
            calls.cell("store", it, offset, ALWAYS);
        }
        calls.before("copy", format_args!("%occ_race_at, {bytes}"));
    }
}

/// Records an access in each of its cells.
fn record(it: &Use, condition: &str, calls: &mut Calls<'_>) {
    for offset in it.cells() {
        if it.access.writes && !it.is_atomic {
            calls.data(&it.access, offset..offset + it.cell_bytes);
            calls.cell("store", it, offset, condition);
        } else {
            calls.cell("access", it, offset, condition);
        }
    }
}

/// An `ldmatrix` or `stmatrix`. The warp moves each row together, and its first lanes name the rows, eight for each matrix.
fn matrix(it: &Use, site: u32, calls: &mut Calls<'_>) {
    let rows = match (calls.statement.has("x1"), calls.statement.has("x2")) {
        (true, _) => 8,
        (_, true) => 16,
        _ => 32,
    };
    calls.before("warp", format_args!("{site}, -1"));
    emit!(
        calls.before,
        "mov.u32 %occ_race_word, %laneid; setp.lt.u32 %occ_race_if, %occ_race_word, {rows};"
    );
    record(it, "%occ_race_if", calls);
    calls.after("warp", format_args!("{site}, -1"));
}
