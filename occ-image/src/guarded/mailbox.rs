//! How a guarded copy tells the host of a stray access, with nobody waiting.
//!
//! A mailbox is zeroed, mapped host memory, which serves one copy. Its first word says whether it is full. A thread
//! fills it only while it is empty, and sets that word last. The host reads it only while it is full, and then clears
//! that word. So no report is torn, and a stray access goes unreported only while another waits in the same mailbox.
//! Last of all the thread stores 1 in the bell, a word that many mailboxes may share.

use crate::rewrite::emit;

/// The words before those that repeat the launch's last parameter.
const HEADER_WORDS: usize = 10;

/// The `u64`s in the last parameter of a copy.
pub const fn bounds_words(buffers: usize) -> usize {
    2 + 2 * buffers
}

/// The `u64`s in a mailbox.
pub const fn mailbox_words(buffers: usize) -> usize {
    HEADER_WORDS + bounds_words(buffers)
}

/// An access that was skipped, with what must be known of its launch to explain it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Its position in [`Guarded::sites`](super::interface::Guarded::sites).
    pub site: usize,
    /// Its address, or an offset: see [`Site::only_variable`](crate::checked::Site::only_variable).
    pub address: u64,
    /// The bytes of dynamic shared memory.
    pub smem: usize,
    /// `blockIdx`.
    pub block: [u32; 3],
    /// `threadIdx`.
    pub thread: [u32; 3],
    /// The address and the length in bytes of each buffer.
    pub buffers: Vec<(u64, u64)>,
}

impl Report {
    /// Reads the words of a mailbox. `None` if it is empty.
    pub fn read(words: &[u64]) -> Option<Self> {
        let (&[full, site, address, smem, bx, by, bz, tx, ty, tz], bounds) =
            words.split_first_chunk::<HEADER_WORDS>()?;
        let pairs = bounds.get(2..)?.chunks_exact(2);
        (full != 0).then(|| Self {
            site: site as usize,
            address,
            smem: smem as usize,
            block: [bx, by, bz].map(|it| it as u32),
            thread: [tx, ty, tz].map(|it| it as u32),
            buffers: pairs.map(|pair| (pair[0], pair[1])).collect(),
        })
    }
}

/// The variable that holds the address of the mailbox which a thread is filling, or 0.
pub(super) const LOCK: &str = "occ_lock";

/// The lock, and the functions with which a thread takes a mailbox and hands it to the host.
///
/// One thread at a time looks at the host's memory. The others of its mailbox only read the lock, and go on.
pub(super) fn declarations() -> String {
    let mut header = String::new();
    let place = ["ctaid.x", "ctaid.y", "ctaid.z", "tid.x", "tid.y", "tid.z"];
    for (word, register) in (3..).zip(["dynamic_smem_size"].iter().chain(&place)) {
        emit!(
            header,
            "mov.u32 %part, %{register}; cvt.u64.u32 %word, %part; st.volatile.global.u64 [%box+{}], %word;",
            word * 8
        );
    }
    format!(
        ".global .align 16 .b64 {LOCK}[2];
.func (.reg .b32 %won) occ_claim(.reg .b64 %box, .reg .b32 %site, .reg .b64 %address)
{{
.reg .pred %p; .reg .b32 %part; .reg .b64 %word;
mov.b32 %won, 0;
$again: ld.volatile.global.u64 %word, [{LOCK}]; setp.eq.u64 %p, %word, 0;
@%p atom.global.cas.b64 %word, [{LOCK}], 0, %box;
setp.eq.u64 %p, %word, %box; @%p bra $done;
setp.ne.u64 %p, %word, 0; @%p bra $again;
membar.gl; ld.volatile.global.u64 %word, [%box]; setp.ne.u64 %p, %word, 0;
@%p atom.global.exch.b64 %word, [{LOCK}], 0;
@%p bra $done;
membar.sys; mov.b32 %won, 1;
cvt.u64.u32 %word, %site; st.volatile.global.u64 [%box+8], %word; st.volatile.global.u64 [%box+16], %address;
{header}$done: ret;
}}
.func occ_publish(.reg .b64 %box, .reg .b64 %bell)
{{
.reg .b64 %word;
membar.sys; st.volatile.global.u64 [%box], 1;
membar.sys; st.volatile.global.u64 [%bell], 1;
atom.global.exch.b64 %word, [{LOCK}], 0; ret;
}}
"
    )
}

/// Statements that report if `%occ_any` holds, once in a run of their function. The bounds lie at `bounds` in `space`.
pub(super) fn report(space: &str, bounds: &str, buffers: usize) -> String {
    let (header, bytes) = (HEADER_WORDS * 8, bounds_words(buffers) * 8);
    format!(
        "{{
.reg .pred %occ_go; .reg .b32 %occ_won; .reg .b64 %occ_box, %occ_from, %occ_to, %occ_at, %occ_word;
and.pred %occ_go, %occ_any, %occ_silent; @!%occ_go bra $occ_reported;
mov.pred %occ_silent, 0; ld.{space}.u64 %occ_box, [{bounds}];
call (%occ_won), occ_claim, (%occ_box, %occ_site, %occ_stray);
setp.eq.u32 %occ_go, %occ_won, 0; @%occ_go bra $occ_reported;
mov.u64 %occ_at, 0;
$occ_word: .pragma \"nounroll\";
mov.u64 %occ_from, {bounds}; add.s64 %occ_from, %occ_from, %occ_at; ld.{space}.u64 %occ_word, [%occ_from];
add.s64 %occ_to, %occ_box, %occ_at; st.volatile.global.u64 [%occ_to+{header}], %occ_word;
add.s64 %occ_at, %occ_at, 8; setp.lt.u64 %occ_go, %occ_at, {bytes}; @%occ_go bra $occ_word;
ld.{space}.u64 %occ_word, [{bounds}+8]; call occ_publish, (%occ_box, %occ_word);
$occ_reported:
}}"
    )
}
