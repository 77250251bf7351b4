//! The real agent CLIs, driven by ralph in its sandbox against a scripted model. `AGENTS_BIN` is the folder that has them.

use serde_json::json;

use super::model::{Model, Turn};
use crate::world::World;

const CLAIM: Turn = Turn::Say("Done.\n<notes>Pennies are whole.</notes>\n<promise>COMPLETE</promise>");

fn build(word: &str) -> Turn {
    Turn::Shell(format!(
        "mkdir -p src tests && echo {word} > src/T1.txt && echo true > tests/test_T1.sh && git add -A && git commit -qm Mine"
    ))
}

/// A project of one task, in which `agents` are installed and know only `model`.
fn world(agents: &[&str], model: &Model) -> World {
    let (mut world, url) = (World::with_tasks(1), &model.url);
    let installed = std::path::PathBuf::from(std::env::var("AGENTS_BIN").expect(".ci/run sets AGENTS_BIN"));
    agents.iter().for_each(|agent| std::os::unix::fs::symlink(installed.join(agent), world.bin.join(agent)).unwrap());
    world.lend("node bash which ps pgrep");
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{url}/v1"), "apiKey": "made-up"}, "models": {"m": {"tool_call": true, "cost": {"input": 1, "output": 1}}}});
    let files = [
        (".codex/config.toml", format!("model_provider = 'script'\nfeatures.plugins = false\nfeatures.apps = false\nanalytics.enabled = false\n[model_providers.script]\nname = 'script'\nbase_url = '{url}/v1'\nenv_key = 'MADE_UP_KEY'\n")),
        (".gemini/settings.json", json!({"model": {"name": "gemini-2.5-pro"}, "privacy": {"usageStatisticsEnabled": false}, "security": {"auth": {"selectedType": "gemini-api-key"}}}).to_string()),
        (".config/opencode/opencode.json", json!({"model": "script/m", "enabled_providers": ["script"], "provider": {"script": provider}}).to_string()),
    ];
    files.iter().for_each(|(path, text)| world.write(&format!("../home/{path}"), text));
    let keys = ["ANTHROPIC_API_KEY", "MADE_UP_KEY", "GEMINI_API_KEY"].map(|name| (name, "made-up"));
    let quiet = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    ]
    .map(|name| (name, "1"));
    // As if ralph had been started from Claude Code's shell.
    let others = [
        ("ANTHROPIC_BASE_URL", url.as_str()),
        ("GOOGLE_GEMINI_BASE_URL", url),
        ("npm_config_offline", "true"),
        ("CLAUDECODE", "1"),
        ("SHELL", "/bin/bash"),
    ];
    world
        .env
        .extend(keys.into_iter().chain(quiet).chain(others).map(|(name, value)| (name.to_owned(), value.to_owned())));
    world
}

fn a_red_gate_a_repair_and_a_landing(agent: &str, reports_cost: bool) {
    let model = Model::start([
        build("WRONG"),
        CLAIM,
        build("right"),
        CLAIM,
        Turn::Say("It is there.\n<verdict>PASS</verdict>"),
    ]);
    let world = world(&[agent], &model);
    let ran = world
        .ralph("run --verify always")
        .exits(0)
        .says("expected 3, got 4")
        .says("✓ verify")
        .says("mkdir -p src tests");
    assert!(!ran.stdout.contains("warning"), "{}", ran.stdout);
    assert!(
        world.landed_file("src/T1.txt") == "right\n"
            && world.landed_file("progress.txt").contains("Pennies are whole.")
    );
    assert!(model.requests()[2].1.contains("expected 3, got 4"));
    let status = world.status();
    assert_eq!(
        (&status["tokens"], status["cost_usd"].as_f64().is_some_and(|cost| cost > 0.0)),
        (&json!(5000), reports_cost)
    );
    world.assert_clean();
}

fn a_bad_login_ends_the_run_at_once(agent: &str) {
    let model = Model::start([Turn::Refuse(401, String::new())]);
    let world = world(&[agent], &model);
    world.ralph("run --timeout 60s").exits(2).says("is not logged in");
    assert!(model.requests().len() <= 3 && world.states() == ["pending"]);
}

macro_rules! for_each_agent {
    ($($agent:ident reports_cost: $cost:literal),*) => {$(
        mod $agent {
            #[test]
            #[ignore = "needs the real CLI; .ci/run installs it"]
            fn a_red_gate_a_repair_and_a_landing() {
                super::a_red_gate_a_repair_and_a_landing(stringify!($agent), $cost);
            }

            #[test]
            #[ignore = "needs the real CLI; .ci/run installs it"]
            fn a_bad_login_ends_the_run_at_once() {
                super::a_bad_login_ends_the_run_at_once(stringify!($agent));
            }
        }
    )*};
}
for_each_agent!(claude reports_cost: true, codex reports_cost: false, gemini reports_cost: false, opencode reports_cost: true);

#[test]
#[ignore = "needs the real CLI; .ci/run installs it"]
fn claude_waits_out_a_usage_limit() {
    let reset = jiff::Timestamp::now().as_second() + 12;
    let headers = format!(
        "anthropic-ratelimit-unified-status: rejected\r\nanthropic-ratelimit-unified-reset: {reset}\r\nanthropic-ratelimit-unified-representative-claim: five_hour\r\n"
    );
    let model = Model::start([Turn::Refuse(429, headers), build("right"), CLAIM]);
    let mut world = world(&["claude"], &model);
    // Only a subscription has usage limits.
    world
        .env
        .iter_mut()
        .filter(|(name, _)| name == "ANTHROPIC_API_KEY")
        .for_each(|(name, _)| *name = "CLAUDE_CODE_OAUTH_TOKEN".to_owned());
    world.ralph("run 1").exits(0).says("has met its usage limit");
    assert!(jiff::Timestamp::now().as_second() >= reset && model.requests().len() == 3);
}

#[test]
#[ignore = "needs the real CLIs; .ci/run installs them"]
fn codex_implements_and_claude_verifies_when_delegating() {
    let model = Model::start([build("right"), CLAIM, Turn::Say("<verdict>PASS</verdict>")]);
    world(&["claude", "codex"], &model).ralph("run --delegate").exits(0);
    let requests = model.requests();
    assert_eq!(
        requests.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>(),
        ["/v1/responses", "/v1/responses", "/v1/messages"]
    );
    assert!(requests[2].1.contains("It works"));
}

#[test]
#[ignore = "needs the real CLIs; .ci/run installs them"]
fn claude_and_codex_find_the_skills_and_can_save_a_login() {
    for (agent, login) in [("claude", ".claude/.credentials.json"), ("codex", ".codex/auth.json")] {
        let model = Model::start([Turn::Shell("refresh".to_owned()), build("right"), CLAIM]);
        let world = world(&[agent], &model);
        world.script(
            &world.bin.join("refresh"),
            &format!("echo {{}} > ~/{login}.new && mv ~/{login}.new ~/{login}; touch ~/outside"),
        );
        world.ralph("skill install --user").exits(0);
        world.ralph("run").exits(0);
        assert!(model.requests()[0].1.contains("ralph-prd"), "{agent}");
        assert_eq!(
            (world.home.join(login).exists(), world.home.join("outside").exists()),
            (true, !ralph_runner::sandbox::is_available())
        );
    }
}
