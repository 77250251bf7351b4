//! `PROJECT_SPEC.md`. ralph writes only between its own marks.

use clap::Args;
use ralph_core::document::Kind;
use ralph_core::prompt::SPEC;
use ralph_core::stack::{self, Files, Stack};
use ralph_core::{gate, paths, text};
use ralph_runner::desk::Commission;
use ralph_runner::{DiskFiles, Error, Project, Result, disk};

use super::documents;
use crate::flags::AgentFlags;

const TEST_TOOLS: &str = "vitest jest mocha ava playwright cypress testing-library supertest pytest hypothesis tox proptest insta rstest criterion testify ginkgo rspec minitest junit mockito";

#[derive(Debug, Args)]
pub struct Analyze {
    /// Also have an agent describe the code's patterns
    #[arg(long)]
    deep: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Analyze {
    pub fn run(self, mut project: Project) -> Result<u8> {
        let mut patterns = None;
        if self.deep {
            let check = |text: &str| {
                Vec::from_iter(
                    (text.trim().is_empty() || text.len() > 16_000)
                        .then(|| "It must hold between one line and 16 KB.".to_owned()),
                )
            };
            match documents::write(&mut project, &self.agent, Commission::new(Kind::Patterns, "PATTERNS.md", check))? {
                Ok(written) => patterns = Some(written),
                Err(code) => return Ok(code),
            }
        }
        let path = project.root.join(SPEC);
        let bytes = disk::read_input(&path)?.unwrap_or_default();
        let (old, encoding) = text::decode(&bytes).map_err(|fault| Error::input(SPEC, &bytes, fault))?;
        let spec = refreshed(&project, &old)?;
        let spec = patterns.map_or(spec.clone(), |patterns| {
            with_part(&spec, "patterns", &format!("## Patterns\n\n{}\n", patterns.trim()))
        });
        disk::replace(&path, encoding.encode(&spec))?;
        say!("Wrote {SPEC}; what you have written in it is kept.");
        Ok(0)
    }
}

pub fn stack(project: &Project) -> Stack {
    stack::detect(&DiskFiles(&project.root), paths::folder(&project.name_of(&project.folder.join(SPEC))))
}

pub fn refreshed(project: &Project, old: &str) -> Result<String> {
    let (stack, files, config) =
        (stack(project), DiskFiles(&project.root), project.config().map(|(config, _)| config).unwrap_or_default());
    let section = |title: &str, lines: Vec<String>| {
        format!(
            "## {title}\n\n{}\n",
            if lines.is_empty() {
                "None found.\n".to_owned()
            } else {
                lines.iter().map(|line| format!("- {line}\n")).collect()
            }
        )
    };
    let gates = gate::choose(&config, &[], None, || Ok::<_, Error>(stack.gates.clone()))?;
    let setup = config
        .commands
        .get("setup")
        .or(stack.setup.as_deref().filter(|setup| setup.len() < 100))
        .map(|setup| ("setup", setup));
    let commands = setup
        .into_iter()
        .chain(gates.iter().map(|gate| (&*gate.name, &*gate.command)))
        .map(|(name, command)| format!("{name}: `{}`", text::one_line(command)));
    let declared: String = files
        .names(&stack.folder)
        .iter()
        .filter(|name| stack::is_manifest(name) && !paths::is_lock_file(name))
        .map(|name| files.read(&format!("{}{name}", stack.folder)))
        .chain(gates.iter().map(|gate| format!(" {} ", gate.command)))
        .collect();
    let words: Vec<_> = declared.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
    let mut tools: Vec<_> = TEST_TOOLS.split(' ').filter(|tool| words.contains(tool)).map(str::to_owned).collect();
    tools.extend(
        ["cargo test", "go test", "node --test", "dotnet test"]
            .into_iter()
            .filter(|own| declared.contains(own))
            .map(str::to_owned),
    );
    let found = [
        section("Stack", stack.toolchains.clone()),
        section("Layout", layout(project)),
        section("Commands", commands.collect()),
        section("Test tools", tools),
    ]
    .concat();
    let fresh =
        "# Project spec\n\nAgents are pointed to this page. Add what they should know; `ralph analyze` keeps it.\n";
    Ok(with_part(if old.trim().is_empty() { fresh } else { old }, "facts", &found))
}

fn layout(project: &Project) -> Vec<String> {
    let is_left_out = |folder: &str| paths::is_cache(folder) || paths::name(folder).starts_with(['.', '_']);
    let mut folders = std::collections::BTreeMap::<_, usize>::new();
    for path in disk::files_under(&project.root, &is_left_out).into_iter().filter(|path| !path.ends_with('/')) {
        paths::ancestors(&path).take(2).for_each(|folder| *folders.entry(folder.to_owned()).or_default() += 1);
    }
    let is_crowded = folders.len() > 40;
    let shown = folders.iter().filter(|(folder, _)| !is_crowded || paths::folder(folder).is_empty()).take(40);
    shown.map(|(folder, files)| format!("`{}`: {}", text::one_line(folder), text::count(*files, "file"))).collect()
}

/// `spec` with ralph's part of that name replaced, or added. The opening mark has a short hash of each line that ralph wrote, and
/// any other line stays, at the end of its section.
fn with_part(spec: &str, name: &str, part: &str) -> String {
    let (start, end, newline) =
        (format!("<!-- ralph:{name}"), format!("<!-- /ralph:{name} -->"), text::line_ending(spec));
    let old = spec.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(&end)?)));
    let (known, old_lines) = old.and_then(|(_, (inside, _))| inside.split_once("-->")).unwrap_or_default();
    let seal = |line: &str| text::digest(line.trim())[..4].to_owned();
    let mut sections: Vec<_> = part
        .trim()
        .split("\n\n## ")
        .map(|section| (format!("## {}", section.trim_start_matches("## ")), String::new()))
        .collect();
    let mut at = 0;
    for (_, line) in text::lines(old_lines) {
        at = sections.iter().position(|(section, _)| section.lines().next() == Some(line)).unwrap_or(at);
        if line.trim().is_empty() || !known.contains(&seal(line)) {
            sections[at].1 += &format!("{line}\n");
        }
    }
    let seals: Vec<_> = part.lines().filter(|line| !line.trim().is_empty()).map(seal).collect();
    let lines: String = sections
        .iter()
        .map(|(ours, users)| format!("{ours}\n\n{}", users.trim_matches('\n')).trim_end().to_owned() + "\n\n")
        .collect();
    let marked = format!("{start} {} -->\n\n{lines}{end}", seals.join(" ")).replace('\n', newline);
    old.map_or_else(
        || format!("{}{newline}{newline}{marked}{newline}", spec.trim_end()),
        |(before, (_, after))| format!("{before}{marked}{after}"),
    )
}
