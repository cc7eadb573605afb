//! The Rust type for each parameter of a kernel: from its C++ type, its use in the body, or its size.

use std::collections::HashMap;

use occ_image::body::{
    Answer, Class, CppType, Element, ElementClass, Facts, ParamFacts, Usage, cpp_element,
    parameter_types,
};

use occ_image::values::{Address, Base, Values};
use occ_image::{Entry, Kind, Param};

use super::definitions::{Struct, Type};

pub const ADDRESS_BYTES: usize = 8;

/// A type that passes every check, and what the user has to settle about it.
#[derive(Clone)]
pub struct Choice {
    /// The type of the value, or of a buffer's elements.
    pub ty: Type,
    /// The size of `ty`, unless that is only a stand-in.
    pub size: Option<usize>,
    /// For a buffer, whether the kernel writes it.
    pub written: Option<Answer>,
    /// For a buffer, whether the kernel tests it for null.
    pub is_optional: bool,
    pub doubt: Option<String>,
}

impl Choice {
    pub fn exact(ty: Type, size: usize) -> Self {
        Self {
            ty,
            size: Some(size),
            written: None,
            is_optional: false,
            doubt: None,
        }
    }

    pub fn number(element: Element) -> Self {
        Self::exact(Type::Number(element), element.size)
    }

    pub fn unsigned(size: usize) -> Self {
        Self::number(Element {
            class: ElementClass::Unsigned,
            size,
        })
    }

    fn float(size: usize) -> Self {
        Self::number(Element {
            class: ElementClass::Float,
            size,
        })
    }

    pub fn doubt(self, doubt: impl Into<String>) -> Self {
        Self {
            doubt: Some(doubt.into()),
            ..self
        }
    }

    /// `ty` in place of a type of which not even the size is known.
    pub fn stand_in(self, doubt: impl Into<String>) -> Self {
        Self {
            size: None,
            ..self.doubt(doubt)
        }
    }

    /// Whether it is a `&mut` buffer.
    pub fn is_mutable(&self) -> bool {
        self.written.is_some_and(|it| it != Answer::No)
    }

    pub fn buffer(self, written: Answer) -> Self {
        Self {
            written: Some(written),
            ..self
        }
    }
}

pub fn choose(entry: &Entry, facts: Option<&Facts>) -> Vec<Choice> {
    let declared = parameter_types(&entry.name, entry.params.len()).unwrap_or_default();
    let choose = |(index, param): (usize, _)| {
        let facts = facts.and_then(|facts| facts.params.get(index));
        let by_symbol = (declared.get(index))
            .and_then(|declared| by_symbol(param, declared, facts.map(|facts| &facts.usage)));
        by_symbol.unwrap_or_else(|| match declared.get(index) {
            Some(CppType::Value(spelled)) => by_layout(param, Some(spelled), facts),
            _ => by_layout(param, None, facts),
        })
    };
    entry.params.iter().enumerate().map(choose).collect()
}

/// The type that the mangled name gives, unless the image's layout contradicts it.
fn by_symbol(param: &Param, declared: &CppType, usage: Option<&Usage>) -> Option<Choice> {
    let fits = |size, align| param.size == size && param.align.is_none_or(|found| found == align);
    match declared {
        CppType::Value(spelled) => {
            let (mut choice, align) = built_in(spelled)?;
            // The symbol does not tell `size_t` from `uint64_t`, and a number is more often a size.
            if spelled == "unsigned long" {
                choice.ty = Type::Size;
            }
            let is_float = choice.ty.is_float();
            let agrees = match param.kind {
                _ if param.size == 2 => true,
                Kind::Float => is_float,
                Kind::Integer | Kind::Pointer => !is_float,
                _ => true,
            };
            (fits(choice.size?, align) && agrees).then_some(choice)
        }
        CppType::Pointer { pointee, constant } if fits(ADDRESS_BYTES, ADDRESS_BYTES) => {
            let written = written(usage, *constant);
            let element = match built_in(pointee) {
                Some((choice, _)) => choice,
                _ if pointee.ends_with('*') => Choice::unsigned(ADDRESS_BYTES)
                    .doubt(format!("each element is a device address: `{pointee}`")),
                _ => Choice::unsigned(1)
                    .stand_in(format!("the element type; it points to `{pointee}`")),
            };
            Some(element.buffer(written))
        }
        CppType::Pointer { .. } => None,
    }
}

/// Whether a buffer is to be `&mut`, by what the body does and whether its element is `const`.
pub fn written(usage: Option<&Usage>, constant: bool) -> Answer {
    match usage.map(|usage| (usage.read, usage.written)) {
        Some((_, Answer::Yes)) => Answer::Yes,
        Some((Answer::Yes, Answer::No)) => Answer::No,
        _ if constant => Answer::No,
        _ => Answer::Yes,
    }
}

/// A number, or one of CUDA's vector types such as `float4`, with its alignment.
fn built_in(spelled: &str) -> Option<(Choice, usize)> {
    if spelled == "bool" {
        return Some((Choice::exact(Type::Bool, 1), 1));
    }
    if let Some(element) = cpp_element(spelled) {
        return Some((Choice::number(element), element.size));
    }
    let lane = spelled.strip_suffix(['1', '2', '3', '4'])?;
    let length: usize = spelled[lane.len()..].parse().ok()?;
    let lane = lane.replace("longlong", "long");
    let element = match lane.strip_prefix('u') {
        Some(signed) => cpp_element(&format!("unsigned {signed}")),
        // `__half2` is no array of a Rust type.
        None => cpp_element(&lane).filter(|_| lane != "bool" && !lane.starts_with('_')),
    }?;
    let size = element.size * length;
    let align = if length == 3 {
        element.size
    } else {
        size.min(16)
    };
    let spelled = Some(spelled.to_owned());
    let vector = Struct {
        spelled,
        element,
        length,
        align,
    };
    Some((Choice::exact(Type::Struct(vector), size), align))
}

/// The plainest type of the right size and kind. C++ has `spelled` it, if the symbol is mangled.
fn by_layout(param: &Param, spelled: Option<&String>, facts: Option<&ParamFacts>) -> Choice {
    let size = param.size;
    let is_scalar = param.kind != Kind::Aggregate
        && param.align.is_none_or(|align| align == size)
        && matches!(size, 1 | 2 | 4 | 8);
    if !is_scalar {
        return bytes(param, spelled, facts);
    }
    if param.kind == Kind::Float {
        return Choice::float(size);
    }
    let number = Choice::unsigned(size);
    if let Some(spelled) = spelled {
        return number.doubt(format!("stands for `{spelled}`"));
    }
    let usage = facts.map(|facts| &facts.usage);
    let pointer = match param.kind {
        _ if size != ADDRESS_BYTES => Answer::No,
        Kind::Pointer => Answer::Yes,
        _ => usage.map_or(Answer::Unknown, |usage| usage.pointer),
    };
    match (pointer, usage) {
        (Answer::Yes, Some(usage)) => element(usage).buffer(usage.written),
        (Answer::Yes, None) => Choice::unsigned(1)
            .stand_in("the element type")
            .buffer(Answer::Unknown),
        (Answer::Unknown, _) => {
            number.stand_in("a number of 8 bytes, or a buffer: `&[T]` or `&mut [T]`")
        }
        (Answer::No, _) if param.kind == Kind::Integer && size == ADDRESS_BYTES => {
            Choice::exact(Type::Size, size)
        }
        (Answer::No, _) if param.kind == Kind::Integer || size == 1 => number,
        (Answer::No, _) => number.doubt(format!("any type of {size} bytes, also a float")),
    }
}

/// The type of the elements behind a pointer, by what the body does with them.
fn element(usage: &Usage) -> Choice {
    let sizes = || usage.accesses.iter().map(|(ty, _)| usize::from(ty.size));
    let one_size = sizes()
        .min()
        .filter(|&size| sizes().all(|other| other == size));
    match (usage.element, one_size) {
        (Some(element), Some(size)) if !element.is_integer() && size == element.size => {
            Choice::number(element)
        }
        (Some(element), _) if !element.is_integer() => Choice::number(element)
            .doubt("the element type; it is also accessed in pieces of another size"),
        (Some(element), Some(size)) if size == element.size => Choice::unsigned(size),
        // A compiler moves integers as floats only in vectors.
        (None, Some(size @ (4 | 8)))
            if usage
                .accesses
                .iter()
                .all(|&(ty, lanes)| ty.class == Class::Float && lanes == 1) =>
        {
            Choice::float(size)
        }
        (_, Some(size)) if usage.accesses.iter().any(|&(_, lanes)| lanes == 1) => {
            let plural = if size == 1 { "" } else { "s" };
            Choice::unsigned(size).doubt(format!(
                "the element type; each access moves {size} byte{plural}"
            ))
        }
        _ => Choice::unsigned(1).stand_in("the element type"),
    }
}

/// A struct of bytes, for a value whose fields are not known.
fn bytes(param: &Param, spelled: Option<&String>, facts: Option<&ParamFacts>) -> Choice {
    let fields = facts.iter().flat_map(|facts| &facts.fields);
    let pointers: Vec<_> = fields
        .filter(|(_, usage)| usage.pointer == Answer::Yes)
        .map(|(offset, _)| offset.to_string())
        .collect();
    let pointers = match pointers.as_slice() {
        [] => String::new(),
        [offset] => format!("; a pointer is at byte {offset}"),
        offsets => format!("; pointers are at bytes {}", offsets.join(", ")),
    };
    let bytes = Struct {
        spelled: spelled.cloned(),
        element: Element {
            class: ElementClass::Unsigned,
            size: 1,
        },
        length: param.size,
        // As far as a Rust type of the same size can have it.
        align: 1 << (param.align.unwrap_or(1) | param.size).trailing_zeros(),
    };
    Choice::exact(Type::Struct(bytes), param.size)
        .doubt(format!("the fields of this struct{pointers}"))
}

/// Doubts the buffers of integers that are read with gaps, since a compiler may load only the low half of each.
pub fn doubt_widths(choices: &mut [Choice], values: &Values) {
    // For each parameter, the least power of two that lies between two of its accesses.
    let mut gaps = HashMap::new();
    for (_, Address { base, offset, .. }) in values.addresses() {
        if let Base::Param { index, offset: 0 } = *base {
            let gap = gaps.entry(index as usize).or_insert(u8::MAX);
            *gap = values.exprs().trailing_zeros(*offset).min(*gap);
        }
    }
    for (index, choice) in choices.iter_mut().enumerate() {
        let integer = choice.ty.number().filter(|it| it.is_integer());
        let gap = gaps.get(&index).filter(|&&it| it <= 3).map(|it| 1 << it);
        if let Some((integer, gap)) = integer.zip(gap)
            && choice.written == Some(Answer::No)
            && gap > integer.size
        {
            let doubt = format!(
                "the element type; it reads {} bytes of every {gap}",
                integer.size
            );
            *choice = choice.clone().stand_in(doubt);
        }
    }
}
