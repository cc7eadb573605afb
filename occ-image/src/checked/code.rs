//! Writes the PTX that tests an address.

use std::collections::HashMap;
use std::fmt::{self, Write};

use super::copy::{Cell, REPORT, Region, Site, TABLE};
use super::report::UNKNOWN_MEMORY;
use super::sites::Sites;
use crate::body::Space;

/// The registers of the tests. Those with a width come in both, since shared and constant addresses have 32 bits.
pub(super) const REGISTERS: &str = "\
.reg .pred %occ_ok, %occ_in, %occ_p, %occ_run, %occ_bad, %occ_any;
.reg .b32 %occ_address32, %occ_start32, %occ_starts32, %occ_offset32, %occ_low, %occ_site;
.reg .b64 %occ_address64, %occ_start64, %occ_starts64, %occ_offset64, %occ_stray;
";
/// No memory lies below this address, so a null pointer with an index is known as one.
const LOWEST_ADDRESS: u64 = 1 << 16;

/// Cooperative groups keep a size and a counter at the address in `%envreg1` and `%envreg2`.
const GRID_BARRIER_BYTES: u64 = 8;

/// Appends a line to a [`Code`].
macro_rules! emit {
    ($code:expr, $($format:tt)*) => { $code.line(format_args!($($format)*)) };
}
pub(super) use emit;

/// An operand that holds an address, with bytes to add.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pointer {
    pub base: String,
    /// The width of the register; `None` for a symbol or a number.
    pub bits: Option<u32>,
    pub offset: i64,
}

/// The text of the copy so far, and the table that it reads.
pub(super) struct Code<'s> {
    pub text: String,
    pub sites: &'s Sites,
    pub table: Vec<Cell>,
    cells: HashMap<Cell, usize>,
    names: usize,
}

/// The width of a site's addresses.
pub(super) fn bits(site: &Site) -> u32 {
    match site.space {
        None | Some(Space::Global) => 64,
        _ => 32,
    }
}

impl<'s> Code<'s> {
    pub fn new(sites: &'s Sites) -> Self {
        Self {
            text: String::new(),
            sites,
            table: Vec::new(),
            cells: HashMap::new(),
            names: 0,
        }
    }

    pub fn line(&mut self, line: fmt::Arguments<'_>) {
        let _ = writeln!(self.text, "{line}");
    }

    /// A number that no other label or register of the copy has.
    pub fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    pub fn load(&mut self, register: &str, cell: Cell) {
        let position = *self.cells.entry(cell).or_insert_with_key(|cell| {
            self.table.push(cell.clone());
            self.table.len() - 1
        });
        emit!(self, "ld.const.u64 {register}, [{TABLE}+{}];", position * 8);
    }

    /// Sets `%occ_address` of this width.
    pub fn address(&mut self, pointer: &Pointer, bits: u32) {
        let (base, address) = (&pointer.base, format!("%occ_address{bits}"));
        match pointer.bits {
            Some(from) if from != bits => emit!(self, "cvt.u{bits}.u{from} {address}, {base};"),
            _ => emit!(self, "mov.u{bits} {address}, {base};"),
        }
        if pointer.offset != 0 {
            emit!(
                self,
                "add.s{bits} {address}, {address}, {};",
                pointer.offset
            );
        }
    }

    /// Sets `%occ_low` to the bits of `%occ_address` that an access of this width needs to be 0.
    pub fn low_bits(&mut self, bits: u32, bytes: u32) {
        emit!(self, "cvt.u32.u{bits} %occ_low, %occ_address{bits};");
        emit!(self, "and.b32 %occ_low, %occ_low, {};", bytes - 1);
    }

    /// Sets `%occ_in` to whether `bytes` at `%occ_address` lie in one of the site's regions, or in local memory.
    pub fn inside(&mut self, site: &Site, bytes: u64, writes: bool) {
        let bits = bits(site);
        if site.may_be_local {
            emit!(self, "isspacep.local %occ_in, %occ_address64;");
        } else {
            emit!(self, "mov.pred %occ_in, 0;");
        }
        for &region in &site.regions {
            self.offset_into(&self.sites.regions[region], site, bytes, writes);
            emit!(
                self,
                "setp.lt.or.u{bits} %occ_in, %occ_offset{bits}, %occ_starts{bits}, %occ_in;"
            );
        }
    }

    /// Clears `%occ_ok` unless the site may touch `bytes` at `%occ_address`.
    pub fn require_inside(&mut self, site: &Site, bytes: u64) {
        let bits = bits(site);
        if bits == 32 && bytes > i32::MAX as u64 {
            emit!(self, "mov.pred %occ_ok, 0;");
        } else if let ([only], false) = (&site.regions[..], site.may_be_local) {
            self.offset_into(&self.sites.regions[*only], site, bytes, site.writes);
            emit!(
                self,
                "setp.lt.and.u{bits} %occ_ok, %occ_offset{bits}, %occ_starts{bits}, %occ_ok;"
            );
        } else {
            self.inside(site, bytes, site.writes);
            emit!(self, "and.pred %occ_ok, %occ_ok, %occ_in;");
        }
    }

    /// Sets `%occ_offset`, and `%occ_starts` to the number of offsets at which `bytes` fit.
    fn offset_into(&mut self, region: &Region, site: &Site, bytes: u64, writes: bool) {
        let bits = bits(site);
        let [mut address, start, starts, offset] =
            ["address", "start", "starts", "offset"].map(|name| format!("%occ_{name}{bits}"));
        let whole_words = site.whole_words && bytes == 4;
        match *region {
            Region::Buffer(buffer) => {
                self.load(
                    &start,
                    Cell::Start {
                        buffer,
                        whole_words,
                    },
                );
                self.load(
                    &starts,
                    Cell::Starts {
                        buffer,
                        whole_words,
                        bytes,
                        writes,
                    },
                );
            }
            Region::Variable {
                ref symbol,
                space,
                size,
            } => {
                match (site.space, space) {
                    (None, Space::Shared) => emit!(self, "cvta.shared.u64 {start}, {symbol};"),
                    (None, Space::Const) => emit!(self, "cvta.const.u64 {start}, {symbol};"),
                    (None, _) => emit!(self, "cvta.global.u64 {start}, {symbol};"),
                    _ => emit!(self, "mov.u{bits} {start}, {symbol};"),
                }
                let slack = if whole_words { 3 } else { 0 };
                let more = 1 + slack - bytes.cast_signed();
                match size {
                    _ if writes && space == Space::Const => emit!(self, "mov.u{bits} {starts}, 0;"),
                    Some(size) => emit!(
                        self,
                        "mov.u{bits} {starts}, {};",
                        (size as i64).saturating_add(more).max(0)
                    ),
                    None => {
                        emit!(self, "mov.u32 %occ_starts32, %dynamic_smem_size;");
                        emit!(
                            self,
                            "add.s32 %occ_starts32, %occ_starts32, {};",
                            more.max(i32::MIN.into())
                        );
                        emit!(self, "max.s32 %occ_starts32, %occ_starts32, 0;");
                        emit!(self, "cvt.u{bits}.u32 {starts}, %occ_starts32;");
                    }
                }
                // Every block of a cluster has the same layout, so both are compared as addresses in the first.
                if space == Space::Shared && self.sites.reaches_cluster {
                    let mapa = if bits == 32 {
                        "mapa.shared::cluster.u32"
                    } else {
                        "mapa.u64"
                    };
                    emit!(self, "{mapa} {start}, {start}, 0;");
                    emit!(self, "{mapa} {offset}, {address}, 0;");
                    address.clone_from(&offset);
                }
            }
        }
        emit!(self, "sub.s{bits} {offset}, {address}, {start};");
    }

    /// Sets `%occ_ok` to whether the site may touch `bytes` at `%occ_address`, alignment aside.
    pub fn allowed(&mut self, site: &Site, bytes: u64) {
        emit!(self, "mov.pred %occ_ok, 1;");
        self.require_inside(site, bytes);
        if !site.is_open {
            return;
        }
        if self.sites.has_grid_barrier && bits(site) == 64 {
            emit!(
                self,
                "mov.b32 %occ_start32, %envreg2; mov.b32 %occ_starts32, %envreg1;"
            );
            emit!(
                self,
                "mov.b64 %occ_start64, {{%occ_start32, %occ_starts32}};"
            );
            emit!(self, "sub.s64 %occ_offset64, %occ_address64, %occ_start64;");
            emit!(
                self,
                "setp.lt.or.u64 %occ_ok, %occ_offset64, {GRID_BARRIER_BYTES}, %occ_ok;"
            );
        }
        // What is surely wrong: a write to a read-only region, a null pointer, shared memory that no variable has.
        if site.writes {
            self.inside(site, bytes, false);
        } else {
            emit!(self, "mov.pred %occ_in, 0;");
        }
        if bits(site) == 64 {
            emit!(
                self,
                "setp.lt.or.s64 %occ_in, %occ_address64, {LOWEST_ADDRESS}, %occ_in;"
            );
        }
        if site.space.is_none() && !self.sites.has_hidden_smem {
            emit!(self, "isspacep.shared %occ_p, %occ_address64;");
            emit!(self, "or.pred %occ_in, %occ_in, %occ_p;");
        }
        emit!(
            self,
            "or.pred %occ_in, %occ_in, %occ_ok; not.pred %occ_p, %occ_in;"
        );
        emit!(self, "or.pred %occ_ok, %occ_ok, %occ_p;");
        emit!(self, "and.pred %occ_p, %occ_p, %occ_run;");
        emit!(
            self,
            "@%occ_p st.global.u64 [{REPORT}+{UNKNOWN_MEMORY}], 0;"
        );
    }
}
