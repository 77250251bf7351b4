//! Gates and the set-up command, as a project's manifests imply them.

use crate::gate::{Gate, Origin};
use crate::{paths, text};

/// A version of a project's files.
pub trait Files {
    /// The names in a folder, which is empty for the root and otherwise ends in `/`.
    fn names(&self, folder: &str) -> Vec<String>;
    fn read(&self, path: &str) -> String;
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stack {
    /// Such as `Rust (Cargo)`.
    pub toolchains: Vec<String>,
    pub gates: Vec<Gate>,
    pub setup: Option<String>,
    /// Where the manifests are: empty for the root, else ending in `/`.
    pub folder: String,
    pub is_python: bool,
}

/// Set-up has this variable if the user has a virtual environment, whose packages it then takes over.
pub const USERS_PYTHON: &str = "RALPH_USERS_PYTHON";

const SETUP_INPUTS: &[&str] = &[
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "setup.py",
    "setup.cfg",
    "Gemfile",
    "Gemfile.lock",
    "composer.lock",
    "mix.lock",
    "go.sum",
    "Cargo.lock",
];

/// Reads the manifests nearest to `folder`, at it or above.
pub fn detect(files: &dyn Files, folder: &str) -> Stack {
    for folder in paths::ancestors(folder).rev().chain([""]) {
        let mut reader = Reader {
            files,
            names: files.names(folder),
            stack: Stack { folder: folder.to_owned(), ..Stack::default() },
        };
        reader.read_manifests();
        if !reader.stack.toolchains.is_empty() || folder.is_empty() {
            return reader.finish();
        }
    }
    unreachable!("the root always ends the search")
}

struct Reader<'f> {
    files: &'f dyn Files,
    names: Vec<String>,
    stack: Stack,
}

impl Reader<'_> {
    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|present| present == name)
    }

    fn read(&self, name: &str) -> String {
        if self.has(name) { self.files.read(&format!("{}{name}", self.stack.folder)) } else { String::new() }
    }

    /// The nearest folder that has the file. A workspace keeps its lock file above its members.
    fn holder_of(&self, name: &str) -> Option<String> {
        let above = paths::ancestors(paths::folder(&self.stack.folder))
            .rev()
            .chain([""])
            .filter(|_| !self.stack.folder.is_empty());
        let here = self.has(name).then_some(self.stack.folder.as_str());
        here.or_else(|| above.into_iter().find(|folder| self.files.names(folder).iter().any(|other| other == name)))
            .map(str::to_owned)
    }

    fn set_up_in(&mut self, folder: &str, command: &str) {
        let command = in_folder(folder, command);
        self.stack.setup =
            Some(self.stack.setup.take().map_or(command.clone(), |earlier| format!("({earlier}) && ({command})")));
    }

    fn found(&mut self, toolchain: &str, setup: Option<&str>, gates: &[(&str, &str)]) {
        self.stack.toolchains.push(toolchain.to_owned());
        if let Some(setup) = setup {
            self.set_up_in(&self.stack.folder.clone(), setup);
        }
        for (name, command) in gates {
            self.stack.gates.push(Gate::new(name, &in_folder(&self.stack.folder, command), Origin::Manifest));
        }
    }

    fn read_manifests(&mut self) {
        if self.has("Cargo.toml") {
            let is_workspace = self.read("Cargo.toml").contains("[workspace]");
            self.found(
                "Rust (Cargo)",
                None,
                &[("test", if is_workspace { "cargo test --workspace" } else { "cargo test" })],
            );
        }
        if self.has("package.json") {
            self.node();
        }
        if ["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini", "setup.cfg"]
            .iter()
            .any(|name| self.has(name))
        {
            self.python();
        }
        if self.has("go.mod") {
            self.found("Go", None, &[("lint", "go vet ./..."), ("build", "go build ./..."), ("test", "go test ./...")]);
        }
        let dotnet = [".sln", ".slnx", ".csproj", ".fsproj"]
            .iter()
            .find_map(|end| self.names.iter().find(|name| name.ends_with(end)));
        if let Some(project) = dotnet {
            let project = shlex::try_quote(&format!("./{project}")).unwrap_or_default().into_owned();
            self.found(
                ".NET",
                None,
                &[("build", &format!("dotnet build {project}")), ("test", &format!("dotnet test {project}"))],
            );
        }
        if self.has("Gemfile") {
            self.ruby();
        }
        if self.has("pom.xml") {
            self.found(
                "Java (Maven)",
                None,
                &[("test", if self.has("mvnw") { "./mvnw -B test" } else { "mvn -B test" })],
            );
        }
        if ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
            .iter()
            .any(|name| self.has(name))
        {
            let gradle = if self.has("gradlew") { "./gradlew" } else { "gradle" };
            self.found("Java (Gradle)", None, &[("test", &format!("{gradle} --no-daemon test"))]);
        }
        self.make();
    }

    fn node(&mut self) {
        let manifest: serde_json::Value = serde_json::from_str(&self.read("package.json")).unwrap_or_default();
        let locks = [
            ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
            ("bun.lock", "bun", "bun install --frozen-lockfile"),
            ("bun.lockb", "bun", "bun install --frozen-lockfile"),
            ("package-lock.json", "npm", "npm ci"),
        ];
        let declared = manifest["packageManager"].as_str().and_then(|name| name.split('@').next());
        let declared = declared.filter(|name| locks.iter().any(|(_, manager, _)| manager == name));
        let lock = locks
            .iter()
            .find(|(file, manager, _)| declared.is_none_or(|name| name == *manager) && self.holder_of(file).is_some());
        let manager = lock.map(|(_, manager, _)| *manager).or(declared).unwrap_or("npm");
        let needs_packages =
            ["dependencies", "devDependencies", "workspaces"].iter().any(|key| !manifest[key].is_null());
        let unlocked =
            if manager == "npm" { "npm install --no-package-lock".to_owned() } else { format!("{manager} install") };
        match lock {
            Some((file, _, setup)) => self.set_up_in(&self.holder_of(file).unwrap_or_default(), setup),
            None if needs_packages => self.set_up_in(&self.stack.folder.clone(), &unlocked),
            None => {}
        }
        let scripts = [
            ("lint", "lint"),
            ("typecheck", "typecheck"),
            ("typecheck", "type-check"),
            ("build", "build"),
            ("test", "test:ci"),
            ("test", "test:run"),
            ("test", "test"),
        ];
        let mut gates: Vec<(&str, String)> = Vec::new();
        for (name, script) in scripts {
            let usable = manifest["scripts"][script].as_str().is_some_and(ends_by_itself);
            if usable && gates.iter().all(|(taken, _)| *taken != name) {
                gates.push((name, format!("{manager} run {script}")));
            }
        }
        let gates: Vec<_> = gates.iter().map(|(name, command)| (*name, command.as_str())).collect();
        self.found(&format!("Node ({manager})"), None, &gates);
    }

    fn python(&mut self) {
        let project = self.read("pyproject.toml");
        let requirements: Vec<_> = self.names.iter().filter(|name| is_requirements(name)).cloned().collect();
        let declared = requirements
            .iter()
            .map(|name| self.read(name))
            .chain([project.clone(), self.read("setup.cfg"), self.read("setup.py")])
            .collect::<String>();
        let (manager, run, setup) = if self.holder_of("uv.lock").is_some() {
            let with = if declared.contains("pytest") { "" } else { "--with pytest " };
            // Not `--frozen`, which would pass a manifest that the lock file no longer matches.
            ("uv", format!("uv run --no-sync {with}"), "uv sync --all-extras --all-packages --inexact".to_owned())
        } else if self.has("poetry.lock") || project.contains("[tool.poetry") {
            ("Poetry", "poetry run ".to_owned(), "poetry install --all-extras".to_owned())
        } else {
            let mut packages: String = requirements.iter().map(|name| format!(" -r {name}")).collect();
            if self.has("setup.py") || project.contains("[project]") {
                let extras = test_lists(&project, "project.optional-dependencies");
                packages +=
                    &if extras.is_empty() { " -e .".to_owned() } else { format!(" -e \".[{}]\"", extras.join(",")) };
            }
            packages
                .extend(test_lists(&project, "dependency-groups").into_iter().map(|group| format!(" --group {group}")));
            ("pip", String::new(), pip_setup(&packages))
        };
        let mut gates = Vec::new();
        if (project.contains("[tool.ruff") || self.has("ruff.toml"))
            && declared.replace("tool.ruff", "").contains("ruff")
        {
            gates.push(("lint", format!("{run}ruff check .")));
        }
        if self.has("manage.py") && !declared.contains("pytest") {
            gates.push(("test", format!("{run}python manage.py test")));
        } else if manager == "Poetry" && !declared.contains("pytest") {
            gates.push(("test", format!("{run}python -m unittest discover")));
        } else {
            gates.push(("test", format!("{run}python -m pytest")));
        }
        self.stack.is_python = true;
        let gates: Vec<_> = gates.iter().map(|(name, command)| (*name, command.as_str())).collect();
        self.found(&format!("Python ({manager})"), Some(&setup), &gates);
    }

    fn ruby(&mut self) {
        let lint = (self.has(".rubocop.yml") && self.read("Gemfile").contains("rubocop"))
            .then_some(("lint", "bundle exec rubocop"));
        let test = match () {
            _ if self.has("spec") || self.has(".rspec") || self.read("Gemfile").contains("rspec") => {
                Some(("test", "bundle exec rspec"))
            }
            _ if self.has("Rakefile") => Some(("test", "bundle exec rake test")),
            _ => None,
        };
        self.found("Ruby (Bundler)", Some("bundle install"), &lint.into_iter().chain(test).collect::<Vec<_>>());
    }

    /// Make fills in only what no other manifest gave.
    fn make(&mut self) {
        let Some(name) = ["GNUmakefile", "Makefile", "makefile"].into_iter().find(|name| self.has(name)) else {
            return;
        };
        let makefile = self.read(name);
        let has_target = |target: &str| {
            let mut rules = text::lines(&makefile)
                .filter_map(|(_, line)| line.split_once(':').filter(|(_, rest)| !rest.starts_with('=')));
            rules.any(|(targets, _)| !targets.starts_with('\t') && targets.split(' ').any(|name| name == target))
        };
        let mut gates = Vec::new();
        for (name, targets) in [("lint", &["lint"][..]), ("build", &["build"]), ("test", &["test", "check"])] {
            let is_new = self.stack.gates.iter().all(|gate| gate.name != name)
                && (name == "test" || self.stack.toolchains.is_empty());
            gates.extend(
                targets
                    .iter()
                    .find(|target| is_new && has_target(target))
                    .map(|target| (name, format!("make {target}"))),
            );
        }
        if !gates.is_empty() {
            self.found(
                "Make",
                None,
                &gates.iter().map(|(name, command)| (*name, command.as_str())).collect::<Vec<_>>(),
            );
        }
    }

    fn finish(mut self) -> Stack {
        self.stack
            .gates
            .sort_by_key(|gate| ["lint", "typecheck", "build", "test"].iter().position(|name| *name == gate.name));
        self.stack
    }
}

/// Whether a change of this file, wherever it lies, calls for set-up again.
pub fn is_setup_input(path: &str) -> bool {
    let name = paths::name(path);
    SETUP_INPUTS.contains(&name) || is_requirements(name) || name == "pnpm-workspace.yaml"
}

/// Whether a file of this name makes its folder a project, which builds into folders beside it.
pub fn is_manifest(name: &str) -> bool {
    let others = [
        "Cargo.toml",
        "go.mod",
        "pom.xml",
        "Makefile",
        "CMakeLists.txt",
        "mix.exs",
        "composer.json",
        "pubspec.yaml",
        "Package.swift",
        "Podfile",
    ];
    is_setup_input(name) || others.contains(&name) || name.starts_with("build.gradle") || name.ends_with("proj")
}

/// The lists of packages for testing in a table of a `pyproject.toml`.
fn test_lists(project: &str, table: &str) -> Vec<&'static str> {
    let lines = project
        .lines()
        .skip_while(|line| line.trim() != format!("[{table}]"))
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let keys: Vec<_> =
        lines.filter_map(|line| line.split_once('=')).map(|(key, _)| key.trim().trim_matches('"')).collect();
    ["dev", "test", "tests"].into_iter().filter(|list| keys.contains(list)).collect()
}

fn in_folder(folder: &str, command: &str) -> String {
    match folder.trim_end_matches('/') {
        "" => command.to_owned(),
        folder if cfg!(windows) => format!("cd \"{folder}\" && {command}"),
        folder => format!("cd {} && {command}", shlex::try_quote(&format!("./{folder}")).unwrap_or_default()),
    }
}

/// A new environment, with the packages of the user's own if they have one, and then the project's.
fn pip_setup(packages: &str) -> String {
    let pip = if cfg!(windows) { r".venv\Scripts\python -m pip" } else { ".venv/bin/python -m pip" };
    let upgrade =
        if packages.contains("--group") { format!("{pip} install -q \"pip>=25.1\" && ") } else { String::new() };
    if cfg!(windows) {
        return format!("python -m venv .venv && {upgrade}{pip} install -q pytest{packages}");
    }
    // An environment that uv made has no pip of its own.
    let (users, freeze) = (format!("\"${USERS_PYTHON}\""), "freeze --exclude-editable");
    let list = format!("taken=$({users} -m pip {freeze} 2>/dev/null || {pip} --python {users} {freeze})");
    let take_over = format!(
        "[ -z {users} ] || {{ {list} && echo \"$taken\" | grep -v ' @ file:' | {pip} install -q -r /dev/stdin; }}"
    );
    format!(
        "\"${{{USERS_PYTHON}:-python3}}\" -m venv .venv && {{ {take_over}; }} && {upgrade}{pip} install -q pytest{packages}"
    )
}

/// A command for a person to read.
pub fn shown(command: &str) -> String {
    match command.split_once(&format!("\"${{{USERS_PYTHON}")).zip(command.rsplit_once(" install -q ")) {
        Some(((before, _), (_, packages))) => format!("{before}python3 -m venv .venv && pip install {packages}"),
        None => text::one_line(command),
    }
}

fn is_requirements(name: &str) -> bool {
    let kind = name.strip_suffix(".txt").map(|stem| stem.replace("requirements", "").replace(['-', '_'], ""));
    name.contains("requirements") && kind.is_some_and(|kind| ["", "dev", "test", "tests"].contains(&kind.as_str()))
}

/// False for `npm init`'s placeholder, and for watchers, which hang even with `CI=true`.
fn ends_by_itself(script: &str) -> bool {
    let watches = |word: &str| {
        matches!(word, "--watch" | "--watchAll" | "--watch=true" | "--watchAll=true" | "watch" | "nodemon" | "--ui")
    };
    let short_flag = script.contains("tsc -w") || script.contains("vitest -w") || script.contains("mocha -w");
    !(script.trim().is_empty()
        || script.contains("no test specified")
        || short_flag
        || script.split_whitespace().any(watches))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Listed<'a>(&'a [(&'a str, &'a str)]);

    impl Files for Listed<'_> {
        fn names(&self, folder: &str) -> Vec<String> {
            self.0
                .iter()
                .filter_map(|(path, _)| Some(path.strip_prefix(folder)?.split('/').next()?.to_owned()))
                .collect()
        }

        fn read(&self, path: &str) -> String {
            self.0.iter().find(|(name, _)| *name == path).unwrap().1.to_owned()
        }
    }

    fn commands(files: &[(&str, &str)], folder: &str) -> Vec<String> {
        detect(&Listed(files), folder).gates.into_iter().map(|gate| gate.command).collect()
    }

    #[test]
    fn each_toolchain_gives_its_gates() {
        let scripts = r#"{"scripts": {"test": "vitest run", "lint": "eslint ."}}"#;
        assert_eq!(
            commands(&[("Cargo.toml", "[workspace]"), ("Makefile", "test:\nlint:")], ""),
            ["cargo test --workspace"]
        );
        assert_eq!(commands(&[("package.json", scripts), ("bun.lock", "")], ""), ["bun run lint", "bun run test"]);
        assert_eq!(
            commands(&[("pyproject.toml", "pytest"), ("uv.lock", "")], ""),
            ["uv run --no-sync python -m pytest"]
        );
        assert_eq!(commands(&[("pyproject.toml", "[tool.poetry]\npytest")], ""), ["poetry run python -m pytest"]);
        assert_eq!(commands(&[("requirements.txt", "")], ""), ["python -m pytest"]);
        assert_eq!(commands(&[("go.mod", "")], ""), ["go vet ./...", "go build ./...", "go test ./..."]);
        assert_eq!(commands(&[("A.csproj", ""), ("A.sln", "")], ""), ["dotnet build ./A.sln", "dotnet test ./A.sln"]);
        assert_eq!(commands(&[("Gemfile", ""), ("spec/a_spec.rb", "")], ""), ["bundle exec rspec"]);
        assert_eq!(commands(&[("pom.xml", ""), ("mvnw", "")], ""), ["./mvnw -B test"]);
        assert_eq!(commands(&[("build.gradle.kts", "")], ""), ["gradle --no-daemon test"]);
        assert_eq!(commands(&[("Makefile", "lint := x\nall check: a\n")], ""), ["make check"]);
    }

    #[test]
    fn a_workspace_is_set_up_where_its_lock_file_is() {
        let stack = detect(&Listed(&[("package-lock.json", ""), ("apps/till/package.json", "{}")]), "apps/till/");
        assert_eq!(stack.setup.unwrap(), "npm ci");
    }

    #[test]
    fn placeholders_and_watchers_are_not_gates() {
        for script in [r#"echo \"Error: no test specified\" && exit 1"#, "jest --watchAll", "vitest --watch"] {
            assert!(commands(&[("package.json", &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#))], "").is_empty());
        }
    }

    #[test]
    fn the_manifest_nearest_the_plan_counts() {
        let files = [
            ("pnpm-lock.yaml", ""),
            ("package.json", "{}"),
            ("my app/package.json", r#"{"scripts": {"test": "jest"}}"#),
        ];
        assert_eq!(commands(&files, "my app/docs/"), ["cd './my app' && pnpm run test"]);
    }
}
