//! Numbers that an analysis may rely on.

use std::collections::BTreeMap;

/// What is known of a launch: nothing, a binding's constants, or all of one call's numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Given {
    /// Bytes of the parameters, by the parameter's position and the offset into it.
    bytes: BTreeMap<(u32, u32), u8>,
    /// `blockDim`.
    pub block: Option<[u32; 3]>,
    /// `gridDim`.
    pub grid: Option<[u32; 3]>,
}

impl Given {
    /// Gives the bytes of a parameter from `offset` on. A pointer that is given is no longer a base.
    pub fn set_param(&mut self, index: u32, offset: u32, bytes: &[u8]) {
        (self.bytes).extend((offset..).zip(bytes).map(|(at, &byte)| ((index, at), byte)));
    }

    pub(super) fn param(&self, index: u32, offset: u32, size: u8) -> Option<i64> {
        (0..size).rev().try_fold(0, |high: i64, at| {
            let byte = self.bytes.get(&(index, offset.checked_add(at.into())?))?;
            Some(high << 8 | i64::from(*byte))
        })
    }
}
