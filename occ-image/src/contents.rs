//! What a reader finds in PTX or a cubin.

use crate::entry::Entry;
use crate::error::Error;

#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub version: Option<(u32, u32)>,
    pub target: Option<String>,
    pub entries: Vec<Entry>,
    /// The symbols of the entries whose headers could not be read.
    pub unreadable: Vec<String>,
    /// What was wrong with the first such header.
    pub first_error: Option<Error>,
    pub relocatable: bool,
}

impl Contents {
    /// Notes an entry whose header could not be read, and perhaps not even its symbol.
    pub fn skip(&mut self, symbol: Option<&str>, error: impl FnOnce() -> Error) {
        self.unreadable.extend(symbol.map(str::to_owned));
        self.first_error.get_or_insert_with(error);
    }
}
