-- Times are milliseconds since the Unix epoch. Columns that hold JSON say so.

CREATE TABLE project (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID; -- value: JSON

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    folder TEXT NOT NULL,
    title TEXT NOT NULL DEFAULT '',
    flags TEXT NOT NULL, -- JSON
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    opened INTEGER NOT NULL, -- counts up as hosts start; unlike a time, a clock set back cannot upset it
    cost REAL NOT NULL DEFAULT 0,
    usage TEXT NOT NULL, -- JSON
    meter TEXT NOT NULL, -- JSON
    halt TEXT, -- JSON: the ending that the host has been asked for
    ending TEXT, -- JSON: how the last host ended
    background_jobs INTEGER NOT NULL DEFAULT 0,
    failed_in_a_row TEXT NOT NULL DEFAULT '[]' -- JSON
);

CREATE TABLE agents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    profile TEXT NOT NULL, -- JSON
    parent INTEGER,
    parent_call INTEGER,
    schedule TEXT,
    phase TEXT NOT NULL DEFAULT 'idle',
    trouble TEXT, -- JSON
    state TEXT NOT NULL DEFAULT 'idle',
    since INTEGER NOT NULL,
    waiting_for TEXT,
    window_start INTEGER NOT NULL DEFAULT 0,
    cost REAL NOT NULL DEFAULT 0,
    context_tokens INTEGER NOT NULL DEFAULT 0,
    dismissed INTEGER NOT NULL DEFAULT 0,
    dismiss_at INTEGER,
    interrupted INTEGER NOT NULL DEFAULT 0,
    compact INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX agents_by_name ON agents (session, name COLLATE NOCASE);
CREATE INDEX agents_by_state ON agents (session, state, kind, since);
CREATE INDEX agents_to_stop ON agents (session) WHERE dismiss_at IS NOT NULL OR interrupted;
CREATE INDEX agents_by_parent ON agents (parent) WHERE parent IS NOT NULL;

CREATE TABLE toolsets (id INTEGER PRIMARY KEY, specs TEXT NOT NULL UNIQUE); -- specs: JSON
CREATE TABLE prompts (
    agent INTEGER PRIMARY KEY REFERENCES agents ON DELETE CASCADE,
    system TEXT NOT NULL,
    toolset INTEGER NOT NULL REFERENCES toolsets
);

CREATE TABLE facts (
    agent INTEGER NOT NULL REFERENCES agents ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL, -- JSON
    PRIMARY KEY (agent, key)
) WITHOUT ROWID;

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    agent INTEGER NOT NULL REFERENCES agents ON DELETE CASCADE,
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL -- JSON
);
CREATE INDEX entries_by_agent ON entries (agent);
CREATE INDEX prompts_by_agent ON entries (agent, kind) WHERE kind = 'prompt';

-- Only the calls that have no result yet.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent INTEGER NOT NULL REFERENCES agents ON DELETE CASCADE,
    call TEXT NOT NULL, -- JSON
    notes TEXT NOT NULL DEFAULT '{}', -- JSON
    waiting_for TEXT,
    held INTEGER NOT NULL DEFAULT 0,
    output TEXT -- JSON
);
CREATE INDEX calls_by_agent ON calls (agent);

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent INTEGER NOT NULL REFERENCES agents ON DELETE CASCADE,
    time INTEGER NOT NULL,
    news TEXT NOT NULL, -- JSON
    topic TEXT,
    urgency TEXT NOT NULL,
    delivered INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX inbox_by_agent ON inbox (agent, delivered);
CREATE INDEX inbox_by_topic ON inbox (topic) WHERE NOT delivered;

CREATE TABLE requests (
    id INTEGER PRIMARY KEY REFERENCES inbox ON DELETE CASCADE,
    session TEXT NOT NULL,
    asker INTEGER NOT NULL,
    askee INTEGER NOT NULL,
    tracked INTEGER NOT NULL, -- false for a spawn prompt
    deadline INTEGER, -- null once it has passed
    owed INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX requests_by_asker ON requests (asker);
CREATE INDEX requests_by_askee ON requests (askee);
CREATE INDEX requests_by_deadline ON requests (session, deadline);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT, -- null for what a person does to the board
    time INTEGER NOT NULL,
    agent TEXT NOT NULL,
    event TEXT NOT NULL -- JSON
);
CREATE INDEX events_by_session ON events (session);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    agent INTEGER NOT NULL,
    key TEXT NOT NULL UNIQUE,
    folder TEXT NOT NULL,
    name TEXT, -- once it is in the background
    kind TEXT NOT NULL,
    command TEXT NOT NULL,
    spec TEXT NOT NULL, -- JSON
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT NOT NULL DEFAULT 'running',
    exit_code INTEGER,
    alive INTEGER NOT NULL DEFAULT 1, -- it runs, or has left children that do
    doomed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX jobs_alive ON jobs (session, agent) WHERE alive;
CREATE INDEX jobs_by_name ON jobs (session, name) WHERE name IS NOT NULL;

CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    subject TEXT NOT NULL,
    description TEXT NOT NULL,
    status TEXT NOT NULL,
    blocked_by TEXT NOT NULL, -- JSON; `edges` is its index
    unmet INTEGER NOT NULL,
    needs TEXT NOT NULL, -- JSON
    check_command TEXT,
    priority INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    result TEXT,
    notes TEXT NOT NULL, -- JSON
    owner TEXT,
    session TEXT,
    holder INTEGER, -- the agent, while it is in progress
    assigned INTEGER NOT NULL DEFAULT 0,
    plan_approved INTEGER NOT NULL DEFAULT 0,
    reminders INTEGER NOT NULL DEFAULT 0,
    refusals INTEGER NOT NULL DEFAULT 0,
    progress TEXT, -- its place in the landing queue
    candidate TEXT,
    landed TEXT,
    branch TEXT,
    checked INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX tasks_ready ON tasks (priority DESC, seq) WHERE status = 'pending' AND unmet = 0;
CREATE INDEX tasks_ready_by_needs ON tasks (needs, priority DESC, seq) WHERE status = 'pending' AND unmet = 0;
CREATE INDEX tasks_by_status ON tasks (status, session);
CREATE INDEX tasks_by_holder ON tasks (holder) WHERE holder IS NOT NULL;

CREATE TABLE edges (blocker TEXT NOT NULL, task TEXT NOT NULL, PRIMARY KEY (blocker, task)) WITHOUT ROWID;

-- Tasks that teammates ended, until the lead is told.
CREATE TABLE unheard (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    failed INTEGER NOT NULL,
    ended TEXT NOT NULL -- JSON
);
CREATE INDEX unheard_by_session ON unheard (session, failed);

CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    session TEXT REFERENCES sessions ON DELETE CASCADE, -- null if durable
    agent INTEGER,
    cron TEXT,
    prompt TEXT NOT NULL,
    recurring INTEGER NOT NULL,
    timezone TEXT NOT NULL,
    next INTEGER NOT NULL,
    last_answer TEXT
);
CREATE INDEX schedules_by_time ON schedules (session, next);

CREATE TABLE approvals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    agent INTEGER NOT NULL,
    call INTEGER NOT NULL,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    rules TEXT NOT NULL, -- JSON
    verdict TEXT NOT NULL DEFAULT 'pending',
    feedback TEXT
);
CREATE INDEX approvals_by_call ON approvals (call);
CREATE INDEX approvals_pending ON approvals (session) WHERE verdict = 'pending';

CREATE TABLE slots (
    number INTEGER PRIMARY KEY,
    session TEXT,
    agent INTEGER UNIQUE,
    task TEXT, -- whose work may be in it
    ready INTEGER NOT NULL DEFAULT 0,
    set_up TEXT -- the lock files' digest when `team.setup` last passed
);
