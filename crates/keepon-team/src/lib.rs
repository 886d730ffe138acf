//! The team: its roster, claiming, mail, plans, and what a landing means for an agent and its attempt.

mod assignment;
mod briefing;
mod landing;
mod roster;
mod takeover;
mod task_end;
mod team;
mod team_update;
mod tools;

pub use assignment::{assign, awaited_hosts, can_take, why_claiming_stopped};
pub use briefing::{BRIEF, describe, introduce, teammate_lines};
pub use landing::{carry_on_for, settle_landings};
pub use roster::{apply_roster, follow_roster, is_retired};
pub use takeover::take_over;
pub use team::{Attendance, Team, TeamParts};
pub use team_update::update_lead;
pub use tools::arguments::{IdArgs, id_schema, is_member, leads};
pub use tools::{board_tools, team_tools};
