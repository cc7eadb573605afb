//! Sums up what an entry does with its parameters and its module's variables.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{Code, origins};
use super::computed::{Computed, Kinds};
use super::element::Element;
use super::facts::{Answer, Further, ParamFacts, Usage, VariableFacts};
use crate::ir::{
    Access, AccessKind, BinaryOp, Callee, Comparison, EntryParam, Object, ObjectId, Op, Value,
};
use crate::ptx::{Class, Space, Type};
use crate::values::{Address, Expr, Node, Origin};

const WORD: usize = 8;
/// The fields of a larger struct are not told apart.
const MAX_WORDS: usize = 512;

/// What has a [`Usage`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    /// A parameter as a whole.
    Param(u32),
    /// Eight bytes of one, by their number.
    Word(u32, usize),
    /// Any of its words.
    AnyWord(u32),
    Variable(ObjectId),
}

/// The targets that have something to do with an origin.
fn targets(origin: Origin) -> impl Iterator<Item = Target> {
    let (whole, part) = match origin {
        Origin::Param { index, offset } => {
            let word = offset.map(|offset| Target::Word(index, offset as usize / WORD));
            (
                Some(Target::Param(index)),
                word.or(Some(Target::AnyWord(index))),
            )
        }
        Origin::Object(object) => (Some(Target::Variable(object)), None),
        Origin::Loaded | Origin::Unknown => (None, None),
    };
    whole.into_iter().chain(part)
}

/// Whether memory may be read, and written.
#[derive(Clone, Copy, Default)]
struct May {
    read: bool,
    write: bool,
}

impl May {
    fn or(self, other: Self) -> Self {
        Self {
            read: self.read || other.read,
            write: self.write || other.write,
        }
    }
}

/// What is done with one target.
#[derive(Clone, Default)]
struct Tally {
    may: May,
    /// Some access may go through it, and may not.
    is_in_doubt: bool,
    first: Option<Value>,
    first_write: Option<Value>,
    chosen_write: Option<Value>,
    is_read: bool,
    accesses: BTreeSet<(Type, u8)>,
    computed: Computed,
    /// The classes of the loads whose values are only passed on.
    copied: BTreeSet<Class>,
    align: Option<usize>,
    is_pointer: bool,
    /// It is used as only a number is: scaled, or compared with an index.
    is_counted: bool,
    is_stored: bool,
    may_escape: bool,
}

pub(super) struct Summary<'c, 'a> {
    code: &'c Code<'a>,
    tallies: BTreeMap<Target, Tally>,
    /// What is done to variables and to whatever has escaped.
    elsewhere: May,
    /// What is done at addresses that may be any.
    anywhere: May,
    has_all_escaped: bool,
    pub further: Further,
}

impl<'c, 'a> Summary<'c, 'a> {
    pub fn new(code: &'c Code<'a>) -> Self {
        let Code { kernel, values, .. } = *code;
        let mut summary = Self {
            code,
            tallies: BTreeMap::new(),
            elsewhere: May::default(),
            anywhere: May::default(),
            has_all_escaped: values.escaped().contains(&Origin::Unknown),
            further: Further::default(),
        };
        summary.note(values.pointers(), |it| it.is_pointer = true);
        summary.note(values.escaped(), |it| it.may_escape = true);
        let kinds = Kinds::new(code);
        for &value in &code.live {
            match (kernel[value].op, values.address(value)) {
                (Op::Access(access), Some(address)) => {
                    summary.access(value, access, address, kinds.of(kernel, value, &access));
                }
                (op, _) => summary.other(op, &kernel[value].args),
            }
        }
        summary
    }

    fn note<'o>(
        &mut self,
        origins: impl IntoIterator<Item = &'o Origin>,
        change: impl Fn(&mut Tally),
    ) {
        for target in origins.into_iter().flat_map(|&origin| targets(origin)) {
            change(self.tallies.entry(target).or_default());
        }
    }

    fn touch(&mut self, origins: &[Origin], may: May) {
        self.note(origins, |it| it.may = it.may.or(may));
        if origins.contains(&Origin::Unknown) {
            self.anywhere = self.anywhere.or(may);
        }
        if origins.contains(&Origin::Loaded) {
            self.elsewhere = self.elsewhere.or(may);
        }
    }

    fn other(&mut self, op: Op, args: &[Value]) {
        let values = self.code.values;
        let constant = |arg: &Value| values.exprs().as_constant(values.of(*arg));
        let mut count = |arg: Value| {
            if let alone @ [Origin::Param { .. }] = values.origins(arg) {
                self.note(alone, |it| it.is_counted = true);
            }
        };
        match (op, args) {
            // An address may be shifted far, to make room for a tag.
            (Op::Binary(BinaryOp::Shl), [a, by]) if matches!(constant(by), Some(..=16)) => {
                count(*a)
            }
            (Op::Binary(BinaryOp::Mul), [a, b]) => [*a, *b].into_iter().for_each(count),
            (Op::Compare(Comparison::Eq | Comparison::Ne, _), _) => {}
            (Op::Compare(..), [a, b]) => {
                for (index, bound) in [(a, b), (b, a)] {
                    if values.origins(*index).is_empty() && constant(index).is_none() {
                        count(*bound);
                    }
                }
            }
            (Op::Texture { .. }, _) => self.further.texture = true,
            (Op::GridDependency { .. }, _) => self.further.grid_dependency = true,
            (Op::Call(Callee::Malloc | Callee::Free), _) => self.further.runtime_call = true,
            (Op::Call(callee @ (Callee::Printf | Callee::AssertFail)), _) => {
                // A failed assertion ends the context, and no order can matter after that.
                self.further.runtime_call |= callee == Callee::Printf;
                self.print(args);
            }
            _ if op.runs_unknown_code() => {
                self.further.unknown_code = true;
                self.elsewhere = May {
                    read: true,
                    write: true,
                };
            }
            _ => {}
        }
    }

    /// `printf` finds its arguments on the stack, and reads those that are strings.
    fn print(&mut self, args: &[Value]) {
        let (values, read) = (
            self.code.values,
            May {
                read: true,
                write: false,
            },
        );
        for &origin in args.iter().flat_map(|&arg| values.origins(arg)) {
            self.touch(&[origin], read);
            if let Origin::Object(object) = origin {
                self.touch(values.held_in(object), read);
            }
        }
    }

    fn access(&mut self, value: Value, mut access: Access, address: &Address, computed: Computed) {
        let Code { kernel, values, .. } = *self.code;
        if access.kind == AccessKind::TensorMap {
            // The operand is the map, which holds the real address.
            self.further.tensor_map = true;
            (access.reads, access.writes) = (true, false);
        }
        let origins = origins(kernel, values, access.space, address);
        self.further.loaded_pointer |= origins
            .iter()
            .any(|it| matches!(it, Origin::Loaded | Origin::Unknown));
        self.touch(
            &origins,
            May {
                read: access.reads,
                write: access.writes,
            },
        );

        let is_on_stack =
            |it: &Origin| matches!(*it, Origin::Object(it) if kernel[it].is_on_stack());
        let is_sure = self.code.is_sure(value);
        if access.kind == AccessKind::Store && is_sure && !address.origins.iter().any(is_on_stack) {
            for &data in &kernel[value].args[1..] {
                if let alone @ [_] = values.origins(data) {
                    self.note(alone, |it| it.is_stored = true);
                }
            }
        }
        if access.writes && is_sure && origins.len() > 1 {
            self.choice(value, address.whole);
        }

        let width = access.bytes.unwrap_or(1).max(1);
        let zeros = values.exprs().trailing_zeros(address.offset);
        let align = if width.ilog2() <= zeros.into() {
            width as usize
        } else {
            1
        };
        let is_all = |target| origins.iter().all(|&it| targets(it).any(|it| it == target));
        for target in origins.iter().flat_map(|&origin| targets(origin)) {
            let tally = self.tallies.entry(target).or_default();
            if !is_sure || !is_all(target) {
                tally.is_in_doubt = true;
                continue;
            }
            tally.first = tally.first.or(Some(value));
            tally.first_write = tally.first_write.or(access.writes.then_some(value));
            tally.is_read |= access.reads;
            tally.computed = tally.computed.and(computed);
            if access.reads && computed == Computed::Never {
                tally.copied.extend(access.ty.map(|ty| ty.class));
            }
            tally
                .accesses
                .extend(access.ty.map(|ty| (ty, access.lanes)));
            tally.align = Some(tally.align.map_or(align, |known| known.min(align)));
        }
    }

    /// Notes the parameters that a write chooses among, as `(first ? a : b)[i] = 1` does.
    fn choice(&mut self, write: Value, address: Expr) {
        let Code { kernel, values, .. } = *self.code;
        let guard = kernel[write].guard.map(|it| values.inputs(it));
        let tested = self.code.tested_before(kernel[write].block) | guard.unwrap_or_default();
        let mut pending = vec![address];
        while let Some(sum) = pending.pop() {
            for (term, _) in (values.exprs().terms(sum).1.into_iter()).filter(|it| it.1 == 1) {
                match *values.exprs().node(term) {
                    // A test on the way may rule out one side.
                    Node::Select(predicate, a, b)
                        if !values.inputs_of(predicate).meets(tested)
                            && !self.code.is_switch(predicate) =>
                    {
                        pending.extend([a, b]);
                    }
                    Node::Param { index, offset, .. } if sum != address => {
                        let origin = Origin::Param {
                            index,
                            offset: Some(offset),
                        };
                        self.note([&origin], |it| {
                            it.chosen_write = it.chosen_write.or(Some(write))
                        });
                    }
                    _ => {}
                }
            }
        }
    }

    pub fn params(&self) -> Vec<ParamFacts> {
        let param = |(index, param): (u32, &EntryParam)| {
            let words = param.size / WORD;
            let is_float = param.element.is_some_and(|ty| ty.class == Class::Float);
            let is_number = words == 0 || is_float && !param.is_array;
            let has_fields = param.is_array && words <= MAX_WORDS;
            let fields = 0..if has_fields { words } else { 0 };
            let field = |word| (word * WORD, self.usage(Target::Word(index, word), false));
            let mut usage = self.usage(Target::Param(index), is_number);
            if words > 1 {
                (usage.element, usage.align) = (None, 1);
                if usage.pointer == Answer::No {
                    usage.pointer = Answer::Unknown;
                }
            }
            ParamFacts {
                usage,
                fields: fields.map(field).collect(),
            }
        };
        (0..).zip(&self.code.kernel.params).map(param).collect()
    }

    fn usage(&self, target: Target, is_number: bool) -> Usage {
        let mut tally = self.tallies.get(&target).cloned().unwrap_or_default();
        if let Target::Word(index, _) = target
            && let Some(any) = self.tallies.get(&Target::AnyWord(index))
        {
            tally.may = tally.may.or(any.may);
            tally.may_escape |= any.may_escape;
            tally.is_in_doubt |= any.may.read || any.may.write;
        }
        let may_escape = tally.may_escape || self.has_all_escaped && !is_number;
        let mut unseen = if is_number {
            May::default()
        } else {
            self.anywhere
        };
        // The address of a variable may be in memory already.
        if may_escape || matches!(target, Target::Variable(_)) {
            unseen = unseen.or(self.elsewhere);
        }
        let may = tally.may.or(unseen);
        let is_pointer = tally.first.is_some() || tally.is_pointer;

        // Narrower accesses, or integers beside floats, mean that the elements may be structs.
        let is_uniform = |element: Element| {
            let may_be_float =
                |class: &Class| *class == Class::Float || *class == Class::Bits && element.size > 2;
            (tally.accesses.iter()).all(|(ty, _)| usize::from(ty.size) >= element.size)
                && (element.is_integer() || tally.copied.iter().all(may_be_float))
        };
        let element = match tally.computed {
            Computed::As(element) if !tally.is_in_doubt && is_uniform(element) => Some(element),
            _ => None,
        };
        let is_plain = !(tally.is_in_doubt || may_escape || unseen.read || unseen.write);
        let may_be_pointer = may.read || may.write || !(is_number || tally.is_counted);
        Usage {
            pointer: Answer::of(is_pointer, may_be_pointer),
            read: Answer::of(tally.is_read, may.read),
            written: Answer::of(tally.first_write.is_some(), may.write),
            is_written_by_choice: tally.chosen_write.is_some(),
            escapes: Answer::of(is_pointer && tally.is_stored, may_escape),
            element,
            align: tally.align.filter(|_| is_plain).unwrap_or(1),
            access_line: self.code.line(tally.first),
            write_line: self.code.line(tally.first_write.or(tally.chosen_write)),
            accesses: tally.accesses.into_iter().collect(),
        }
    }

    pub fn variables(&self) -> Vec<VariableFacts> {
        let objects = (0..).map(ObjectId).zip(&self.code.kernel.objects);
        let listed = objects.filter(|(_, it)| matches!(it.space, Space::Global | Space::Const));
        let variable = |(id, object): (_, &Object)| {
            let Usage { read, written, .. } = self.usage(Target::Variable(id), false);
            VariableFacts {
                name: object.name.clone(),
                space: object.space,
                read,
                written: if object.space == Space::Const {
                    Answer::No
                } else {
                    written
                },
            }
        };
        listed.map(variable).collect()
    }
}
