//! How threads agree on the one finding that is reported.
//!
//! A finding is a number, its *key*, and the least wins. So a read goes before a NaN, then the first buffer and its
//! first element go before the others, and the report does not depend on timing.

use super::touches::Touch;
use crate::checked::interface::Region;
use crate::checked::report::{BLOCK_NUMBER, THREAD_NUMBER};
use crate::checked::sites::Sites;
use crate::checked::watched::{Watched, WatchedSite};
use crate::rewrite::{Rewriter, emit};

/// The `.global` variable of the copy for a [`Finding`]. Before a launch, all its bits must be set.
///
/// Its words are the key, the thread, a lock, and where each of [`Watched::shared`] starts in a block's shadow.
pub const FOUND: &str = "occ_found_first";

/// The parts of a key, from its lowest bits.
pub(super) const SITE_BITS: u32 = 14;
const OFFSET_BITS: u32 = 38;
const BUFFER_BITS: u32 = 10;

/// `%occ_first` is the thread's least key. `%occ_used` is its greatest [token](super::taint).
const REGISTERS: &str = "\
.reg .pred %occ_runs, %occ_seen, %occ_hit; .reg .b16 %occ_half;
.reg .b32 %occ_used, %occ_index, %occ_base, %occ_a, %occ_b, %occ_c, %occ_word<8>, %occ_lowest, %occ_limit;
.reg .b64 %occ_first, %occ_at, %occ_into, %occ_shadow, %occ_own, %occ_x, %occ_y, %occ_pair<4>;
mov.b64 %occ_first, -1; mov.b32 %occ_used, 0;
";

/// What was found, in the order of its rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingKind {
    /// A value from unwritten shared memory was used.
    SharedRead,
    /// An unwritten part of a buffer was read.
    BufferRead,
    /// A NaN was stored.
    NaN,
}

/// The least finding of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What it is.
    pub kind: FindingKind,
    /// Its position in [`Watched::sites`].
    pub site: usize,
    /// The position of its buffer or variable among the regions.
    pub region: usize,
    /// Bytes into that.
    pub offset: u64,
    /// The block's number in the grid, with `x` running fastest.
    pub block: u64,
    /// The thread's number in its block, likewise.
    pub thread: u32,
}

impl Watched {
    /// The size of [`FOUND`] in words.
    pub fn found_words(&self) -> usize {
        3 + self.shared.len()
    }

    /// What the words of [`FOUND`] say.
    pub fn finding(&self, words: &[u64]) -> Option<Finding> {
        let &[key, number, _, ref starts @ ..] = words else {
            return None;
        };
        let mut rest = key;
        let [site, offset, buffer] = [SITE_BITS, OFFSET_BITS, BUFFER_BITS].map(|bits| {
            let part = rest & ((1 << bits) - 1);
            rest >>= bits;
            part
        });
        let (site, buffer) = (site as usize, buffer as usize);
        let (kind, region, start) = match rest {
            0 => {
                // The arrays in dynamic shared memory all start at one address.
                let own = &self.sites.get(site)?.variables;
                let variables = self.shared.iter().zip(starts);
                let before = variables.filter(|it| own.contains(it.0) && *it.1 <= offset);
                let (&region, &start) = before.max_by_key(|it| it.1)?;
                (FindingKind::SharedRead, region, start)
            }
            1 => (FindingKind::BufferRead, buffer, 0),
            2 => (FindingKind::NaN, buffer, 0),
            _ => return None,
        };
        Some(Finding {
            kind,
            site,
            region,
            offset: offset - start,
            block: number / 1024,
            thread: (number % 1024) as u32,
        })
    }

    /// Adds a site, and gives the key of its finding at the offset 0. `None` if there is no room in a key.
    pub(super) fn add_site(
        &mut self,
        touch: &Touch,
        kind: FindingKind,
        buffer: usize,
    ) -> Option<u64> {
        let site = self.sites.len() as u64;
        // The last site is left out, so that no token is 0.
        if site + 1 >= 1 << SITE_BITS || buffer >= 1 << BUFFER_BITS {
            self.is_too_large = true;
            return None;
        }
        self.sites.push(WatchedSite {
            variables: Vec::from_iter(touch.reach.variables.iter().copied()),
            scalar_bytes: touch.scalar_bytes(),
            writes: touch.access.writes,
            line: touch.line.clone(),
        });
        Some(((kind as u64) << BUFFER_BITS | buffer as u64) << (OFFSET_BITS + SITE_BITS) | site)
    }
}

/// If `%occ_hit` holds, keeps the finding of `key` at `%occ_a` bytes past the offset `%occ_into`.
pub(super) fn keep(key: u64, out: &mut String) {
    emit!(
        out,
        "cvt.u64.u32 %occ_x, %occ_a; add.s64 %occ_x, %occ_x, %occ_into; max.s64 %occ_x, %occ_x, 0;
shl.b64 %occ_x, %occ_x, {SITE_BITS}; or.b64 %occ_x, %occ_x, {key:#x}; @%occ_hit min.u64 %occ_first, %occ_first, %occ_x;"
    );
}

/// The symbol of a region that is a variable.
pub(super) fn symbol(sites: &Sites, region: usize) -> &str {
    match &sites.regions[region] {
        Region::Variable { symbol, .. } => symbol,
        Region::Buffer(_) => unreachable!("no buffer lies in shared memory"),
    }
}

/// Gives each function the registers of the passes, and has it record its finding wherever it ends.
pub(super) fn add(rewriter: &mut Rewriter<'_>, sites: &Sites, watched: &Watched) {
    let words = watched.found_words();
    emit!(
        rewriter.declarations,
        ".visible .global .align 16 .b64 {FOUND}[{words}];"
    );
    let record = record(sites, watched);
    for body in &mut rewriter.bodies {
        body.start.insert_str(0, REGISTERS);
        let statements = &body.function.statements;
        let ends = |at: usize| matches!(statements[at].opcode, "ret" | "exit");
        for at in 0..statements.len() {
            // Recording twice does no harm, so the statement's guard does not matter.
            if ends(at) {
                body.edits.at(at).before += &record;
            } else if at + 1 == statements.len() {
                body.edits.at(at).after += &record;
            }
        }
    }
}

/// The lock is taken and given back with no branch between, so the lanes of a warp cannot wait for each other.
fn record(sites: &Sites, watched: &Watched) -> String {
    let mut starts = String::new();
    for (nth, &region) in watched.shared.iter().enumerate() {
        emit!(
            starts,
            "mov.u32 %occ_a, {}; sub.s32 %occ_a, %occ_a, %occ_lowest; cvt.u64.u32 %occ_x, %occ_a; st.global.u64 [{FOUND}+{}], %occ_x;",
            symbol(sites, region),
            8 * (3 + nth)
        );
    }
    let is_less = format!(
        "ld.volatile.global.v2.u64 {{%occ_x, %occ_y}}, [{FOUND}]; setp.eq.u64 %occ_hit, %occ_first, %occ_x;
setp.lt.and.u64 %occ_hit, %number, %occ_y, %occ_hit; setp.lt.or.u64 %occ_hit, %occ_first, %occ_x, %occ_hit;"
    );
    format!(
        "{{\n.reg .b32 %i, %n, %j; .reg .b64 %number, %part;
not.b32 %occ_a, %occ_used; cvt.u64.u32 %occ_x, %occ_a; setp.ne.u32 %occ_hit, %occ_used, 0;
@%occ_hit min.u64 %occ_first, %occ_first, %occ_x; setp.eq.s64 %occ_hit, %occ_first, -1; @%occ_hit bra $occ_recorded;
{BLOCK_NUMBER}\n{THREAD_NUMBER}\n{starts}$occ_record_again:
{is_less} @!%occ_hit bra $occ_recorded;
atom.global.exch.b32 %occ_a, [{FOUND}+16], 0; setp.ne.u32 %occ_seen, %occ_a, 0; membar.gl;
{is_less} and.pred %occ_hit, %occ_hit, %occ_seen;
@%occ_hit st.volatile.global.v2.u64 [{FOUND}], {{%occ_first, %number}}; membar.gl;
@%occ_seen st.volatile.global.u32 [{FOUND}+16], 1; bra $occ_record_again;
$occ_recorded:\n}}\n"
    )
}
