//! The JSON events, the dashboard in a real terminal, and the report in a real browser.

use serde_json::Value;

use crate::world::{World, prd, story, story_with, wait_for};

#[test]
fn every_event_is_one_line_and_is_in_the_manual() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/events.md")).unwrap();
    let world = World::with_tasks(1);
    let events = world.agent("echo busy; if once; then build WRONG; else build; fi").run("--json").exits(0).stdout;
    for event in events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert!(
            manual.contains(&format!("`{}`", event["type"].as_str().unwrap())) && event["at"].is_string(),
            "{event}"
        );
    }
}

/// A terminal of 80 by 24 with a shell in it.
struct Terminal<'w>(&'w World, tempfile::TempDir);

impl<'w> Terminal<'w> {
    fn open(world: &'w World) -> Self {
        world.lend("tmux stty");
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_ralph"), world.bin.join("ralph")).unwrap();
        let terminal = Self(world, tempfile::tempdir().unwrap());
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "/bin/sh"]);
        terminal
    }

    fn tmux(&self, words: &[&str]) -> String {
        let output = self
            .0
            .command("tmux")
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.1.path().join("socket"))
            .args(words)
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn press(&self, keys: &[&str], until: &str) {
        self.tmux(&[&["send-keys"], keys].concat());
        wait_for(until, || self.tmux(&["capture-pane", "-p"]).contains(until));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux; .ci/run installs it"]
fn in_a_terminal_the_dashboard_shows_and_steers_a_run() {
    let world = World::with(&[("prd.json", &prd([story(1), story_with(2, "dependsOn", ["T1"].into())]))]);
    let run = world.agent("echo \"Sawing $T\"; until_ go-$T; build; claim").spawn_run("");
    wait_for("the call", || !world.calls().is_empty());
    let terminal = Terminal::open(&world);
    terminal.press(&["ralph watch", "Enter"], "Sawing T1");
    terminal.press(&["?"], "undo the task");
    terminal.press(&["Space", "p"], "paused");
    terminal.press(&["s", "Use yen", "Enter"], "hint: Use yen");
    world.signal("go-T1");
    terminal.press(&["g"], "✓ T1");
    terminal.press(&["Tab", "Tab"], "+++ b/src/T1.txt");
    terminal.tmux(&["resize-window", "-x", "20", "-y", "5"]);
    terminal.tmux(&["resize-window", "-x", "120", "-y", "40"]);
    terminal.press(&["T", "y"], "it was told to stop");
    terminal.press(&["q"], "ralph watch");
    terminal.press(&["stty -a | grep -q -e -icanon || echo re''stored", "Enter"], "restored");
    run.finish().exits(1);
}

#[test]
#[ignore = "needs tmux; .ci/run installs it"]
fn in_a_terminal_a_run_has_a_progress_bar_and_a_prd_has_questions() {
    let world = World::with(&[]);
    let write = "once && echo '1. For whom?' > questions.md || printf '# Shop\\n### US-001: Till\\n- [ ] Adds\\n' > tasks/prd-till.md";
    world.agent(&format!("[ $ROLE = prd ] && {{ {write}; exit; }}; echo Sawing; until_ go; build; claim"));
    let terminal = Terminal::open(&world);
    terminal.press(&["ralph prd till --agent-cmd agent", "Enter"], "1. For whom?");
    terminal.press(&["Tea drinkers", "Enter"], "Next: ralph run");
    assert!(world.prompt(1).contains("Tea drinkers"));
    terminal.press(&["ralph run --agent-cmd agent", "Enter"], "┄ 0/1");
    terminal.press(&[""], "Sawing");
    world.signal("go");
    terminal.press(&[""], "Complete: 1 of 1");
}

#[test]
#[ignore = "needs Chromium; .ci/run installs it"]
fn in_a_browser_the_report_is_text_in_light_and_dark() {
    let nasty = "</pre></title><img src=x onerror=alert(1)><script>document.title='run'</script>\" autofocus x=\"";
    let world = World::with(&[("prd.json", &prd([story_with(1, "title", nasty.into()), story(2)])), ("nasty", nasty)]);
    world
        .agent("build \"$(cat nasty)\"; cat nasty; echo; [ $T = T2 ] && echo '<promise>BLOCKED</promise>' || claim")
        .run("")
        .exits(1);
    world.ralph("report --html -o report.html").exits(0);
    let browse = |options: &[&str]| {
        let quiet = [
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ];
        let mut browser = world.command(which::which("chromium").unwrap());
        browser
            .env("PATH", "/usr/bin:/bin")
            .args(quiet)
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .args(options)
            .arg("report.html");
        String::from_utf8(browser.output().unwrap().stdout).unwrap()
    };
    let page = browse(&["--dump-dom"]);
    assert!(
        page.contains("T2: Part 2 is blocked")
            && page.contains("<code>sh check.sh</code>")
            && page.contains("+&lt;/pre&gt;"),
        "{page}"
    );
    let outside_titles: String = page.split(" title=\"").map(|part| part.split_once('"').unwrap().1).collect();
    assert!(
        ["<img", "<script", "http:", "https:"].iter().all(|sign| !outside_titles.contains(sign))
            && !page.contains("autofocus=\"\"")
    );
    let [dark, light] = [0, 1].map(|scheme| {
        browse(&["--screenshot=page.png", &format!("--blink-settings=preferredColorScheme={scheme}")]);
        std::fs::read(world.repo.join("page.png")).unwrap()
    });
    assert_ne!(dark, light);
}
