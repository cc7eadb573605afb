//! The local arrays that a checked copy tests when it stands in for a guarded one. `sinf` has such an array.

use std::collections::HashMap;

use super::interface::{Region, Site};
use super::sites::{Sites, is_surely_right, used_bytes};
use crate::body::Line;
use crate::ir::{AccessKind, Kernel, ObjectId, Reachable, Value};
use crate::ptx::Space;
use crate::values::{Origin, Values};

/// Adds a site for each unproved access at a computed place in an array of its own function.
pub(super) fn add(
    sites: &mut Sites,
    (reachable, kernel, values): (&Reachable<'_>, &Kernel, &Values),
    tested: Option<&[Value]>,
) {
    let mut regions = HashMap::new();
    for (value, access) in kernel.accesses() {
        let (AccessKind::Load | AccessKind::Store, Some(Space::Local), Some(bytes), Some(address)) = (
            access.kind,
            access.space,
            access.bytes,
            values.address(value),
        ) else {
            continue;
        };
        let mut origins = address.origins.iter();
        let (Some(&Origin::Object(id)), None) = (origins.next(), origins.next()) else {
            continue;
        };
        let (function, at) = kernel.position(kernel[value].source);
        let (object, offsets) = (&kernel[id], values.exprs().range(address.offset));
        let is_own = object.space == Space::Local
            && object.item == reachable.functions[function].0
            && sites.frames[function] == 1;
        // The IR takes a store to a fixed place as done, so that must not be dropped.
        let may_stray = offsets.min != offsets.max
            && tested.is_none_or(|it| it.binary_search(&value).is_ok())
            && !is_surely_right(kernel, values, access, address);
        if !is_own || !may_stray {
            continue;
        }
        let region = regions.entry(id).or_insert_with(|| {
            can_name(reachable, kernel, id).then(|| {
                sites.regions.push(Region::Variable {
                    symbol: object.name.clone(),
                    space: Space::Local,
                    size: object.size,
                });
                sites.regions.len() - 1
            })
        });
        let Some(region) = *region else { continue };
        let loc = reachable.functions[function].1.statements[at].loc;
        let site = Site {
            regions: [region].into(),
            is_traced: true,
            is_open: false,
            may_be_local: false,
            space: access.space,
            bytes,
            used_bytes: used_bytes(kernel, value, access),
            scalar_bytes: access.ty.map_or(4, |ty| ty.size.into()),
            reads: access.reads,
            writes: access.writes,
            whole_words: false,
            copies_part: false,
            line: loc.and_then(|it| Line::at(reachable.module, it)),
        };
        sites.add(kernel, (function, at, access.operand), value, site);
    }
}

/// Whether a variable on the stack has a name that means it in all of its function.
pub(crate) fn can_name(reachable: &Reachable<'_>, kernel: &Kernel, id: ObjectId) -> bool {
    let object = &kernel[id];
    let owner = reachable.position(object.item);
    let (Some(owner), Some(local), Some(_)) = (owner, object.local, object.size) else {
        return false;
    };
    let (_, function) = &reachable.functions[owner];
    let text = reachable.module.text();
    let declared = function.variables[local].name.start;
    let first = (function.statements.first()).map_or(0, |it| it.range.start);
    let variables = function.variables.iter().map(|it| &text[it.name.clone()]);
    let names = variables.chain(function.registers.iter().map(|it| it.name));
    let is_outermost =
        || declared < first && !text[function.body.start + 1..declared].contains('{');
    (object.param.is_some() || object.space == Space::Local && is_outermost())
        && names.filter(|name| *name == object.name).count() == 1
}
