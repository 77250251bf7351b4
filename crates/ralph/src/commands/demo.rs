//! The real loop on a small real project. Only the agent is scripted.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use ralph_runner::git::{self, Git};
use ralph_runner::{At, Error, Project, Result, Source, disk, system};
use serde_json::json;

use crate::flags::RunFlags;
use crate::output::{bold, cyan};

macro_rules! asset {
    ($name:literal) => {
        include_str!(concat!("../../assets/demo/", $name))
    };
}

#[derive(Debug, Args)]
pub struct Demo {
    /// A new folder for the project [default: one in ralph's state folder]
    #[arg(value_name = "FOLDER")]
    place: Option<PathBuf>,
}

impl Demo {
    pub fn run(self, from: &Path) -> Result<u8> {
        git::require_version()?;
        let demos = system::state_folder()?.join("demos");
        let folder = self.place.map_or_else(
            || {
                (1..)
                    .map(|number| demos.join(format!("teashop-{number}")))
                    .find(|folder| !folder.exists())
                    .unwrap_or_default()
            },
            |place| from.join(place),
        );
        if !disk::names(&folder).is_empty() {
            return Err(Error::refused(format!("{} is not empty", folder.display()), "name a new folder"));
        }
        // On Windows, only git knows where its shell is.
        let test = if cfg!(windows) { "git -c \"alias.t=!sh test.sh\" t" } else { "sh test.sh" };
        let config = json!({"commands": {"test": test}, "settings": {"agent": "scripted"}, "agents": {"scripted": {"command": [std::env::current_exe().at("ralph")?, "demo-agent"]}}});
        let files = [
            ("prd.json", asset!("prd.json")),
            ("test.sh", asset!("test.sh")),
            ("till.sh", asset!("till.sh")),
            (".gitattributes", "* -text\n"),
            (".ralph/config.yaml", &format!("{config:#}\n")),
        ];
        files.iter().try_for_each(|(name, text)| disk::write(&folder.join(name), text))?;
        let set_up: [&[&str]; 7] = [
            &["init", "-q", "-b", "main"],
            &["config", "user.name", "ralph demo"],
            &["config", "user.email", "demo@localhost"],
            &["config", "commit.gpgSign", "false"],
            &["config", "core.hooksPath", ".git/hooks"],
            &["add", "-Af"],
            &["commit", "-qm", "Start the tea shop"],
        ];
        set_up.into_iter().try_for_each(|words| Git::new(&folder).args(words).run().map(drop))?;
        say!(
            "{}\nIt calls no model and costs nothing. The gates, the commits and the loop are real.\nWatch it claim the second task falsely.\n",
            bold("The agent in this demo is scripted.")
        );
        let code = super::run::step(&Project::open(&folder)?, &RunFlags::default().request(Source::Plan(None)))?;
        say!("\nThe project is in {}; try `git log` or `ralph report` there.\n", folder.display());
        say!(
            "{} install Claude Code or Codex and log in. Then, in your own project:",
            bold("To do the same with a real agent,")
        );
        say!(
            "  {}   one task\n  {}                            a plan that you have, such as prd.json or a checklist",
            cyan("ralph run --task \"Add a dark mode\""),
            cyan("ralph run")
        );
        Ok(code)
    }
}

/// The scripted agent, started by the loop as any other would be.
pub fn act() -> Result<u8> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let step = |doing: &str, path: &str, text: &str| {
        say!("{doing} {path}");
        std::thread::sleep(Duration::from_millis(350));
        disk::write(Path::new(path), text)
    };
    let till = |parts: &[&str]| [asset!("till.sh"), &parts.concat()].concat();
    let (total, right) = (asset!("total.sh"), asset!("discount.sh"));
    let notes =
        match (variable("RALPH_ROLE").as_str(), variable("RALPH_TASK_ID").as_str(), variable("RALPH_ATTEMPT").as_str())
        {
            ("verify", ..) => {
                let is_there = std::fs::read_to_string("README.md")
                    .is_ok_and(|readme| readme.contains("total") && readme.contains("discount"));
                say!(
                    "README.md {} both functions.\n<verdict>{}</verdict>",
                    if is_there { "shows" } else { "does not show" },
                    if is_there { "PASS" } else { "FAIL" }
                );
                return Ok(0);
            }
            ("implement", "US-001", _) => {
                step("Editing", "till.sh", &till(&[total]))?;
                step("Writing", "tests/test_total.sh", ". ./till.sh\nexpect 650 total 250 400\nexpect 0 total\n")?;
                "Prices are whole pennies, so shell arithmetic is exact."
            }
            ("implement", "US-002", "1") => {
                step("Editing", "till.sh", &till(&[total, &right.replace(" + 50", "")]))?;
                step(
                    "Writing",
                    "tests/test_discount.sh",
                    ". ./till.sh\nexpect 900 discount 1000 10\nexpect 896 discount 995 10\n",
                )?;
                say!("All tests pass!\n<promise>COMPLETE</promise>");
                return Ok(0);
            }
            ("implement", "US-002", _) => {
                step("Mending the rounding in", "till.sh", &till(&[total, right]))?;
                "Division in the shell rounds down; add 50 before dividing by 100."
            }
            ("implement", ..) => {
                step(
                    "Writing",
                    "README.md",
                    "# Tea shop\n\n    . ./till.sh\n    total 250 400     # 650\n    discount 995 10   # 896\n",
                )?;
                "The README's examples repeat the tests."
            }
            _ => {
                return Err(Error::refused(
                    "the scripted agent knows only the demo's tasks",
                    "choose a real one with --agent",
                ));
            }
        };
    say!("<notes>{notes}</notes>\n<promise>COMPLETE</promise>");
    Ok(0)
}
