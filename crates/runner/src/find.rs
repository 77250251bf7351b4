//! Which file is the plan.

use std::path::{Path, PathBuf};

use ralph_core::plan::Plan;
use ralph_core::text;

use crate::disk;
use crate::error::{Error, Result};
use crate::journal::RunFolder;
use crate::project::Project;
use crate::target::PROJECTS;

/// The first of these that is there is the plan.
const FIRST: &[&str] = &["prd.json", "PRD.md", "tasks.yaml", "tasks.yml", "IMPLEMENTATION_PLAN.md"];
/// Where other tools keep theirs. `*` is any part of one name.
const USUAL: &[&str] = &[
    "ralph/prd.json",
    ".ralph/prd.json",
    "scripts/ralph/prd.json",
    "plans/prd.json",
    "tasks/prd.json",
    ".agents/tasks/prd*.json",
    ".taskmaster/tasks/tasks.json",
    "tasks/tasks.json",
    "tasks.json",
    "feature_list.json",
    "*fix_plan.md",
    ".ralph/*fix_plan.md",
    ".ralph/IMPLEMENTATION_PLAN.md",
    "PLAN.md",
    "TODO.md",
    "TASKS.md",
    "ralph/projects/*/plan.md",
    "specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    "openspec/changes/*/tasks.md",
    "docs/plans/*.md",
    "tasks/prd-*.md",
];

pub struct Found {
    pub path: PathBuf,
    /// Other files that could have been meant.
    pub others: Vec<String>,
}

/// `named` is a file or a project's name.
pub fn find(project: &Project, named: Option<&str>) -> Result<Found> {
    let of_runs =
        || project.repo.iter().flat_map(|repo| RunFolder::all(repo)).map(|(_, start)| project.root.join(start.plan));
    let Some(named) = named else {
        let found = [&project.folder, &project.root]
            .into_iter()
            .find_map(|folder| search(project, folder, of_runs).transpose())
            .transpose()?;
        // After a switch of branches the plan may be only on the run's branch.
        return found.or_else(|| of_runs().next().map(|path| Found { path, others: Vec::new() })).ok_or_else(|| {
            Error::refused(
                format!("there is no plan here: ralph looked for {} and in other usual places", FIRST.join(", ")),
                "name one with `ralph run PLAN`, start one with `ralph init --plan json` or `ralph prd \"idea\"`, or run one task with `ralph run --task \"…\"`",
            )
        });
    };
    let meant = [
        project.folder.join(named),
        project.folder.join(named).join("plan.md"),
        project.root.join(PROJECTS).join(named).join("plan.md"),
    ]
    .map(|path| disk::resolve(&path));
    let path =
        meant.iter().find(|path| path.is_file()).cloned().or_else(|| of_runs().find(|path| meant.contains(path)));
    path.map(|path| Found { path, others: Vec::new() }).ok_or_else(|| {
        let known = [disk::names(&project.folder), disk::names(&project.root.join(PROJECTS))].concat();
        let help = match text::closest(named, known.iter().map(String::as_str)) {
            _ if meant[2].with_file_name("design.md").exists() => format!("write it with `ralph plan {named}`"),
            Some(close) if close != named => format!("did you mean `{close}`?"),
            _ => format!("PLAN is a file, or the name of a project under {PROJECTS}/"),
        };
        Error::refused(format!("there is no plan at {named}"), help)
    })
}

fn search<I: Iterator<Item = PathBuf>>(
    project: &Project,
    folder: &Path,
    of_runs: impl Fn() -> I,
) -> Result<Option<Found>> {
    let all = |patterns: &[&str]| patterns.iter().flat_map(|pattern| matching(folder, pattern)).collect::<Vec<_>>();
    let read = |path: &PathBuf| Plan::parse(&project.name_of(path), &disk::read_input(path).ok()??).ok();
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (mut first, mut usual) = (all(FIRST), all(USUAL));
    let every = [&first[..], &usual[..]].concat();
    let has_json = every.iter().any(|path| name(path) == "prd.json");
    // A PRD in Markdown beside a prd.json is what that was made from, and is never ticked. Other Markdown may be mere prose.
    let is_meant = |path: &PathBuf| {
        !name(path).ends_with(".md") || !(has_json && name(path).starts_with("prd")) && read(path).is_some()
    };
    let choose = |path: &PathBuf| Found {
        path: disk::resolve(path),
        others: every.iter().filter(|other| *other != path).map(|other| project.name_of(other)).collect(),
    };
    let broken = first.first().cloned();
    first.retain(is_meant);
    if let Some(path) = first.first() {
        return Ok(Some(choose(path)));
    }
    usual.retain(is_meant);
    let open: Vec<_> = usual.iter().filter(|path| read(path).is_none_or(|plan| !plan.is_complete())).collect();
    match open[..] {
        [] => Ok(usual.first().or(broken.as_ref()).or(every.first()).map(choose)),
        [only] => Ok(Some(choose(only))),
        _ => of_runs().next().filter(|latest| open.contains(&latest)).as_ref().map(choose).map(Some).ok_or_else(|| {
            let names: Vec<_> = open.iter().map(|path| project.name_of(path)).collect();
            Error::refused(
                format!("several plans could be meant: {}", text::list(&names)),
                format!("name one, as in `ralph run {}`", names[0]),
            )
        }),
    }
}

/// The files that `pattern` matches, in any letter case.
fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |found: Vec<PathBuf>, part: &str| {
        let part = part.to_lowercase();
        let fits = |name: &String| {
            part.split_once('*').map_or(name.to_lowercase() == part, |(start, end)| {
                name.to_lowercase().starts_with(start) && name.to_lowercase().ends_with(end)
            })
        };
        found
            .iter()
            .flat_map(|folder| disk::names(folder).into_iter().filter(fits).map(move |name| folder.join(name)))
            .collect()
    };
    pattern.split('/').fold(vec![folder.to_owned()], step).into_iter().filter(|path| path.is_file()).collect()
}
