-- Notes each change of what machines share, whichever operation makes it. A store that never joins a hub has none of these.
-- `tasks.spent` is left out: it changes with each step, and goes along with the next other change.

CREATE TRIGGER IF NOT EXISTS hub_task_added AFTER INSERT ON tasks BEGIN
    INSERT INTO hub_changes (kind, key) VALUES ('task', new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER IF NOT EXISTS hub_task_changed
AFTER UPDATE OF subject, description, status, blocked_by, needs, check_command, priority, result, notes, landed ON tasks BEGIN
    INSERT INTO hub_changes (kind, key) VALUES ('task', new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER IF NOT EXISTS hub_question_added AFTER INSERT ON approvals BEGIN
    INSERT INTO hub_changes (kind, key) VALUES ('question', new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER IF NOT EXISTS hub_question_changed AFTER UPDATE ON approvals BEGIN
    INSERT INTO hub_changes (kind, key) VALUES ('question', new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER IF NOT EXISTS hub_question_deleted AFTER DELETE ON approvals WHEN old.verdict = 'pending' BEGIN
    INSERT INTO hub_changes (kind, key) VALUES ('question', old.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER IF NOT EXISTS hub_schedule_added AFTER INSERT ON schedules WHEN new.session IS NULL BEGIN
    INSERT INTO hub_changes (kind, key) VALUES ('schedule', new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER IF NOT EXISTS hub_schedule_changed AFTER UPDATE ON schedules WHEN new.session IS NULL BEGIN
    INSERT INTO hub_changes (kind, key) VALUES ('schedule', new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER IF NOT EXISTS hub_schedule_deleted AFTER DELETE ON schedules WHEN old.session IS NULL BEGIN
    INSERT INTO hub_changes (kind, key) VALUES ('schedule', old.id) ON CONFLICT DO NOTHING;
END;
