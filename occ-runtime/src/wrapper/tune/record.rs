//! The entries of the tuning file. `docs/internals.md` describes their fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{base::Dim3, planner::Candidate};

/// One result.
pub(super) enum Record {
    Shape(Subject, Integers, Winner),
    Variants(VariantsSubject, Vec<Place>),
}

/// How a kernel runs fastest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Winner {
    /// `None` where nothing beat the untuned plan.
    pub shape: Option<Candidate>,
    /// Whether the original has beaten its specialized copies.
    pub keeps_original: bool,
}

/// What a `[[shape]]` is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct Subject {
    pub gpu: String,
    pub sms: u32,
    pub image: String,
    pub entry: String,
    pub keys: String,
    pub size: String,
}

/// The size classes of some of the kernel's parameters, each after its position from 1: `5:2^13 6:2^10`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Integers(String);

impl Integers {
    pub fn new(classes: impl Iterator<Item = (u32, String)>) -> Self {
        let classes = BTreeMap::from_iter(classes).into_iter();
        Self(
            Vec::from_iter(classes.map(|(position, class)| format!("{position}:{class}")))
                .join(" "),
        )
    }

    /// Only the parameters that both name count, since releases differ in which they find to matter.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&str, &str)| other.pairs().all(|it| it.0 != a || it.1 == b);
        self.pairs().all(is_same)
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .split_whitespace()
            .filter_map(|it| it.split_once(':'))
    }
}

/// What a `[[variants]]` is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct VariantsSubject {
    pub gpu: String,
    pub sms: u32,
    pub binding: String,
    pub entry: String,
    pub keys: String,
    pub size: String,
}

/// One variant of a `ranking`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    pub values: String,
    pub code: String,
    pub block: Option<[u32; 3]>,
    pub max_blocks: Option<u32>,
    pub original: Option<bool>,
    /// How its outputs differed.
    pub dropped: Option<String>,
}

impl Place {
    pub fn new((values, code): (String, String), winner: Winner, dropped: Option<String>) -> Self {
        let Fields {
            block,
            max_blocks,
            original,
        } = winner.into();
        Self {
            values,
            code,
            block,
            max_blocks,
            original,
            dropped,
        }
    }

    pub fn winner(&self) -> Winner {
        Winner::from(Fields {
            block: self.block,
            max_blocks: self.max_blocks,
            original: self.original,
        })
    }
}

/// A [`Winner`] as the file spells it.
#[derive(Serialize)]
struct Fields {
    block: Option<[u32; 3]>,
    max_blocks: Option<u32>,
    original: Option<bool>,
}

impl From<Winner> for Fields {
    fn from(winner: Winner) -> Self {
        Self {
            block: (winner.shape).map(|Candidate { block, .. }| block.to_array()),
            max_blocks: winner.shape.and_then(|shape| shape.max_blocks),
            original: winner.keeps_original.then_some(true),
        }
    }
}

impl From<Fields> for Winner {
    fn from(fields: Fields) -> Self {
        Self {
            shape: fields.block.map(|block| Candidate {
                block: Dim3::from_array(block),
                max_blocks: fields.max_blocks,
            }),
            keeps_original: fields.original == Some(true),
        }
    }
}

/// This and the next repeat the fields of their subjects, because serde cannot both flatten those and deny unknown ones.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ShapeTable {
    gpu: String,
    sms: u32,
    image: String,
    entry: String,
    keys: String,
    size: String,
    #[serde(default)]
    integers: Integers,
    block: Option<[u32; 3]>,
    max_blocks: Option<u32>,
    original: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VariantsTable {
    gpu: String,
    sms: u32,
    binding: String,
    entry: String,
    keys: String,
    size: String,
    ranking: Vec<Place>,
}

impl ShapeTable {
    pub fn split(self) -> (Subject, (Integers, Winner)) {
        let subject = Subject {
            gpu: self.gpu,
            sms: self.sms,
            image: self.image,
            entry: self.entry,
            keys: self.keys,
            size: self.size,
        };
        let fields = Fields {
            block: self.block,
            max_blocks: self.max_blocks,
            original: self.original,
        };
        (subject, (self.integers, fields.into()))
    }
}

impl VariantsTable {
    pub fn split(self) -> (VariantsSubject, Vec<Place>) {
        let subject = VariantsSubject {
            gpu: self.gpu,
            sms: self.sms,
            binding: self.binding,
            entry: self.entry,
            keys: self.keys,
            size: self.size,
        };
        (subject, self.ranking)
    }
}

impl Record {
    /// The oldest format that can hold it.
    pub fn format(&self) -> i64 {
        match self {
            Self::Shape(_, integers, winner) if integers.0.is_empty() && !winner.keeps_original => {
                1
            }
            _ => 2,
        }
    }

    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        match self {
            Self::Shape(subject, Integers(integers), winner) => {
                let integers = match integers.as_str() {
                    "" => String::new(),
                    text => format!("integers = \"{text}\"\n"),
                };
                let winner = toml::to_string(&Fields::from(*winner))?;
                Ok(format!(
                    "[[shape]]\n{}{integers}{winner}",
                    toml::to_string(subject)?
                ))
            }
            Self::Variants(subject, ranking) => {
                // A line for each variant, where the crate would write a table.
                let mut text = format!("[[variants]]\n{}ranking = [\n", toml::to_string(subject)?);
                for place in ranking {
                    text.push_str("    ");
                    place.serialize(toml::ser::ValueSerializer::new(&mut text))?;
                    text.push_str(",\n");
                }
                Ok(text + "]\n")
            }
        }
    }
}
