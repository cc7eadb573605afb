//! The text file beside an image, which says what it was built from.
//!
//! Each line is a keyword and its values, separated by tabs.

use std::fmt;

/// Crates ship records, so a change to their lines needs a new number, and the old ones must still be read.
const FIRST_LINE: &str = "occ record 1";

/// All that is known about one built image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// The [`fingerprint`] of the image.
    pub image: u64,
    /// The [`fingerprint`] of the options that the build script gave.
    pub options: u64,
    /// The architectures that were asked for, as in `CUDAARCHS`; empty for the default.
    pub architectures: String,
    /// The source, and the headers that it includes by a path from the crate's root.
    pub inputs: Vec<Input>,
}

/// A file that an image was built from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// From the crate's root, with `/` between the parts.
    pub path: String,
    /// The [`fingerprint`] of what it held.
    pub fingerprint: u64,
}

/// FNV-1a of the bytes, without the byte-order mark and carriage returns that a checkout or an editor may add.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let kept = bytes.iter().filter(|&&byte| byte != b'\r');
    kept.fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

impl Record {
    /// Reads what [`Display`](fmt::Display) wrote. The error is the number of the first line that is wrong.
    pub fn parse(text: &str) -> Result<Self, usize> {
        let mut lines = text.trim_start_matches('\u{feff}').trim_end().lines();
        if lines.next() != Some(FIRST_LINE) {
            return Err(1);
        }
        let (mut record, mut number) = (Self::default(), 2);
        while let Some(line) = lines.next() {
            if line == "end" {
                return lines.next().map_or(Ok(record), |_| Err(number + 1));
            }
            record.read_line(line).ok_or(number)?;
            number += 1;
        }
        Err(number)
    }

    fn read_line(&mut self, line: &str) -> Option<()> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        match *line.split('\t').collect::<Vec<_>>() {
            ["image", hash] => self.image = hex(hash)?,
            ["options", hash] => self.options = hex(hash)?,
            ["architectures", "-"] => {}
            ["architectures", list] => self.architectures = list.to_owned(),
            ["input", hash, path] => self.inputs.push(Input {
                path: path.to_owned(),
                fingerprint: hex(hash)?,
            }),
            _ => return None,
        }
        Some(())
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{FIRST_LINE}")?;
        writeln!(f, "image\t{:016x}", self.image)?;
        writeln!(f, "options\t{:016x}", self.options)?;
        match self.architectures.as_str() {
            "" => writeln!(f, "architectures\t-")?,
            list => writeln!(f, "architectures\t{list}")?,
        }
        for Input { path, fingerprint } in &self.inputs {
            writeln!(f, "input\t{fingerprint:016x}\t{path}")?;
        }
        writeln!(f, "end")
    }
}
