//! Parameters and keys that are right for every member of a family.

use occ_image::body::Answer;

use super::block::{Block, MOST_THREADS};
use super::definitions::Type;
use super::function::{Function, Hole, HoleKind};
use super::keys::{Axis, Keys, Unit, scaled};
use super::slots::{BuiltIn, Slot};
use super::types::{ADDRESS_BYTES, Choice};

/// One choice for the same parameter of each member. `has_signs` if the source gave their types.
pub fn parameter(choices: &[&Choice], holes: &[Hole], has_signs: bool) -> Option<Choice> {
    // A member that shows only its eight bytes, as when it never uses them, takes the others' word.
    let shows = |choice: &&Choice| choice.size.is_some() || choice.written.is_some();
    let shown: Vec<_> = choices.iter().copied().filter(shows).collect();
    let certainty = |choice: &&&Choice| (choice.doubt.is_none(), choice.size.is_some());
    let Some(&best) = shown.iter().rev().max_by_key(certainty) else {
        return Some(choices[0].clone());
    };
    let is_buffer = best.written.is_some();
    (shown.iter().all(|it| it.written.is_some() == is_buffer)).then_some(())?;
    let mut common = best.clone();
    common.written = [Answer::Yes, Answer::Unknown, Answer::No]
        .into_iter()
        .find(|&answer| shown.iter().any(|choice| choice.written == Some(answer)));
    common.is_optional = shown.iter().any(|it| it.is_optional);

    let may_have_size = |choice: &Choice, size| match choice.size {
        None => is_buffer || size == ADDRESS_BYTES,
        Some(found) => found == size,
    };
    let may_be = |choice: &Choice,
                  BuiltIn {
                      suffix,
                      cpp_name,
                      size,
                  }| match &choice.ty {
        Type::Fields(it) => it.spelled == cpp_name,
        Type::Struct(it) if it.spelled.is_some() => it.spelled.as_deref() == Some(cpp_name),
        Type::Array(..) => false,
        ty if has_signs && size > 1 && choice.doubt.is_none() => {
            ty.number().is_some_and(|it| it.to_string() == suffix)
        }
        // Kernels often handle floats of one or two bytes as integers.
        ty => {
            let any_class = choice.doubt.is_some() || size <= 2;
            may_have_size(choice, size) && (any_class || ty.is_float() == suffix.contains('f'))
        }
    };
    let fills = |hole: &&Hole| {
        let mut pairs = choices.iter().zip(&hole.column);
        pairs.all(|(choice, slot)| matches!(*slot, Slot::Type(ty) if may_be(choice, ty)))
    };
    // Only a type that differs between members shows that it follows the name.
    let is_same = shown.iter().all(|it| it.ty == best.ty);
    let is_sure = is_same && shown.iter().all(|it| it.size.is_some());
    let fitting = Vec::from_iter(holes.iter().filter(fills));
    if let Some(hole) = fitting.first().filter(|_| best.size.is_some() && !is_sure) {
        let rival = fitting.iter().find(|it| it.column != hole.column);
        return Some(Choice {
            ty: Type::Generic(hole.name.clone()),
            size: None,
            doubt: rival.map(|it| format!("the type may be `{}`", it.name)),
            ..common
        });
    }

    let agrees = |choice: &&Choice| {
        let is_open = choice.doubt.is_some() && (is_buffer || choice.size.is_none());
        choice.ty == best.ty || is_open && best.size.is_some_and(|size| may_have_size(choice, size))
    };
    if choices.iter().all(agrees) {
        return Some(common);
    }
    // Bytes carry anything, so guesses that differ need not keep a family apart.
    let bytes = Choice::unsigned(1).stand_in("the element type");
    (is_buffer && best.doubt.is_some()).then_some(Choice {
        written: common.written,
        is_optional: common.is_optional,
        ..bytes
    })
}

/// Keys for all `members`. What differs between them is computed from a hole, or else left to the caller.
pub fn keys(members: &[&Function], holes: &[Hole]) -> Keys {
    // An instance that has been compiled away says nothing about the others.
    let are_all_blind = members.iter().all(|it| it.keys.is_blind);
    let has_say = |at: usize| are_all_blind || !members[at].keys.is_blind;
    let says = Vec::from_iter((0..members.len()).filter(|&at| has_say(at)));
    let all = Vec::from_iter(says.iter().map(|&at| &members[at].keys));
    let holes = Vec::from_iter(holes.iter().map(|hole| Hole {
        column: says.iter().map(|&at| hole.column[at].clone()).collect(),
        ..hole.clone()
    }));

    let mut keys = all[0].clone();
    for Function { keys: other, .. } in members {
        keys.is_empty |= other.is_empty;
        keys.has_smem |= other.has_smem;
        keys.needs_cluster |= other.needs_cluster;
        keys.is_cooperative |= other.is_cooperative;
        keys.read.extend(&other.read);
        other.doubts.iter().for_each(|doubt| keys.doubt(doubt));
    }
    // A grid that covers the extent is also right for a kernel that loops over it.
    keys.grid_stride = all.iter().all(|it| it.grid_stride);

    let has_one_unit = all.iter().all(|it| it.unit == keys.unit);
    let unit = if has_one_unit { keys.unit } else { Unit::Block };
    let rank = all.iter().map(|it| it.axes.len()).max().unwrap_or(0);
    let axes = (0..rank).map(|position| axis(&all, position, &holes).filter(|_| has_one_unit));
    let axes = Vec::from_iter(axes);
    // Blocks can be counted only if their size is known, or does not matter.
    let is_known = |it: &Block| has_one_unit || !matches!(it, Block::Open { .. } | Block::WarpRows);
    let block = block(&all, &holes).filter(is_known);
    if block.is_none() || axes.contains(&None) {
        keys.doubt("its kernels are not launched alike; `--no-fold` shows the keys of each");
    }
    let mut doubts = all.iter().filter_map(|it| it.block_doubt.clone());
    keys.block_doubt = doubts.next().filter(|_| block.is_some());
    if keys.block_doubt.is_some() && doubts.any(|it| Some(it) != keys.block_doubt) {
        keys.block_doubt =
            Some("check the block; `--no-fold` shows what each kernel says about it".to_owned());
    }
    keys.block = block.unwrap_or(Block::Asked(
        all.iter().map(|it| sides(it)).max().unwrap_or(1),
    ));
    keys.axes = axes
        .into_iter()
        .map(|it| it.unwrap_or(Axis::asked(unit)))
        .collect();
    keys.unit = unit;
    keys
}

fn axis(all: &[&Keys], position: usize, holes: &[Hole]) -> Option<Axis> {
    let axes: Vec<_> = all
        .iter()
        .map(|it| it.axes.get(position))
        .collect::<Option<_>>()?;
    axes.iter()
        .all(|it| it.size == axes[0].size)
        .then_some(())?;
    Some(Axis {
        size: axes[0].size.clone(),
        items: number(&Vec::from_iter(axes.iter().map(|it| &it.items)), holes)?,
        doubt: axes.iter().find_map(|it| it.doubt.clone()),
    })
}

fn sides(keys: &Keys) -> usize {
    match &keys.block {
        Block::Open { .. } if keys.unit == Unit::Block => 1,
        Block::Open { .. } => keys.axes.len().max(1),
        Block::WarpRows => 2,
        Block::Fixed(sides) => sides.len(),
        Block::Asked(sides) => *sides,
    }
}

fn block(all: &[&Keys], holes: &[Hole]) -> Option<Block> {
    if all.iter().all(|it| it.block == all[0].block) {
        return Some(all[0].block.clone());
    }
    if all.iter().all(|it| matches!(it.block, Block::Open { .. })) {
        let is_pow2 = all
            .iter()
            .any(|it| matches!(it.block, Block::Open { is_pow2: true, .. }));
        let most = (all[0].unit == Unit::Block).then(|| MOST_THREADS.to_string());
        return Some(Block::Open { most, is_pow2 });
    }
    let one = "1".to_owned();
    let side = |axis: usize| {
        let column = all.iter().map(|it| match &it.block {
            Block::Fixed(sides) => Some(sides.get(axis).unwrap_or(&one)),
            _ => None,
        });
        number(&column.collect::<Option<Vec<_>>>()?, holes)
    };
    let sides = (0..all.iter().map(|it| sides(it)).max()?).map(side);
    sides.collect::<Option<_>>().map(Block::Fixed)
}

/// One expression that has each member's value: the same for all, or in proportion to a hole.
fn number(column: &[&String], holes: &[Hole]) -> Option<String> {
    if column.iter().all(|it| *it == column[0]) {
        return Some(column[0].clone());
    }
    let wanted = column[0].parse::<u32>().ok()?;
    let candidates = holes.iter().filter(|it| it.kind == HoleKind::Value("u32"));
    candidates.into_iter().find_map(|hole| {
        let own = hole.column[0].shown().parse::<u32>().ok()?;
        let (times, by) = (
            wanted.checked_div(own)?.max(1),
            own.checked_div(wanted)?.max(1),
        );
        let fits = |(value, slot): (&&String, &Slot)| **value == scaled(&slot.shown(), times, by);
        (column.iter().zip(&hole.column).all(fits)).then(|| scaled(&hole.name, times, by))
    })
}
