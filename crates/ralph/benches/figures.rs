//! The figures in docs/performance.md. `cargo bench -- graphs` runs one group; a number after it is the seed.

#[cfg(unix)]
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let seed = words.iter().find_map(|word| word.parse().ok()).unwrap_or(1);
    let groups: [(&str, &dyn Fn()); 4] = [
        ("overhead", &groups::overhead),
        ("long", &groups::long_run),
        ("reading", &groups::reading),
        ("graphs", &|| groups::graphs(seed)),
    ];
    let is_wanted = |name: &str| words.iter().all(|word| word == name || word.parse::<u64>().is_ok());
    groups.iter().filter(|(name, _)| is_wanted(name)).for_each(|(_, run)| run());
}

#[cfg(unix)]
mod groups {
    use std::time::{Duration, Instant};

    use serde_json::{Value, json};

    use crate::world::{World, prd, story, story_with};

    fn seconds(work: impl FnOnce()) -> f64 {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    }

    /// In milliseconds.
    fn median(seconds: impl Iterator<Item = f64>) -> f64 {
        let mut times: Vec<_> = seconds.collect();
        times.sort_by(f64::total_cmp);
        times[times.len() / 2] * 1000.0
    }

    fn milliseconds(world: &World, line: &str) -> f64 {
        let run = || {
            assert!(world.command(env!("CARGO_BIN_EXE_ralph")).args(line.split(' ')).output().unwrap().status.success())
        };
        median((0..11).map(|_| seconds(run)))
    }

    pub fn overhead() {
        const TASKS: usize = 50;
        for files in [0, 20_000] {
            let make = || {
                let world = World::with_tasks(TASKS);
                (0..files).for_each(|at| world.write(&format!("lib/{}/{at}.txt", at % 200), &at.to_string()));
                // git reads every file again for as long as it is no older than the index.
                std::thread::sleep(Duration::from_secs(1));
                world.git("config gc.auto 0");
                world.commit();
                world
            };
            let (bare, world) = (make(), make());
            let each = "RALPH_ROLE=implement RALPH_TASK_ID=T$i agent </dev/null && sh check.sh && git add -A && git commit -qm T$i";
            let script = format!("i=0; while [ $((i += 1)) -le {TASKS} ]; do {each}; done");
            let floor =
                seconds(|| assert!(bare.command("sh").args(["-c", &script]).output().unwrap().status.success()));
            let time = seconds(|| _ = world.run("").exits(0));
            println!(
                "overhead with {files} files: {:.0} ms a task, {:.1}x the bare loop",
                time * 1000.0 / TASKS as f64,
                time / floor
            );
        }
    }

    /// Runs 1,000 tasks whose agent does `work` and leaves notes.
    fn thousand_tasks(name: &str, work: &str) -> World {
        let world =
            World::with(&[("prd.json", &prd((1..=1000).map(|number| story_with(number, "gates", json!(["true"])))))]);
        world.agent(&format!("{work}; echo \"<notes>$(yes \"A lesson of $T.\" | head -c 300)</notes>\"; claim"));
        world.configure(json!({"commands": {"test": "true"}}));
        let (mut run, mut peak) = (world.spawn_run("--json"), None);
        while run.0.try_wait().unwrap().is_none() {
            let status = world.read(format!("/proc/{}/status", run.0.id()));
            peak = status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok())
                .or(peak);
            std::thread::sleep(Duration::from_millis(100));
        }
        let events = run.finish().exits(0).stdout;
        let landings = events
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["type"] == "landed");
        let times: Vec<jiff::Timestamp> =
            landings.map(|event| event["at"].as_str().unwrap().parse().unwrap()).collect();
        let [early, late] = [0, 979].map(|from| {
            median(times[from..=from + 20].windows(2).map(|pair| pair[0].duration_until(pair[1]).as_secs_f64()))
        });
        println!("{name}: task 10 takes {early:.0} ms, and task 1,000 {late:.0} ms, {:.2}x", late / early);
        peak.into_iter().for_each(|peak| println!("the main process's peak: {:.1} MB", peak / 1024.0));
        world
    }

    pub fn long_run() {
        thousand_tasks("each task changes one file", "echo $T > README.md");
        let world = thousand_tasks("each task adds two files", "build");
        println!(
            "the largest prompt: {} bytes",
            [1, 500, 999].map(|call| world.prompt(call).len()).iter().max().unwrap()
        );
        for line in [
            "status",
            "status --json",
            "list",
            "diff T500",
            "logs T500",
            "logs",
            "report",
            "report --html",
            "run --agent-cmd agent",
        ] {
            println!("`{line}` with 1,000 tasks done: {:.0} ms", milliseconds(&world, line));
        }
    }

    pub fn reading() {
        let each = |task: &dyn Fn(usize) -> String| (1..=10_000).map(task).collect::<String>();
        let plans = [
            ("prd.json", prd((1..=10_000).map(story))),
            (
                "tasks.yaml",
                "tasks:\n".to_owned() + &each(&|n| format!("- id: T{n}\n  title: Part {n}\n  completed: false\n")),
            ),
            ("stories.md", each(&|n| format!("### US-{n}: Part\n\n- [ ] It works\n- [ ] It is tested\n\n"))),
            ("checklist.md", each(&|n| format!("- [ ] Build part {n}\n"))),
            (
                "phases.md",
                each(&|n| format!("## Phase {n}: Part\n\n### Tasks\n\n- [ ] **{n}.1** Build\n\n### Observations\n\n")),
            ),
        ];
        let world = World::empty();
        for (name, text) in plans {
            world.write(name, &text);
            println!(
                "`status` of 10,000 tasks in {name}: {:.0} ms",
                milliseconds(&world, &format!("status {name} --json"))
            );
        }
    }

    struct Node {
        seconds: f64,
        needs: Vec<usize>,
    }

    /// Durations are log-normal around 1.7 s, and each task needs up to two of those shortly before it.
    fn graph(chance: &mut fastrand::Rng, size: usize, slots: usize) -> Vec<Node> {
        let node = |at: usize| {
            let normal = (0..12).map(|_| chance.f64()).sum::<f64>() - 6.0;
            let count = if at < slots { 0 } else { [0, 1, 1, 1, 2][chance.usize(..5)] };
            Node {
                seconds: (0.55 + 0.85 * normal).exp().clamp(0.5, 12.0),
                needs: chance.choose_multiple(at.saturating_sub(2 * slots)..at, count),
            }
        };
        (0..size).map(node).collect()
    }

    /// A scheduler with no overhead that, like ralph, knows no durations and takes the longest chain first.
    fn ideal(nodes: &[Node], slots: usize, gate: f64) -> f64 {
        let mut chain = vec![1; nodes.len()];
        for (at, node) in nodes.iter().enumerate().rev() {
            node.needs.iter().for_each(|&need| chain[need] = chain[need].max(chain[at] + 1));
        }
        let (mut ends, mut now) = (vec![f64::INFINITY; nodes.len()], gate);
        loop {
            let mut ready: Vec<_> = (0..nodes.len())
                .filter(|&at| ends[at].is_infinite() && nodes[at].needs.iter().all(|&need| ends[need] <= now))
                .collect();
            ready.sort_by_key(|&at| std::cmp::Reverse(chain[at]));
            let busy = ends.iter().filter(|end| end.is_finite() && **end > now).count();
            ready.into_iter().take(slots - busy).for_each(|at| ends[at] = now + nodes[at].seconds + gate);
            match ends.iter().copied().filter(|end| end.is_finite() && *end > now).reduce(f64::min) {
                Some(next) => now = next,
                None => return now,
            }
        }
    }

    pub fn graphs(seed: u64) {
        for (size, slots) in [(24, 4), (100, 16)] {
            let nodes = graph(&mut fastrand::Rng::with_seed(seed), size, slots);
            for gate in [0.0, 1.0] {
                let stories = nodes.iter().enumerate().map(|(at, node)| {
                    story_with(at, "dependsOn", node.needs.iter().map(|need| format!("T{need}")).collect())
                });
                let world = World::with(&[("prd.json", &prd(stories)), ("check.sh", &format!("sleep {gate}\n"))]);
                let cases: String = nodes
                    .iter()
                    .enumerate()
                    .map(|(at, node)| format!("T{at}) sleep {:.3} ;;\n", node.seconds))
                    .collect();
                world.agent(&format!("case $T in\n{cases}esac; build; claim"));
                let time = seconds(|| _ = world.run(&format!("-j {slots}")).exits(0));
                let ratio = time / ideal(&nodes, slots, gate);
                println!(
                    "{size} tasks on {slots} slots, {gate} s gates: {time:.1} s, {ratio:.2}x the ideal, {} calls",
                    world.calls().len()
                );
            }
        }
    }
}
