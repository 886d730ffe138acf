//! The unified diff that the log keeps of an edit, as the old and the new text of each hunk.

#[derive(Debug, PartialEq, Eq)]
pub struct Edit<'a> {
    pub path: &'a str,
    pub hunks: Vec<Hunk>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Hunk {
    /// Where it starts in the new file, from 1.
    pub line: u32,
    pub old: String,
    pub new: String,
}

/// `None` unless it is whole: the log cuts a long one, and half a hunk would show lines as deleted that are not.
pub fn read(diff: &str) -> Option<Edit<'_>> {
    // A carriage return alone ended a line when the diff was made, so its counts are not those of the lines here.
    if diff.split('\r').skip(1).any(|rest| !rest.starts_with('\n')) {
        return None;
    }
    let mut lines = diff.split_inclusive('\n').peekable();
    lines.next()?.strip_prefix("--- ")?;
    let mut edit = Edit { path: lines.next()?.strip_prefix("+++ ")?.strip_suffix('\n')?, hunks: Vec::new() };
    while let Some(header) = lines.next() {
        let (old, new) = header.strip_prefix("@@ -")?.strip_suffix(" @@\n")?.split_once(" +")?;
        let ((_, mut old_left), (line, mut new_left)) = (range(old)?, range(new)?);
        let mut hunk = Hunk { line: line.max(1), ..Hunk::default() };
        while old_left > 0 || new_left > 0 {
            let (mark, mut text) = lines.next().filter(|line| line.ends_with('\n'))?.split_at_checked(1)?;
            if lines.next_if(|next| next.starts_with('\\')).is_some() {
                text = text.strip_suffix('\n')?;
            }
            let (is_old, is_new) = match mark {
                " " => (true, true),
                "-" => (true, false),
                "+" => (false, true),
                _ => return None,
            };
            for (is_in, side, left) in [(is_old, &mut hunk.old, &mut old_left), (is_new, &mut hunk.new, &mut new_left)]
            {
                if is_in {
                    *left = left.checked_sub(1)?;
                    *side += text;
                }
            }
        }
        edit.hunks.push(hunk);
    }
    Some(edit).filter(|edit| !edit.hunks.is_empty())
}

/// The first line, and how many there are.
fn range(text: &str) -> Option<(u32, u32)> {
    let (first, count) = text.split_once(',').unwrap_or((text, "1"));
    first.parse().ok().zip(count.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIFF: &str = "--- /a b\n+++ /a b\n@@ -1,2 +1,2 @@\n é\r\n--- x\n+++ y\n@@ -9 +9,2 @@\n-end\n\\ No newline at end of file\n+end\n+more\n";

    #[test]
    fn each_hunk_has_its_two_texts() {
        let hunk = |line, old: &str, new: &str| Hunk { line, old: old.into(), new: new.into() };
        let hunks = vec![hunk(1, "é\r\n-- x\n", "é\r\n++ y\n"), hunk(9, "end", "end\nmore\n")];
        assert_eq!(read(DIFF), Some(Edit { path: "/a b", hunks }));
    }

    #[test]
    fn lines_that_end_in_a_carriage_return_are_not_read_as_one() {
        assert_eq!(read("--- /a\n+++ /a\n@@ -1 +1 @@\n-a\r+b\n+c\n"), None);
    }

    #[test]
    fn a_diff_that_was_cut_is_not_read() {
        for (end, _) in DIFF.char_indices() {
            assert_eq!(read(&format!("{}…", &DIFF[..end])), None, "{end}");
        }
        assert_eq!(read("--- /a\n+++ /a\n(too large to compare)\n"), None);
    }
}
