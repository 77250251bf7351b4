use clap::Subcommand;
use ralph_core::text;
use ralph_runner::{Error, Project, Result, disk, system};

macro_rules! skills {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../assets/skills/", $name, ".md")))),*] };
}
const SKILLS: [(&str, &str); 4] = skills!("ralph", "ralph-prd", "ralph-convert", "ralph-setup");
/// Where Claude Code and Codex look.
const FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];
/// Ends each skill, with the hash of what is before it, so that an edited one can be told from an old one.
const SEAL: &str = "\n<!-- Written by `ralph skill install`, which leaves it alone once it is edited. ";

#[derive(Debug, Subcommand)]
pub enum Skill {
    /// Write skills for running ralph, writing a PRD, converting one and setting a project up
    Install {
        /// In your home folder, for every project
        #[arg(long)]
        user: bool,
    },
}

fn sealed(skill: &str) -> String {
    format!("{skill}{SEAL}{} -->\n", &text::digest(skill)[..8])
}

impl Skill {
    pub fn run(self, project: Project) -> Result<u8> {
        let Self::Install { user } = self;
        let root = if user {
            system::home().ok_or_else(|| Error::refused("there is no home folder", "set HOME"))?
        } else {
            project.root.clone()
        };
        for (folder, (name, skill)) in FOLDERS.into_iter().flat_map(|folder| SKILLS.map(|skill| (folder, skill))) {
            let path = root.join(folder).join(name).join("SKILL.md");
            let old = disk::read(&path)?.map(|old| text::with_unix_endings(&text::lossy(&old)));
            if old.is_none_or(|old| old.split_once(SEAL).is_some_and(|(before, _)| sealed(before) == old)) {
                disk::replace(&path, sealed(&text::with_unix_endings(skill)))?;
                say!("Wrote {}", project.name_of(&path));
            } else {
                say!("Kept {}, which is yours", project.name_of(&path));
            }
        }
        crate::output::next("say \"run ralph\" in Claude Code or Codex");
        Ok(0)
    }
}
