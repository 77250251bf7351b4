use clap::Args;
use ralph_core::document::{self, Kind};
use ralph_core::plan::{Mark, Severity};
use ralph_core::run::Oid;
use ralph_core::{paths, text};
use ralph_runner::desk::Commission;
use ralph_runner::journal::RunFolder;
use ralph_runner::{Error, Project, Result, Sight, disk};

use super::documents::{self, Receipt};
use crate::flags::{AgentFlags, WhichPlan};
use crate::output::{self, red};
use crate::view::summary;

#[derive(Debug, Args)]
pub struct Review {
    #[command(flatten)]
    which: WhichPlan,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Review {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = Sight::reviewed(&project, self.which.plan.as_deref())?;
        let review = match write(&sight, &self.agent)? {
            Ok(review) => review,
            Err(code) => return Ok(code),
        };
        let is_clean = document::findings(&review).is_empty();
        output::next(format!(
            "ralph {} {}",
            if is_clean { "merge" } else { "address" },
            summary::plan_argument(&project, &sight.target.plan.name)
        ));
        Ok(u8::from(!document::open_critical(&review).is_empty()))
    }
}

/// The commits that hold the plan's work: from where its branch left the base, or once that is merged, from where its run began.
fn range(sight: &Sight) -> Result<(Oid, Oid)> {
    let repo = sight.project.repo()?;
    let tip = sight
        .tip
        .clone()
        .or(repo.head_commit()?)
        .ok_or_else(|| Error::refused("there is no commit to review", "run the plan first"))?;
    let base = sight
        .state
        .start
        .base
        .clone()
        .or_else(|| repo.default_branch())
        .map(|base| repo.branch(&base))
        .transpose()?
        .flatten();
    let began = RunFolder::all(repo)
        .into_iter()
        .find(|(run, _)| sight.run.as_ref().is_some_and(|ours| ours.name == run.name))
        .map(|(_, start)| start.tip);
    let fork =
        base.into_iter().chain(began).filter_map(|commit| repo.merge_base(&commit, &tip)).find(|fork| *fork != tip);
    let root = || repo.git().args(["rev-list", "-1", "--max-parents=0"]).arg(&tip).oid();
    Ok((fork.map_or_else(root, Ok)?, tip))
}

pub fn write(sight: &Sight, agent: &AgentFlags) -> Result<Result<String, u8>> {
    let (mut project, target, repo) = (sight.project.clone(), &sight.target, sight.project.repo()?);
    let ((from, tip), before, earlier) =
        (range(sight)?, documents::read(&target.review.path)?, sight.text(&target.review)?);
    let code = target.without_records(repo, &from, &tip)?;
    let changed: Vec<_> =
        repo.objects.diff(&from, &code)?.iter().map(|delta| format!("{} {}", delta.verb(), delta.path)).collect();
    let mut commission = Commission {
        commit: Some(tip.clone()),
        inherited: sight.state.settings().agent_alone(),
        ..Commission::new(
            Kind::Review,
            &format!("{}/{}/review.md", ralph_runner::PROJECTS, target.name),
            document::check_review,
        )
    };
    commission.given.extend([documents::today(), ("The commit range", format!("{}..{}", from.short(), tip.short()))]);
    let parts = [
        ("The design", paths::name(&target.design.name), sight.text(&target.design)?),
        ("The plan", paths::name(&target.plan.name), sight.state.plan.source().to_owned()),
        ("The notes", paths::name(&target.progress.name), sight.text(&target.progress)?),
        ("The earlier review: report again what is still wrong", "review.md", earlier.clone()),
        ("The changed files: read each one whole", "changed.txt", changed.join("\n")),
        ("The diff", "change.diff", repo.objects.patch(&from, &code)?),
    ];
    for (heading, name, text) in parts.into_iter().filter(|(.., text)| !text.trim().is_empty()) {
        let path = format!(".git/ralph-{name}");
        commission.given.push((heading, documents::excerpt(&text, &path, 12_000)));
        commission.files.push((path, text));
    }
    let review = match documents::write(&mut project, agent, commission)? {
        Ok(review) => review,
        failed => return Ok(failed),
    };
    // An earlier review that git does not have may hold a person's words.
    let committed = repo.objects.text(&format!("{tip}:{}", target.review.name))?;
    let receipt = Receipt::of(&project, &target.review.name);
    if let Some(before) = before.as_ref().filter(|before| {
        ![&committed, &receipt.text]
            .map(|known| text::with_unix_endings(known))
            .contains(&text::with_unix_endings(before))
    }) {
        let kept = documents::free_name(&target.review.path.with_file_name("review-earlier.md"));
        disk::replace(&kept, before)?;
        say!("The earlier review is kept as {}", project.name_of(&kept));
    }
    documents::save(&project, &target.review.path, before.as_deref(), &review)?;
    Receipt {
        versions: if earlier.is_empty() { 1 } else { receipt.versions.max(1) + 1 },
        text: review.clone(),
        idea: None,
    }
    .keep(&project, &target.review.name)?;
    let findings = document::findings(&review);
    say!("It has {}.", text::count(findings.len(), "finding"));
    for finding in findings.iter().filter(|finding| finding.mark == Mark::Open) {
        say!("  {}", if finding.severity == Some(Severity::Critical) { red(finding.label()) } else { finding.label() });
    }
    Ok(Ok(review))
}
