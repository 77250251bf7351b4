//! Each class of agent error, from a script that speaks Claude Code's events.

use serde_json::json;

use crate::world::{World, wait_for};

const EVENTS: &str = r#"
ok() { printf '{"type":"result","subtype":"success","is_error":false,"result":"<promise>COMPLETE</promise>","total_cost_usd":0.25,"usage":{"input_tokens":90,"output_tokens":10}%s}\n' "$1"; }
fail() { printf '{"type":"result","subtype":"success","is_error":true,"result":"%s"%s}\n' "$1" "$2"; exit 1; }
limit() { printf '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}}\n' $(($(date +%s) + $1)); fail Limit ',"api_error_status":429'; }
"#;

fn claude(tasks: usize, script: &str) -> World {
    let world = World::with_tasks(tasks);
    world.agent_called("claude", &format!("{EVENTS}\n{script}"));
    world
}

#[test]
fn a_usage_limit_is_waited_out_and_keeps_the_files() {
    let world = claude(1, "once && { echo half > kept.txt; limit 2; }; build; ok");
    let run = world.spawn("run 1");
    wait_for("the wait", || world.status()["state"] == "waiting");
    run.finish().exits(0).says("usage limit");
    assert_eq!(world.landed_file("kept.txt"), "half\n");
}

#[test]
fn a_limit_past_the_longest_wait_ends_the_run() {
    claude(1, "limit 7200").ralph("run --max-wait 1h").exits(1).says("longer than --max-wait");
}

#[test]
fn an_outage_is_tried_again_and_costs_no_attempt() {
    let world =
        claude(1, "for n in 1 2 3 4; do once $n && fail Overloaded ',\"api_error_status\":529'; done; build; ok");
    world.ralph("run 1").exits(0).says("cannot reach its model");
    assert_eq!(world.calls().len(), 5);
}

#[test]
fn what_only_the_user_can_mend_costs_one_call() {
    for (status, fix) in [(401, "/login"), (402, "add credit"), (404, "--model")] {
        let world = claude(2, &format!("fail No ',\"api_error_status\":{status}'"));
        world.ralph("run").exits(2).says(fix);
        assert_eq!(world.calls().len(), 1);
    }
}

#[test]
fn a_context_that_is_too_long_is_a_failed_attempt() {
    claude(1, "fail 'Prompt is too long' ',\"terminal_reason\":\"prompt_too_long\"'")
        .ralph("run 1")
        .exits(1)
        .says("should be split");
}

#[test]
fn three_failures_with_no_work_end_the_run() {
    let world = claude(2, "echo 'bad licence' >&2; exit 3");
    world.ralph("run").exits(2).says("bad licence");
    assert_eq!((world.calls().len(), world.states()), (3, vec!["pending".to_owned(); 2]));
}

#[test]
fn a_denied_command_is_named_and_stops_nothing() {
    claude(1, r#"build; ok ',"permission_denials":[{"tool_name":"Bash","tool_input":{"command":"make deploy"}}]'"#)
        .ralph("run")
        .exits(0)
        .says("denied: Bash make deploy");
}

#[test]
fn an_agent_that_stays_after_its_result_is_ended() {
    let world = claude(1, "build; ok; hang");
    world.ralph("run").exits(0);
    assert!(world.calls().len() == 1 && !world.has_survivors());
}

#[test]
fn the_next_agent_takes_over_from_a_limited_one() {
    let world = claude(2, "limit 7200");
    world
        .configure(json!({"agents": {"mine": {"command": ["agent"]}}}))
        .ralph("run --agent claude,mine")
        .exits(0)
        .says("attempt 1, mine");
    assert_eq!(world.calls().len(), 3);
}

#[test]
fn budgets_hold_across_restarts_and_are_handed_on() {
    for budget in ["--max-cost 0.5", "--max-tokens 200"] {
        let world = claude(4, "echo \"$@\" >> \"$SEEN/arguments\"; build; ok");
        world.ralph(&format!("run {budget}")).exits(1).says("$0.50, 200 tokens");
        world.ralph("run").exits(1).says("is used up");
        assert_eq!(world.calls().len(), 2);
        assert_eq!(world.read(world.seen.join("arguments")).contains("--max-budget-usd 0.25"), budget.contains("cost"));
    }
}

#[test]
fn a_role_has_its_own_agent_and_model() {
    let world = World::with_tasks(1);
    world.configure(json!({"agents": {"judge": {"command": ["judge"], "model_args": ["{model}"]}}, "roles": {"verify": {"agent": "judge", "model": "wise"}}}));
    world
        .agent_called("judge", "# own verdict\n[ \"$1\" = wise ] && judge")
        .run("--verify always")
        .exits(0)
        .says("judge (wise) verifies");
}
