//! Reading diffs.

use keepon_review::Policy;

use super::*;

#[test]
fn each_kind_of_change_is_read_with_its_own_lines() {
    let rig = Rig::new();
    rig.person("git config diff.suppressBlankEmpty true; git config diff.noprefix true; seq 50 > long; git add long; git commit -qm L");
    rig.person(
        r#"git mv long 'möved "x"'; echo 51 >> 'möved "x"'; rm list; ln -s notes list; chmod +x notes; : > empty
        printf 'diff --git a/x b/x\nBinary files a and b differ\n\n@@\n--- x' > "$(printf 'odd\nname')"; printf '\0' > z.bin"#,
    );
    let status = rig.person("git status --porcelain");
    let (work, commits) =
        rig.run(Snapshot { since: Some(rig.person("git rev-parse HEAD^")), scratch: rig.scratch.path().into() });
    assert_eq!((rig.person("git status --porcelain"), commits), (status, vec![work.base.clone()]));

    let found = rig.run(Examine { work: work.clone(), policy: Policy::default() });
    let files: Vec<_> = found.files.iter().map(ToString::to_string).collect();
    let expected = [
        "empty (+0 -0)",
        "list (+1 -1)",
        "möved \"x\" (+1 -0, moved from long)",
        "notes (+0 -0)",
        "odd\nname (+5 -0)",
        "z.bin (+0 -0)",
    ];
    assert_eq!(files, expected);
    assert_eq!(found.flags.iter().map(ToString::to_string).collect::<Vec<_>>(), ["binary file: z.bin"]);
    assert_eq!(rig.run(Patch { work, most: 10 }), None);
}
