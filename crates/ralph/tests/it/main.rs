//! Tests of the `ralph` binary, with real git and a real scripted agent. The scripted agent is a shell script.

mod everywhere;
mod world;

#[cfg(unix)]
#[path = "."]
mod scripted {
    mod agent_errors;
    mod checkout;
    mod documents;
    mod kills;
    mod model;
    mod parallel;
    mod processes;
    mod proof;
    mod real_agents;
    mod safety;
    mod set_up;
    mod steering;
    mod views;
}
