//! Things that are no image, and what is said about them.

use occ_image::{Error, Image, Loadable, MAX_IMAGE_BYTES};

use crate::{HEADER, bytes, module};

fn refusal(bytes: &[u8]) -> Error {
    let error = Image::parse(bytes).unwrap_err();
    assert_eq!(Loadable::new(bytes).unwrap_err(), error);
    error
}

#[test]
fn a_refusal_says_what_the_file_looks_like() {
    let cubin = bytes("cubin/resources-sm90.cubin");
    let mut x86_64 = cubin.clone();
    x86_64[18] = 62;
    let host = "it looks like a host object file; compile with `nvcc -ptx`, `-cubin` or `-fatbin`";
    for (bytes, message) in [
        (&b""[..], "it is empty"),
        (b"\xef\xbb\xbf \r\n\0", "it is empty"),
        (
            &bytes("src/signatures.cu"),
            "it looks like CUDA C++ source; compile it with `nvcc -ptx`",
        ),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
            "it is a Git LFS pointer; fetch the file with `git lfs pull`",
        ),
        (
            b"kernels/stats.ptx",
            "it looks like a file name; pass the contents of the file",
        ),
        (&x86_64, host),
        (b"!<arch>\n/ 0", host),
        (
            &cubin[..cubin.len() / 2],
            "it looks like a cut-off cubin file; copy or build it again",
        ),
        (
            b"__global__ void k(Aim a) { a.target = 1; }",
            "it looks like CUDA C++ source; compile it with `nvcc -ptx`",
        ),
        (b"<!DOCTYPE html>", "it is not PTX, a cubin or a fatbin"),
        (
            b"\n.target sm_90\n",
            "it is not valid PTX at line 2: expected `.version`, found `.target`",
        ),
        (
            format!("{HEADER}\0.entry k() {{}}").as_bytes(),
            "it is not valid PTX at line 4: the text goes on after a NUL byte",
        ),
    ] {
        assert_eq!(refusal(bytes).to_string(), message);
    }
}

#[test]
fn an_image_past_the_limit_is_refused() {
    // The pages of a zeroed allocation cost nothing until they are touched.
    assert_eq!(
        refusal(&vec![0; MAX_IMAGE_BYTES + 1]).to_string(),
        "it is 536870913 B, but an image may be at most 512 MiB"
    );
}

#[test]
fn a_mistake_in_a_header_names_its_line() {
    for (text, line, problem) in [
        (
            ".entry (.param .u32 n) {}",
            4,
            "expected the name of an entry, found `(`",
        ),
        (
            ".entry k(\n.param .u33 n) {}",
            5,
            "expected a known parameter type, found `.u33`",
        ),
        (
            ".entry k(.param .u32 a\n.param .u32 b) {}",
            5,
            "expected `,` or `)`, found `.param`",
        ),
        (
            ".entry k(.param .u32 a,\n) {}",
            5,
            "expected `.param`, found `)`",
        ),
        (
            ".entry k(.param .align 3 .b8 a[3]) {}",
            4,
            "expected a power of two, found `3`",
        ),
        (
            ".entry k(.param .b8 a[4294967296]) {}",
            4,
            "expected a 32-bit integer, found `4294967296`",
        ),
        (
            ".entry k()\n\n.maxntid many {}",
            6,
            "expected a 32-bit integer, found `many`",
        ),
        (
            ".entry k() {}\n.entry k() {}",
            5,
            "entry `k` is defined twice",
        ),
        (
            ".entry k() {}\n/* oops\n.entry j() {}",
            5,
            "a comment is never closed",
        ),
    ] {
        assert_eq!(
            module(text).unwrap_err(),
            Error::Ptx {
                line,
                problem: problem.into()
            }
        );
    }
    for (text, problem) in [
        (
            ".version eight\n.target sm_90\n",
            "expected a version such as `8.0`, found `eight`",
        ),
        (
            ".version 8.0 .entry k() {}",
            "expected `.target`, found `.entry`",
        ),
    ] {
        assert_eq!(
            Image::parse(text.as_bytes()).unwrap_err(),
            Error::Ptx {
                line: 1,
                problem: problem.into()
            }
        );
    }
}

#[test]
fn ptx_that_ends_inside_an_entry_is_cut_off() {
    let entry =
        ".entry k(.param .align 4 .b8 p[8], .param .u32 n) .maxntid 64, 2 { mov.u32 %r1, 1; }";
    for len in ".entry".len()..entry.len() {
        assert_eq!(
            module(&entry[..len]).unwrap_err().to_string(),
            "it looks like a cut-off PTX file; copy or build it again",
            "{}",
            &entry[..len]
        );
    }
}
