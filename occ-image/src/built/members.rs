//! Finds the PTX in a fatbin that `occ-build` made.

use crate::fatbin::{self, Member};
use crate::source::comment_for;

/// The PTX for one architecture.
struct Ptx<'a> {
    /// The number in its `.target`: 90 for `sm_90` and `sm_90a`.
    arch: usize,
    /// The letter after that number: `a` for this architecture alone, `f` for its family.
    suffix: &'a str,
    text: &'a str,
}

impl<'a> Ptx<'a> {
    fn new(member: &Member<'a>) -> Option<Self> {
        let text = str::from_utf8(member.payload).ok()?.trim_end_matches('\0');
        let target = (text.lines()).find_map(|line| line.strip_prefix(".target sm_"))?;
        let target = target.split([',', ' ']).next()?;
        let number = target.trim_end_matches(char::is_alphabetic);
        Some(Self {
            arch: number.parse().ok()?,
            suffix: &target[number.len()..],
            text,
        })
    }

    fn runs_on(&self, device: usize) -> bool {
        match self.suffix {
            "" => self.arch <= device,
            "f" => is_compatible(self.arch, device),
            _ => self.arch == device,
        }
    }
}

/// Whether machine code for `arch` runs on `device`.
fn is_compatible(arch: usize, device: usize) -> bool {
    arch <= device && arch / 10 == device / 10
}

/// The PTX of the code that a device of this compute capability runs, with its declarations. With no device,
/// that of the newest architecture.
///
/// `None` unless `image` is a fatbin from `occ-build`, since only there is each cubin known to come from the PTX beside
/// it. Also `None` where the driver has a choice between the code of two architectures.
pub fn ptx_of(image: &[u8], device: Option<(u32, u32)>) -> Option<Vec<u8>> {
    let (members, rest) = fatbin::split(image)?;
    let comments = str::from_utf8(rest).ok().filter(|it| !it.is_empty())?;
    let device = device.map(|(major, minor)| major as usize * 10 + minor as usize);
    let (ptx, cubins): (Vec<_>, Vec<_>) = members.iter().partition(|it| it.is_ptx());
    let mut ptx: Vec<_> = ptx.into_iter().filter_map(Ptx::new).collect();
    ptx.retain(|it| device.is_none_or(|device| it.runs_on(device)));
    let best = (ptx.iter()).max_by_key(|it| (it.arch, it.suffix == "a", it.suffix))?;

    if let Some(device) = device {
        let cubins = cubins.iter().map(|it| it.arch());
        let cubin = cubins.filter(|&arch| is_compatible(arch, device)).max();
        let has_twin = ptx.iter().filter(|it| it.arch == best.arch).count() > 1;
        if has_twin || cubin.is_some_and(|arch| arch < best.arch) {
            return None;
        }
    }
    let comment = comment_for(comments, &format!("{}{}", best.arch, best.suffix))?;
    Some(format!("{}\n{comment}\n", best.text).into_bytes())
}
