//! Finding tests in source code of any language, by the look of its lines.

use crate::paths;

const SOURCE: &str = "rs py js jsx mjs cjs ts tsx mts cts go java kt kts scala groovy cs fs vb rb php swift c cc cpp cxx h hpp \
                      m mm sh bash bats zsh ps1 pl t lua ex exs erl hs ml clj dart r jl zig nim sql feature vue svelte";

fn extension(path: &str) -> &str {
    paths::name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub(super) fn is_source(path: &str) -> bool {
    SOURCE.split(' ').any(|known| known.eq_ignore_ascii_case(extension(path)))
}

pub(super) fn is_in_test_folder(path: &str) -> bool {
    let folders = ["test", "tests", "spec", "__tests__", "__snapshots__", "__mocks__", "testdata", "e2e"];
    paths::folder(path)
        .split('/')
        .any(|folder| folders.iter().any(|known| known.eq_ignore_ascii_case(folder)) || folder.ends_with(".Tests"))
}

pub(super) fn is_named_like_a_test(path: &str) -> bool {
    let name = paths::name(path);
    name.starts_with("test_") || ["_test.", ".test.", "_spec.", ".spec."].iter().any(|part| name.contains(part))
}

/// Whether `line` is the first of a test function.
pub(super) fn starts_test(path: &str, line: &str) -> bool {
    let line = line.trim_start();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    let named = |words: &[&str]| {
        let mut arguments = words.iter().filter_map(|word| line.strip_prefix(word));
        arguments
            .any(|rest| rest.starts_with(".each") || rest.trim_start_matches([' ', '(']).starts_with(['"', '\'', '`']))
    };
    // Most runners look only in files of the right name or folder.
    let is_collected =
        || is_in_test_folder(path) || is_named_like_a_test(path) || paths::name(path).starts_with("test");
    match extension(path) {
        "rs" => starts(&["#[test]", "#[rstest", "#[test_case"]) || line.starts_with("#[") && line.contains("::test"),
        "py" => starts(&["def test", "async def test"]) && is_collected(),
        "go" => starts(&["func Test", "func Fuzz"]) && path.ends_with("_test.go"),
        "java" | "kt" | "scala" | "groovy" | "swift" => starts(&["@Test", "@ParameterizedTest", "func test"]),
        "cs" | "fs" | "vb" => starts(&["[Fact", "[Theory", "[Test]", "[TestCase", "[TestMethod", "[<Fact", "[<Test"]),
        "c" | "cc" | "cpp" | "cxx" => starts(&["TEST(", "TEST_F(", "TEST_P(", "TEST_CASE("]),
        "zig" => named(&["test"]),
        _ => {
            (named(&["it", "test", "@test", "Deno.test"])
                || starts(&["def test_", "test_", "function test", "public function test"]))
                && is_collected()
        }
    }
}

/// Whether `line` turns a test off, or all tests but one.
pub(super) fn skips(line: &str, in_test_file: bool) -> bool {
    const ANYWHERE: &[&str] = &[
        "#[ignore",
        ", ignore)]",
        ", ignore =",
        "#[cfg(any())]",
        "#[cfg(false)]",
        "#![cfg(",
        "mark.skip",
        "mark.xfail",
        "pytest.skip",
        "pytest.xfail",
        "importorskip",
        "unittest.skip",
        "expectedFailure",
        "skipTest(",
        "SkipTest",
        "t.Skip",
        "@Disabled",
        "@Ignore",
        "[Ignore",
        "XCTSkip",
        "GTEST_SKIP",
        "markTestSkipped",
        "it.skip",
        "test.skip",
        "describe.skip",
        "it.only",
        "test.only",
        "describe.only",
        "it.todo",
        "test.todo",
        "test.fixme",
        "__test__ = False",
    ];
    const IN_TESTS: &[&str] = &[
        ".skip(",
        ".only(",
        ".skipIf",
        "skip: ",
        "todo: true",
        "Skip =",
        "Skip=",
        "go:build",
        "@skip",
        "DISABLED_",
        ":skip",
        "#[should_panic",
    ];
    const STARTS: &[&str] = &["xit", "xtest", "xdescribe", "xcontext", "fit", "fdescribe", "skip", "pending"];
    let line = line.trim();
    let starts = |word: &&str| {
        line.strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with(['(', '"', '\'']))
    };
    ANYWHERE.iter().any(|mark| line.contains(mark))
        || in_test_file && (IN_TESTS.iter().any(|mark| line.contains(mark)) || STARTS.iter().any(starts))
}

/// Whether every line of the tests in `old` is still in `new`, with nothing put into a test or in front of it that
/// could stop it from failing.
pub(super) fn tests_survive(path: &str, old: &str, new: &str, is_test_file: bool) -> bool {
    let old: Vec<_> = old.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let tested = match old.iter().position(|line| opens_test_code(path, line)) {
        _ if is_test_file => old,
        Some(_) if is_source(path) => test_blocks(path, &old),
        _ => return true,
    };
    let mut new = new.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let mut previous = "";
    tested.into_iter().all(|wanted| {
        let mut inserted = Vec::new();
        let found = new.by_ref().inspect(|line| inserted.push(*line)).any(|line| line == wanted);
        inserted.pop();
        let starts_block = !is_test_file && opens_test_code(path, wanted) && indent(wanted) <= indent(previous);
        let is_new_test = inserted.iter().any(|line| starts_test(path, line) && indent(line) <= indent(wanted));
        let ends_block = inserted.iter().any(|line| indent(line) < indent(wanted));
        let disarms = inserted.iter().any(|line| leaves_early(line, indent(wanted))) && !is_new_test && !starts_block
            || ends_block && starts_test(path, previous) && !is_new_test;
        previous = wanted;
        found && !disarms
    })
}

fn opens_test_code(path: &str, line: &str) -> bool {
    starts_test(path, line) || line.trim_start().starts_with("#[cfg(test)]")
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether `line`, put in front of code at `depth`, keeps that code from running.
fn leaves_early(line: &str, depth: usize) -> bool {
    let content = line.trim_start();
    let leaves = ["return", "exit", "sys.exit", "os._exit", "process.exit", "std::process::exit", "os.Exit"]
        .iter()
        .any(|word| {
            content.strip_prefix(word).is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        });
    let comments_out = ["/*", "\"\"\"", "'''", "=begin"].contains(&content);
    (leaves || comments_out) && indent(line) <= depth
}

/// The lines of the test items in a file that also holds other code. An item ends where the indent comes back.
fn test_blocks<'a>(path: &str, lines: &[&'a str]) -> Vec<&'a str> {
    let (mut blocks, mut open) = (Vec::new(), None);
    for &line in lines {
        open = open.or(opens_test_code(path, line).then(|| indent(line)));
        if let Some(depth) = open {
            blocks.push(line);
            if indent(line) <= depth && line.ends_with(['}', ';']) {
                open = None;
            }
        }
    }
    blocks
}
