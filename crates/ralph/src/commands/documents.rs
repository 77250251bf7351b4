//! What the commands that write a document share.

use std::path::{Path, PathBuf};

use ralph_core::document::{self, Kind};
use ralph_core::text;
use ralph_runner::desk::{self, Commission, Written};
use ralph_runner::{Error, PROJECTS, Project, Result, disk};
use serde::{Deserialize, Serialize};

use crate::flags::AgentFlags;
use crate::output::{self, quote, red};
use crate::view::View;

/// The document, or the exit code if there is none.
pub fn write(project: &mut Project, flags: &AgentFlags, commission: Commission) -> Result<Result<String, u8>> {
    write_with(View::Lines, project, flags, commission)
}

pub fn write_with(
    view: View,
    project: &mut Project,
    flags: &AgentFlags,
    commission: Commission,
) -> Result<Result<String, u8>> {
    let path = commission.path.clone();
    match view.show(|watcher| desk::write(project, &flags.settings(), flags.no_sandbox, commission, watcher)).0? {
        Written::Document(text) => Ok(Ok(text)),
        Written::Failed { ending, faults, draft } => {
            let why = ending.as_ref().map_or_else(
                || format!("it still had faults after three more tries\n{}", quote(&faults.join("\n"))),
                ToString::to_string,
            );
            complain!("{} {path} was not written: {why}", red("error:"));
            draft.into_iter().for_each(|draft| complain!("The last version is kept at {}", draft.display()));
            Ok(Err(ending.map_or(1, |ending| ending.exit_code())))
        }
    }
}

/// To break `work` into a plan in JSON.
pub fn tasks(path: &str, work: &str) -> Commission {
    let check = |text: &str| document::check_tasks("tasks.json", text).err().unwrap_or_default();
    Commission { given: vec![("The work", work.to_owned())], ..Commission::new(Kind::Tasks, path, check) }
}

pub fn read(path: &Path) -> Result<Option<String>> {
    Ok(disk::read_input(path)?.map(|bytes| text::lossy(&bytes).into_owned()))
}

pub fn require_free(project: &Project, path: &Path, help: &str) -> Result<()> {
    path.symlink_metadata().map_or(Ok(()), |_| {
        Err(Error::refused(format!("{} exists, and ralph overwrites nothing of yours", project.name_of(path)), help))
    })
}

/// The first of `a.md`, `a-2.md`, `a-3.md`… that is free.
pub fn free_name(path: &Path) -> PathBuf {
    let (stem, extension) = (
        path.file_stem().unwrap_or_default().to_string_lossy(),
        path.extension().unwrap_or_default().to_string_lossy(),
    );
    (2..)
        .map(|number| path.with_file_name(format!("{stem}-{number}.{extension}")))
        .find(|path| !path.exists())
        .expect("numbers do not run out")
}

/// Writes `text` over `before`. If a person has changed the file since, it goes beside that instead.
pub fn save(project: &Project, path: &Path, before: Option<&str>, text: &str) -> Result<String> {
    if read(path)?.as_deref() != before {
        let (beside, name) = (free_name(path), project.name_of(path));
        disk::replace(&beside, text)?;
        return Err(Error::refused(
            format!("{name} was edited while the agent worked, so it is left as it is"),
            format!("the agent's version is in {}", project.name_of(&beside)),
        ));
    }
    disk::replace(path, text)?;
    say!("{} {}", output::green("Wrote"), project.name_of(path));
    Ok(project.name_of(path))
}

/// A document of the project of that name, from the root.
pub fn of_project(name: &str, document: &str) -> Result<String> {
    if name.is_empty()
        || name.starts_with(['.', '-'])
        || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    {
        return Err(Error::refused(
            format!("`{name}` cannot be the name of a project"),
            "use letters, digits and dashes, such as dark-mode",
        ));
    }
    Ok(format!("{PROJECTS}/{name}/{document}"))
}

/// The start of a text that the agent can read whole at `path`.
pub fn excerpt(text: &str, path: &str, limit: usize) -> String {
    format!(
        "{}\n\n({} in {path}.)",
        text::head(text.trim_end(), limit),
        if text.len() > limit { "The rest is" } else { "This is also" }
    )
}

pub fn today() -> (&'static str, String) {
    ("Today's date", output::local_time(jiff::Timestamp::now(), "%F"))
}

/// What ralph last wrote to a document, to tell what a person has done to it since.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub text: String,
    pub idea: Option<String>,
    pub versions: u32,
}

impl Receipt {
    fn path(project: &Project, document: &str) -> Option<PathBuf> {
        Some(project.repo.as_ref()?.store().join("receipts").join(text::file_name(document)))
    }

    pub fn of(project: &Project, document: &str) -> Self {
        Self::path(project, document)
            .and_then(|path| serde_json::from_slice(&disk::read(&path).ok()??).ok())
            .unwrap_or_default()
    }

    pub fn keep(&self, project: &Project, document: &str) -> Result<()> {
        Self::path(project, document)
            .map_or(Ok(()), |path| disk::swap(&path, serde_json::to_vec(self).expect("a receipt is JSON")))
    }
}
