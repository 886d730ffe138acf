//! Checklists and spec-kit.

use super::{board, error, expect_remark, planned, tasks};
use crate::{Format, Options, read};

const CLEAN: &str = "- [ ] First\n  Keep the API.\n  - [x] Step\n    - deeper\n- [x] Old\n- [ ] Second\n";

#[test]
fn a_checklist_is_the_same_however_it_is_typed() {
    let clean = tasks(CLEAN);
    assert_eq!(board(&clean), "First:pending Old:completed Second:pending");
    assert_eq!(clean[0].description, "Keep the API.\n- [x] Step\n  - deeper");
    for text in [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "  \n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("- [", "* ["),
        CLEAN.replace("- [", "7. ["),
        CLEAN.replace("- [", "-["),
        CLEAN.replace("- [", "["),
        CLEAN.replace("[ ] ", "[]"),
        CLEAN.replace("[x]", "[X]"),
        CLEAN.replace("[ ]", "[\u{a0}]"),
        CLEAN.replace("\n- [x] Old", "\n - [x] Old"),
        CLEAN.lines().map(|line| format!("    {line}\n")).collect(),
        format!("---\ntitle: Plan\n---\n# Sprint\n\nWhy we do this.\n{CLEAN}Thanks!"),
        format!("[![badge](a.svg)](b)\n\nSprint\n======\n<details>\n{CLEAN}</details>"),
        CLEAN.replace("- [x] Old", "\nSome words.\n\n```md\n- [ ] Example\n```\n<!--\n- [ ] Not yet\n-->\n- [x] Old"),
        format!("{CLEAN}- [x](https://example.com)\n- [1] A source\n"),
    ] {
        assert_eq!(tasks(&text), clean, "{text}");
    }
}

#[test]
fn a_checklist_names_what_it_leaves_out() {
    let text = "# Plan\nIntro\ngoes on.\n## Web\n- [ ] Test\n- [ ]\n- plain\n## API\n- [x] Test\n  - [ ] Open step\n\
                - [-] Dropped\n- [ ] ~~Struck~~\n- [/] Begun\n- [?] Unsure\n## Ideas\n```\n- [ ] Example\n";
    let plan = planned(text, Options::default()).unwrap();
    assert_eq!(
        board(&plan.new),
        "Test:pending Test:completed Dropped:cancelled ~~Struck~~:cancelled Begun:in_progress Unsure:cancelled"
    );
    assert_eq!(plan.new[0].description, "Listed under: Web");
    expect_remark(&plan, "not indented", &["line 2 \"Intro\"", "line 7 \"- plain\"", "line 16 \"```\""]);
    expect_remark(&plan, "no words", &["line 6"]);
    expect_remark(&plan, "in code", &["line 17 \"- [ ] Example\""]);
    expect_remark(&plan, "a step under it", &["line 9 \"Test\""]);
    expect_remark(&plan, "Not to be done now", &["\"Unsure\" ([?])"]);
    expect_remark(&plan, "headings", &["line 15 \"Ideas\""]);
}

#[test]
fn code_under_a_task_keeps_its_shape_and_a_long_line_its_words() {
    let found =
        tasks(&format!("1. [ ] Fix\n   ```py\n   if a:\n       b()\n   ```\n2. [ ] {}end", "word ".repeat(500)));
    assert_eq!(found[0].description, "```py\nif a:\n    b()\n```");
    assert!(found[1].subject.len() < 300 && found[1].description.ends_with("word end"));
}

#[test]
fn a_wrapped_sentence_is_one_subject() {
    let start = "Move the parser of the settings files into a crate of its own, so that";
    let found =
        tasks(&format!("- [ ] {start}\n      the view can use it.\n      Keep the API.\n- [ ] Short\n  in a.rs"));
    assert_eq!(found[0].subject, format!("{start} the view can use it."));
    assert_eq!([&found[0].description, &found[1].description], ["Keep the API.", "in a.rs"]);
}

#[test]
fn text_with_no_tasks_says_what_is_expected() {
    assert!(error("# To do\n- one\n- two\n").contains("- [ ] What to do"));
    assert!(error("12\tOPEN\tA bug\t\t2030-01-01\n").contains("--json number,title,body,state"));
}

const FEATURE: &str = "# Tasks: Cart\n\n**Input**: `/specs/001-cart/`\n\n## Format\n- [P] means parallel\n\n\
    ## Phase 1: Setup\n\n- [X] T001 Make folders\n- [ ] T002 Add tools\n- [ ] T003 [P] Lint\n- [ ] T004 [P] Format\n\n---\n\n\
    ## Phase 2: User Story 1\n\n**Goal**: Buy things\n\n### Models\n\n\
    - [ ] T005 [P] [US1] Cart\n  In src/cart.py\n- [ ] T006 [P] [US1] Item\n- [ ] T007 [P] [US1] Price (depends on T005)\n\
    - [x] T008 [US1] Spike\n- [ ] T009 [US1] Service\n\n\
    ## Dependencies\n- T005 blocks T006\n- T009 blocks T002\n- T099 before T009\n\n## Validation Checklist\n- [ ] All have tests\n";

#[test]
fn spec_kit_goes_in_order_but_for_parallel_neighbours() {
    let plan = planned(FEATURE, Options::default()).unwrap();
    assert_eq!(
        board(&plan.new),
        "T001:completed T002:pending T003:pending<T002 T004:pending<T002 T005:pending<T003,T004 \
         T006:pending<T003,T004,T005 T007:pending<T003,T004,T005 T008:completed T009:pending<T005,T006,T007"
    );
    let cart = &plan.new[4];
    assert_eq!(cart.subject, "Cart");
    for part in ["In src/cart.py", "Story: US1", "/specs/001-cart/", "**Goal**: Buy things", "### Models"] {
        assert!(cart.description.contains(part), "{part} is not in {}", cart.description);
    }
    assert!(!cart.description.contains("Setup"));
    expect_remark(&plan, "against the order", &["T002 after T009"]);
    expect_remark(&plan, "the file lacks", &["T099"]);
    expect_remark(&plan, "no id", &["line 36 \"All have tests\""]);
}

#[test]
fn spec_kit_ids_are_found_however_they_are_set() {
    for head in [
        "T001 [P] Cart",
        "**T001** [P] Cart",
        "**T001 [P]**: Cart",
        "**T001: [P] Cart**",
        "[T001] [P] - Cart",
        "T001 Cart [P]",
    ] {
        let found = tasks(&format!("- [ ] {head}\n- [ ] T001a [P] Item\n- [ ] T002 Last"));
        assert_eq!(board(&found), "T001:pending T001a:pending T002:pending<T001,T001a", "{head}");
        assert_eq!(found[0].subject, "Cart", "{head}");
    }
}

#[test]
fn spec_kit_tasks_may_be_headings() {
    let text = "## Setup\n### T001: One ✅\n### T002 [P]: Two\n**Status**: Done\n### T003: Three\n- [x] a\n\
                ### T004: Four\n**File**: a.py\n#### Steps\n- [ ] b\n## Polish\n### T005 Five\n";
    let found = tasks(text);
    assert_eq!(board(&found), "T001:completed T002:completed T003:completed T004:pending T005:pending<T004");
    assert!(found[3].description.starts_with("**File**: a.py\n#### Steps\n- [ ] b"));
}

#[test]
fn a_format_that_is_named_wins() {
    let backlog = read(FEATURE, Options { format: Some(Format::Checklist), ..Options::default() }).unwrap();
    assert_eq!((backlog.format, backlog.items.len()), (Format::Checklist, 10));
}

#[test]
fn an_order_with_too_many_links_is_refused() {
    let phase = |from: usize| (from..from + 1500).map(|n| format!("- [ ] T{n:04} [P] A\n")).collect::<String>();
    assert!(error(&format!("## A\n{}## B\n{}", phase(0), phase(1500))).contains("2000000 links"));
}
