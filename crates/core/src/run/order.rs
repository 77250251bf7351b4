//! The answer of the `order` call, for a plan that states no order of its own.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::plan::{Mark, Plan, cycles};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ordering {
    pub id: String,
    /// Of the task as it was when it was ordered.
    pub fingerprint: String,
    #[serde(alias = "dependsOn", alias = "after")]
    pub depends_on: Vec<String>,
    pub files: Vec<String>,
}

/// The last JSON list in the agent's message, if it orders every open task without a cycle.
pub fn read_order(message: &str, plan: &Plan) -> Result<Vec<Ordering>, String> {
    let parse =
        |at: usize| serde_json::Deserializer::from_str(&message[at..]).into_iter::<Vec<Ordering>>().next()?.ok();
    let mut starts =
        message.rmatch_indices('[').map(|(at, _)| at).filter(|at| message[at + 1..].trim_start().starts_with('{'));
    let mut order = starts.find_map(parse).ok_or("its answer has no list of tasks")?;
    let mut needs = vec![Vec::new(); plan.tasks.len()];
    let position = |id: &String| plan.position(id).ok_or_else(|| format!("it names {id}, which is not in the plan"));
    for entry in &mut order {
        let at = position(&entry.id)?;
        entry.fingerprint = plan.tasks[at].fingerprint().to_owned();
        needs[at].extend(entry.depends_on.iter().map(position).collect::<Result<Vec<_>, _>>()?);
    }
    match cycles(&needs).first() {
        Some(cycle) => Err(format!("it has {} wait for itself", plan.tasks[cycle[0]].id)),
        None if !covers(&order, plan) => Err("it leaves tasks out".to_owned()),
        None => Ok(order),
    }
}

/// Whether `order` was made for the tasks that are open now.
pub(super) fn covers(order: &[Ordering], plan: &Plan) -> bool {
    let known: HashMap<_, _> = order.iter().map(|entry| (entry.id.as_str(), entry.fingerprint.as_str())).collect();
    plan.tasks
        .iter()
        .filter(|task| task.mark == Mark::Open)
        .all(|task| known.get(task.id.as_str()) == Some(&task.fingerprint()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_must_cover_the_plan_without_a_cycle() {
        let plan = Plan::parse("plan.md", b"- [ ] T1 One\n- [ ] T2 Two\n").unwrap();
        let read = |message| read_order(message, &plan);
        assert_eq!(
            read(r#"See [1]: ```[{"id": "T1", "files": ["a"]}, {"id": "T2", "depends_on": ["T1"]}]```"#).unwrap()[1]
                .depends_on,
            ["T1"]
        );
        assert!(
            read(r#"[{"id": "T1", "depends_on": ["T2"]}, {"id": "T2", "depends_on": ["T1"]}]"#)
                .unwrap_err()
                .contains("itself")
        );
        assert!(read(r#"[{"id": "T1"}]"#).unwrap_err().contains("leaves tasks out"));
        assert!(read("Done!").is_err());
    }
}
