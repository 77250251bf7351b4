//! A file for each command. Each gives its exit code; an error is exit 2.

pub mod analyze;
pub mod clean;
pub mod convert;
pub mod demo;
pub mod design;
pub mod doctor;
mod documents;
pub mod generate;
pub mod init;
pub mod list;
pub mod logs;
pub mod merge;
pub mod plan;
pub mod pr;
pub mod prd;
pub mod report;
pub mod reset;
pub mod review;
pub mod run;
pub mod ship;
pub mod skill;
pub mod start;
pub mod status;
pub mod steer;
pub mod validate;
