//! The team: its roster, claiming, mail, plans, reviewers, and what a landing means for an agent and its attempt.

mod assignment;
mod briefing;
mod issues;
mod landing;
mod leasing;
mod reviewer;
mod roster;
mod spending;
mod takeover;
mod task_end;
mod task_reviews;
mod team;
mod team_update;
mod tools;

pub use assignment::{assign, awaited_hosts, can_take, why_claiming_stopped};
pub use briefing::{BRIEF, describe, introduce, teammate_lines};
pub use issues::IssueWatch;
pub use landing::{carry_on_for, settle_landings};
pub use leasing::{project_moves, take_up_leases, wants};
pub use reviewer::{Commission, appoint, end_review, judgement_of, prepare_reviewer, reviewer_finished};
pub use roster::{apply_roster, follow_roster, is_retired};
pub use spending::{enforce_task_cost, model_of};
pub use takeover::take_over;
pub use task_reviews::attend_reviews;
pub use team::{Attendance, Team, TeamParts};
pub use team_update::update_lead;
pub use tools::arguments::{IdArgs, is_member, leads};
pub use tools::{board_tools, team_tools};
