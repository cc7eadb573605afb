//! Standings as the tuning file has them.

use cudarc::driver::CudaStream;

use super::{
    code::code_of,
    family::Family,
    keys::{Aim, Keys, Purpose},
    lists::Variant,
    standings::Standings,
};
use crate::{
    binding::Part,
    loading::{Context, Source},
    planner::Origin,
    wrapper::tune::{
        record::{Place, Record, VariantsSubject, Winner},
        results::Choice,
        store,
    },
};

/// What the file calls a size class, and each of its variants.
pub(super) struct Ledger {
    subject: VariantsSubject,
    /// The `values` and the `code` of each variant. One whose image does not load has no code.
    names: Vec<(String, Option<String>)>,
}

impl Ledger {
    /// `None` if no file is named, or occ never saw the image. It compiles no entry that is loaded lazily.
    pub fn new<V>(family: &Family, stream: &CudaStream, keys: Keys<V>) -> Option<Self> {
        if !store::has_file() {
            return None;
        }
        let (binding, ctx) = (family.binding, stream.context());
        let name = |variant| {
            let mut code = None;
            let mut read = |source: Source, name: &[Part]| {
                let module = source.module(binding, ctx).ok();
                code = module.and_then(|module| code_of(&module, &binding.entry_name(name)));
            };
            // No key that can fail comes before the name.
            let _ = keys(variant, Purpose(Aim::Name(&mut read)));
            (family.lists.label(variant), code)
        };
        let names = Vec::from_iter(family.lists.variants().map(name));
        let device = &Context::enter(ctx).ok()?.device;
        let [entry, keys, size] = family.describe();
        let subject = VariantsSubject {
            gpu: device.name.clone(),
            sms: device.sm_count,
            binding: binding.name.to_owned(),
            entry,
            keys,
            size,
        };
        (names.iter().any(|(_, code)| code.is_some())).then_some(Self { subject, names })
    }

    /// The places of the stored ranking that knows the most of today's variants. Of two that know as many, the later counts.
    pub fn read(&self) -> Vec<(Variant, Place)> {
        let known = |ranking: Vec<Place>| {
            let mut places: Vec<(Variant, Place)> = Vec::new();
            for place in ranking {
                for (index, (values, code)) in self.names.iter().enumerate() {
                    let is_it = *values == place.values && code.as_ref() == Some(&place.code);
                    if is_it && places.iter().all(|(variant, _)| variant.0 != index) {
                        places.push((Variant(index), place.clone()));
                    }
                }
            }
            places
        };
        // What was dropped and is now the first variant is the one that the others have to agree with.
        let keeps_first = |places: &Vec<(Variant, Place)>| {
            let first = places.iter().min_by_key(|(variant, _)| *variant);
            first.is_some_and(|(_, place)| place.dropped.is_none())
        };
        let rankings = store::find_rankings(&self.subject).into_iter().map(known);
        rankings
            .filter(keeps_first)
            .max_by_key(Vec::len)
            .unwrap_or_default()
    }

    pub fn write(self, standings: &Standings) {
        let place = |variant: Variant, winner, dropped| {
            let (values, code) = self.names[variant.0].clone();
            Some(Place::new((values, code?), winner, dropped))
        };
        let ranked = (standings.ranked.iter())
            .filter_map(|&(variant, choice)| place(variant, choice.winner, None));
        let dropped = (standings.dropped.iter())
            .filter_map(|(variant, how)| place(*variant, Winner::default(), Some(how.clone())));
        let ranking = ranked.chain(dropped).collect();
        store::save(Record::Variants(self.subject, ranking));
    }
}

impl Standings {
    /// Takes what [`Ledger::read`] gave.
    pub fn adopt(&mut self, places: Vec<(Variant, Place)>) {
        for (variant, place) in places {
            self.untried.retain(|&other| other != variant);
            self.unable.retain(|&other| other != variant);
            let choice = Choice {
                winner: place.winner(),
                origin: Origin::Stored,
            };
            match place.dropped {
                Some(how) => self.dropped.push((variant, how)),
                None => self.ranked.push((variant, choice)),
            }
        }
    }
}
