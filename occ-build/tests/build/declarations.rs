//! What is recorded of kernels' declarations.

use std::fmt::Write;

use occ_image::built::{Declarations, Parameter};

use crate::package::Package;

crate::tests![
    parameters_have_their_names_and_types,
    layouts_are_the_compilers,
    variables_have_their_types,
    int128_is_not_taken_for_long_long,
];

const SOURCE: &str = include_str!("declarations.cu");

fn record(source: &str) -> Declarations {
    let package = Package::new(&[("kernels/a.cu", source)]);
    let mut script = package.script();
    package.run(script.arg("architectures:75-virtual")).ok();
    let image = package.find("kernels/a.cu").unwrap().image;
    Declarations::from_comment(str::from_utf8(&image).unwrap()).unwrap()
}

fn signature(declarations: &Declarations, symbol: &str) -> String {
    let show = |Parameter { name, ty }: &_| format!("{ty} {}", name.as_deref().unwrap_or("_"));
    let params = declarations.kernels[symbol].params.iter().map(show);
    params.collect::<Vec<_>>().join(", ")
}

fn parameters_have_their_names_and_types() {
    let declarations = record(SOURCE);
    for (symbol, expected) in [
        (
            "plain",
            "View view, const float* x, const float* y, unsigned* counts, size_t n, signed char small, \
             char letter, bool _, double scale, short mode, enum plain, void* any",
        ),
        (
            "pointers",
            "const __nv_bfloat16* weights, __half2* pairs, const float4* wide, float[4]* rows, \
             const int* const* table, int* flag, ?* callback",
        ),
        (
            "copied",
            "__half factor, View view, Counted counted, int n, __half* out, void** escapes",
        ),
        ("nothing", ""),
        ("_Z4fillIdLi2EEvPT_S0_", "double* out, double value"),
        (
            "_Z4fillIhLi1EEvPT_S0_",
            "unsigned char* out, unsigned char value",
        ),
        ("_Z4packIJsPfEEviDpT_", "int first, short _, float* _"),
    ] {
        assert_eq!(signature(&declarations, symbol), expected);
    }
}

fn layouts_are_the_compilers() {
    let declarations = record(SOURCE);
    let (mut checks, mut listed) = (SOURCE.to_owned(), String::new());
    let named = declarations.structs.iter();
    for (name, layout) in named.filter(|(name, _)| !name.starts_with(['(', '_'])) {
        let (size, align) = (layout.size, layout.align);
        let alias = format!("Type{}", checks.len());
        writeln!(checks, "using {alias} = {name};").unwrap();
        let mut claim = format!("sizeof({alias}) == {size} && alignof({alias}) == {align}");
        write!(listed, "{name}:").unwrap();
        for field in &layout.fields {
            write!(listed, " {}", field.name.as_deref().unwrap_or("_")).unwrap();
            if let Some(name) = &field.name {
                write!(claim, " && offsetof({alias}, {name}) == {}", field.offset).unwrap();
            }
        }
        writeln!(checks, "static_assert({claim}, \"{name}\");").unwrap();
        listed.push('\n');
    }
    let expected = "\
Counted: count
View: data rows tag
dim3: x y z
double2: x y
float3: x y z
float4: x y z w
img::Array<unsigned short, 3>: items
img::Derived: c d s aligned _ views
img::Either: wide narrow
img::InItsPadding: a b c
img::Node: next value
img::Packed: a b
img::PackedTo2: a b
img::Vectors: a b c d h shape mode flag
uchar2: x y
";
    assert_eq!(listed, expected);
    record(&checks);
}

fn variables_have_their_types() {
    let source = "struct Gain { float low, high; };
        __constant__ float WEIGHTS[2][8];
        namespace tables { __constant__ Gain gain = {1, 2}; }
        __device__ unsigned count = 3;
        __global__ void run(float* x) { *x = WEIGHTS[1][count++] * tables::gain.low; }";
    let declarations = record(source);
    let variables = declarations.variables.iter();
    let listed: Vec<_> = variables.map(|(name, ty)| format!("{ty} {name}")).collect();
    assert_eq!(
        listed,
        [
            "float[2][8] WEIGHTS",
            "Gain _ZN6tables4gainE",
            "unsigned count"
        ]
    );
    assert_eq!(declarations.structs["Gain"].size, 8);
}

fn int128_is_not_taken_for_long_long() {
    let source =
        "extern \"C\" __global__ void wide(__int128* out, __int128 x, int n) { *out = x; }";
    assert_eq!(signature(&record(source), "wide"), "?* out, ? x, int n");
}
