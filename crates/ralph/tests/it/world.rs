//! A scratch home with a repository in it, and a scripted agent.

#![allow(clippy::disallowed_methods)]
#![cfg_attr(not(unix), allow(dead_code))]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const BRANCH: &str = "ralph/shop";
/// Red while any file under `src/` says WRONG.
pub const GATE: &str = "if grep -rqs WRONG src; then echo 'till: expected 3, got 4'; exit 1; fi\n";
/// The only programs on PATH, so that no installed agent can be reached.
const TOOLS: &str =
    "git sh cat mkdir grep sed sleep touch rm mv cp ln ls head yes tr env setsid chmod date wc dirname basename uname";

/// The agent's verbs. It keeps each prompt, and a line for each call, in `$SEEN`.
const VERBS: &str = r#"
T=$RALPH_TASK_ID N=$RALPH_ATTEMPT ROLE=$RALPH_ROLE
[ -n "$ROLE" ] || { echo 1.2.3; exit; }
PROMPT=$SEEN/prompt-$$; cat > "$PROMPT"; echo "$ROLE ${T:--} $$" >> "$SEEN/calls"
build() { mkdir -p src tests; echo "${1:-$T}" > "src/$T.txt"; echo "test -s src/$T.txt" > "tests/test_$T.sh"; }
claim() { echo '<promise>COMPLETE</promise>'; }
once() { mkdir "$SEEN/once-${1:-$T}" 2>/dev/null; }
signal() { touch "$SEEN/$1"; }
until_() { i=0; while [ ! -e "$SEEN/$1" ]; do i=$((i + 1)); [ $i -lt 3000 ] || exit 9; sleep 0.02; done; }
hang() { sleep 100 & echo $! >> "$SEEN/pids"; signal hanging; wait; }
judge() { if [ -s "src/$T.txt" ]; then echo '<verdict>PASS</verdict>'; else echo 'Nothing is built.'; echo '<verdict>FAIL</verdict>'; fi; }
if [ "$ROLE" = verify ] && ! grep -q '^# own verdict' "$0"; then judge; exit; fi
if [ "$ROLE" = architect ]; then echo 'The cause is the rounding.'; exit; fi
"#;

pub struct World {
    root: TempDir,
    pub repo: PathBuf,
    pub home: PathBuf,
    /// Outside the slots, and writable in the sandbox.
    pub seen: PathBuf,
    pub bin: PathBuf,
    pub env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "`{words}` is not in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

/// Ended if the test fails first.
pub struct Running(pub Child, PathBuf);

impl Running {
    pub fn finish(mut self) -> Ran {
        let mut status = None;
        wait_for("ralph to end", || (status = self.0.try_wait().unwrap(), status.is_some()).1);
        let read =
            |extension| String::from_utf8_lossy(&fs::read(self.1.with_extension(extension)).unwrap()).into_owned();
        Ran { code: status.unwrap().code(), stdout: read("out"), stderr: read("err") }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
    }
}

#[track_caller]
pub fn wait_for(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(if cfg!(debug_assertions) { 120 } else { 1800 }),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub fn story(number: usize) -> Value {
    json!({"id": format!("T{number}"), "title": format!("Part {number}"), "acceptanceCriteria": ["It works"], "dependsOn": [], "passes": false})
}

pub fn story_with(number: usize, key: &str, value: Value) -> Value {
    let mut story = story(number);
    story[key] = value;
    story
}

pub fn prd(stories: impl IntoIterator<Item = Value>) -> String {
    format!("{:#}\n", json!({"project": "Shop", "userStories": stories.into_iter().collect::<Vec<_>>()}))
}

impl World {
    /// An empty folder. It is not under the temporary folder, which the sandbox leaves writable.
    pub fn empty() -> Self {
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let [repo, home, seen, bin] = ["my shop", "home", "seen", "bin"].map(|name| root.path().join(name));
        [&repo, &home, &seen, &bin].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Tester\nemail = tester@example.org\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let text = |path: &Path| path.display().to_string();
        let path = std::env::join_paths(
            [bin.clone()].into_iter().chain(cfg!(windows).then(|| which::which("git").unwrap().with_file_name(""))),
        )
        .unwrap();
        let env = [
            ("HOME", text(&home)),
            ("USERPROFILE", text(&home)),
            ("PATH", text(path.as_ref())),
            ("SEEN", text(&seen)),
            ("GIT_CEILING_DIRECTORIES", text(root.path())),
        ];
        let system =
            ["SystemRoot", "ComSpec", "PATHEXT"].into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let world = Self {
            env: env.into_iter().chain(system).map(|(name, value)| (name.to_owned(), value)).collect(),
            root,
            repo,
            home,
            seen,
            bin,
        };
        world.lend(TOOLS);
        world
    }

    /// Puts these programs of the machine's on PATH.
    pub fn lend(&self, _programs: &str) {
        #[cfg(unix)]
        for (name, program) in _programs.split(' ').filter_map(|name| Some((name, which::which(name).ok()?))) {
            std::os::unix::fs::symlink(program, self.bin.join(name)).ok();
        }
    }

    /// A committed project with this many independent tasks, and an agent that does them.
    pub fn with_tasks(count: usize) -> Self {
        Self::with(&[("prd.json", &prd((1..=count).map(story)))])
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let world = Self::empty();
        [("check.sh", GATE), ("README.md", "Shop\n")]
            .iter()
            .chain(files)
            .for_each(|(path, text)| world.write(path, text));
        world.git("init -q");
        world.configure(json!({}));
        world.agent("build; claim");
        world
    }

    /// Commits a config with these sections.
    pub fn configure(&self, sections: Value) -> &Self {
        let mut config = json!({"commands": {"test": "sh check.sh"}, "settings": {"retry_delay": 0}, "sandbox": {"writable": [self.seen]}});
        config.as_object_mut().unwrap().extend(sections.as_object().unwrap().clone());
        self.write(".ralph/config.yaml", &config.to_string());
        self.commit()
    }

    pub fn commit(&self) -> &Self {
        self.git("add -A");
        self.git("commit -q --allow-empty --no-verify -m Work");
        self
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap_or_default()
    }

    pub fn script(&self, path: &Path, script: &str) {
        // Written by another process: a child that another test's thread forks would keep the file open, and so busy.
        let mut writer = Command::new("sh")
            .args(["-c", "rm -f \"$0\"; cat > \"$0\" && chmod +x \"$0\""])
            .arg(path)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        std::io::Write::write_all(&mut writer.stdin.take().unwrap(), format!("#!/bin/sh\n{script}\n").as_bytes())
            .unwrap();
        assert!(writer.wait().unwrap().success());
    }

    pub fn agent(&self, script: &str) -> &Self {
        self.agent_called("agent", script)
    }

    pub fn agent_called(&self, name: &str, script: &str) -> &Self {
        self.script(&self.bin.join(name), &format!("{VERBS}\n{script}"));
        self
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo).env_clear().envs(self.env.iter().cloned()).stdin(Stdio::null());
        command
    }

    pub fn try_git(&self, line: &str) -> Option<String> {
        let output = self.command(which::which("git").unwrap()).args(shlex::split(line).unwrap()).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        self.try_git(line).unwrap_or_else(|| panic!("git {line} failed")).trim_end().to_owned()
    }

    pub fn spawn(&self, line: &str) -> Running {
        let stem = tempfile::tempdir_in(self.root.path()).unwrap().keep().join("output");
        let [out, err] = ["out", "err"].map(|extension| File::create(stem.with_extension(extension)).unwrap());
        Running(
            self.command(env!("CARGO_BIN_EXE_ralph"))
                .args(shlex::split(line).unwrap())
                .stdout(out)
                .stderr(err)
                .spawn()
                .unwrap(),
            stem,
        )
    }

    pub fn ralph(&self, line: &str) -> Ran {
        let ran = self.spawn(line).finish();
        assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
        ran
    }

    pub fn spawn_run(&self, flags: &str) -> Running {
        self.spawn(&format!("run --agent-cmd agent {flags}"))
    }

    pub fn run(&self, flags: &str) -> Ran {
        self.ralph(&format!("run --agent-cmd agent {flags}"))
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ralph("status --json").exits(0).stdout).unwrap()
    }

    /// The state of each task.
    pub fn states(&self) -> Vec<String> {
        self.status()["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["state"].as_str().unwrap().to_owned())
            .collect()
    }

    /// A file on the run's branch; empty if there is none.
    pub fn landed_file(&self, path: &str) -> String {
        self.try_git(&format!("show {BRANCH}:{path}")).unwrap_or_default()
    }

    pub fn landed(&self) -> Vec<String> {
        self.landed_on(BRANCH)
    }

    pub fn landed_on(&self, branch: &str) -> Vec<String> {
        let log = self.try_git(&format!("log --reverse --format=%(trailers:key=Ralph-Task,valueonly) {branch} --"));
        log.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }

    /// Each call as `role task`.
    pub fn calls(&self) -> Vec<String> {
        self.read(self.seen.join("calls")).lines().map(|line| line.rsplit_once(' ').unwrap().0.to_owned()).collect()
    }

    pub fn prompt(&self, call: usize) -> String {
        self.read(self.seen.join(format!(
            "prompt-{}",
            self.read(self.seen.join("calls")).lines().nth(call).unwrap().rsplit_once(' ').unwrap().1
        )))
    }

    pub fn signal(&self, name: &str) {
        fs::write(self.seen.join(name), "").unwrap();
    }

    pub fn until(&self, name: &str) {
        wait_for(name, || self.seen.join(name).exists());
    }

    /// Whether a process that an agent has noted in `$SEEN/pids` is still there. Signal 0 only asks.
    #[cfg(unix)]
    pub fn has_survivors(&self) -> bool {
        let is_there = |pid: &str| {
            rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok()
        };
        self.read(self.seen.join("pids")).lines().any(is_there)
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!(self.git("status --porcelain"), "");
    }
}
