//! How threads agree on the one stray access that is reported.
//!
//! Each word holds a thread's number above a part of its record, and is lowered atomically. So the thread of the
//! lowest number wins every word with no lock, and the report does not depend on timing.

use super::channel::{Channel, Reach};
use super::interface::{REPORT, Region};
use super::sites::Sites;
use crate::rewrite::{Cell, Table, emit};

/// The bits of a word that hold a part of the record.
const PART_BITS: u32 = 22;
/// The PTX function that takes a site's number and its address.
const RECORD: &str = "occ_record";
/// The offset of the word that is cleared when an open site touches unknown memory.
pub(super) const UNKNOWN_MEMORY: usize = 40;

/// Sets `%number` to the block's number in the grid. It needs `%i`, `%n` and `%j` of 32 bits, and `%part` of 64.
pub(super) const BLOCK_NUMBER: &str = "\
mov.u32 %i, %ctaid.z; mov.u32 %n, %nctaid.y; mov.u32 %j, %ctaid.y; mad.lo.u32 %i, %i, %n, %j;
mov.u32 %n, %nctaid.x; mov.u32 %j, %ctaid.x; cvt.u64.u32 %part, %j; mad.wide.u32 %number, %i, %n, %part;";
/// Then makes that the thread's number, with 1024 to a block.
pub(super) const THREAD_NUMBER: &str = "\
mov.u32 %i, %tid.z; mov.u32 %n, %ntid.y; mov.u32 %j, %tid.y; mad.lo.u32 %i, %i, %n, %j;
mov.u32 %n, %ntid.x; mov.u32 %j, %tid.x; mad.lo.u32 %i, %i, %n, %j; cvt.u64.u32 %part, %i;
mad.lo.u64 %number, %number, 1024, %part;";

/// The words of the [`REPORT`] variable: the thread, the site, three parts of the address, and a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report(pub [u64; 6]);

/// An access that was skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stray {
    /// Its position in [`Checked::sites`](super::interface::Checked::sites).
    pub site: usize,
    /// Its address, or an offset: see [`Site::only_variable`](super::interface::Site::only_variable).
    pub address: u64,
    /// The block's number in the grid, with `x` running fastest.
    pub block: u64,
    /// The thread's number in its block, likewise.
    pub thread: u32,
}

impl Report {
    /// What the variable must hold before a launch.
    pub const CLEAR: Self = Self([u64::MAX; 6]);

    /// The first stray access of the first thread that made one.
    pub fn stray(&self) -> Option<Stray> {
        let [number, parts @ .., _] = self.0;
        let [site, low, middle, high] = parts.map(|word| word & ((1 << PART_BITS) - 1));
        (number != u64::MAX).then_some(Stray {
            site: site as usize,
            address: low | middle << PART_BITS | high << (2 * PART_BITS),
            block: number >> (PART_BITS + 10),
            thread: (number >> PART_BITS) as u32 % 1024,
        })
    }

    /// Whether an access went untested to memory that is no buffer or variable.
    pub fn touched_unknown_memory(&self) -> bool {
        self.0[UNKNOWN_MEMORY / 8] == 0
    }
}

/// The channel of a copy for which the host fills a table, and then waits.
pub(super) struct Waiting;

impl Channel for Waiting {
    fn bounds(
        &self,
        reach: &Reach<'_>,
        sites: &Sites,
        table: &mut Table,
        out: &mut String,
    ) -> bool {
        let Region::Buffer(buffer) = sites.regions[reach.region] else {
            return false;
        };
        let Reach { bytes, writes, .. } = *reach;
        let whole_words = reach.site.whole_words && bytes == 4;
        let start = table.operand(Cell::Start {
            buffer,
            whole_words,
        });
        let starts = table.operand(Cell::Starts {
            buffer,
            whole_words,
            bytes,
            writes,
        });
        emit!(
            out,
            "ld.const.u64 %occ_start64, {start};\nld.const.u64 %occ_starts64, {starts};"
        );
        true
    }

    fn report(&self, _function: usize) -> String {
        format!("@%occ_any call {RECORD}, (%occ_site, %occ_stray);")
    }

    fn may_load_again(&self) -> bool {
        false
    }

    fn variable(&self) -> &'static str {
        REPORT
    }
}

/// The declaration of [`REPORT`], and the function [`RECORD`].
pub(super) fn declarations() -> String {
    let mask = (1 << PART_BITS) - 1;
    let part = |word: usize| {
        format!(
            "and.b64 %part, %rest, {mask}; or.b64 %part, %part, %number; red.global.min.u64 [{REPORT}+{}], %part;",
            word * 8
        )
    };
    let next = format!("shr.u64 %rest, %rest, {PART_BITS};");
    let (site, low, middle, high) = (part(1), part(2), part(3), part(4));
    format!(
        ".visible .global .align 16 .b64 {REPORT}[6];
.func {RECORD}(.reg .b32 %site, .reg .b64 %address)
{{
.reg .pred %late; .reg .b32 %i, %n, %j; .reg .b64 %number, %rest, %part;
{BLOCK_NUMBER}
{THREAD_NUMBER} shl.b64 %number, %number, {PART_BITS};
atom.global.min.u64 %part, [{REPORT}], %number; setp.le.u64 %late, %part, %number; @%late bra $done;
cvt.u64.u32 %rest, %site; {site}
mov.b64 %rest, %address; {low}
{next} {middle}
{next} {high}
$done: ret;
}}
"
    )
}
