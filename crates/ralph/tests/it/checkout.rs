//! The branch, the user's checkout, and their edits to the plan.

use serde_json::json;

use crate::world::{BRANCH, World, prd, story};

/// Holds the first attempt until the test lets it go.
const HELD: &str = "once held && { signal busy; until_ go; }; build \"$PROMPT\"; claim";

#[test]
fn a_checkout_with_changes_is_left_alone() {
    let world = World::with_tasks(2);
    world.write("README.md", "Mine\n");
    world.run("1").exits(1).says("left alone");
    world.run("").exits(0).says("git switch ralph/shop");
    assert_eq!(
        (world.git("status --porcelain"), world.git("branch --show-current")),
        (" M README.md".to_owned(), "main".to_owned())
    );
    assert_eq!(world.landed(), ["T1", "T2"], "the stale copy reopened nothing");
}

#[test]
fn a_landing_never_overwrites_an_ignored_file() {
    let world = World::with(&[("prd.json", &prd([story(1), story(2)])), (".gitignore", "local.txt\n")]);
    world.write("local.txt", "mine\n");
    world
        .agent("build; : > .gitignore; echo theirs > local.txt; claim")
        .run("")
        .exits(0)
        .says("the checkout is detached");
    assert_eq!((world.read("local.txt"), world.landed().len()), ("mine\n".to_owned(), 2));
}

#[test]
fn a_commit_of_the_users_during_a_call_is_kept() {
    let world = World::with_tasks(1);
    let run = world.agent(HELD).spawn_run("");
    world.until("busy");
    world.write("mine.txt", "mine\n");
    world.commit().signal("go");
    run.finish().exits(0);
    assert_eq!((world.landed_file("mine.txt"), world.calls().len()), ("mine\n".to_owned(), 1));
    world.assert_clean();
}

#[test]
fn switching_away_is_no_edit() {
    let world = World::with_tasks(3);
    let run = world.agent("[ $T = T2 ] && { signal busy; until_ go; }; build; claim").spawn_run("");
    world.until("busy");
    world.git("switch -q main");
    world.signal("go");
    run.finish().exits(0);
    assert_eq!(world.landed(), ["T1", "T2", "T3"]);
    world.assert_clean();
}

#[test]
fn a_half_saved_plan_keeps_its_last_good_reading() {
    let world = World::with_tasks(2);
    let run = world.agent("signal busy-$T; until_ go-$T; build; claim").spawn_run("");
    world.until("busy-T1");
    world.write("prd.json", "{\"userStories\": [");
    world.signal("go-T1");
    world.until("busy-T2");
    assert_eq!(world.read("prd.json"), "{\"userStories\": [");
    world.write("prd.json", &prd((1..=3).map(story)));
    ["go-T2", "go-T3"].into_iter().for_each(|name| world.signal(name));
    run.finish().exits(0).says("last good reading");
    assert_eq!((world.landed().len(), world.git("branch --show-current")), (3, BRANCH.to_owned()));
    world.assert_clean();
}

#[test]
fn a_task_that_is_reworded_in_flight_is_done_again_as_it_now_reads() {
    let world = World::with_tasks(1);
    let run = world.agent(HELD).spawn_run("");
    world.until("busy");
    world.write("prd.json", &prd([story(1)]).replace("It works", "It sings"));
    world.signal("go");
    run.finish().exits(0);
    assert!(world.landed().len() == 1 && world.prompt(1).contains("It sings"));
}

#[test]
fn an_ignored_plan_is_ticked_in_place_and_stays_ignored() {
    let world = World::with(&[(".gitignore", "prd.json\nprogress.txt\n"), ("prd.json", &prd([story(1), story(2)]))]);
    world.agent("build; echo '<notes>a lesson</notes>'; claim").run("").exits(0);
    assert_eq!(
        (world.read("prd.json").matches("true").count(), world.git("log --all --oneline -- prd.json progress.txt")),
        (2, String::new())
    );
    assert!(world.read("progress.txt").contains("a lesson") && world.prompt(1).contains("a lesson"));
}

#[test]
fn new_tasks_after_a_squash_merge_get_a_new_branch() {
    let world = World::with_tasks(1);
    world.run("").exits(0);
    world.git("switch -q main");
    world.run("").exits(0).says("Nothing to do");
    world.git(&format!("merge --squash {BRANCH}"));
    world.commit().write("prd.json", &prd([story(1), story(2)]).replacen("false", "true", 1));
    world.run("").exits(0);
    assert_eq!(world.landed_on("ralph/shop-2"), ["T2"]);
}

#[test]
fn without_commits_a_run_resumes_on_what_it_delivered() {
    let world = World::with_tasks(2);
    world.agent("build; cat src/T1.txt >> README.md; claim").run("--no-commit 1").exits(1);
    world.write("src/T1.txt", "edited\n");
    world.run("").exits(0).says("stays uncommitted");
    assert_eq!((world.read("README.md"), world.git("branch")), ("Shop\nT1\nedited\n".to_owned(), "* main".to_owned()));
    assert_eq!(world.states(), ["done", "done"]);
}

#[test]
fn in_place_uses_the_checkout_and_gives_it_back() {
    let world = World::with_tasks(2);
    world.write("README.md", "Mine\n");
    world.run("--in-place").exits(2).says("README.md");
    world.git("checkout README.md");
    world.write("scratch.txt", "mine\n");
    world
        .agent("test -e scratch.txt && build; git switch -q ralph/shop; git add src; git commit -qm Mine; claim")
        .run("--in-place")
        .exits(0);
    assert_eq!(world.git("log --format=%s main.."), "feat: T2 - Part 2\nfeat: T1 - Part 1");
    assert_eq!(
        (world.git("status --porcelain"), world.git("branch --show-current")),
        ("?? scratch.txt".to_owned(), BRANCH.to_owned())
    );
}

#[test]
fn in_place_an_agent_cannot_lose_the_users_files_or_move_the_base() {
    let world = World::with_tasks(1);
    world.git("init -q sketches");
    ["sketches/idea.txt", "scratch.txt"].into_iter().for_each(|path| world.write(path, "mine\n"));
    let base = world.git("rev-parse main");
    world
        .agent("git clean -fdq; git switch -q main; build; git add src; git commit -qm Mine; claim")
        .run("--in-place")
        .exits(0);
    assert_eq!(
        [world.read("sketches/idea.txt"), world.read("scratch.txt"), world.git("rev-parse main")],
        ["mine\n", "mine\n", &base]
    );
}

#[test]
fn after_a_kill_in_place_the_agents_commits_are_told_from_the_users() {
    for user_moves in [false, true] {
        let world = World::with_tasks(1);
        let cheat = "git switch -q ralph/shop; echo true > tick; git add -A; git commit -qm Cheat";
        let run = world
            .agent(&format!("once && {{ {}; hang; }}; build; claim", if user_moves { ":" } else { cheat }))
            .spawn_run("--in-place");
        world.until("hanging");
        drop(run);
        if user_moves {
            world.git(&format!("switch -q {BRANCH}"));
            world.commit().git("switch -q --detach");
            world.write("README.md", "Mine\n");
        }
        world.run(if user_moves { "" } else { "--in-place" }).exits(0);
        assert_eq!(
            world.git(&format!("log --format=%s main..{BRANCH}")),
            if user_moves { "feat: T1 - Part 1\nWork" } else { "feat: T1 - Part 1" }
        );
        assert_eq!(world.read("README.md") == "Mine\n", user_moves);
    }
}

#[test]
fn a_gate_that_is_added_during_a_run_applies() {
    let world = World::with_tasks(1);
    let run = world.agent(HELD).spawn_run("1");
    world.until("busy");
    world.write(".ralph/config.yaml", &world.read(".ralph/config.yaml").replace("sh check.sh", "test ! -e src"));
    world.signal("go");
    run.finish().exits(1).says("`test ! -e src`) was red");
}

#[test]
fn a_merge_that_is_red_or_conflicts_changes_nothing() {
    for (path, text, cause) in [
        ("src/other.txt", "WRONG\n", "is red on the result"),
        ("src/T1.txt", "other\n", "conflicts with main in src/T1.txt"),
    ] {
        let world = World::with_tasks(1);
        world.run("").exits(0);
        world.git("switch -q main");
        world.write(path, text);
        let before = world.commit().git("for-each-ref refs/heads");
        world.ralph("merge").exits(1).says(cause);
        assert_eq!(
            (world.git("for-each-ref refs/heads"), world.git("branch --show-current")),
            (before, "main".to_owned())
        );
        world.assert_clean();
    }
}

#[test]
fn a_failed_push_is_a_warning_and_is_tried_again() {
    let world = World::with_tasks(2);
    let remote = world.home.join("remote.git");
    world.git(&format!("remote add origin '{}'", remote.display()));
    world.run("--push 1").exits(1).says("could not be pushed");
    world.git(&format!("init -q --bare '{}'", remote.display()));
    world.run("--push").exits(0);
    assert!(world.git("ls-remote origin").starts_with(&world.git("rev-parse HEAD")));
}

#[test]
fn a_first_commit_has_no_secrets_or_dependencies() {
    let world = World::empty();
    let token = format!("ghp_{}", "a1".repeat(18));
    [("app.js", "1"), (".env", "KEY=1"), ("node_modules/a/b.js", "1"), ("notes.txt", &token)]
        .into_iter()
        .for_each(|(path, text)| world.write(path, text));
    world
        .agent("build; claim")
        .run("--task 'Add a till' --no-sandbox")
        .exits(0)
        .says("made a git repository")
        .says("without notes.txt");
    assert_eq!(world.git("ls-tree -r --name-only main"), ".gitignore\napp.js");
}

#[test]
fn bad_input_exits_2_and_changes_nothing() {
    let world = World::with_tasks(1);
    let before = world.git("for-each-ref");
    for (line, cause) in [
        ("run", "no coding agent is installed"),
        ("run --agent claud", "did you mean `claude`?"),
        ("run --agent-cmd nowhere", "`nowhere` is not a program"),
        ("run --agent-cmd agent prd.jsn", "did you mean `prd.json`?"),
        ("run --agent-cmd agent --branch a..b", "cannot be the name of a branch"),
        ("run --agent-cmd agent --max-cost 1", "--max-tokens"),
        ("run --agent-cmd agent --timeout soon", "is not a time"),
        ("run --agent-cmd agent --in-place -j 2", "one slot"),
    ] {
        world.ralph(line).exits(2).says(cause);
    }
    world.write(".ralph/prompts/verify.md", "{{ nonsense.name }}");
    world.run("").exits(2).says(".ralph/prompts/verify.md");
    std::fs::remove_dir_all(world.repo.join(".ralph/prompts")).unwrap();
    world.git("config user.name ''");
    world.run("").exits(2).says("does not know who you are");
    world.script(&world.bin.join("git"), "[ \"${*##* }\" != \"${*%version}\" ] && echo 'git version 2.30.1'");
    world.run("").exits(2).says("git 2.38 or later");
    assert_eq!((world.git("for-each-ref"), world.calls().len()), (before, 0));
}

#[test]
fn a_slot_gets_the_files_that_git_does_not_carry() {
    let world = World::with(&[
        ("prd.json", &prd([story(1)])),
        (".gitignore", ".env*\ndata/\n"),
        (".worktreeinclude", "data/\n"),
    ]);
    world.configure(json!({"commands": {"test": "test -e .env && test -e data/a && test ! -e .env.production"}}));
    [".env", ".env.production", "data/a", "AGENTS.md"].into_iter().for_each(|path| world.write(path, "MODE=x\n"));
    world
        .agent("test -e AGENTS.md && build; claim")
        .run("")
        .exits(0)
        .says("slots get copies of .env, data/a, AGENTS.md");
    assert_eq!(world.git("status --porcelain"), "?? AGENTS.md");
}
