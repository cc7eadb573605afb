//! What memory a kernel's body may touch.

use std::sync::OnceLock;

use occ_image::body::{Answer, Facts, Further, Usage};

use super::report::Why;
use crate::loading::LoadedFunction;

/// The memory that a body may touch.
pub(super) enum Reach {
    /// Only what lies behind these arguments.
    Arguments(Vec<Pointer>),
    /// Also its module's variables; or its body cannot be read.
    Unknown,
    /// It has an address that is no argument, as one that it loads, or has another effect, as `printf` does.
    Further(Further),
}

/// Eight bytes of an argument, through which the body may read or write.
pub(super) struct Pointer {
    pub param: usize,
    /// Where it is in the argument, in units of eight bytes.
    pub word: usize,
    pub written: bool,
}

impl Reach {
    #[inline]
    pub fn of(function: &LoadedFunction) -> &Self {
        let known = function.attachments.get::<OnceLock<Self>>();
        known.get_or_init(|| Self::read(function).unwrap_or(Self::Unknown))
    }

    /// Fails unless all that it may reach is among a call's buffers, given that the call has `#[reaches]` or a tensor map.
    #[inline]
    pub fn is_declared(&self, has_reached: bool, has_map: bool) -> Result<(), Why> {
        match self {
            Self::Further(it) if it.runtime_call => Err(Why::UsesRuntime),
            _ if has_reached => Ok(()),
            Self::Further(it) if it.tensor_map && !has_map => Err(Why::UsesTensorMap),
            Self::Further(it) if it.loaded_pointer || it.texture => Err(Why::LoadsAddress),
            Self::Further(it) if it.unknown_code => Err(Why::UnknownCode),
            _ => Ok(()),
        }
    }

    fn read(function: &LoadedFunction) -> Option<Self> {
        let (facts, entry): (&Facts, _) = (function.facts.as_ref()?, function.entry.as_ref()?);
        if facts.reaches_further != Answer::No {
            return Some(Self::Further(facts.further));
        }
        if !facts.touches_only_params() || facts.params.len() != entry.params.len() {
            return None;
        }
        let is_accessed = |usage: &Usage| usage.read != Answer::No || usage.written != Answer::No;
        let mut pointers = Vec::new();
        for (param, (facts, declared)) in facts.params.iter().zip(&entry.params).enumerate() {
            if !is_accessed(&facts.usage) {
                continue;
            }
            if declared.size < size_of::<u64>() {
                return None;
            }
            for word in 0..declared.size / size_of::<u64>() {
                let usage = facts.at(word * size_of::<u64>()).unwrap_or(&facts.usage);
                if is_accessed(usage) {
                    pointers.push(Pointer {
                        param,
                        word,
                        written: usage.written != Answer::No,
                    });
                }
            }
        }
        Some(Self::Arguments(pointers))
    }
}
