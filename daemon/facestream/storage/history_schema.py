"""The migrations of `history.db`."""

HISTORY_MIGRATIONS = [
    """
    CREATE TABLE stream (id TEXT NOT NULL);
    INSERT INTO stream VALUES (lower(hex(randomblob(8))));
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        time TEXT NOT NULL,
        type TEXT NOT NULL,
        camera TEXT NOT NULL,
        track TEXT,
        status TEXT NOT NULL,
        person TEXT,
        body BLOB NOT NULL
    );
    CREATE INDEX events_by_time ON events (time);
    CREATE INDEX events_by_kind ON events (type, camera, status);
    CREATE INDEX events_by_track ON events (track);
    CREATE INDEX events_by_person ON events (person) WHERE person IS NOT NULL;
    CREATE TABLE open_tracks (track TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE corrections (track TEXT, person TEXT, time TEXT NOT NULL, PRIMARY KEY (track, person));

    -- Two summary tables, with which a search finds rare or old events without a table scan.
    CREATE TABLE kinds (type TEXT, camera TEXT, status TEXT, UNIQUE (type, camera, status));
    CREATE TABLE spans (ten_minutes TEXT PRIMARY KEY, first INTEGER, last INTEGER) WITHOUT ROWID;
    CREATE TRIGGER summarise AFTER INSERT ON events BEGIN
        INSERT OR IGNORE INTO kinds VALUES (new.type, new.camera, new.status);
        INSERT INTO spans VALUES (substr(new.time, 1, 15), new.seq, new.seq)
        ON CONFLICT DO UPDATE SET last = new.seq;
    END;
    """,
    """
    ALTER TABLE events ADD COLUMN liveness TEXT AS (
        CASE WHEN type IN ('identified', 'left') AND json_valid(CAST(body AS TEXT))
        THEN coalesce(json_extract(CAST(body AS TEXT), '$.liveness'), 'unchecked') END
    );
    CREATE INDEX spoof_events ON events (seq) WHERE liveness = 'spoof';

    CREATE TABLE alert_stream (id TEXT NOT NULL);
    INSERT INTO alert_stream VALUES (lower(hex(randomblob(8))));
    CREATE TABLE alerts (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        time TEXT NOT NULL,
        rule TEXT NOT NULL,
        camera TEXT NOT NULL,
        track TEXT NOT NULL,
        status TEXT NOT NULL,
        person TEXT,
        liveness TEXT NOT NULL,
        actionable INTEGER NOT NULL,
        body BLOB NOT NULL,
        acknowledged TEXT,
        UNIQUE (track, rule)
    );
    CREATE INDEX alerts_by_time ON alerts (time);
    CREATE INDEX alerts_by_person ON alerts (person) WHERE person IS NOT NULL;
    CREATE INDEX unacknowledged_alerts ON alerts (seq) WHERE acknowledged IS NULL;
    CREATE TABLE alert_drops (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        alert INTEGER NOT NULL REFERENCES alerts ON DELETE CASCADE,
        output TEXT NOT NULL,
        reason TEXT NOT NULL,
        time TEXT NOT NULL,
        UNIQUE (alert, output)
    );

    CREATE TABLE snapshots (
        track TEXT NOT NULL UNIQUE,
        time TEXT NOT NULL,
        size INTEGER NOT NULL,
        padding BLOB NOT NULL,
        jpeg BLOB NOT NULL
    );
    CREATE INDEX snapshots_by_time ON snapshots (time, size);
    """,
    "CREATE TABLE embedders (after_seq INTEGER PRIMARY KEY, id TEXT NOT NULL);",
]
