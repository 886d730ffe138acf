//! The table of models on sale, and the many names that one model goes by.

use crate::price::{Price, Tier};

/// The first row with an id is the one that counts.
const TABLES: [&str; 2] = [include_str!("../models/own.tsv"), include_str!("../models/listed.tsv")];

/// What Bedrock charges for a prefix, as a multiple of the maker's price, from LiteLLM's catalogue.
const BEDROCK_PREFIXES: &[(&str, f64)] = &[
    ("", 1.0),
    ("global.", 1.0),
    ("us.", 1.1),
    ("eu.", 1.1),
    ("apac.", 1.1),
    ("jp.", 1.1),
    ("au.", 1.1),
    ("ca.", 1.1),
    ("us-gov.", 1.2),
];

/// How a model is asked to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thinking {
    Never,
    /// It thinks without being asked.
    Own,
    /// Claude from 4.6 on.
    Adaptive,
    /// Earlier Claude models, by a number of tokens. Most of them reject an effort.
    Budget {
        takes_effort: bool,
    },
}

/// One row of the table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Listing {
    /// The built-in provider that makes it.
    pub maker: &'static str,
    pub(crate) id: &'static str,
    pub(crate) window: u64,
    pub(crate) max_output: u32,
    pub(crate) price: Price,
    pub(crate) tier: Option<Tier>,
    pub(crate) thinking: Thinking,
}

impl Listing {
    /// Also finds a dated snapshot, and a model under a router's name (`~anthropic/claude-opus-5.6`) or a cloud's
    /// (`us.anthropic.claude-haiku-4-5-20251001-v1:0`, `claude-haiku-4-5@20251001`).
    pub fn find(id: &str) -> Option<Self> {
        let id = id.rsplit('/').next()?.split('@').next()?.to_ascii_lowercase();
        let (id, factor) = without_bedrock_parts(&id);
        let id = if id.starts_with("claude-") { id.replace('.', "-") } else { id.to_owned() };
        let row = |id: &str| rows().find(|row| row.strip_prefix(id).is_some_and(|rest| rest.starts_with('\t')));
        let listing = Self::read(row(&id).or_else(|| row(without_date(&id)?))?)?;
        Some(Self { price: listing.price.times(factor), ..listing })
    }

    fn read(row: &'static str) -> Option<Self> {
        let cells: Vec<_> = row.split('\t').collect();
        let [id, maker, window, max_output, input, output, read, write, above, tier_input, tier_output, thinking] =
            cells[..]
        else {
            return None;
        };
        let number = |cell: &str| cell.parse::<f64>().ok();
        let tier = Tier { above: above.parse().ok()?, input: number(tier_input)?, output: number(tier_output)? };
        Some(Self {
            maker,
            id,
            window: window.parse().ok()?,
            max_output: max_output.parse().ok()?,
            price: Price::new(number(input)?, number(output)?, Some(number(read)?), Some(number(write)?)),
            tier: (tier.above > 0).then_some(tier),
            thinking: match thinking {
                "never" => Thinking::Never,
                "own" => Thinking::Own,
                "adaptive" => Thinking::Adaptive,
                "budget" => Thinking::Budget { takes_effort: false },
                "budget+effort" => Thinking::Budget { takes_effort: true },
                _ => return None,
            },
        })
    }
}

fn rows() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().flat_map(str::lines).filter(|line| !line.starts_with('#'))
}

fn without_bedrock_parts(id: &str) -> (&str, f64) {
    let found = id.split_once("anthropic.").and_then(|(prefix, rest)| {
        let (_, factor) = BEDROCK_PREFIXES.iter().find(|(known, _)| *known == prefix)?;
        let is_version = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
        Some((rest.rsplit_once("-v").filter(|(_, version)| is_version(version)).map_or(rest, |(id, _)| id), *factor))
    });
    found.unwrap_or((id, 1.0))
}

fn without_date(id: &str) -> Option<&str> {
    let (id, date) = id.split_once("-20")?;
    (date.len() >= 6 && date.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin_provider;

    #[test]
    fn every_row_is_whole_and_found_by_its_id() {
        for row in rows() {
            let listing = Listing::read(row).unwrap_or_else(|| panic!("{row}"));
            assert_eq!(Listing::find(listing.id).map(|found| found.id), Some(listing.id));
            assert!(builtin_provider(listing.maker).is_some() && listing.price.cache_read > 0.0, "{row}");
        }
    }

    #[test]
    fn a_clouds_or_a_routers_id_counts_as_its_model() {
        for (id, found) in [
            ("claude-haiku-4-5-20251001", Some(("claude-haiku-4-5", 1.0))),
            ("claude-haiku-4-5@20251001", Some(("claude-haiku-4-5", 1.0))),
            ("~anthropic/claude-haiku-4.5", Some(("claude-haiku-4-5", 1.0))),
            ("global.anthropic.claude-haiku-4-5-20251001-v1:0", Some(("claude-haiku-4-5", 1.0))),
            (
                "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-haiku-4-5",
                Some(("claude-haiku-4-5", 1.1)),
            ),
            ("gpt-6.1-sol-2026-09-29", Some(("gpt-6.1-sol", 2.0))),
            ("claude-haiku-4", None),
            ("gpt-6.1-sol-20b", None),
            ("", None),
        ] {
            assert_eq!(Listing::find(id).map(|listing| (listing.id, listing.price.input)), found, "{id}");
        }
    }
}
