//! `#[derive(KernelArg)]`.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, Data, DeriveInput, Expr, LitInt, Member, Path, Type, WherePredicate, ext::IdentExt,
    parse_quote,
};

use crate::{
    marks,
    memory::inside,
    quoted::quoted,
    tokens::{Errors, ends, local, mentions, peel_arrays, peel_type},
};

struct Field<'a> {
    member: Member,
    ty: &'a Type,
    /// The runtime's `Member` that packs it, if it is spelt as buffers.
    pointers: Option<TokenStream>,
    aligned: Option<Expr>,
}

/// What the struct's own attributes say.
struct Options {
    occ: Path,
    is_c: bool,
    align: usize,
}

pub fn expand(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let output = errors.keep(syn::parse2::<DeriveInput>(input)).map(|input| {
        let (options, fields) = (
            options(&input.attrs, &mut errors),
            fields(&input, &mut errors),
        );
        // After a mistake the trait is still there, so that the struct's users compile.
        let fields = if errors.is_empty() { &fields[..] } else { &[] };
        let plain = errors
            .is_empty()
            .then(|| plain_data(&input, &options, fields));
        let derived = kernel_arg(&input, &options, fields);
        let writes = writes(&input, &options, fields);
        quote!(#derived #plain #writes)
    });
    let errors = errors
        .into_vec()
        .into_iter()
        .map(syn::Error::into_compile_error);
    quote!(#output #(#errors)*)
}

fn options(attrs: &[Attribute], errors: &mut Errors) -> Options {
    let mut options = Options {
        occ: parse_quote!(::occ_runtime),
        is_c: false,
        align: 1,
    };
    let named = |name| attrs.iter().filter(move |attr| attr.path().is_ident(name));
    for attr in named("kernel_arg") {
        errors.keep(
            attr.parse_nested_meta(|key| match key.path.is_ident("crate") {
                true => key.value()?.parse().map(|path| options.occ = path),
                false => Err(key.error("the only key is `crate = path`")),
            }),
        );
    }
    for attr in named("repr") {
        errors.keep(attr.parse_nested_meta(|repr| {
            options.is_c |= repr.path.is_ident("C");
            if repr.path.is_ident("align") {
                let bytes;
                syn::parenthesized!(bytes in repr.input);
                options.align = options.align.max(bytes.parse::<LitInt>()?.base10_parse()?);
            } else if repr.path.is_ident("packed") {
                return Err(repr.error("`KernelArg` gives each field its alignment; for a packed struct implement `DeviceRepr`"));
            }
            Ok(())
        }));
    }
    options
}

fn fields<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Vec<Field<'a>> {
    let Data::Struct(data) = &input.data else {
        errors.at(&input.ident, "`KernelArg` is derived for a struct");
        return Vec::new();
    };
    let fields = data.fields.iter().zip(data.fields.members());
    let fields = fields.filter(|(field, _)| !is_marker(&field.ty));
    let field = |(field, member): (&'a syn::Field, _)| {
        let pointers = pointers(&field.ty, errors);
        let aligned = marks::take(&mut field.attrs.clone(), "aligned");
        let aligned = marks::aligned(&aligned, pointers.is_some(), errors);
        Field {
            member,
            ty: &field.ty,
            pointers,
            aligned,
        }
    };
    fields.map(field).collect()
}

fn is_marker(ty: &Type) -> bool {
    inside(ty, &["PhantomData"]).is_some()
}

fn pointers(ty: &Type, errors: &mut Errors) -> Option<TokenStream> {
    const FORM: &str = "a buffer in a struct is a reference such as `&'a CudaSlice<T>`, `&'a dyn Buffer<T>` or `&'a mut dyn BufferMut<T>`";
    match peel_type(inside(ty, &["Option"]).unwrap_or(ty)) {
        Type::Array(array) => {
            return pointers(&array.elem, errors).map(|each| quote!(__occ::Each(#each)));
        }
        Type::Reference(reference) if matches!(peel_type(&reference.elem), Type::Slice(_)) => {
            errors.at(ty, format!("this is host memory; {FORM}"))
        }
        Type::Reference(_) => {}
        Type::Ptr(_) => errors.at(ty, FORM),
        _ => return None,
    }
    Some(quote!(__occ::pointer()))
}

fn kernel_arg(
    input: &DeriveInput,
    Options { occ, align, .. }: &Options,
    fields: &[Field],
) -> TokenStream {
    let [packer, visit, at] = ["packer", "visit", "at"].map(local);
    let (mut params, mut owners, mut packs) = (Vec::new(), Vec::new(), Vec::new());
    for (
        index,
        Field {
            member,
            ty,
            pointers,
            aligned,
        },
    ) in fields.iter().enumerate()
    {
        let kind = pointers
            .clone()
            .unwrap_or_else(|| quote!(__occ::Probe::<#ty>::MEMBER));
        let name = match member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(position) => position.to_token_stream().to_string(),
        };
        let span = Span::call_site().located_at(ends(ty).0);
        let kind = quote_spanned!(span=> __occ::member::<#ty, _>(#kind));
        let (text, index, aligned) = (quoted(ty), Literal::usize_unsuffixed(index), aligned.iter());
        let param = quote!(__occ::field(#kind, #name, #text));
        params.push(quote!(#param #(.aligned(#aligned))*));
        owners.push(quote!(__occ::Member::owners(#kind, &self.#member, #visit)));
        let offset = quote!(const { <Self as #occ::KernelArg>::PARAM.fields()[#index].offset() });
        packs.push(quote!(__occ::Member::pack(#kind, &mut self.#member, #at + #offset, #packer)));
    }
    let (ident, (generics, arguments, where_clause)) =
        (&input.ident, input.generics.split_for_impl());
    quote! {
        const _: () = {
            use #occ::__private::__occ::{self, Unprobed as _};
            #[automatically_derived]
            unsafe impl #generics #occ::KernelArg for #ident #arguments #where_clause {
                const PARAM: __occ::Param = __occ::Param::structure::<Self>(&const { __occ::laid_out([#(#params),*]) }, #align);

                fn owners(&self, #visit: &mut __occ::Visit<'_>) -> #occ::Result<()> {
                    #(#owners?;)*
                    ::core::result::Result::Ok(())
                }

                fn pack<'__occ>(&'__occ mut self, #at: ::core::primitive::usize, #packer: &mut __occ::Packer<'__occ>) -> #occ::Result<()> {
                    #(#packs?;)*
                    ::core::result::Result::Ok(())
                }
            }
        };
    }
}

/// Whether it is laid out as C does, and no field is spelt as a buffer.
fn is_plain(Options { is_c, .. }: &Options, fields: &[Field]) -> bool {
    fields.iter().all(|field| field.pointers.is_none()) && (*is_c || fields.is_empty())
}

/// Lets a `bounded` binding take the struct, if it can take each field. It takes a `DeviceRepr` already.
fn writes(input: &DeriveInput, options: &Options, fields: &[Field]) -> Option<TokenStream> {
    // With a lifetime, a nested struct may hold buffers.
    let may_borrow = |field: &Field| {
        input
            .generics
            .lifetimes()
            .any(|it| mentions(field.ty, &it.lifetime.ident))
    };
    if is_plain(options, fields) && !fields.iter().any(may_borrow) {
        return None;
    }
    let (occ, mut generics) = (&options.occ, input.generics.clone());
    let proofs = Vec::from_iter((0..fields.len()).map(|index| format_ident!("__Proof{index}")));
    for (Field { ty, .. }, proof) in fields.iter().zip(&proofs) {
        let ty = peel_arrays(ty);
        generics.params.push(parse_quote!(#proof));
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote!(#ty: #occ::__private::Writes<#proof>));
    }
    let (ident, arguments) = (&input.ident, input.generics.split_for_impl().1);
    let (generics, _, where_clause) = generics.split_for_impl();
    Some(quote! {
        #[automatically_derived]
        unsafe impl #generics #occ::__private::Writes<(#(#proofs,)*)> for #ident #arguments #where_clause {}
    })
}

/// A struct of plain data can also be a buffer's element, a `static` or a `KernelType`.
fn plain_data(input: &DeriveInput, options: &Options, fields: &[Field]) -> Option<TokenStream> {
    let occ = &options.occ;
    let [device_repr, any_bits] = [
        quote!(#occ::cudarc::driver::DeviceRepr),
        quote!(#occ::AnyBits),
    ]
    .map(|name| as_its_fields(input, occ, fields, &name));
    is_plain(options, fields)
        .then(|| quote!(#device_repr #[diagnostic::do_not_recommend] #any_bits))
}

/// Implements the trait `name` if every field does.
fn as_its_fields(
    input: &DeriveInput,
    occ: &Path,
    fields: &[Field],
    name: &TokenStream,
) -> TokenStream {
    let mut generics = input.generics.clone();
    for Field { ty, .. } in fields {
        // With the binder, a field that lacks the trait leaves it unimplemented rather than giving an error.
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(for<'__occ> #ty: #name));
    }
    if let Data::Struct(data) = &input.data {
        let markers = data
            .fields
            .iter()
            .map(|field| &field.ty)
            .filter(|ty| is_marker(ty));
        let bound = |ty| -> WherePredicate { parse_quote!(#ty: #occ::__private::Marker) };
        generics
            .make_where_clause()
            .predicates
            .extend(markers.map(bound));
    }
    let (ident, (generics, arguments, where_clause)) = (&input.ident, generics.split_for_impl());
    quote! {
        #[automatically_derived]
        unsafe impl #generics #name for #ident #arguments #where_clause {}
    }
}
