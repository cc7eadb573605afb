//! The entries of the tuning file. `docs/tuning.md` describes their fields.

use serde::{Deserialize, Serialize};

use crate::{base::Dim3, planner::Candidate};

/// One result.
pub(super) enum Record {
    /// The winner, which is `None` for the untuned plan.
    Shape(Subject, Option<Candidate>),
    Variants(VariantsSubject, Vec<Place>),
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    pub values: String,
    pub code: String,
    pub block: Option<[u32; 3]>,
    pub max_blocks: Option<u32>,
    /// How its outputs differed.
    pub dropped: Option<String>,
}

/// The fields `block` and `max_blocks`.
pub(super) fn fields_of(shape: Option<Candidate>) -> (Option<[u32; 3]>, Option<u32>) {
    let block = shape.map(|Candidate { block, .. }| [block.x, block.y, block.z]);
    (block, shape.and_then(|shape| shape.max_blocks))
}

pub(super) fn shape_of(block: Option<[u32; 3]>, max_blocks: Option<u32>) -> Option<Candidate> {
    block.map(|block| Candidate {
        block: Dim3::from_array(block),
        max_blocks,
    })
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
    block: Option<[u32; 3]>,
    max_blocks: Option<u32>,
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
    pub fn split(self) -> (Subject, Option<Candidate>) {
        let subject = Subject {
            gpu: self.gpu,
            sms: self.sms,
            image: self.image,
            entry: self.entry,
            keys: self.keys,
            size: self.size,
        };
        (subject, shape_of(self.block, self.max_blocks))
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
            Self::Shape(..) => 1,
            Self::Variants(..) => 2,
        }
    }

    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        #[derive(Serialize)]
        struct Winner {
            block: Option<[u32; 3]>,
            max_blocks: Option<u32>,
        }
        match self {
            Self::Shape(subject, shape) => {
                let (block, max_blocks) = fields_of(*shape);
                let winner = toml::to_string(&Winner { block, max_blocks })?;
                Ok(format!("[[shape]]\n{}{winner}", toml::to_string(subject)?))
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
