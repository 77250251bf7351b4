//! Gates, and the choice of which ones a commit has to pass.

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::plan::Task;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Flag,
    Config,
    /// The plan's Quality Checks.
    Plan,
    Manifest,
    /// The task's own: the only kind that proves a task by itself.
    Task,
    /// A phase's `Build + test gate:`.
    Phase,
    Setup,
    Hook,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    pub command: String,
    pub origin: Origin,
}

impl Gate {
    pub fn new(name: &str, command: &str, origin: Origin) -> Self {
        let name = ["lint", "typecheck", "build", "test"]
            .into_iter()
            .find(|usual| text::same_key(usual, name))
            .unwrap_or(name);
        Self { name: name.to_owned(), command: command.trim().to_owned(), origin }
    }

    /// Names the gate after what its command seems to do, so that `--skip-tests` and `--skip-lint` find it.
    pub fn unnamed(command: &str, origin: Origin) -> Self {
        let words: Vec<_> = command.split(|c: char| !c.is_alphanumeric()).collect();
        // A leading `test` is the shell's.
        let words = words.strip_prefix(&["test"]).unwrap_or(&words);
        let kinds = [
            ("test", "test tests pytest unittest jest vitest rspec nextest mocha"),
            ("lint", "lint clippy eslint ruff rubocop vet flake8 fmt prettier biome"),
            ("typecheck", "typecheck tsc mypy pyright"),
            ("build", "build compile"),
        ];
        let kind = kinds.iter().find(|(_, signs)| signs.split(' ').any(|sign| words.contains(&sign)));
        Self::new(kind.map_or("check", |(name, _)| name), command, origin)
    }

    /// Whether a new test can be taken to have run.
    pub fn runs_tests(&self) -> bool {
        self.origin == Origin::Plan || self.name == "test" && self.origin != Origin::Phase
    }

    pub fn how_to_skip(&self) -> &'static str {
        match (self.name.as_str(), self.origin) {
            (_, Origin::Setup) => "set `commands.setup` in .ralph/config.yaml to a command that works, or to `true`",
            (_, Origin::Hook) => "mend or remove the hook",
            ("final", _) => "remove `commands.final` from .ralph/config.yaml",
            (_, Origin::Task) => "remove it from the task",
            ("test", _) => "pass --skip-tests, or --test with another command",
            ("lint", _) => "pass --skip-lint",
            (_, Origin::Plan | Origin::Phase) => "remove it from the plan",
            _ => "list only the gates that you want under `commands` in .ralph/config.yaml",
        }
    }
}

/// The gates for a commit. `found` gives those of the manifest, and is asked only if the config and the plan have none.
pub fn choose<E>(
    config: &Config,
    of_plan: &[Gate],
    task: Option<&Task>,
    found: impl FnOnce() -> Result<Vec<Gate>, E>,
) -> Result<Vec<Gate>, E> {
    let mut gates = match config.commands.gates() {
        configured if !configured.is_empty() => configured,
        _ if !of_plan.is_empty() => of_plan.to_vec(),
        _ => found()?,
    };
    let settings = &config.settings;
    if let Some(command) = &settings.test {
        let place = gates.iter().position(|gate| gate.name == "test").unwrap_or(gates.len());
        gates.retain(|gate| gate.name != "test");
        gates.insert(place, Gate::new("test", command, Origin::Flag));
    }
    for own in task.map_or(&[][..], |task| &task.gates) {
        match gates.iter_mut().find(|gate| gate.command == own.command) {
            // It is run once, but as the task's own, which nothing skips.
            Some(same) if own.origin == Origin::Task => same.origin = Origin::Task,
            Some(_) => {}
            None => gates.push(own.clone()),
        }
    }
    gates.retain(|gate| match gate.name.as_str() {
        _ if gate.origin == Origin::Task => true,
        "test" => settings.skip_tests != Some(true),
        "lint" => settings.skip_lint != Some(true),
        _ => true,
    });
    gates.sort_by_key(|gate| settings.place_of(&gate.name).unwrap_or(usize::MAX));
    Ok(gates)
}

/// The lines in which a test runner counts its tests, added up.
pub fn test_counts(output: &str) -> Option<TestCounts> {
    let mut total: Option<TestCounts> = None;
    let counted = |line: &&str| ["pass", "fail", "Ran ", "example"].iter().any(|word| line.contains(word));
    for line in output.lines().filter(counted).filter(|line| line.len() < 300).map(text::printable) {
        let number = |pattern: &regex_lite::Regex| {
            pattern.captures(&line)?.iter().skip(1).flatten().next()?.as_str().parse::<u32>().ok()
        };
        let passed =
            number(regex!(r"\b(\d+) pass(?:ed|ing)\b|^\W*pass (\d+)$|^Ran (\d+) tests? in|^(\d+) examples?, 0 fail"));
        let failed = number(regex!(r"\b(\d+) fail(?:ed|ing|ures?)\b|^\W*fail (\d+)$"));
        if (passed.is_some() || failed.is_some()) && !line.contains("Suites") && !line.contains("Test Files") {
            let sum = total.get_or_insert_default();
            *sum = TestCounts {
                passed: sum.passed.saturating_add(passed.unwrap_or(0)),
                failed: sum.failed.saturating_add(failed.unwrap_or(0)),
            };
        }
    }
    total
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u32,
    pub failed: u32,
}

impl std::fmt::Display for TestCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} passed", self.passed)?;
        if self.failed > 0 { write!(f, ", {} failed", self.failed) } else { Ok(()) }
    }
}

/// The gates of a changed manifest. A change may replace a gate, but not make it vanish.
pub fn carry_over(before: Vec<Gate>, mut after: Vec<Gate>) -> Vec<Gate> {
    let vanished: Vec<_> = before.into_iter().filter(|old| after.iter().all(|new| new.name != old.name)).collect();
    after.extend(vanished);
    after
}

/// The part of a gate's output that is worth an agent's attention: the end, and the first errors before it.
pub fn useful_output(output: &str) -> String {
    const END: usize = 2400;
    const ERRORS: usize = 1800;
    let output = text::printable(output);
    let output = output.trim();
    if output.len() <= END + ERRORS {
        return output.to_owned();
    }
    let signs = ["error", "fail", "panic", "assert", "expected", "exception", "traceback", "not ok", "✗", "✕"];
    let (mut errors, mut context) = (String::new(), 0);
    for line in output[..output.floor_char_boundary(output.len() - END)].lines() {
        let (line, lower) = (text::head(line, 300), line.to_lowercase());
        let passes = ["... ok", "passed", "✓", "✔"].iter().any(|sign| lower.contains(sign)) || lower.starts_with("ok");
        if !passes && signs.iter().any(|sign| lower.contains(sign)) {
            context = 6;
        }
        if context > 0 {
            context -= 1;
            if errors.len() + line.len() > ERRORS {
                break;
            }
            errors += &format!("{line}\n");
        }
    }
    errors + &text::tail(output, END)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(config: &str, of_plan: &[Gate]) -> Vec<String> {
        let config = Config::parse(config.as_bytes()).unwrap().0;
        let found = || {
            Ok::<_, ()>(vec![
                Gate::new("lint", "found lint", Origin::Manifest),
                Gate::new("test", "found test", Origin::Manifest),
            ])
        };
        choose(&config, of_plan, None, found).unwrap().into_iter().map(|gate| gate.command).collect()
    }

    #[test]
    fn the_config_goes_before_the_plan_and_the_plan_before_the_manifest() {
        let of_plan = [Gate::unnamed("npm run lint", Origin::Plan), Gate::unnamed("test -e x", Origin::Plan)];
        assert_eq!(
            commands("commands: {e2e: e, test: t, type-check: c, lint: l, setup: s, build: ''}", &of_plan),
            ["l", "c", "t", "e"]
        );
        assert_eq!(
            commands("commands: {setup: s}\nsettings: {skip_lint: true, skip_tests: true}", &of_plan),
            ["test -e x"]
        );
        assert_eq!(commands("settings: {test: mine}", &[]), ["found lint", "mine"]);
    }

    #[test]
    fn a_tasks_own_gate_is_never_skipped() {
        let config = Config::parse(b"commands: {test: t}\nsettings: {skip_tests: true}").unwrap().0;
        let plan = crate::plan::Plan::parse("prd.json", br#"[{"title": "a", "gates": ["t"]}]"#).unwrap();
        assert_eq!(choose(&config, &[], plan.tasks.first(), || Err(())).unwrap().len(), 1);
    }

    #[test]
    fn tests_are_counted_as_their_runners_print_them() {
        for (output, counts) in [
            (
                "test result: ok. 3 passed; 0 failed; 1 ignored\ntest result: FAILED. 2 passed; 1 failed;",
                "5 passed, 1 failed",
            ),
            ("Test Suites: 1 passed, 1 total\nTests:       \x1b[32m4 passed\x1b[0m, 4 total", "4 passed"),
            ("# tests 2\n# pass 2\n# fail 0", "2 passed"),
            ("===== 7 passed in 0.01s =====", "7 passed"),
        ] {
            assert_eq!(test_counts(output).unwrap().to_string(), counts);
        }
        assert_eq!(test_counts("all checks passed"), None);
    }

    #[test]
    fn an_error_in_the_middle_of_long_output_is_kept() {
        let noise = "test handles_errors ... ok\n".repeat(2000);
        let useful = useful_output(&format!("{noise}\x1b[31mFAILED\x1b[0m till: 41 != 42\n{noise}the end"));
        assert!(useful.starts_with("FAILED till: 41 != 42") && useful.ends_with("the end") && useful.len() < 4400);
    }
}
