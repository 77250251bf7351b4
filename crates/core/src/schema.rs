//! JSON Schemas, for editors.

use schemars::{JsonSchema, Schema, schema_for};
use serde::Serialize;

use crate::config::Config;

/// A plan for ralph. Other fields are allowed, and go to the agent as they are.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prd {
    /// Names the branch, unless `branchName` does.
    pub project: Option<String>,
    /// The branch to land on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch_name: Option<String>,
    /// What the plan is for. It goes into every prompt.
    pub description: Option<String>,
    pub user_stories: Vec<Story>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Story {
    #[schemars(extend("type" = ["string", "integer"]))]
    pub id: String,
    pub title: String,
    pub description: String,
    /// How to tell that it is done.
    pub acceptance_criteria: Vec<String>,
    /// The lowest goes first. `P1` and `high` will do too.
    #[schemars(extend("type" = ["number", "string"]))]
    pub priority: i32,
    /// The ids of the stories that have to land first.
    pub depends_on: Vec<String>,
    /// Commands that must exit 0 for this story, and that prove it.
    pub gates: Vec<String>,
    /// ralph sets this when the story lands.
    pub passes: bool,
}

pub fn prd() -> Schema {
    schema_for!(Prd)
}

pub fn config() -> Schema {
    schema_for!(Config)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Mark, Plan};

    #[test]
    fn every_field_of_the_schema_is_read() {
        let text = |text: &str| text.to_owned();
        let first = Story { id: text("A"), title: text("One"), passes: true, ..Story::default() };
        let (acceptance_criteria, depends_on, gates) = (vec![text("c")], vec![text("A")], vec![text("g")]);
        let second = Story {
            id: text("B"),
            title: text("Two"),
            description: text("d"),
            acceptance_criteria,
            priority: 2,
            depends_on,
            gates,
            passes: false,
        };
        let prd = Prd {
            project: Some(text("p")),
            branch_name: Some(text("b")),
            description: Some(text("why")),
            user_stories: vec![first, second],
        };
        let plan = Plan::parse("prd.json", &serde_json::to_vec(&prd).unwrap()).unwrap();
        let task = &plan.tasks[1];
        assert_eq!(
            (plan.name.as_deref(), plan.branch.as_deref(), plan.overview.contains("why"), plan.tasks[0].mark),
            (Some("p"), Some("b"), true, Mark::Done)
        );
        assert_eq!(
            (&*task.description, &*task.criteria[0], task.priority, task.depends_on[0], &*task.gates[0].command),
            ("d", "c", Some(2.0), 0, "g")
        );
    }
}
