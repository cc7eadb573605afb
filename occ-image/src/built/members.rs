//! Finds the PTX in an image that `occ-build` made: the image itself, or the uncompressed members of a fatbin.

use crate::fatbin;

const KIND_PTX: u16 = 1;

/// The PTX for one architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PtxMember<'a> {
    /// The number in its `.target`: 90 for `sm_90` and `sm_90a`.
    pub arch: u32,
    /// The letter after that number: `a` for this architecture alone, `f` for its family.
    pub suffix: Option<char>,
    /// The text, without the NULs that pad it.
    pub text: &'a [u8],
}

impl<'a> PtxMember<'a> {
    fn new(payload: &'a [u8]) -> Option<Self> {
        let text = &payload[..memchr::memchr(0, payload).unwrap_or(payload.len())];
        let target = text
            .split(|&byte| byte == b'\n')
            .find_map(|line| line.strip_prefix(b".target sm_"))?;
        let digits = target.iter().take_while(|c| c.is_ascii_digit()).count();
        let suffix = target.get(digits).filter(|c| c.is_ascii_lowercase());
        Some(Self {
            arch: str::from_utf8(&target[..digits]).ok()?.parse().ok()?,
            suffix: suffix.copied().map(char::from),
            text,
        })
    }

    fn runs_on(&self, arch: u32) -> bool {
        match self.suffix {
            None => self.arch <= arch,
            Some('f') => self.arch <= arch && self.arch / 10 == arch / 10,
            Some(_) => self.arch == arch,
        }
    }

    /// Of two for one architecture, the more specific ranks higher.
    fn rank(&self) -> (u32, bool, bool) {
        (self.arch, self.suffix == Some('a'), self.suffix.is_some())
    }
}

/// The PTX of an image that is PTX or a fatbin. Compressed members are left out, as is all that follows a damaged one.
pub fn ptx_members(image: &[u8]) -> Vec<PtxMember<'_>> {
    if !image.starts_with(fatbin::MAGIC) {
        return PtxMember::new(image).into_iter().collect();
    }
    let mut found = Vec::new();
    let mut rest = members(image).unwrap_or_default();
    while let Some((is_plain_ptx, payload, next)) = split_member(rest) {
        if is_plain_ptx {
            found.extend(PtxMember::new(payload));
        }
        rest = next;
    }
    found
}

/// The PTX for the newest architecture, which is the one that a record's declarations describe.
pub fn newest_ptx(image: &[u8]) -> Option<&[u8]> {
    let members = ptx_members(image).into_iter();
    Some(members.max_by_key(PtxMember::rank)?.text)
}

/// The PTX of the code that a device of this compute capability runs.
///
/// That is certain only of a fatbin from `occ-build`, where each cubin has beside it the PTX that it was made from.
pub fn ptx_for(image: &[u8], (major, minor): (u32, u32)) -> Option<&[u8]> {
    let members = ptx_members(image).into_iter();
    let runnable = members.filter(|member| member.runs_on(major * 10 + minor));
    Some(runnable.max_by_key(PtxMember::rank)?.text)
}

fn members(fatbin: &[u8]) -> Option<&[u8]> {
    let header_size = u16::from_le_bytes(bytes_at(fatbin, 6)?);
    let size = u64::from_le_bytes(bytes_at(fatbin, 8)?);
    let rest = fatbin.get(header_size.into()..)?;
    rest.get(..size.try_into().ok()?)
}

/// Whether the first member is uncompressed PTX, its payload, and the members after it.
fn split_member(members: &[u8]) -> Option<(bool, &[u8], &[u8])> {
    let kind = u16::from_le_bytes(bytes_at(members, 0)?);
    let header_size = u32::from_le_bytes(bytes_at(members, 4)?);
    let size = u64::from_le_bytes(bytes_at(members, 8)?);
    let (header, rest) = members.split_at_checked(header_size.try_into().ok()?)?;
    let compressed_size = u32::from_le_bytes(bytes_at(header, 16)?);
    let (payload, next) = rest.split_at_checked(size.try_into().ok()?)?;
    Some((kind == KIND_PTX && compressed_size == 0, payload, next))
}

fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
