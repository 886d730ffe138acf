//! Gives tools names that every model API takes.

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

const MAX_NAME: usize = 64;
const HASH_DIGITS: usize = 8;

/// A distinct name for each pair of server and tool.
///
/// Permission rules are written against these names. So where two tools want one, it goes only to a tool
/// that is spelled exactly so, and the other gets a hash of its own spelling rather than a count.
pub fn assign(pairs: &[(&str, &str)]) -> Vec<String> {
    let spelled: Vec<_> = pairs.iter().map(|(server, tool)| format!("mcp__{server}__{tool}")).collect();
    let cleaned: Vec<_> = spelled.iter().map(|name| clean(name)).collect();
    let (spellings, cleanings) = (tally(&spelled), tally(&cleaned));
    let mut taken: HashSet<_> = cleaned.iter().cloned().collect();
    let name = |((pair, spelled), cleaned): ((_, &String), &String)| {
        let claims = if spelled == cleaned { &spellings } else { &cleanings };
        if cleaned.len() <= MAX_NAME && claims.get(cleaned) == Some(&1) {
            return cleaned.clone();
        }
        (0..).map(|salt| hashed(cleaned, pair, salt)).find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    pairs.iter().zip(&spelled).zip(&cleaned).map(name).collect()
}

fn clean(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn tally(names: &[String]) -> HashMap<&String, usize> {
    let mut counts = HashMap::new();
    for name in names {
        *counts.entry(name).or_default() += 1;
    }
    counts
}

fn hashed(cleaned: &str, (server, tool): &(&str, &str), salt: u64) -> String {
    let digest = Sha256::digest(format!("{server}\0{tool}\0{salt}"));
    let hash = hex::encode(&digest[..HASH_DIGITS / 2]);
    format!("{cleaned:.*}_{hash}", MAX_NAME - HASH_DIGITS - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_valid_distinct_and_independent_of_order() {
        let (long, longer) = ("é".repeat(127), "é".repeat(128));
        let mut pairs =
            [("my db", "x.y"), ("s", "a_b"), ("s", "a.b"), ("a__b", "c"), ("a", "b__c"), ("s", &long), ("s", &longer)];
        let names = assign(&pairs);
        assert_eq!(names[..2], ["mcp__my_db__x_y", "mcp__s__a_b"]);
        assert!(names[2].starts_with("mcp__s__a_b_"));
        assert!(names.iter().all(|name| name.len() <= MAX_NAME && *name == clean(name)), "{names:?}");
        assert_eq!(tally(&names).len(), pairs.len());
        pairs.reverse();
        assert!(assign(&pairs).iter().rev().eq(&names));
    }
}
