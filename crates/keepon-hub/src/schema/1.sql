CREATE TABLE keepon.format (version integer NOT NULL);
INSERT INTO keepon.format VALUES (0);

-- Each write locks its project's row, so versions are given in the order of the commits, and a reader misses none.
CREATE TABLE keepon.projects (
    name text PRIMARY KEY,
    id text NOT NULL DEFAULT md5(random()::text || clock_timestamp()::text),
    version bigint NOT NULL DEFAULT 0
);

CREATE TABLE keepon.machines (
    project text REFERENCES keepon.projects ON DELETE CASCADE,
    id text,
    number bigint NOT NULL,
    name text NOT NULL,
    applied bigint NOT NULL DEFAULT 0, -- the last batch that was taken or refused
    token text, -- of the last that was taken
    PRIMARY KEY (project, id),
    UNIQUE (project, name)
);

CREATE TABLE keepon.hosts (
    project text REFERENCES keepon.projects ON DELETE CASCADE,
    session text,
    heard timestamptz NOT NULL,
    lease interval NOT NULL,
    has_ended boolean NOT NULL,
    spent double precision NOT NULL, -- US dollars
    granted double precision NOT NULL, -- what it may have spent by now
    PRIMARY KEY (project, session)
);

-- After a restart of the server, each host has a whole lease in which to come back.
CREATE VIEW keepon.live_hosts AS
SELECT project, session FROM keepon.hosts
WHERE NOT has_ended AND greatest(heard, pg_postmaster_start_time()) + lease > clock_timestamp();

CREATE TABLE keepon.records (
    project text REFERENCES keepon.projects ON DELETE CASCADE,
    kind text,
    key text,
    born bigint NOT NULL, -- its first version
    version bigint NOT NULL,
    body text, -- JSON; not `jsonb`, which refuses NUL
    holder text, -- the session that has the lease
    machine text, -- that of the last holder
    epoch bigint NOT NULL, -- counts the leases; a new one also changes the version, which refuses the old holder's writes
    PRIMARY KEY (project, kind, key)
);
CREATE INDEX records_by_version ON keepon.records (project, version);

-- Takes all of the writes, or none.
CREATE FUNCTION keepon.write(project_ text, machine_ text, version_ bigint, writes json) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM json_to_recordset(writes) AS w (kind text, key text, "over" bigint)
        WHERE w."over" <> coalesce((SELECT version FROM keepon.records r WHERE (r.project, r.kind, r.key) = (project_, w.kind, w.key)), 0)
    ) THEN
        RETURN version_;
    END IF;
    INSERT INTO keepon.records AS r
    SELECT project_, kind, key, version_ + n, version_ + n, body, holder,
        CASE WHEN holder IS NOT NULL THEN machine_ END, (holder IS NOT NULL)::integer
    FROM ROWS FROM (json_to_recordset(writes) AS (kind text, key text, body text, holder text))
        WITH ORDINALITY AS w (kind, key, body, holder, n)
    ON CONFLICT (project, kind, key) DO UPDATE SET
        version = excluded.version,
        body = excluded.body,
        holder = excluded.holder,
        machine = CASE WHEN excluded.holder IS NULL OR excluded.holder = r.holder THEN r.machine ELSE machine_ END,
        epoch = r.epoch + (excluded.holder IS NOT NULL AND (r.holder IS NULL OR excluded.holder <> r.holder AND r.machine <> machine_))::integer;
    RETURN version_ + json_array_length(writes);
END $$;

-- Leases the first records of each bid that are as the bidder knows them, and that no other machine's live host holds.
CREATE FUNCTION keepon.lease(project_ text, machine_ text, session_ text, version_ bigint, bids json) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    bid json;
    wanted json;
    most integer;
    old keepon.records;
BEGIN
    FOR bid IN SELECT json_array_elements(bids) LOOP
        most := (bid ->> 'most')::integer;
        FOR wanted IN SELECT json_array_elements(bid -> 'records') LOOP
            EXIT WHEN most = 0;
            SELECT * INTO old FROM keepon.records WHERE (project, kind, key) = (project_, bid ->> 'kind', wanted ->> 0);
            CONTINUE WHEN coalesce(old.version, 0) <> (wanted ->> 1)::bigint OR old.machine <> machine_
                AND EXISTS (SELECT FROM keepon.live_hosts WHERE (project, session) = (project_, old.holder));
            version_ := version_ + 1;
            most := most - 1;
            INSERT INTO keepon.records AS r
            VALUES (project_, bid ->> 'kind', wanted ->> 0, version_, version_, NULL, session_, machine_, 1)
            ON CONFLICT (project, kind, key) DO UPDATE SET version = version_, holder = session_, machine = machine_,
                epoch = r.epoch + (r.holder IS NULL OR r.machine <> machine_)::integer;
        END LOOP;
    END LOOP;
    RETURN version_;
END $$;

-- Renews a host's leases, and returns what it may have spent in all. A host that was killed keeps its last grant.
CREATE FUNCTION keepon.beat(project_ text, beat json) RETURNS double precision LANGUAGE sql AS $$
    INSERT INTO keepon.hosts
    SELECT project_, b.session, clock_timestamp(), b.lease_ms * interval '1 millisecond', b.has_ended, b.spent,
        CASE WHEN b.budget IS NULL THEN b.spent ELSE greatest(b.spent, least(b.asks, b.budget - (
            SELECT coalesce(sum(granted), 0) FROM keepon.hosts h WHERE h.project = project_ AND h.session <> b.session
        ))) END
    FROM json_to_record(beat) AS b (session text, lease_ms float8, has_ended boolean, spent float8, asks float8, budget float8)
    ON CONFLICT (project, session) DO UPDATE SET
        heard = excluded.heard, lease = excluded.lease, has_ended = excluded.has_ended, spent = excluded.spent, granted = excluded.granted
    RETURNING granted
$$;

-- All that a machine has to say, in one transaction. Returns the grant of the host that speaks.
CREATE FUNCTION keepon.tell(said json) RETURNS double precision LANGUAGE plpgsql AS $$
DECLARE
    project_ keepon.projects;
    machine_ keepon.machines;
    batch json := said -> 'batch';
    beat json := said -> 'beat';
    version_ bigint;
    granted double precision := 0;
    is_known boolean;
BEGIN
    INSERT INTO keepon.projects (name) VALUES (said ->> 'project') ON CONFLICT DO NOTHING;
    SELECT * INTO project_ FROM keepon.projects WHERE name = said ->> 'project' FOR NO KEY UPDATE;
    version_ := project_.version;
    is_known := said ->> 'id' = project_.id AND (said ->> 'version')::bigint <= version_;

    SELECT * INTO machine_ FROM keepon.machines WHERE (project, id) = (project_.name, said ->> 'machine');
    IF NOT FOUND THEN
        INSERT INTO keepon.machines (project, id, number, name)
        SELECT project_.name, said ->> 'machine', (SELECT count(*) + 1 FROM keepon.machines WHERE project = project_.name), free
        FROM generate_series(1, 10000) AS n, concat(said ->> 'name', '-' || nullif(n, 1)) AS free
        WHERE NOT EXISTS (SELECT FROM keepon.machines WHERE project = project_.name AND lower(name) = lower(free))
        ORDER BY n LIMIT 1
        RETURNING * INTO STRICT machine_;
    END IF;

    IF is_known AND (batch ->> 'number')::bigint > machine_.applied THEN
        version_ := keepon.write(project_.name, machine_.name, version_, batch -> 'writes');
        UPDATE keepon.machines
        SET applied = (batch ->> 'number')::bigint, token = CASE WHEN version_ > project_.version THEN batch ->> 'token' ELSE token END
        WHERE (project, id) = (project_.name, machine_.id);
    END IF;
    IF beat ->> 'session' IS NOT NULL THEN
        granted := keepon.beat(project_.name, beat);
        IF is_known THEN
            version_ := keepon.lease(project_.name, machine_.name, beat ->> 'session', version_, beat -> 'bids');
        END IF;
    END IF;
    IF version_ > project_.version THEN
        UPDATE keepon.projects SET version = version_ WHERE name = project_.name;
        PERFORM pg_notify('keepon', version_ || ' ' || project_.name);
    END IF;
    RETURN granted;
END $$;

-- The project at one moment, with the records past a version. It takes no lock. Null if the machine is not known.
CREATE FUNCTION keepon.look(project_ text, machine_ text, after bigint) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'id', p.id,
        'version', p.version,
        'now', (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
        'machine', json_build_object('number', m.number, 'name', m.name, 'applied', m.applied, 'token', m.token),
        'live', array(SELECT session FROM keepon.live_hosts WHERE project = project_),
        'spent', (SELECT coalesce(sum(spent), 0) FROM keepon.hosts WHERE project = project_),
        'records', (
            SELECT coalesce(json_agg(r ORDER BY born), '[]') FROM (
                SELECT kind, key, born, version, body, holder, machine, epoch FROM keepon.records
                WHERE project = project_ AND version > after
            ) AS r
        )
    )::text
    FROM keepon.projects p JOIN keepon.machines m ON m.project = p.name
    WHERE p.name = project_ AND m.id = machine_
$$;
