//! What a path in a repository is, going by its name. Paths are relative to the root, with `/` between their parts.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Folders that hold only what a package manager or tool put there.
pub const DEPENDENCY_FOLDERS: &[&str] = &[
    "node_modules",
    ".venv",
    "venv",
    ".pnpm-store",
    ".tox",
    ".nox",
    ".gradle",
    ".bundle",
    "bower_components",
    ".mypy_cache",
    ".ruff_cache",
    ".pytest_cache",
    ".terraform",
];

/// Folders that hold build output when git ignores them, though some projects keep source under the same names.
const BUILD_FOLDERS: &[&str] = &[
    "target",
    "build",
    "_build",
    "dist",
    "obj",
    "vendor",
    "deps",
    ".yarn",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".cache",
    ".parcel-cache",
    ".dart_tool",
    ".build",
    "Pods",
];

/// The `.gitignore` of a repository that ralph has to create.
pub fn first_gitignore() -> String {
    let folders: String = DEPENDENCY_FOLDERS.iter().map(|folder| format!("{folder}/\n")).collect();
    format!(
        "# Dependencies and build output\n{folders}__pycache__/\ntarget/\nobj/\n.next/\nvendor/bundle/\n.DS_Store\n\n\
         # Secrets\n.env\n.env.*\n*.env\n.envrc\n!.env.example\n!.env.sample\n!.env.template\n*.pem\n*.key\n*.p12\n*.pfx\n*.jks\n*.keystore\n\
         id_rsa\nid_dsa\nid_ecdsa\nid_ed25519\n.npmrc\n.pypirc\n.netrc\n.aws/\n.ssh/\ncredentials.json\nsecrets.json\nsecrets.yaml\nsecrets.yml\n\
         service-account*.json\n*.tfstate\n*.tfvars\n"
    )
}

pub fn name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// The folder that holds `path`, with its trailing slash; empty at the root.
pub fn folder(path: &str) -> &str {
    &path[..path.trim_end_matches('/').rfind('/').map_or(0, |at| at + 1)]
}

/// The folders above `path` from the top down, each with its trailing slash, the root left out.
pub fn ancestors(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

/// Whether an untracked folder of this name is a cache that a slot keeps warm.
pub fn is_cache(folder: &str) -> bool {
    let name = name(folder);
    DEPENDENCY_FOLDERS.contains(&name) || BUILD_FOLDERS.contains(&name) || name.ends_with(".egg-info")
}

pub fn is_build_folder(folder: &str) -> bool {
    folder.ends_with('/') && BUILD_FOLDERS.contains(&name(folder))
}

/// Whether a folder holds packages that set-up installs, rather than a tool's cache.
pub fn holds_packages(folder: &str) -> bool {
    folder.ends_with('/') && ["node_modules", ".venv", "venv", "bower_components", "vendor"].contains(&name(folder))
}

pub fn is_lock_file(path: &str) -> bool {
    [".lock", ".lockb", "-lock.json", "-lock.yaml", ".lock.json", "go.sum"].iter().any(|end| path.ends_with(end))
}

/// Whether a file that a gate has left is likely to be a report or a build's output, and so to differ each time.
pub fn looks_generated(path: &str) -> bool {
    let ends = [
        "xml",
        "log",
        "out",
        "html",
        "json",
        "info",
        "lcov",
        "cov",
        "coverage",
        "db",
        "sqlite",
        "sqlite3",
        "tsbuildinfo",
        "eslintcache",
        "profraw",
        "o",
        "class",
    ];
    is_lock_file(path)
        || ancestors(path).any(is_cache)
        || name(path).rsplit_once('.').is_none_or(|(_, end)| ends.contains(&end))
}

/// Whether an ignored file holds variables that a slot should have.
pub fn is_dev_env_file(path: &str) -> bool {
    let name = name(path).to_lowercase();
    name.starts_with(".env") && !name.contains("prod") && !name.contains("staging")
}

/// The path of an adversary's test without the words that set it apart, unless the task is about those.
pub fn ordinary_path(path: &str, task: &str) -> String {
    let marks = regex!(r"(?i)(^|/)(red|adversary|adversarial)[_./-]|[_.-](red|adversary|adversarial)([_./-])");
    if regex!(r"(?i)\b(red|adversar)").is_match(task) {
        path.to_owned()
    } else {
        marks.replace_all(path, "$1$4").into_owned()
    }
}

/// The words of `text` that look like paths of files.
pub fn named_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !(c.is_alphanumeric() || "._-/@+".contains(c)));
    words.map(|word| word.trim_end_matches('.').trim_start_matches('@').trim_start_matches("./")).filter(|word| {
        let has_extension =
            word.rsplit_once('.').is_some_and(|(_, end)| end.len() <= 10 && end.starts_with(char::is_alphabetic));
        has_extension && word.len() > 3 && !word.starts_with('/') && !word.contains("..")
    })
}

/// Patterns in gitignore syntax.
#[derive(Debug, Clone)]
pub struct Matcher(Gitignore);

impl Matcher {
    pub fn check(line: &str) -> Result<(), String> {
        GitignoreBuilder::new("").add_line(None, line).map(drop).map_err(|error| error.to_string())
    }

    /// Lines that are not patterns match nothing, as in git.
    pub fn new<'a>(lines: impl IntoIterator<Item = &'a str>) -> Self {
        let mut builder = GitignoreBuilder::new("");
        for line in lines {
            builder.add_line(None, line).ok();
        }
        Self(builder.build().unwrap_or_else(|_| Gitignore::empty()))
    }

    /// As in git, nothing under a matched folder can be let out again.
    pub fn matches(&self, path: &str) -> bool {
        let mut folders = ancestors(path).map(|folder| self.0.matched(folder.trim_end_matches('/'), true));
        folders.any(|found| found.is_ignore()) || !path.ends_with('/') && self.0.matched(path, false).is_ignore()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_git() {
        let matcher = Matcher::new(["db/", "*.lock", "!mine.lock", "!db/free.sql", "/top.txt"]);
        assert!(
            ["db/a/1.sql", "x/db/free.sql", "db/free.sql", "a/b.lock", "top.txt"]
                .iter()
                .all(|path| matcher.matches(path))
        );
        assert!(!["db", "mine.lock", "a/top.txt"].iter().any(|path| matcher.matches(path)));
    }

    #[test]
    fn an_adversarys_file_gets_an_ordinary_name() {
        let paths = ["tests/red/test_red_till.py", "src/till.red.test.js", "tests/test_tired.py"]
            .map(|path| ordinary_path(path, "Add a till"));
        assert_eq!(paths, ["tests/test_till.py", "src/till.test.js", "tests/test_tired.py"]);
    }

    #[test]
    fn paths_are_found_in_prose() {
        let named: Vec<_> =
            named_in("Edit `src/a.rs` and ./b.py, e.g. as in @docs/x.md. Not ../c.rs, /etc/d.conf or v1.2.").collect();
        assert_eq!(named, ["src/a.rs", "b.py", "docs/x.md"]);
    }
}
