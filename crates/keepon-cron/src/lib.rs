//! Cron expressions and one-shot times in a named time zone.
