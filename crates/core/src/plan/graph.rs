//! Ids and dependencies. A plan that gets through here has unique ids and no cycle.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use super::{Dialect, Mark, Need, Plan, Task};
use crate::Fault;
use crate::text;

/// Suggestions cost a pass over the plan each, so only the first few faults get one.
const SUGGESTIONS: usize = 10;

pub(super) fn link(plan: &mut Plan) -> Result<(), Vec<Fault>> {
    let mut faults = Vec::new();
    let mut equals: HashMap<String, usize> = HashMap::new();
    for (at, task) in plan.tasks.iter_mut().enumerate() {
        if task.id.is_empty() {
            let id = text::file_name(&text::one_line(&task.title));
            let seen = equals.entry(id.clone()).or_default();
            *seen += 1;
            task.id = if *seen == 1 { id } else { format!("{id}-{seen}") };
            task.id_is_made_up = true;
        }
        if plan.index.insert(task.id.clone(), at).is_some() {
            let message = format!("the id {} is used twice", task.id);
            faults.push(Fault::at(task.span.clone(), message).help("give each task its own id"));
        }
    }
    resolve_needs(plan, &mut faults);
    chain_groups(plan);
    faults.extend(cycles(&plan.tasks.iter().map(|task| task.depends_on.clone()).collect::<Vec<_>>()).iter().map(
        |cycle| {
            let ids: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|&at| plan.tasks[at].id.as_str()).collect();
            let message = format!("these tasks wait for each other: {}", text::head(&ids.join(" → "), 400));
            Fault::at(plan.tasks[cycle[0]].span.clone(), message).help("remove one of the dependencies")
        },
    ));
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

/// `Task 3`, `task-3` and `#3` name the same task as `3`.
fn loose(name: &str) -> String {
    let name = name.to_lowercase();
    let name = ["task", "phase", "milestone", "step"].iter().find_map(|word| name.strip_prefix(word)).unwrap_or(&name);
    name.chars().filter(|c| c.is_alphanumeric() || *c == '.').collect::<String>().trim_matches('.').to_owned()
}

fn resolve_needs(plan: &mut Plan, faults: &mut Vec<Fault>) {
    let mut by_name = None;
    let mut found = Vec::new();
    for (at, task) in plan.tasks.iter().enumerate() {
        for Need { name, span } in &task.needs {
            let target = plan
                .position(name)
                .map(Some)
                .or_else(|| by_name.get_or_insert_with(|| names(&plan.tasks)).get(&loose(name)).copied());
            let fault = |what| Fault::at(span.clone(), format!("{} depends on {name}, which {what}", task.id));
            match target {
                Some(Some(target)) => found.push((at, target)),
                Some(None) => faults.push(fault("could be several tasks").help("give the task an id and use that")),
                None if name.eq_ignore_ascii_case("none") => {}
                None => {
                    let ids = plan.tasks.iter().map(|task| task.id.as_str()).filter(|id| *id != task.id);
                    let near = (faults.len() < SUGGESTIONS).then(|| text::closest(name, ids)).flatten();
                    faults.push(
                        fault("is not in the plan").help("add that task, or remove the dependency").suggest(near),
                    );
                }
            }
        }
    }
    for (at, target) in found {
        plan.tasks[at].depends_on.push(target);
    }
}

/// Loose ids, then titles. `None` marks a name that several tasks share.
fn names(tasks: &[Task]) -> HashMap<String, Option<usize>> {
    let collect = |name: fn(&Task) -> &str| {
        let mut names = HashMap::new();
        for (at, task) in tasks.iter().enumerate() {
            names.entry(loose(name(task))).and_modify(|shared| *shared = None).or_insert(Some(at));
        }
        names
    };
    let mut names = collect(|task| &task.title);
    names.extend(collect(|task| &task.id));
    names
}

/// Phases follow each other, and each group follows the group before it.
fn chain_groups(plan: &mut Plan) {
    let mut groups: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    for (at, task) in plan.tasks.iter_mut().enumerate() {
        if plan.dialect == Dialect::Phases && task.needs.is_empty() && task.group.is_none() {
            task.depends_on.extend(at.checked_sub(1));
        }
        if let Some(group) = task.group {
            groups.entry(group).or_default().push(at);
        }
    }
    plan.states_order |= plan.dialect == Dialect::Phases || !groups.is_empty();
    let mut earlier: &[usize] = &[];
    for members in groups.values() {
        members.iter().for_each(|&at| plan.tasks[at].depends_on.extend(earlier));
        // A finished group does not stand between an open one before it and those after.
        if earlier.is_empty() || members.iter().any(|&at| !plan.tasks[at].mark.is_settled()) {
            earlier = members;
        }
    }
    for task in &mut plan.tasks {
        task.depends_on.sort_unstable();
        task.depends_on.dedup();
    }
}

fn dependents(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); needs.len()];
    for (at, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| dependents[need].push(at));
    }
    dependents
}

/// Each node after all that it needs, and otherwise lowest `rank` first. Nodes in or behind a cycle are missing.
fn sorted(needs: &[Vec<usize>], rank: &[usize]) -> Vec<usize> {
    let dependents = dependents(needs);
    let mut waiting: Vec<_> = needs.iter().map(Vec::len).collect();
    let entry = |at: usize| (std::cmp::Reverse(rank[at]), at);
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&at| waiting[at] == 0).map(entry).collect();
    let mut order = Vec::with_capacity(needs.len());
    while let Some((_, at)) = ready.pop() {
        order.push(at);
        for &next in &dependents[at] {
            waiting[next] -= 1;
            if waiting[next] == 0 {
                ready.push(entry(next));
            }
        }
    }
    order
}

/// Cycles that share no node.
pub fn cycles(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut stuck = vec![true; needs.len()];
    sorted(needs, &vec![0; needs.len()]).into_iter().for_each(|at| stuck[at] = false);
    let mut visited = vec![false; needs.len()];
    let mut cycles = Vec::new();
    for start in (0..needs.len()).filter(|&at| stuck[at]) {
        let (mut path, mut at) = (Vec::new(), start);
        while !std::mem::replace(&mut visited[at], true) {
            path.push(at);
            at = needs[at].iter().copied().find(|&need| stuck[need]).expect("a stuck node needs a stuck node");
        }
        cycles.extend(path.iter().position(|&step| step == at).map(|from| path.split_off(from)));
    }
    cycles
}

impl Plan {
    /// What each task still waits for.
    pub fn open_needs(&self) -> Vec<Vec<usize>> {
        let is_open = |need: &usize| !self.tasks[*need].mark.is_settled();
        self.tasks.iter().map(|task| task.depends_on.iter().copied().filter(is_open).collect()).collect()
    }

    fn by_priority(&self, a: usize, b: usize) -> Ordering {
        let priority = |at: usize| self.tasks[at].priority.unwrap_or(f64::INFINITY);
        priority(a).total_cmp(&priority(b)).then(a.cmp(&b))
    }

    /// The open tasks, most urgent first. With `chains_first`, the longest remaining chain goes before priority.
    pub fn by_urgency(&self, needs: &[Vec<usize>], chains_first: bool) -> Vec<usize> {
        let mut chain = vec![0; needs.len()];
        if chains_first {
            for at in sorted(needs, &chain.clone()).into_iter().rev().filter(|&at| self.tasks[at].mark == Mark::Open) {
                needs[at].iter().for_each(|&need| chain[need] = chain[need].max(chain[at] + 1));
            }
        }
        let mut open: Vec<_> = (0..needs.len()).filter(|&at| self.tasks[at].mark == Mark::Open).collect();
        open.sort_by(|&a, &b| chain[b].cmp(&chain[a]).then(self.by_priority(a, b)));
        open
    }

    /// The open tasks that can be reached, in the order in which one slot takes them.
    pub fn order(&self) -> Vec<&Task> {
        let mut needs = self.open_needs();
        let mut rank = vec![0; needs.len()];
        self.by_urgency(&needs, false).into_iter().enumerate().for_each(|(place, at)| rank[at] = place);
        for at in (0..needs.len()).filter(|&at| self.tasks[at].mark == Mark::Held) {
            needs[at].push(at);
        }
        sorted(&needs, &rank).into_iter().map(|at| &self.tasks[at]).filter(|task| task.mark == Mark::Open).collect()
    }

    /// The most open tasks at any one depth of the graph: about how many can run side by side.
    pub fn width(&self, needs: &[Vec<usize>]) -> usize {
        let mut depth = vec![0; needs.len()];
        let mut at_depth = vec![0; needs.len() + 1];
        for at in sorted(needs, &depth.clone()).into_iter().filter(|&at| self.tasks[at].mark == Mark::Open) {
            depth[at] = needs[at].iter().map(|&need| depth[need] + 1).max().unwrap_or(0);
            at_depth[depth[at]] += 1;
        }
        at_depth.into_iter().max().unwrap_or(0)
    }
}
