-- The landing queue becomes rows, slots become clones, and work is reviewed.
--
-- `tasks.progress`, `tasks.candidate` and `slots.ready` are no longer used. They stay, so that a host of format 1 which
-- still runs does not fail.

CREATE TABLE queue (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL,
    author INTEGER NOT NULL,
    branch TEXT NOT NULL, -- that it is to land on
    result TEXT,
    stage TEXT NOT NULL, -- JSON
    work TEXT, -- JSON
    left_out TEXT NOT NULL DEFAULT '[]', -- JSON
    stacking TEXT, -- JSON
    moves INTEGER NOT NULL DEFAULT 0, -- how often the tip has moved from under it
    withdrawn INTEGER NOT NULL DEFAULT 0 -- the task was taken from its holder in the moment of landing
);

CREATE TABLE verdicts (
    tree TEXT NOT NULL,
    command TEXT NOT NULL,
    setup TEXT NOT NULL,
    time INTEGER NOT NULL,
    verdict TEXT NOT NULL, -- JSON
    PRIMARY KEY (tree, command, setup)
);

CREATE TABLE reviews (task TEXT PRIMARY KEY, review TEXT NOT NULL); -- review: JSON

-- The part of an agent's transcript that is about one task: the entries past `after`, up to `until`.
CREATE TABLE stints (
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    agent INTEGER NOT NULL REFERENCES agents ON DELETE CASCADE,
    after INTEGER NOT NULL,
    until INTEGER
);
CREATE INDEX stints_by_task ON stints (task);
CREATE INDEX stints_by_agent ON stints (agent, until);

CREATE TABLE tips (branch TEXT PRIMARY KEY, tip TEXT NOT NULL) WITHOUT ROWID; -- tip: JSON

ALTER TABLE tasks ADD COLUMN bases TEXT NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE tasks ADD COLUMN checked_with TEXT;
ALTER TABLE tasks ADD COLUMN flaky TEXT;
ALTER TABLE tasks ADD COLUMN spent REAL NOT NULL DEFAULT 0; -- US dollars, since a person last gave it a fresh start

ALTER TABLE slots ADD COLUMN kind TEXT NOT NULL DEFAULT 'clone';
ALTER TABLE slots ADD COLUMN stage TEXT NOT NULL DEFAULT '{"type":"worktree"}'; -- JSON
ALTER TABLE slots ADD COLUMN provided TEXT NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE slots ADD COLUMN checking TEXT; -- JSON
ALTER TABLE slots ADD COLUMN broken TEXT;

INSERT INTO queue (task, session, author, branch, result, stage, withdrawn)
SELECT
    tasks.id,
    tasks.session,
    coalesce(holder, (SELECT id FROM agents WHERE session = tasks.session AND kind = 'lead')),
    sessions.flags ->> 'branch',
    coalesce(
        (SELECT call ->> '$.input.result' FROM calls WHERE agent = holder AND call ->> 'name' = 'complete_task' ORDER BY id),
        (SELECT value ->> 'result' FROM facts WHERE agent = holder AND key = 'refused call' AND progress GLOB 'refused: *')
    ),
    CASE
        WHEN progress GLOB 'waiting: *' THEN json_object('type', 'waiting', 'why', substr(progress, 10))
        WHEN candidate IS NOT NULL THEN json_object(
            'type', 'landing',
            'commit', candidate,
            'proof', json_object('checked', json(iif(check_command IS NOT NULL OR EXISTS (
                SELECT 1 FROM jobs WHERE session = tasks.session AND kind = 'check' AND key GLOB 'call * team.check *'
            ), 'true', 'false')))
        )
        WHEN progress GLOB 'refused: *' THEN json_object('type', 'returned')
        ELSE json_object('type', 'joined')
    END,
    status <> 'in_progress'
FROM tasks JOIN sessions ON sessions.id = tasks.session
WHERE sessions.flags ->> 'branch' IS NOT NULL AND EXISTS (SELECT 1 FROM slots WHERE task = tasks.id) AND (
    candidate IS NOT NULL
    OR progress GLOB 'refused: *'
    OR progress IS NOT NULL AND EXISTS (SELECT 1 FROM calls WHERE agent = holder AND call ->> 'name' = 'complete_task')
)
ORDER BY progress IS 'queued', seq;

-- A step of format 1 may write anywhere, so all later ones wait for it.
UPDATE jobs SET key = 'git anywhere ' || key WHERE kind = 'git' AND alive;

-- The branches that are pushed, and the branch of a pull request that a task lands on.
CREATE TABLE deliveries (branch TEXT NOT NULL UNIQUE, session TEXT NOT NULL, delivery TEXT NOT NULL); -- delivery: JSON
CREATE TABLE destinations (task TEXT PRIMARY KEY, branch TEXT NOT NULL, is_fixed INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX destinations_by_branch ON destinations (branch);

-- What a project on a hub needs. `hub/watch.sql` adds the triggers that fill `hub_changes`, once it joins one.
CREATE TABLE hub_records ( -- as the hub last had them
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    body TEXT, -- JSON; null once it is deleted
    holder TEXT,
    machine TEXT,
    epoch INTEGER NOT NULL,
    turn INTEGER, -- a task's place in the line
    PRIMARY KEY (kind, key)
);
CREATE INDEX hub_records_held ON hub_records (kind, turn) WHERE holder IS NOT NULL;
CREATE INDEX hub_records_present ON hub_records (kind) WHERE body IS NOT NULL;

CREATE TABLE hub_changes ( -- what the hub may lack
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    draft TEXT, -- JSON: the body to send, where no other table has it
    UNIQUE (kind, key)
);
CREATE TABLE hub_contacts (session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, contact TEXT NOT NULL); -- JSON
CREATE TABLE hub_wishes (call INTEGER PRIMARY KEY REFERENCES calls ON DELETE CASCADE, task TEXT NOT NULL);

ALTER TABLE tasks ADD COLUMN saved TEXT; -- the commit at the head of `branch`
ALTER TABLE queue ADD COLUMN turn INTEGER; -- its place in the line of all machines
