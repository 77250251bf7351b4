use super::*;

fn review(findings: &str) -> String {
    format!("## Findings\n\n{findings}\n")
}

fn accept(plan: &Plan, at: usize) -> Result<Plan, Fault> {
    plan.tick(&[Landing { accepted: true, ..Landing::of(&plan.tasks[at], "Rare.\n\nAnd cheap.") }])
}

fn untick(plan: &Plan, at: usize) -> String {
    plan.untick(&[&plan.tasks[at]]).unwrap().source().to_owned()
}

#[test]
fn a_title_may_be_spelt_in_several_ways() {
    for title in
        ["**C1. Tea**", "**C1:** Tea", "**C1** — Tea", "1. **c1) Tea** (a.rs)", "### C1. **Tea**", "#### C1 - Tea"]
    {
        let text = review(&format!("{title}\n\n**I18n: words**\n**T1.5 is a size**"));
        let plan = read(&text);
        assert_eq!((plan.total(), plan.tasks[0].key()), (1, ("C1", "Tea")), "{title}");
        assert_eq!(untick(&read(&tick(&text, 0, "Mended.")), 0), text);
    }
}

#[test]
fn a_review_is_told_from_a_plan_that_quotes_one() {
    assert_eq!(read(&REVIEW.replace("# Review", "# Phase 2 review\n## Findings summary")).dialect, Dialect::Findings);
    assert_eq!(read(&format!("{REVIEW}## Tasks\n- [ ] Mend\n")).dialect, Dialect::Checklist);
}

#[test]
fn a_fix_is_marked_and_explained() {
    let expected = REVIEW
        .replace("Pennies**", "Pennies** — **FIXED**")
        .replace("```\n\n#", "```\n\n> **Resolution:** Once.\n> Only.\n\n#");
    assert_eq!(tick(REVIEW, 0, "Once.\nOnly."), expected);
    assert_eq!(read(&expected.replace('\n', "\r")).tasks[0].observations, "Once.\nOnly.");
}

#[test]
fn only_a_fix_settles_a_critical_finding() {
    let plan = read(REVIEW);
    assert!(accept(&plan, 0).is_err());
    let accepted = accept(&plan, 1).unwrap();
    assert!(accepted.source().contains("Stock**\n\n> **Resolution:** Accepted as-is — Rare.\n>\n> And cheap.\n\n##"));
    assert_eq!(untick(&accepted, 1), REVIEW);
    for words in ["**Resolution**: accepted", "**Resolution:** Won't fix", "Resolution: _TBD_"] {
        let text = review(&format!("**C1. Tea**\n\n> {words}"));
        assert_eq!(read(&text).done(), 0, "{words}");
        assert_eq!(untick(&read(&tick(&text, 0, "Mended.")), 0), text);
    }
}

#[test]
fn an_untick_keeps_what_the_reviewer_wrote_below() {
    let plan = read(&review("### I1. Tea\n\n#### Why\n\n> **Resolution:** Mended.\n\nCheck again in May."));
    assert_eq!(untick(&plan, 0), review("### I1. Tea\n\n#### Why\n\nCheck again in May."));
}

#[test]
fn fixes_and_acceptances_reach_an_edited_copy() {
    let tip = accept(&read(&tick(REVIEW, 0, "Mended.")), 1).unwrap();
    let edit = |text: &str| text.replace("till.rs:1", "till.rs:2");
    let merged = merge(Some(&read(REVIEW)), &read(&edit(REVIEW)), &tip).unwrap();
    assert_eq!(merged.source(), edit(tip.source()));
    assert_eq!(merge(Some(&tip), &read(REVIEW), &tip).unwrap().done(), 0);
}
