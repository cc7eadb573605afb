//! Writes the PTX that tests an address against the regions of a site.

use std::collections::HashMap;

use super::channel::{Channel, Reach, count_starts};
use super::interface::{REPORT, Region, Site};
use super::report::UNKNOWN_MEMORY;
use super::sites::Sites;
use crate::ptx::{MemoryOperand, Space};
use crate::rewrite::{Body, Cell, Table, emit};

/// The registers of the tests. Those with a width come in both, since shared and constant addresses have 32 bits.
pub(super) const REGISTERS: &str = "\
.reg .pred %occ_ok, %occ_in, %occ_p, %occ_run, %occ_bad, %occ_any;
.reg .b32 %occ_address32, %occ_start32, %occ_starts32, %occ_offset32, %occ_lead32, %occ_low, %occ_site;
.reg .b64 %occ_address64, %occ_start64, %occ_starts64, %occ_offset64, %occ_lead64, %occ_stray;
";
/// No memory lies below this address, so a null pointer with an index is known as one.
const LOWEST_ADDRESS: u64 = 1 << 16;
/// Cooperative groups keep a size and a counter at the address in `%envreg1` and `%envreg2`.
const GRID_BARRIER_BYTES: u64 = 8;
/// Sites that may touch any of more regions share a function that searches them, so that the copy stays linear in size.
pub(super) const MAX_INLINE_REGIONS: usize = 24;

/// An operand that holds an address, with bytes to add.
#[derive(Clone)]
pub(super) struct Pointer {
    pub base: String,
    /// The width of the register; `None` for a symbol or a number.
    pub bits: Option<u32>,
    pub offset: i64,
}

impl Pointer {
    /// `None` if the base is an expression.
    pub fn of(body: &Body<'_>, address: &MemoryOperand<'_>) -> Option<Self> {
        Some(Self {
            base: body.name(&address.base)?,
            bits: body.bits(&address.base),
            offset: address.offset,
        })
    }

    /// Puts the address into a register of this width.
    pub fn write(&self, to: &str, bits: u32, out: &mut String) {
        let Self { base, offset, .. } = self;
        match self.bits {
            Some(from) if from != bits => emit!(out, "cvt.u{bits}.u{from} {to}, {base};"),
            _ => emit!(out, "mov.u{bits} {to}, {base};"),
        }
        if *offset != 0 {
            emit!(out, "add.s{bits} {to}, {to}, {offset};");
        }
    }
}

/// What the tests of one copy share, and the text of the one that is being written.
pub(super) struct Bounds<'s> {
    pub text: String,
    pub sites: &'s Sites,
    /// The functions that search all regions.
    pub functions: String,
    /// Their numbers, by the space, the width, whether it is written, and [`Site::whole_words`].
    searches: HashMap<(Option<Space>, u64, bool, bool), usize>,
    table: &'s mut Table,
    pub channel: &'s dyn Channel,
    /// The position of the function that is being written.
    pub function: usize,
    /// Whether the access has `%occ_length` bytes.
    has_length: bool,
}

impl<'s> Bounds<'s> {
    pub fn new(sites: &'s Sites, table: &'s mut Table, channel: &'s dyn Channel) -> Self {
        Self {
            text: String::new(),
            sites,
            functions: String::new(),
            searches: HashMap::new(),
            table,
            channel,
            function: 0,
            has_length: false,
        }
    }

    /// All that was written since the last call.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    /// Sets `%occ_address` of this width.
    pub fn address(&mut self, pointer: &Pointer, bits: u32) {
        pointer.write(&format!("%occ_address{bits}"), bits, &mut self.text);
    }

    /// Sets `%occ_low` to the bits of `%occ_address` that an access of this width needs to be 0.
    pub fn low_bits(&mut self, bits: u32, bytes: u32) {
        emit!(self.text, "cvt.u32.u{bits} %occ_low, %occ_address{bits};");
        emit!(self.text, "and.b32 %occ_low, %occ_low, {};", bytes - 1);
    }

    /// Sets `%occ_in` to whether `bytes` at `%occ_address` lie in one of the site's regions, or in local memory.
    fn inside(&mut self, site: &Site, bytes: u64, writes: bool) {
        // Only the function itself can name what a strict copy's channel knows.
        if site.is_traced || self.sites.is_strict || site.regions.len() <= MAX_INLINE_REGIONS {
            return self.search(site, bytes, writes);
        }
        let (bits, next) = (site.bits(), self.searches.len());
        let key = (site.space, bytes, writes, site.whole_words);
        let number = *self.searches.entry(key).or_insert(next);
        if number == next {
            let caller = self.take();
            self.search(site, bytes, writes);
            let search = std::mem::replace(&mut self.text, caller);
            emit!(
                self.functions,
                ".func (.reg .b32 %occ_found) occ_search_{number}(.reg .b{bits} %occ_at)
{{\n{REGISTERS}mov.b{bits} %occ_address{bits}, %occ_at;\n{search}selp.b32 %occ_found, 1, 0, %occ_in; ret;\n}}"
            );
        }
        emit!(
            self.text,
            "call (%occ_lead32), occ_search_{number}, (%occ_address{bits}); setp.ne.u32 %occ_in, %occ_lead32, 0;"
        );
    }

    fn search(&mut self, site: &Site, bytes: u64, writes: bool) {
        match site.may_be_local {
            true => emit!(self.text, "isspacep.local %occ_in, %occ_address64;"),
            false => emit!(self.text, "mov.pred %occ_in, 0;"),
        }
        for &region in site.regions.iter() {
            let sides = self.sides(region, site, bytes, writes);
            emit!(
                self.text,
                "setp.lt.or.u{} %occ_in, {sides}, %occ_in;",
                site.bits()
            );
        }
    }

    /// Clears `%occ_ok` unless the site may touch `bytes` at `%occ_address`.
    pub fn require_inside(&mut self, site: &Site, bytes: u64) {
        let bits = site.bits();
        if bits == 32 && bytes > i32::MAX as u64 {
            emit!(self.text, "mov.pred %occ_ok, 0;");
        } else if let (&[only], false) = (&site.regions[..], site.may_be_local) {
            let sides = self.sides(only, site, bytes, site.writes);
            emit!(self.text, "setp.lt.and.u{bits} %occ_ok, {sides}, %occ_ok;");
        } else {
            self.inside(site, bytes, site.writes);
            emit!(self.text, "and.pred %occ_ok, %occ_ok, %occ_in;");
        }
    }

    /// Sets `%occ_offset`, and gives two registers of which the first is less if `bytes` fit in the region there.
    fn sides(&mut self, region: usize, site: &Site, bytes: u64, writes: bool) -> String {
        let (bits, whole_words) = (site.bits(), site.whole_words && bytes == 4);
        let [mut address, start, starts, offset, lead] =
            ["address", "start", "starts", "offset", "lead"]
                .map(|name| format!("%occ_{name}{bits}"));
        let (function, sites) = (self.function, self.sites);
        let reach = Reach {
            function,
            site,
            region,
            bytes,
            writes,
        };
        let is_given = (self.channel).bounds(&reach, sites, self.table, &mut self.text);
        if !is_given {
            self.declared_bounds(&reach, whole_words);
        }
        let (text, whole_words) = (&mut self.text, whole_words && !is_given);
        if self.has_length {
            emit!(text, "cvt.u64.u{bits} %occ_starts64, {starts};");
            count_starts("%occ_length", bits, text);
        }
        // Every block of a cluster has the same layout, so both are compared as addresses in the first.
        if sites.regions[region].space() == Space::Shared && sites.reaches_cluster {
            let form = if bits == 32 {
                "shared::cluster.u32"
            } else {
                "u64"
            };
            if sites.is_strict {
                emit!(
                    text,
                    "getctarank.{form} %occ_lead32, {address}; mov.u32 %occ_count, %cluster_nctarank;
setp.lt.u32 %occ_p, %occ_lead32, %occ_count; selp.b{bits} {starts}, {starts}, 0, %occ_p;"
                );
                if bits == 64 {
                    emit!(
                        text,
                        "isspacep.shared::cluster %occ_p, {address}; selp.b64 {starts}, {starts}, 0, %occ_p;"
                    );
                }
            }
            emit!(
                text,
                "mapa.{form} {start}, {start}, 0; mapa.{form} {offset}, {address}, 0;"
            );
            address.clone_from(&offset);
        }
        emit!(text, "sub.s{bits} {offset}, {address}, {start};");
        if whole_words {
            emit!(text, "add.s{bits} {lead}, {offset}, 3;");
        }
        format!("{}, {starts}", if whole_words { lead } else { offset })
    }

    /// As [`Channel::bounds`], for a variable.
    fn declared_bounds(&mut self, reach: &Reach<'_>, whole_words: bool) {
        let Region::Variable {
            ref symbol,
            space,
            size,
        } = self.sites.regions[reach.region]
        else {
            unreachable!("a channel knows the buffers");
        };
        let bits = reach.site.bits();
        let (start, starts) = (format!("%occ_start{bits}"), format!("%occ_starts{bits}"));
        let (borrowed, text) = (Cell::Variable(symbol.clone()), &mut self.text);
        match (reach.site.space, space) {
            (_, Space::Global) if self.table.has(&borrowed) => {
                emit!(
                    text,
                    "ld.const.u64 {start}, {};",
                    self.table.operand(borrowed)
                );
            }
            (None, Space::Shared) => emit!(text, "cvta.shared.u64 {start}, {symbol};"),
            (None, Space::Const) => emit!(text, "cvta.const.u64 {start}, {symbol};"),
            (None, _) => emit!(text, "cvta.global.u64 {start}, {symbol};"),
            _ => emit!(text, "mov.u{bits} {start}, {symbol};"),
        }
        // A word needs only to overlap the variable, so it may start up to three bytes on either side.
        let more = 1 - reach.bytes.cast_signed() + if whole_words { 6 } else { 0 };
        match size {
            _ if reach.writes && space == Space::Const => emit!(text, "mov.u{bits} {starts}, 0;"),
            Some(size) => {
                let count = (size as i64).saturating_add(more).max(0);
                emit!(text, "mov.u{bits} {starts}, {count};");
            }
            None => emit!(
                text,
                "mov.u32 %occ_starts32, %dynamic_smem_size; add.s32 %occ_starts32, %occ_starts32, {};
max.s32 %occ_starts32, %occ_starts32, 0; cvt.u{bits}.u32 {starts}, %occ_starts32;",
                more.max(i32::MIN.into())
            ),
        }
    }

    /// Sets `%occ_ok` to whether the site may touch `%occ_length` bytes at `%occ_address`, alignment aside. If only their
    /// end lies outside, the address and the offset move there.
    pub fn allowed_length(&mut self, site: &Site) {
        self.allowed(site, 1);
        emit!(self.text, "mov.pred %occ_bad, %occ_ok;");
        self.has_length = true;
        self.allowed(site, 1);
        self.has_length = false;
        let bits = site.bits();
        emit!(
            self.text,
            "xor.pred %occ_bad, %occ_bad, %occ_ok; sub.s64 %occ_lead64, %occ_length, 1; cvt.u32.u64 %occ_lead32, %occ_lead64;
@%occ_bad add.s{bits} %occ_address{bits}, %occ_address{bits}, %occ_lead{bits};
@%occ_bad add.s{bits} %occ_offset{bits}, %occ_offset{bits}, %occ_lead{bits};"
        );
    }

    /// Sets `%occ_ok` to whether the site may touch `bytes` at `%occ_address`, alignment aside.
    pub fn allowed(&mut self, site: &Site, bytes: u64) {
        emit!(self.text, "mov.pred %occ_ok, 1;");
        self.require_inside(site, bytes);
        if !site.is_traced && self.sites.has_grid_barrier && site.bits() == 64 {
            emit!(
                self.text,
                "mov.b32 %occ_start32, %envreg2; mov.b32 %occ_starts32, %envreg1;
mov.b64 %occ_start64, {{%occ_start32, %occ_starts32}}; sub.s64 %occ_start64, %occ_address64, %occ_start64;
setp.lt.or.u64 %occ_ok, %occ_start64, {GRID_BARRIER_BYTES}, %occ_ok;"
            );
        }
        let may_be_shared = !site.is_traced && site.space.is_none();
        if !site.is_open {
            if may_be_shared && self.sites.has_hidden_smem {
                emit!(
                    self.text,
                    "isspacep.shared %occ_p, %occ_address64; or.pred %occ_ok, %occ_ok, %occ_p;"
                );
            }
            return;
        }
        // What is surely wrong: a write to a read-only region, a null pointer, shared memory that no variable has.
        match site.writes {
            true => self.inside(site, bytes, false),
            false => emit!(self.text, "mov.pred %occ_in, 0;"),
        }
        let text = &mut self.text;
        if site.bits() == 64 {
            emit!(
                text,
                "setp.lt.or.s64 %occ_in, %occ_address64, {LOWEST_ADDRESS}, %occ_in;"
            );
        }
        if may_be_shared && !self.sites.has_hidden_smem {
            emit!(
                text,
                "isspacep.shared %occ_p, %occ_address64; or.pred %occ_in, %occ_in, %occ_p;"
            );
        }
        emit!(
            text,
            "or.pred %occ_in, %occ_in, %occ_ok; not.pred %occ_p, %occ_in; or.pred %occ_ok, %occ_ok, %occ_p;
and.pred %occ_p, %occ_p, %occ_run; @%occ_p st.global.u64 [{REPORT}+{UNKNOWN_MEMORY}], 0;"
        );
    }
}
