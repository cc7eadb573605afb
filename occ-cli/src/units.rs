//! Sizes, blocks and percentages as people type them.

use anyhow::{Context, Result, bail, ensure};

/// Threads in a warp.
pub const WARP: u32 = 32;

/// Bytes, from `49152`, `48k`, `48 KiB` or `1.5K`. A `KB` is 1024 bytes, as in NVIDIA's manuals.
pub fn bytes(text: &str) -> Result<usize> {
    const HINT: &str = "write a size like 49152, 48k or 48KiB";
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = match unit {
        "" | "b" | "bytes" => 1.0,
        "k" | "kb" | "kib" => 1024.0,
        "m" | "mb" | "mib" => 1024.0 * 1024.0,
        _ => bail!(HINT),
    };
    // `4.000` is four thousand to many people, so a plain number of bytes takes no point.
    ensure!(unit > 1.0 || !number.contains('.'), HINT);
    let bytes = unit * number.trim().parse::<f64>().ok().context(HINT)?;
    ensure!(
        (0.0..=f64::from(u32::MAX)).contains(&bytes),
        "a size must be from 0 to 4 GiB"
    );
    Ok(bytes.ceil() as usize)
}

/// Threads per block, from `256`, `16x16` or `8,8,4`.
pub fn threads(text: &str) -> Result<u32> {
    let sides: Vec<_> = text.split(['x', 'X', ',']).map(str::trim).collect();
    let side = |side: &&str| side.parse::<u32>().ok().filter(|_| !side.starts_with('0'));
    let threads = sides
        .iter()
        .try_fold(1_u32, |threads, text| threads.checked_mul(side(text)?));
    threads
        .filter(|&threads| sides.len() <= 3 && threads <= 1024)
        .context("a block has 1 to 1024 threads; write it like 256 or 16x16")
}

/// A percentage, from `50` or `62.5%`.
pub fn percentage(text: &str) -> Result<f32> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    let number = number
        .filter(|number| (0.0..=100.0).contains(number))
        .context("write a percentage from 0 to 100")?;
    // Taken as it stands, a fraction would make a check that never fails.
    ensure!(
        number == 0.0 || number >= 1.0 || text.contains('%'),
        "this is a percentage: write 50 for a half"
    );
    Ok(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        for text in [
            "49152",
            "49_152",
            "49152 B",
            "48k",
            "48KiB",
            " 48 KB",
            "0.046875M",
        ] {
            assert_eq!(bytes(text).unwrap(), 49_152, "{text}");
        }
        for text in [
            "", "k", "-1", "4.000", "1,5k", "48 kg", "1e3", "nan", "9999999m",
        ] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn blocks() {
        for text in ["256", "16x16", "8, 8, 4"] {
            assert_eq!(threads(text).unwrap(), 256, "{text}");
        }
        for text in ["", "0", "1025", "1,024", "64x64", "2x2x2x2", "65536x65536"] {
            assert!(threads(text).is_err(), "{text}");
        }
    }

    #[test]
    fn percentages() {
        assert_eq!(percentage("62.5 %").unwrap(), 62.5);
        for text in ["0.5", "101", "-1", "nan", "half"] {
            assert!(percentage(text).is_err(), "{text}");
        }
    }
}
