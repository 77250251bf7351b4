use super::*;
use crate::stack::Files;

struct Project;

const FILES: [(&str, &str); 3] = [
    ("check.sh", "set -e\ngrep -q ok src/app.py\nif ! bash \"$ROOT/ci/inner.sh\"; then exit 1; fi\n"),
    ("ci/inner.sh", "python3 -u tools/run.py\n"),
    ("package.json", r#"{"scripts": {"test": "node harness.js", "start": "node server.js"}}"#),
];

impl Files for Project {
    fn names(&self, folder: &str) -> Vec<String> {
        FILES.iter().filter_map(|(path, _)| Some(path.strip_prefix(folder)?.to_owned())).collect()
    }

    fn read(&self, path: &str) -> String {
        FILES.iter().find(|(name, _)| *name == path).map_or("", |(_, text)| text).to_owned()
    }
}

fn change(path: &str, old: Option<&str>, new: &str) -> Change {
    Change { path: path.to_owned(), old: old.map(str::to_owned), new: Some(new.to_owned()) }
}

fn weakens(path: &str, old: &str, new: &str) -> bool {
    let gates = ["sh check.sh", "npm test"].map(|command| Gate::unnamed(command, Origin::Config));
    change(path, Some(old), new).weakens(&Definitions::of(&gates, &Project, "")).is_some()
}

const RUST: &str = "fn one() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n        assert_eq!(one(), 1);\n    }\n}\n";
const PYTHON: &str = "import app\n\ndef test_a():\n    assert app.one() == 1\n";

#[test]
fn a_test_is_a_new_function_or_a_source_file_named_like_one() {
    assert!(change("tests/test_a.sh", None, "test -e a").adds_test());
    assert!(change("src/lib.rs", Some(""), RUST).adds_test());
    assert!(change("a.test.ts", Some("it('a', f)\n"), "it('a', f)\n  test(\"b\", f)\n").adds_test());
    assert!(!change("tests/test_a.py", None, " \n").adds_test());
    assert!(!change("test_plan.md", None, "We will test it").adds_test());
    assert!(!change("tests/helper.py", None, "x = 1").adds_test());
    assert!(!change("src/db.py", None, "def test_connection():\n    pass").adds_test());
    assert!(!change("src/lib.rs", Some(RUST), &RUST.replace("    1\n", "    2 - 1\n")).adds_test());
}

#[test]
fn more_tests_and_other_code_weaken_nothing() {
    let one_more = "    #[test]\n    fn b() {\n        return;\n    }\n\n    #[test]\n    fn a";
    assert!(!weakens(
        "src/lib.rs",
        RUST,
        &RUST.replace("    1\n", "    return 1;\n").replace("    #[test]\n    fn a", one_more)
    ));
    assert!(!weakens("tests/test_a.py", PYTHON, &format!("import os\n{PYTHON}\ndef test_b():\n    assert os\n")));
    assert!(!weakens(
        "tests/test_a.py",
        PYTHON,
        &PYTHON.replace("def test_a", "def helper():\n    return 1\n\ndef test_a")
    ));
    assert!(!weakens("src/app.py", "a", "b") && !weakens("server.js", "a", "b"));
    assert!(!weakens(
        "package.json",
        r#"{"scripts": {"test": "x"}}"#,
        r#"{"scripts": {"test": "x"}, "dependencies": {"a": "1"}}"#
    ));
    assert!(!weakens("Cargo.toml", "[package]\n", "[package]\n[dependencies]\nitoa = \"1\"\n"));
}

#[test]
fn a_changed_skipped_or_disarmed_test_is_weakened() {
    assert!(weakens("src/lib.rs", RUST, &RUST.replace("one(), 1", "1, 1")));
    assert!(weakens("src/lib.rs", RUST, &RUST.replace("    fn a", "    #[ignore]\n    fn a")));
    assert!(weakens("src/lib.rs", "#[cfg(test)]\nmod tests;\nfn a() {}\n", "fn a() {}\n"));
    assert!(weakens("tests/test_a.py", PYTHON, &PYTHON.replace("    assert", "    return\n    assert")));
    assert!(weakens("tests/test_a.py", PYTHON, &PYTHON.replace("def ", "@pytest.mark.skip\ndef ")));
    assert!(weakens("tests/test_a.sh", "test -e a\n", "exit 0\ntest -e a\n"));
    assert!(weakens("spec/fixtures/total.txt", "42\n", "41\n"));
    assert!(weakens("a.test.js", "", "it.only('a', f)"));
}

#[test]
fn what_a_gate_executes_is_its_definition() {
    for path in
        ["check.sh", "ci/inner.sh", "tools/run.py", "harness.js", "sub/Makefile", "conftest.py", ".cargo/config.toml"]
    {
        assert!(weakens(path, "a", "b"), "{path}");
    }
    assert!(weakens("package.json", r#"{"scripts": {"test": "jest"}}"#, r#"{"scripts": {"test": "true"}}"#));
    assert!(weakens(
        "pyproject.toml",
        "[project]\n",
        "[project]\n[tool.pytest.ini_options]\naddopts = \"-k nothing\"\n"
    ));
    assert!(weakens("Cargo.toml", "[lib]\n", "[lib]\ntest = false\n"));
}

#[test]
fn markers_are_found_but_underlines_are_not() {
    assert!(change("a", None, "<<<<<<< ours\n").adds_conflict_markers(false));
    assert!(!change("a.rst", None, "Title\n=======\n").adds_conflict_markers(false));
    assert!(change("a", Some("x\n"), "x\n=======\ny\n").adds_conflict_markers(true));
}
