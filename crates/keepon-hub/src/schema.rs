//! The hub's tables and their migrations. A released migration is never edited: a change is a new one.

const MIGRATIONS: &[&str] = &[include_str!("schema/1.sql")];
pub(crate) const FORMAT: usize = MIGRATIONS.len();
/// The key of the advisory lock under which they run: "keepon" in ASCII.
const LOCK: i64 = 0x6b65_6570_6f6e;

/// One statement, so that the lock ends with it, which runs the migrations that the database lacks by then.
pub(crate) fn migration() -> String {
    let step = |(sql, number): (&&str, usize)| {
        format!(
            "IF found_ < {number} THEN EXECUTE $step${sql}$step$; UPDATE keepon.format SET version = {number}; END IF;"
        )
    };
    let steps: String = MIGRATIONS.iter().zip(1..).map(step).collect();
    // A user who was given the schema may have no right to make one, which IF NOT EXISTS would ask for.
    format!(
        "DO $migrate$ DECLARE found_ integer := 0; BEGIN
             PERFORM pg_advisory_xact_lock({LOCK});
             IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'keepon') THEN CREATE SCHEMA keepon; END IF;
             IF EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('keepon', 'format')) THEN
                 SELECT version INTO found_ FROM keepon.format;
             END IF;
             {steps}
         END $migrate$"
    )
}
